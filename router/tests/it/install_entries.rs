//! What a server gets through the router is what its client's entry gave it.
#![cfg(target_os = "linux")]

use serde_json::{Value, json};

use crate::context::*;

pub const CLAUDE: (&str, &str) = ("claude-code", ".claude.json");
pub const CURSOR: (&str, &str) = ("cursor", ".cursor/mcp.json");
pub const GEMINI: (&str, &str) = ("gemini", ".gemini/settings.json");
pub const OPENCODE: (&str, &str) = ("opencode", ".config/opencode/opencode.json");
pub const VSCODE: (&str, &str) = ("vscode", ".config/Code/User/mcp.json");
const CLINE: (&str, &str) = ("cline", ".cline/data/settings/cline_mcp_settings.json");
const DESKTOP: (&str, &str) = ("claude-desktop", ".config/Claude/claude_desktop_config.json");

/// Returns a client's file with these servers, which are given in the usual form.
pub fn file_of(host: &str, mut servers: Value) -> Value {
    if host == "opencode" {
        for entry in servers.as_object_mut().unwrap().values_mut() {
            let members = entry.as_object_mut().unwrap();
            let args = members.remove("args").unwrap();
            members["command"] = json!([members["command"], args[0], args[1]]);
            let env = members.remove("env");
            members.extend(env.map(|env| ("environment".to_owned(), env)));
        }
    }
    let key = [("opencode", "mcp"), ("vscode", "servers")].into_iter().find(|(own, _)| *own == host);
    json!({key.map_or("mcpServers", |(_, key)| key): servers})
}

pub fn with(more: Value) -> Value {
    merged(probe(json!({})), more)
}

fn installed((host, path): (&str, &str), servers: Value) -> (Home, String) {
    let home = Home::empty().env("SET", "value").env("EMPTY", "");
    home.write(path, file_of(host, servers).to_string());
    let printed = home.done(&["install", "--host", host, "--yes"]);
    (home, printed)
}

#[test]
fn a_text_means_what_its_client_makes_of_it() {
    let typed = "$SET ${SET} ${env:SET} {env:SET} %SET% [${UNSET}] [${EMPTY:-d}] [${env:UNSET}]";
    for (client, expected) in [
        (CLAUDE, "$SET value ${env:SET} {env:SET} %SET% [${UNSET}] [] [${env:UNSET}]"),
        (GEMINI, "value value  {env:SET} %SET% [] [d] []"),
        (OPENCODE, "$SET ${SET} $value value %SET% [${UNSET}] [${EMPTY:-d}] [$]"),
        (VSCODE, "$SET ${SET} value {env:SET} %SET% [${UNSET}] [${EMPTY:-d}] []"),
        (DESKTOP, typed),
    ] {
        let (home, _) = installed(client, json!({"p": with(json!({"env": {"V": typed}}))}));
        assert_eq!(home.serve().identity("p", "V")["value"], expected, "{}", client.0);
    }
}

