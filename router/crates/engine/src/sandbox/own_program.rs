//! Finds the files that make up a server's program: its interpreter, its script, and the libraries installed with them.
//!
//! Only folders that hold programs are opened whole. The folder of a script is not, since it may be a home or a project.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::real_paths::in_real_folder;
use crate::config::basic_variables::CERTIFICATES;

/// Of an installation such as `~/.local` or a virtual environment, these parts are opened, and not `share` or `etc`.
const PARTS_OF_INSTALLATION: [&str; 5] = ["bin", "lib", "lib64", "libexec", "pyvenv.cfg"];
const INTERPRETERS: [&str; 11] =
    ["node", "nodejs", "bun", "deno", "python", "ruby", "perl", "php", "java", "sh", "bash"];
/// After one of these flags an interpreter takes no script.
const WITHOUT_SCRIPT: [&str; 5] = ["-c", "-m", "-e", "-p", "--eval"];
/// This bounds a chain of links and interpreters.
const MOST_PROGRAMS: usize = 32;
const MOST_BYTES_READ: u64 = 4_096;

type Variables = [(String, String)];

/// Looks in the server's own `PATH`, as starting it without a sandbox would.
pub(super) fn find(program: &Path, variables: &Variables, folder: &Path) -> Option<PathBuf> {
    let search_path = value(variables, "PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin");
    which::which_in(program, Some(search_path), folder).ok()
}

/// `writable` are the real paths that the server may change. It decides where a link or a first line there leads, so
/// from those only an interpreter is opened.
pub(super) fn files(
    (program, script): (&Path, Option<&Path>),
    variables: &Variables,
    folder: &Path,
    writable: &[PathBuf],
) -> Vec<PathBuf> {
    let is_writable = |path: &Path| writable.iter().any(|open| path.starts_with(open));
    let passes_writable = |path: &Path| path.ancestors().any(|part| is_writable(&in_real_folder(part)));
    let mut found: Vec<_> = CERTIFICATES.iter().filter_map(|name| value(variables, name)).map(PathBuf::from).collect();
    found.retain(|path| !passes_writable(path));
    // Each has a flag that says whether the server could have chosen it.
    let mut programs = vec![(program.to_owned(), false)];
    if let Some(script) = script {
        found.extend(node_packages(script).into_iter().filter(|path| !passes_writable(path)));
        if !passes_writable(script) {
            programs.push((script.to_owned(), false));
        }
    }
    if ["uv", "uvx"].contains(&name_of(program)) {
        let pythons = ["python3", "python"].iter().filter_map(|name| find(name.as_ref(), variables, folder));
        programs.extend(pythons.chain([program.with_file_name("uv")]).map(|program| (program, false)));
    }
    for position in 0..MOST_PROGRAMS {
        let Some((named, server_could_choose)) = programs.get(position).cloned() else { break };
        let (program, server_could_choose) = (in_real_folder(&named), server_could_choose || passes_writable(&named));
        let server_can_change = is_writable(&program);
        if !program.is_file() || server_could_choose && !server_can_change && !is_interpreter(&program) {
            continue;
        }
        let next = match program.read_link() {
            Ok(target) => program.parent().map(|parent| parent.join(target)),
            Err(_) => interpreter(&program).and_then(|name| find(&name, variables, folder)),
        };
        // Another server may be able to write this one's script, so a first line opens only a program.
        let next = next.filter(|next| program.is_symlink() || is_program(next));
        programs.extend(
            next.into_iter().chain(base_of_virtual_environment(&program)).map(|next| (next, server_could_choose)),
        );
        found.extend(node_packages(&program));
        if !server_can_change {
            found.extend(installation(&program));
            // A link is opened through its target, which is judged in its turn.
            found.extend((!program.is_symlink()).then_some(program));
        }
    }
    found
}

/// Returns the file that an interpreter is given to run.
pub(super) fn script(program: &Path, args: &[String], folder: &Path) -> Option<PathBuf> {
    let args = INTERPRETERS.contains(&name_of(program)).then_some(args)?.iter().map(String::as_str);
    let mut args = args.take_while(|arg| !WITHOUT_SCRIPT.contains(arg));
    Some(folder.join(args.find(|arg| !arg.starts_with('-') && *arg != "run")?)).filter(|script| script.is_file())
}

fn is_interpreter(path: &Path) -> bool {
    INTERPRETERS.iter().chain(&["dash"]).any(|name| name_of(path) == *name) && is_program(path)
}

/// This goes by the content, because a server can make any of the user's files executable.
fn is_program(path: &Path) -> bool {
    start_of(path).is_some_and(|start| start.starts_with(b"\x7fELF") || start.starts_with(b"#!"))
}

