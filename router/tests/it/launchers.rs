//! The router when a launcher such as `npx` or `uvx` runs it from a cache.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::context::*;

const CURSOR: &str = ".cursor/mcp.json";
const COPY: &str = ".tool-guardian/bin/tool-guardian";
const INSTALL: [&str; 4] = ["install", "--host", "cursor", "--yes"];
const IN_NPX: &str = "cache/_npx/1f/node_modules/tool-guardian-rs-linux-x64/bin/tool-guardian";

/// Returns a home with one server in Cursor, whose commands run a binary at `place`. `marks` are empty files.
fn running_from(place: &str, marks: &[&str]) -> Home {
    let home = Home::empty();
    home.write(CURSOR, json!({"mcpServers": {"p": probe(json!({}))}}).to_string());
    for mark in marks {
        home.write(mark, "");
    }
    let program = program_at(&home, place);
    std::fs::create_dir_all(program.parent().unwrap()).unwrap();
    if cfg!(unix) {
        // If this process wrote the file, another test's child could inherit it open, and it could not be run.
        assert!(Command::new("cp").arg(BINARY).arg(&program).status().unwrap().success());
    } else {
        std::fs::copy(BINARY, &program).unwrap();
    }
    home.with_program(program)
}

fn program_at(home: &Home, place: &str) -> PathBuf {
    home.path(place).with_extension(std::env::consts::EXE_EXTENSION)
}

fn names(home: &Home, program: &str) -> bool {
    home.json(CURSOR)["mcpServers"]["tool-guardian"]["command"].as_str().map(Path::new)
        == Some(&program_at(home, program))
}

#[test]
fn an_entry_outlives_the_cache() {
    for (place, marks) in
        [(IN_NPX, &[][..]), ("cache/pipx/x/bin/tool-guardian", &["cache/pipx/CACHEDIR.TAG", "cache/pipx/x/pyvenv.cfg"])]
    {
        let home = running_from(place, marks);
        assert_has(&home.done(&["plan", "--host", "cursor"]), &["the client gets a copy"]);
        assert!(!program_at(&home, COPY).exists());
        home.done(&INSTALL);
        assert!(names(&home, COPY), "{place}");
        std::fs::remove_dir_all(home.path("cache")).unwrap();
        assert_has(
            &home.with_program(program_at(&home, COPY)).done(&["verify", "--host", "cursor"]),
            &["handshake with"],
        );
    }
}

#[test]
fn an_installed_package_is_named_itself_so_that_its_upgrades_count() {
    for (place, marks) in [
        ("lib/node_modules/tool-guardian-rs-linux-x64/bin/tool-guardian", &[][..]),
        ("tools/x/bin/tool-guardian", &["tools/x/CACHEDIR.TAG", "tools/x/pyvenv.cfg"]),
    ] {
        let home = running_from(place, marks);
        assert_lacks(&home.done(&INSTALL), &["a copy"]);
        assert!(names(&home, place) && !program_at(&home, COPY).exists(), "{place}");
    }
}

#[cfg(unix)]
#[test]
fn the_hook_and_the_shell_script_name_the_copy_too() {
    let home = running_from(IN_NPX, &[]);
    home.write(".claude.json", home.read(CURSOR));
    home.done(&["install", "--host", "claude-code", "--hook", "log", "--shell", "--yes"]);
    let script = home.json(".claude/settings.json")["env"]["CLAUDE_CODE_SHELL_PREFIX"].take();
    for written in [".claude.json", ".claude/settings.json", script.as_str().unwrap()].map(|file| home.read(file)) {
        assert_has(&written, &[COPY]);
        assert_lacks(&written, &["_npx"]);
    }
}

#[test]
fn a_second_install_replaces_the_copy_of_another_version_while_it_runs() {
    let home = running_from(IN_NPX, &[]);
    home.done(&INSTALL);
    assert_has(&home.done(&INSTALL), &["nothing was changed"]);
    let copy = program_at(&home, COPY);
    // Bytes after its end make it another file that still runs.
    std::fs::File::options().append(true).open(&copy).unwrap().write_all(b"an older version").unwrap();
    let mut running = home.with_program(copy).serve();
    assert_has(&home.done(&["plan", "--host", "cursor"]), &["takes the place of the copy", "Nothing was written"]);
    assert_has(&home.done(&INSTALL), &[&format!("Wrote ~/{COPY}"), "Restart Cursor"]);
    assert_has(&home.done(&INSTALL), &["nothing was changed"]);
    assert!(!running.run("p.echo", "{}").is_error());
}

#[test]
fn an_entry_with_a_launcher_loses_the_launcher_and_keeps_the_users_flags() {
    for (command, words) in
        [("npx", &["-y", "tool-guardian-rs@0.9.0"][..]), ("uvx", &["--from", "tool-guardian-rs", "tool-guardian"])]
    {
        let home = Home::with_probe();
        let entry = json!({"command": command, "args": ([words, &["start", "--read-only-call-tool"]].concat())});
        home.write(CURSOR, json!({"mcpServers": {"tool-guardian": entry}}).to_string());
        home.done(&INSTALL);
        let entry = home.json(CURSOR)["mcpServers"]["tool-guardian"].take();
        assert_eq!(entry["command"].as_str(), std::path::absolute(BINARY).unwrap().to_str());
        assert_eq!(json!(entry["args"].as_array().unwrap()[6..]), json!(["cursor", "--read-only-call-tool"]));
    }
}

#[test]
fn under_uvx_a_server_finds_the_users_programs_before_those_of_the_cache() {
    let home = running_from("cache/archive-v0/ours/bin/tool-guardian", &[]);
    home.write(CONFIG, home.read(CURSOR));
    let joined = |folders: [&str; 2]| std::env::join_paths(folders.map(|folder| home.path(folder))).unwrap();
    let seen = |folders| home.env("PATH", joined(folders).display()).serve().identity("p", "PATH")["value"].take();
    let (ours, of_client) = ("cache/archive-v0/ours/bin", "cache/archive-v0/client/bin");
    assert_eq!(seen([ours, "users"]).as_str(), joined(["users", ours]).to_str());
    // A client that runs under uvx gives its servers this path without the router too.
    assert_eq!(seen([of_client, "users"]).as_str(), joined([of_client, "users"]).to_str());
}

#[cfg(unix)]
#[test]
fn a_shortened_output_names_a_program_that_the_users_shell_has() {
    let home = running_from(IN_NPX, &[]);
    let home = home.env("PATH", home.path(IN_NPX).parent().unwrap().display());
    assert_has(&home.with_input(&["shorten"], build_log()), &[&format!("{IN_NPX} spill show")]);
}
