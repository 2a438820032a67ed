//! How `install` treats files: a project's own config, comments and encodings, failed writes, and other commands.
#![cfg(target_os = "linux")]

use std::process::Stdio;

use serde_json::json;

use crate::context::*;
use crate::install_entries::{CURSOR, GEMINI, file_of, with};

#[test]
fn an_adopted_config_is_installed_with_its_policy_and_its_consent() {
    for (name, scope, has_servers) in [("tool-guardian.yml", "user", false), ("mcp-slim-guard.yml", "project", true)] {
        let home = Home::empty();
        let yaml = format!("version: 2\ntools:\n  deny: [p.die] # mine\nservers:\n  p: {}\n", with(json!({})));
        home.write(name, &yaml);
        if has_servers {
            home.write(".mcp.json", file_of("", json!({"p": with(json!({})), "q": stub(json!("time"))})).to_string());
        }
        let client = |command| vec![command, "--host", "claude-code", "--scope", scope, "--yes"];
        for args in
            [vec!["init"], vec!["validate"], client("plan"), client("install"), client("verify"), vec!["validate"]]
        {
            home.done(&args);
        }
        let file = home.json(if has_servers { ".mcp.json" } else { ".claude.json" });
        assert_eq!(Vec::from_iter(file["mcpServers"].as_object().unwrap().keys()), ["tool-guardian"]);
        let args = Vec::from_iter(
            file["mcpServers"]["tool-guardian"]["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()),
        );
        assert_has(&home.serve_with(&args, json!({})).use_tool("p", "die", "{}").text(), &["tools.deny"]);

        let installed = home.read(name);
        home.write(name, installed.replace("journal", "pulled"));
        assert_has(&home.serve_with(&args, json!({})).use_tool("p", "echo", "{}").text(), &["not agreed"]);
        home.write(name, installed);
        home.done(&client("rollback"));
        assert_eq!(home.read(name), yaml);
        home.done(&["validate"]);
    }
}

#[test]
fn plan_starts_a_projects_servers_only_with_a_yes() {
    let servers = file_of("", json!({"p": probe(json!({"pid_file": "started"}))})).to_string();
    // A cloned project may also bring an entry for the router, with a config of its own.
    let routed =
        file_of("", json!({"r": {"command": "tool-guardian", "args": ["--config", "cloned.json"]}})).to_string();
    for project_file in [&servers, &routed] {
        let home = Home::empty();
        home.write("cloned.json", &servers);
        home.write(".mcp.json", project_file);
        let plan = ["plan", "--host", "claude-code", "--scope", "project"];
        assert_has(&home.done(&plan), &["were not started", "--yes"]);
        assert!(!home.path("started").exists());
        home.done(&[&plan[..], &["--yes"]].concat());
        assert!(home.path("started").exists());
    }
}

#[test]
fn an_edit_keeps_the_encoding_and_every_comment() {
    let text = format!(
        "\u{feff}{{\"mcpServers\": {{\n  \"git\": {{ // one\n    \"command\": \"{BINARY}\", /* two */\n    \
         \"args\": [\"internal-stub\", \"git\"] // one\n  }} // three\n}}}}"
    );
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let home = Home::empty();
        let path = home.write(CURSOR.1, &bytes);
        home.done(&["install", "--host", "cursor", "--yes"]);
        let edited = std::fs::read(path).unwrap();
        assert_eq!(edited[..2], bytes[..2]);
        let edited = encoding_rs::UTF_8.decode(&edited).0;
        assert_eq!(
            ["// one", "/* two */", "// three", "internal-stub"].map(|part| edited.matches(part).count()),
            [2, 1, 1, 0]
        );
    }
}

#[test]
fn commands_that_run_at_once_lose_nothing() {
    let home = Home::empty();
    home.write(CURSOR.1, file_of("", recorded(["time"])).to_string());
    home.write(GEMINI.1, file_of("", recorded(["fetch"])).to_string());
    let names = ["a", "b", "c", "d"];
    let adds = names.map(|name| vec!["setup", "add", name, "--", BINARY, "internal-stub", "git"]);
    let installs = ["cursor", "gemini"].map(|host| vec!["install", "--host", host, "--yes"]);
    let start = |args: &Vec<&str>| home.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    for mut command in Vec::from_iter(installs.iter().chain(&adds).map(start)) {
        assert!(command.wait().unwrap().success());
    }
    assert_eq!(home.json(CONFIG)["mcpServers"].as_object().unwrap().len(), 6);
}

#[test]
fn an_install_that_ends_between_its_writes_is_rolled_back() {
    let home = Home::empty();
    let original = file_of("", recorded(["time"])).to_string();
    home.write(".claude.json", &original);
    // The hook's file is written last, and its folder cannot be created.
    std::os::unix::fs::symlink("nowhere", home.path(".claude")).unwrap();
    let failed = home.run(&["install", "--host", "claude-code", "--hook", "--yes"]);
    assert!(failed.code == 2 && failed.stderr.contains("rollback") && home.read(".claude.json") != original);
    home.done(&["rollback", "--host", "claude-code"]);
    assert!(home.read(".claude.json") == original && !home.path(CONFIG).exists());
}