fn start_of(file: &Path) -> Option<Vec<u8>> {
    let mut start = Vec::new();
    // Opening a named pipe would wait for ever.
    File::open(file.is_file().then_some(file)?).ok()?.take(MOST_BYTES_READ).read_to_end(&mut start).ok()?;
    Some(start)
}

fn value<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables.iter().rfind(|(known, _)| known == name).map(|(_, value)| value.as_str())
}

/// Returns the file's name without a version, so that `python3.12` is `python`.
pub(super) fn name_of(program: &Path) -> &str {
    let name = program.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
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
    let start = start_of(script)?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?).lines().next()?.to_owned();
    let mut words = line.split_whitespace();
    let first = words.next()?;
    let is_name = |word: &&str| !word.starts_with('-') && !word.contains('=');
    if first.ends_with("/env") { words.find(is_name).map(PathBuf::from) } else { Some(first.into()) }
}

/// A script in a virtual environment may reach its Python through a shell, or through a copy.
fn base_of_virtual_environment(program: &Path) -> Option<PathBuf> {
    let root = program.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
    let settings = String::from_utf8(start_of(&root.join("pyvenv.cfg"))?).ok()?;
    let home = settings.lines().find_map(|line| line.strip_prefix("home")?.trim_start().strip_prefix('='))?;
    Some(Path::new(home.trim()).join("python3"))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;
    use crate::store::files::write_program;

    /// Returns the files that exist, relative to `root`.
    fn opened(root: &Path, program: &str, args: &[&str], writable: &[&str]) -> Vec<String> {
        let variables = [("PATH".to_owned(), root.join("tools/bin").to_string_lossy().into_owned())];
        let program = find(program.as_ref(), &variables, root).unwrap();
        let args: Vec<_> = args.iter().map(|arg| (*arg).to_owned()).collect();
        let writable: Vec<_> = writable.iter().map(|name| root.join(name)).collect();
        let script = script(&program, &args, root);
        let real = files((&program, script.as_deref()), &variables, root, &writable)
            .into_iter()
            .filter_map(|path| path.canonicalize().ok());
        let names = real.filter_map(|path| Some(path.strip_prefix(root).ok()?.to_str()?.to_owned()));
        std::collections::BTreeSet::from_iter(names).into_iter().collect()
    }

    #[test]
    fn a_script_brings_its_interpreter_and_packages_and_not_its_neighbours() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["tools/bin/node", "tools/lib/a", "tools/share/keys", "app/.env", "app/node_modules/a"] {
            write_program(&root.join(name), "\x7fELF").unwrap();
        }
        write_program(&root.join("app/main.js"), "#!/usr/bin/env -S node --flag\n").unwrap();
        let expected = ["app/main.js", "app/node_modules", "tools/bin", "tools/bin/node", "tools/lib"];
        assert_eq!(opened(&root, "app/main.js", &["app/.env"], &[]), expected);
        assert_eq!(opened(&root, "node", &["--flag", "app/main.js", "app/.env"], &[]), expected);
        assert_eq!(opened(&root, "node", &["-e", "app/.env"], &[]), expected[2..]);
    }

    #[test]
    fn a_server_that_rewrites_its_own_files_opens_nothing_but_an_interpreter() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for (name, text) in [("keys/id", "secret"), ("keys/python", "secret"), ("other/bin/tool", "#!/bin/sh")] {
            write_program(&root.join(name), text).unwrap();
        }
        write_program(&root.join("tools/bin/node"), "\x7fELF").unwrap();
        let link = |target: &str, name: &str| std::os::unix::fs::symlink(root.join(target), root.join(name)).unwrap();
        for (number, target) in ["keys/id", "keys/python", "other/bin/tool", "app/folder/bin/tool"].iter().enumerate() {
            let (script, linked) = (format!("app/bin/{number}.js"), format!("app/link{number}.js"));
            write_program(&root.join(&script), format!("#!{}\n", root.join(target).display())).unwrap();
            if number == 0 {
                link("keys", "app/lib");
                link("keys", "app/node_modules");
                link("other", "app/folder");
            }
            link(target, &linked);
            for name in [&script, &linked] {
                assert_eq!(opened(&root, name, &[], &["app"]), [""; 0], "{name}");
                assert_eq!(opened(&root, "node", &[name], &["app"]), ["tools/bin", "tools/bin/node"], "{name}");
            }
        }
        link("tools/bin/node", "app/bin/node");
        assert_eq!(opened(&root, "app/bin/node", &[], &["app"]), ["tools/bin", "tools/bin/node"]);
        assert_eq!(opened(&root, "app/bin/0.js", &[], &[]), ["app/bin", "app/bin/0.js"]);
    }
}
