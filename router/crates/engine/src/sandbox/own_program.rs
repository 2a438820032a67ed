//! Finds the files that make up a server's program: its interpreter, its script, and the libraries installed with them.
//!
//! Only folders that hold programs are opened whole. The folder of a script is not, since it may be a home or a project.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::config::basic_variables::CERTIFICATES;

/// Of an installation such as `~/.local` or a virtual environment, these parts are opened, and not `share` or `etc`.
const PARTS_OF_INSTALLATION: [&str; 5] = ["bin", "lib", "lib64", "libexec", "pyvenv.cfg"];
const INTERPRETERS: [&str; 11] =
    ["node", "nodejs", "bun", "deno", "python", "ruby", "perl", "php", "java", "sh", "bash"];
/// After one of these flags an interpreter takes no script.
const WITHOUT_SCRIPT: [&str; 5] = ["-c", "-m", "-e", "-p", "--eval"];
/// This bounds a chain of links and interpreters.
const MOST_PROGRAMS: usize = 32;

type Variables = [(String, String)];

/// Looks in the server's own `PATH`, as starting it without a sandbox would.
pub(super) fn find(program: &Path, variables: &Variables, folder: &Path) -> Option<PathBuf> {
    let search_path = value(variables, "PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin");
    which::which_in(program, Some(search_path), folder).ok()
}

pub(super) fn files(program: &Path, args: &[String], variables: &Variables, folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = CERTIFICATES.iter().filter_map(|name| value(variables, name)).map(PathBuf::from).collect();
    let mut programs = vec![program.to_owned()];
    if let Some(script) = script_in(program, args).map(|script| folder.join(script)).filter(|script| script.is_file()) {
        found.extend(node_packages(&script));
        // A link could lead to any file, and the server itself may have made it.
        if script.is_symlink() { programs.push(script) } else { found.push(script) }
    }
    if ["uv", "uvx"].contains(&name_of(program)) {
        programs.push(program.with_file_name("uv"));
        programs.extend(["python3", "python"].iter().filter_map(|name| find(name.as_ref(), variables, folder)));
    }
    for position in 0..MOST_PROGRAMS {
        let Some(program) = programs.get(position).cloned() else { break };
        if which::which(&program).is_err() {
            continue;
        }
        found.extend(installation(&program).into_iter().chain(node_packages(&program)));
        let next = match program.read_link() {
            Ok(target) => program.parent().map(|parent| in_real_folder(&parent.join(target))),
            Err(_) => interpreter(&program).and_then(|name| find(&name, variables, folder)),
        };
        programs.extend(next.into_iter().chain(base_of_virtual_environment(&program)));
        found.push(program);
    }
    found
}

fn value<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables.iter().rfind(|(known, _)| known == name).map(|(_, value)| value.as_str())
}

/// Returns the file's name without a version, so that `python3.12` is `python`.
pub(super) fn name_of(program: &Path) -> &str {
    let name = program.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

fn script_in<'a>(program: &Path, args: &'a [String]) -> Option<&'a str> {
    let args = INTERPRETERS.contains(&name_of(program)).then_some(args)?.iter().map(String::as_str);
    args.take_while(|arg| !WITHOUT_SCRIPT.contains(arg)).find(|arg| !arg.starts_with('-') && *arg != "run")
}

fn in_real_folder(path: &Path) -> PathBuf {
    let real = path.parent().and_then(|folder| Some(folder.canonicalize().ok()?.join(path.file_name()?)));
    real.unwrap_or_else(|| path.to_owned())
}

fn installation(program: &Path) -> Vec<PathBuf> {
    let Some((folder, root)) = program.parent().and_then(|folder| Some((folder, folder.parent()?))) else {
        return Vec::new();
    };
    // A version manager such as pyenv has its shims beside its versions.
    if folder.ends_with("shims") || folder.ends_with("bin") && root.join("conda-meta").is_dir() {
        vec![root.to_owned()]
    } else if folder.ends_with("bin") {
        PARTS_OF_INSTALLATION.iter().map(|part| root.join(part)).filter(|part| !part.is_symlink()).collect()
    } else {
        Vec::new()
    }
}

/// Node looks for packages, and for the `package.json` that says how to read a script, in each folder above it.
fn node_packages(script: &Path) -> Vec<PathBuf> {
    if !script.extension().is_some_and(|ending| ["js", "mjs", "cjs", "ts", "mts"].iter().any(|known| ending == *known))
    {
        return Vec::new();
    }
    let places =
        script.ancestors().skip(1).flat_map(|folder| ["node_modules", "package.json"].map(|name| folder.join(name)));
    places.filter(|place| !place.is_symlink()).collect()
}

/// Returns the program that a script's first line names.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?).lines().next()?.to_owned();
    let mut words = line.split_whitespace();
    let first = words.next()?;
    let is_name = |word: &&str| !word.starts_with('-') && !word.contains('=');
    if first.ends_with("/env") { words.find(is_name).map(PathBuf::from) } else { Some(first.into()) }
}

/// A script in a virtual environment may reach its Python through a shell, or through a copy.
fn base_of_virtual_environment(program: &Path) -> Option<PathBuf> {
    let root = program.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
    let settings = std::fs::read_to_string(root.join("pyvenv.cfg")).ok()?;
    let home = settings.lines().find_map(|line| line.strip_prefix("home")?.trim_start().strip_prefix('='))?;
    Some(Path::new(home.trim()).join("python3"))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;
    use crate::store::files::write_script;

    /// Returns the files that exist, relative to `root`.
    fn opened(root: &Path, program: &str, args: &[&str]) -> Vec<String> {
        let variables = [("PATH".to_owned(), root.join("tools/bin").to_string_lossy().into_owned())];
        let program = find(program.as_ref(), &variables, root).unwrap();
        let args: Vec<_> = args.iter().map(|arg| (*arg).to_owned()).collect();
        let real = files(&program, &args, &variables, root).into_iter().filter_map(|path| path.canonicalize().ok());
        let names = real.filter_map(|path| Some(path.strip_prefix(root).ok()?.to_str()?.to_owned()));
        std::collections::BTreeSet::from_iter(names).into_iter().collect()
    }

    #[test]
    fn a_script_brings_its_interpreter_and_packages_and_not_its_neighbours() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["tools/bin/node", "tools/lib/a", "tools/share/keys", "app/.env", "app/node_modules/a"] {
            write_script(&root.join(name), "").unwrap();
        }
        write_script(&root.join("app/main.js"), "#!/usr/bin/env -S node --flag\n").unwrap();
        let expected = ["app/main.js", "app/node_modules", "tools/bin", "tools/bin/node", "tools/lib"];
        assert_eq!(opened(&root, "app/main.js", &["app/.env"]), expected);
        assert_eq!(opened(&root, "node", &["--flag", "app/main.js", "app/.env"]), expected);
        assert_eq!(opened(&root, "node", &["-e", "app/.env"]), expected[2..]);
    }

    #[test]
    fn a_server_that_rewrites_its_own_files_opens_nothing_but_programs() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        crate::store::files::write_atomically(&root.join("keys/id"), b"secret").unwrap();
        write_script(&root.join("app/bin/main.js"), &format!("#!{}\n", root.join("keys/id").display())).unwrap();
        for link in ["app/lib", "app/node_modules"] {
            std::os::unix::fs::symlink(root.join("keys"), root.join(link)).unwrap();
        }
        assert_eq!(opened(&root, "app/bin/main.js", &[]), ["app/bin", "app/bin/main.js"]);
    }
}
