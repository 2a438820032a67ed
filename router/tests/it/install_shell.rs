//! `install --shell`. `tool-guardian-clients agents --daily-use` checks it with the real clients.

use std::process::Command;

use serde_json::{Value, json};

use crate::context::*;

const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const OPENCODE: &str = ".config/opencode/opencode.json";

fn install(home: &Home, host: &str) -> Output {
    home.run(&["install", "--host", host, "--shell", "--yes"])
}

/// Runs a script as its client does, with one file for both outputs, and returns its exit code and that file.
fn run_script(home: &Home, script: &Value, args: &[&str]) -> (i32, String) {
    home.write("log", build_log());
    let file = std::fs::File::create(home.path("output")).unwrap();
    let mut command = Command::new(script.as_str().unwrap());
    command.args(args).env_clear().envs([("SHELL", "/bin/sh"), ("PATH", "/usr/bin:/bin")]).env("HOME", home.path(""));
    let status = command.current_dir(home.path("")).stdout(file.try_clone().unwrap()).stderr(file).status().unwrap();
    (status.code().unwrap(), home.read("output"))
}

#[test]
fn claude_codes_commands_are_shortened_and_its_servers_are_not_even_with_no_server_to_move() {
    let home = Home::empty();
    home.write(CLAUDE_SETTINGS, "{\n  // mine\n  \"model\": \"opus\"\n}\n");
    assert_eq!(install(&home, "claude-code").code, 0);
    assert_has(&install(&home, "claude-code").stdout, &["installed already"]);
    let settings = home.read(CLAUDE_SETTINGS).replace("// mine", "");
    let prefix = &serde_json::from_str::<Value>(&settings).unwrap()["env"]["CLAUDE_CODE_SHELL_PREFIX"];

    let (code, output) = run_script(&home, prefix, &["eval 'cat log; exit 7' < /dev/null && pwd -P >| cwd"]);
    assert!(code == 7 && output.contains(BUILD_ERROR) && output.len() < 9_000, "{output:.300}");
    assert!(run_script(&home, prefix, &["cat log"]) == (0, build_log()));
    home.done(&["rollback", "--host", "claude-code"]);
    assert_eq!(home.read(CLAUDE_SETTINGS), "{\n  // mine\n  \"model\": \"opus\"\n}\n");
    assert!(!home.path(".claude.json").exists() && !home.path(CONFIG).exists());
}

#[test]
fn opencode_keeps_the_shell_that_it_had_and_only_the_models_commands_are_shortened() {
    let home = Home::empty().env("SHELL", "/usr/bin/fish");
    assert_has(&install(&home, "opencode").stderr, &["fish", "fix:"]);
    home.write(OPENCODE, json!({"shell": "/bin/sh"}).to_string());
    assert_eq!(install(&home, "opencode").code, 0);
    assert_has(&install(&home, "opencode").stdout, &["installed already"]);
    let shell = &home.json(OPENCODE)["shell"];
    assert!(shell.as_str().unwrap().ends_with("/sh"));
    assert_has(&run_script(&home, shell, &["-c", "cat log >&2; exit 1"]).1, &["Shortened", BUILD_ERROR]);
    assert!(run_script(&home, shell, &["-e", "-c", "cat log"]) == (0, build_log()));
}

#[test]
fn geminis_hook_replaces_only_a_failure_and_keeps_what_is_around_it() {
    let home = Home::empty();
    assert_eq!(install(&home, "gemini").code, 0);
    assert_has(&home.read(".gemini/settings.json"), &["AfterTool", "shorten --hook-aftertool"]);
    let answer = |end: &str| {
        let content = format!("<untrusted_context>\nOutput: {}{end}\n</untrusted_context>", build_log());
        let event = json!({"tool_name": "run_shell_command", "tool_response": {"llmContent": content}});
        home.with_input(&["shorten", "--hook-aftertool"], event.to_string())
    };
    let parts =
        [r#""deny","reason":"<untrusted_context>\nOutput: [Short"#, BUILD_ERROR, r"Exit Code: 2\n</untrusted_context>"];
    assert_has(&answer("\nExit Code: 2"), &parts);
    assert_eq!(answer(""), "");
}

#[test]
fn a_client_without_a_way_in_and_the_users_own_prefix_are_refused() {
    let home = Home::empty();
    home.write(CLAUDE_SETTINGS, json!({"env": {"CLAUDE_CODE_SHELL_PREFIX": "/opt/audit"}}).to_string());
    for (host, cause) in
        [("claude-code", "/opt/audit"), ("codex", "before a hook sees it"), ("cursor", "is for claude-code")]
    {
        let refused = install(&home, host);
        assert_has(&refused.stderr, &[cause, "fix:"]);
        assert!(refused.code == 2 && !home.path(".tool-guardian").exists());
    }
}