#[test]
fn a_variable_that_is_passed_on_for_one_server_reaches_no_other() {
    let home = Home::empty().env("KEY", "secret");
    let entry =
        |name: &str| format!("[mcp_servers.{name}]\ncommand = '{BINARY}'\nargs = {}\n", probe(json!({}))["args"]);
    home.write(".codex/config.toml", format!("{}env_vars = ['KEY']\n{}", entry("one"), entry("two")));
    home.write(".env", "STRAY=1");
    home.done(&["install", "--host", "codex", "--yes"]);
    assert_has(&home.read(".codex/config.toml"), &[r#""--forwarded", "KEY""#, r#"env_vars = ["KEY"]"#]);
    let mut router = home.serve_with(&["--forwarded", "KEY"], json!({}));
    let seen = [("one", "KEY"), ("two", "KEY"), ("two", "STRAY")]
        .map(|(server, name)| router.identity(server, name)["value"].take());
    assert_eq!(json!(seen), json!(["secret", null, null]));

    // Cline's extension fills the alias in, and its command-line program passes it on as it is.
    let (home, _) = installed(CLINE, json!({"p": with(json!({"env": {"V": "${env:SET}"}}))}));
    let alias = "TOOL_GUARDIAN_VAR_SET";
    assert_eq!(home.json(CLINE.1)["mcpServers"]["tool-guardian"]["env"], json!({alias: "${env:SET}"}));
    for given in ["from the client", "${env:SET}"] {
        let mut router = home.env(alias, given).serve();
        assert_eq!(
            json!([router.identity("p", "V")["value"], router.identity("p", alias)["value"]]),
            json!([given, null])
        );
    }
}

#[test]
fn an_unknown_key_keeps_a_server_in_its_client_unless_it_is_forced() {
    let servers = json!({"odd": with(json!({"authProviderType": "x", "future": false})), "plain": with(json!({"disabled": false}))});
    let (home, printed) = installed(GEMINI, servers);
    assert_has(&printed, &["odd stays where it is", "authProviderType", "future", "--force odd", ": plain."]);
    assert_has(&home.done(&["setup", "import", "--yes"]), &["odd: left out", "authProviderType"]);
    assert_eq!(home.run(&["install", "--host", "gemini", "--yes", "--force", "od"]).code, 2);
    assert_has(
        &home.done(&["install", "--host", "gemini", "--yes", "--force", "odd"]),
        &["odd moves because of --force", "future"],
    );
    assert!(home.json(CONFIG)["mcpServers"]["odd"].is_object());
}

#[test]
fn a_variable_that_only_the_routers_dotenv_has_keeps_a_server_in_its_client() {
    let home = Home::empty();
    home.write(".env", "MODE=read-write");
    home.write(CLAUDE.1, file_of("", json!({"p": with(json!({"env": {"V": "${MODE:-read-only}"}}))})).to_string());
    assert_has(&home.run(&["install", "--host", "claude-code", "--yes"]).stderr, &["MODE is not set for the client"]);
}

#[test]
fn a_call_may_take_as_long_as_the_client_allowed() {
    for (client, entry, in_router, in_client) in [
        (CLAUDE, json!({}), json!(100_000), Value::Null),
        (CLAUDE, json!({"timeout": 3_600_000}), json!(3_600), json!(100_000_000)),
        (GEMINI, json!({}), json!(600), Value::Null),
        (GEMINI, json!({"timeout": 900_000}), json!(900), json!(900_000)),
        (OPENCODE, json!({"timeout": 600_000}), json!(600), json!(600_000)),
        (CLINE, json!({"timeout": 300}), json!(300), json!(300)),
    ] {
        let (home, _) = installed(client, json!({"p": with(entry)}));
        let file = home.json(client.1);
        let own = &file.as_object().unwrap().values().next().unwrap()["tool-guardian"];
        assert_eq!([&home.json(CONFIG)["mcpServers"]["p"]["callTimeout"], &own["timeout"]], [&in_router, &in_client]);
    }
}

#[test]
fn entries_are_merged_only_if_they_are_the_same_and_never_side_by_side() {
    let (home, _) =
        installed(CURSOR, json!({"a": with(json!({})), "b": with(json!({})), "c": with(json!({"env": {"V": "1"}}))}));
    let filtered = with(json!({"env": {"V": "1"}, "excludeTools": ["die"]}));
    home.write(GEMINI.1, file_of("", json!({"a": with(json!({})), "c": filtered})).to_string());
    let printed = home.done(&["install", "--host", "gemini", "--yes"]);
    assert_has(&printed, &["mode native: a.", "c that differs in excludeTools"]);
    assert_eq!(Vec::from_iter(home.json(CONFIG)["mcpServers"].as_object().unwrap().keys()), ["a", "b", "c"]);

    // Through the router, Gemini CLI would otherwise get the tool that its own entry excludes.
    assert_lacks(&home.done(&["verify", "--host", "gemini"]), &["server c"]);
    assert_has(&home.done(&["install", "--host", "gemini", "--yes"]), &["installed already"]);
}

#[test]
fn a_relative_folder_starts_from_where_the_client_starts_its_servers() {
    let home = Home::empty();
    home.write("sub/file", "");
    home.write(GEMINI.1, file_of("", json!({"p": with(json!({"cwd": "sub"}))})).to_string());
    home.done(&["install", "--host", "gemini", "--yes"]);
    assert_eq!(home.serve().identity("p", "V")["cwd"], json!(home.path("sub")));
}

#[test]
fn claude_codes_servers_for_a_repository_are_found_from_a_folder_in_it() {
    let home = Home::empty();
    home.write("shop/.git/HEAD", "");
    home.write("shop/src/file", "");
    let key = home.path("shop").to_str().unwrap().to_owned();
    home.write(CLAUDE.1, json!({"projects": {&key: file_of("", json!({"p": with(json!({}))}))}}).to_string());
    let run_in = |folder: &str, words: &str| {
        let args = Vec::from_iter(words.split(' ').chain(["--host", "claude-code", "--scope", "project"]));
        assert!(home.command(&args).current_dir(home.path(folder)).output().unwrap().status.success(), "{words}");
    };
    run_in("shop/src", "install --yes");
    let config = home.json(CLAUDE.1)["projects"][&key]["mcpServers"]["tool-guardian"]["args"][4].take();
    let mut from_elsewhere = home.serve_with(&["--config", config.as_str().unwrap()], json!({}));
    assert_eq!(from_elsewhere.identity("p", "V")["cwd"], json!(key));
    run_in("shop", "rollback");
}

#[test]
fn two_items_of_one_name_both_stay_and_a_users_entry_is_not_hidden_by_a_projects() {
    let home = Home::empty();
    let items = [("db", "time"), ("db", "git"), ("other", "time")]
        .map(|(name, tools)| merged(stub(json!(tools)), json!({"name": name})));
    home.write(".continue/config.yaml", format!("mcpServers: {}", json!(items)));
    home.done(&["install", "--host", "continue", "--yes"]);
    assert_eq!(home.read(".continue/config.yaml").matches("internal-stub").count(), 2);

    home.write("shop/.mcp.json", file_of("", recorded(["time"])).to_string());
    home.write(CLAUDE.1, file_of("", recorded(["git"])).to_string());
    let mut in_project = home.command(&["install", "--host", "claude-code", "--scope", "project", "--yes"]);
    assert!(in_project.current_dir(home.path("shop")).output().unwrap().status.success());
    home.done(&["install", "--host", "claude-code", "--yes"]);
    assert!(home.json(CLAUDE.1)["mcpServers"]["tool-guardian-user"].is_object());
}
