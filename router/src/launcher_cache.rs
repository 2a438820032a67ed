//! Recognises the caches from which launchers such as `npx` and `uvx` run this program.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Returns whether the program's file may be gone after a cache is cleared, or after an upgrade.
pub(crate) fn is_cached(program: &Path) -> bool {
    is_in_node_cache(program) || is_in_uv_cache(program) || is_in_marked_cache(program)
}

/// uvx puts the environment that holds this program first on `PATH`, where its Python would hide the user's from every
/// server. Returns a `PATH` with that folder last, if it is first now.
pub(crate) fn path_with_uvx_last(search_path: &OsStr) -> Option<OsString> {
    let mut folders: Vec<PathBuf> = std::env::split_paths(search_path).collect();
    let is_ours = |folder: &PathBuf| {
        is_in_uv_cache(folder) && folder.join("tool-guardian").with_extension(std::env::consts::EXE_EXTENSION).is_file()
    };
    let first_other = folders.iter().position(|folder| !is_ours(folder)).filter(|position| *position > 0)?;
    folders.rotate_left(first_other);
    std::env::join_paths(folders).ok()
}

/// npx, `pnpm dlx`, `yarn dlx` and bunx each put a `node_modules` below a folder with a name of their own. pnpm keeps
/// even an installed package in a folder that is named for its version.
fn is_in_node_cache(program: &Path) -> bool {
    let is_cache = |name: &str| {
        ["_npx", "dlx", ".pnpm"].contains(&name)
            || ["dlx-", "bunx-", ".bunx-"].iter().any(|start| name.starts_with(start))
    };
    let names = program.iter().map(OsStr::to_string_lossy);
    names.skip_while(|name| !is_cache(name)).any(|name| name == "node_modules")
}

/// uv's cache can be anywhere. Its parts have names such as `archive-v0`.
fn is_in_uv_cache(path: &Path) -> bool {
    path.iter()
        .filter_map(|name| name.to_str()?.split_once("-v"))
        .any(|(part, version)| ["archive", "builds", "environments"].contains(&part) && version.parse::<u8>().is_ok())
}

/// `pipx run` puts a virtual environment below a folder that it marks as a cache. The same mark in the environment's own
/// folder says nothing, because uv puts it in every one.
fn is_in_marked_cache(program: &Path) -> bool {
    let from_environment = program.ancestors().skip_while(|folder| !folder.join("pyvenv.cfg").is_file());
    from_environment.skip(1).any(|folder| folder.join("CACHEDIR.TAG").is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_of_each_launcher_is_told_from_an_installation() {
        for cached in [
            "/h/.npm/_npx/1f/node_modules/p/bin/tool-guardian",
            "/h/.cache/pnpm/dlx/1f/2e/node_modules/p/bin/tool-guardian",
            "/h/pnpm/global/5/.pnpm/p@1.0.0/node_modules/p/bin/tool-guardian",
            "/tmp/xfs-1f/dlx-77/node_modules/p/bin/tool-guardian",
            "/tmp/bunx-0-p@latest/node_modules/p/bin/tool-guardian",
            "/h/.bun/install/cache/.bunx-0/p@latest/node_modules/p/bin/tool-guardian",
            "/h/.cache/uv/archive-v0/1f/p.data/scripts/tool-guardian",
        ] {
            assert!(is_cached(Path::new(cached)), "{cached}");
        }
        for installed in
            ["/usr/lib/node_modules/p/bin/tool-guardian", "/h/dlx/tool-guardian", "/h/archive-various/tool-guardian"]
        {
            assert!(!is_cached(Path::new(installed)), "{installed}");
        }
    }
}
