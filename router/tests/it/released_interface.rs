//! The binary takes everything that `tests/released/interface` lists. It may take more.

use std::collections::{BTreeMap, HashMap};
use std::process::{Command, Output};
use std::sync::{Arc, Mutex, OnceLock};

use serde::Deserialize;
use serde_json::{Value, json};
use tool_guardian_clients::Client;

use crate::context::{Home, assert_has};
use crate::released_home::{ReleasedHome, read_fixture};
use crate::released_scenario::Scenario;

const SETUP_BINARY: &str = env!("CARGO_BIN_EXE_tool-guardian-setup");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CommandLine {
    global_flags: Vec<Flag>,
    /// The global flags that may all stand on one command line, with values that the scenarios can use.
    compatible_global_flags: Vec<String>,
    commands: Vec<ListedCommand>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ListedCommand {
    name: String,
    flags: Vec<Flag>,
    /// The values that its first argument may have.
    choices: Vec<String>,
    /// Arguments with which it does its work. A command that only groups others has none.
    runs_with: Option<Vec<String>>,
    scenario: Option<String>,
    exit_code: i32,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Flag {
    names: Vec<String>,
    /// An empty string stands for the flag without a value.
    values: Vec<String>,
}

/// Texts that appear, or disappear, because of a setting or an argument.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Effect {
    shows: Vec<String>,
    hides: Vec<String>,
}

/// Settings that are given in the same run, which saves time. None of them has the effect of another.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SettingGroup {
    scenario: String,
    settings: Vec<Setting>,
}

/// One setting, with each way to give it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Setting {
    variables: Vec<String>,
    /// Paths into the config, with dots between the keys.
    keys: Vec<String>,
    /// Paths into the settings that the DeepSeek Harness bundle sends.
    bundle_keys: Vec<String>,
    /// The value is added after the flag, unless it is `true`. Several flags may stand in one string.
    flags: Vec<String>,
    files: Vec<String>,
    value: Value,
    awaits: Option<String>,
    #[serde(flatten)]
    effect: Effect,
}

/// One argument of a router's tool, or one parameter of a `bridge/*` request.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Argument {
    of: String,
    spellings: Vec<String>,
    value: Value,
    /// The other arguments of the call.
    with: serde_json::Map<String, Value>,
    #[serde(flatten)]
    effect: Effect,
}

impl Effect {
    /// Panics unless the change from `without` to `with` is this effect.
    #[track_caller]
    fn assert_between(&self, without: &str, with: &str, what: &str) {
        assert!(!self.shows.is_empty() || !self.hides.is_empty(), "{what} has no effect to check");
        for text in &self.shows {
            assert!(!without.contains(text), "{text:?} shows even without {what}:\n{without:.4000}");
            assert!(with.contains(text), "{what} does not show {text:?}:\n{with:.4000}");
        }
        for text in &self.hides {
            assert!(without.contains(text), "{text:?} is missing even without {what}:\n{without:.4000}");
            assert!(!with.contains(text), "{what} does not hide {text:?}:\n{with:.4000}");
        }
    }
}

/// Returns command lines that together hold each name of each flag with each of its values, and no flag twice.
fn lines_covering(flags: &[Flag]) -> Vec<Vec<String>> {
    let mut lines: Vec<Vec<String>> = Vec::new();
    for flag in flags {
        let count = flag.names.len().max(flag.values.len());
        lines.resize(lines.len().max(count), Vec::new());
        for (index, line) in lines.iter_mut().enumerate().take(count) {
            line.push(flag.names[index % flag.names.len()].clone());
            if !flag.values.is_empty() && !flag.values[index % flag.values.len()].is_empty() {
                line.push(flag.values[index % flag.values.len()].clone());
            }
        }
    }
    lines
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// Ends the line with `--help`. The parser then refuses an unknown flag or value before it, and runs nothing.
fn parse_only(home: &Home, args: &[String]) -> Output {
    home.command(&[]).args(args).arg("--help").output().unwrap()
}

#[track_caller]
fn assert_parses(home: &Home, args: &[String]) {
    let output = parse_only(home, args);
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn every_command_takes_its_flags_aliases_and_values() {
    let listed: CommandLine = read_fixture("interface/commands.json");
    let home = Home::empty();
    for refused in ["stats --no-such-flag", "install --host no-such-host", "completions no-such-shell", "no-such-word"]
    {
        assert_eq!(parse_only(&home, &words(refused)).status.code(), Some(2), "{refused}");
    }
    for line in lines_covering(&listed.global_flags) {
        assert_parses(&home, &line);
    }
    for command in &listed.commands {
        for line in lines_covering(&command.flags) {
            assert_parses(&home, &[words(&command.name), line].concat());
        }
        for choice in &command.choices {
            assert_parses(&home, &words(&format!("{} {choice}", command.name)));
        }
    }
    for line in ["-h", "-V", "--version", "help", "help setup add", "setup help add", "spill help", "stats -h"] {
        assert!(home.command(&[]).args(words(line)).output().unwrap().status.success(), "{line}");
    }
}

#[test]
fn every_command_takes_the_global_flags_before_between_and_after_its_words() {
    let listed: CommandLine = read_fixture("interface/commands.json");
    let home = Home::empty();
    let flags = &lines_covering(&listed.global_flags)[0];
    for command in &listed.commands {
        let name = words(&command.name);
        for position in 0..=name.len() {
            assert_parses(&home, &[&name[..position], flags, &name[position..]].concat());
        }
    }
}

/// `--help` stops the parser before it looks for flags that conflict, so this test lets each command run.
#[test]
fn every_command_runs_with_the_global_flags() {
    let listed: CommandLine = read_fixture("interface/commands.json");
    for command in &listed.commands {
        let Some(arguments) = &command.runs_with else { continue };
        let args = [&words(&command.name)[..], &listed.compatible_global_flags, arguments].concat();
        let observed = Scenario::named(command.scenario.as_deref().unwrap_or("base")).with_args(&args).run();
        assert_eq!(observed.code, Some(command.exit_code), "{args:?}: {}{}", observed.output, observed.stderr);
    }
}

#[test]
fn the_setup_binary_takes_every_setup_command() {
    let listed: CommandLine = read_fixture("interface/commands.json");
    let home = Home::with_servers(json!({"listed-server": {"command": "a-program"}}));
    let run = |args: &[String]| {
        let mut command = Command::new(SETUP_BINARY);
        command.args(args).env_clear().env("HOME", home.path("")).current_dir(home.path("")).output().unwrap()
    };
    assert_has(&String::from_utf8_lossy(&run(&words("list --json")).stdout), &["listed-server"]);
    assert_eq!(run(&words("no-such-word --help")).status.code(), Some(2));
    for command in &listed.commands {
        let Some(name) = command.name.strip_prefix("setup ") else { continue };
        let own_flags = lines_covering(&command.flags).into_iter().next().unwrap_or_default();
        let args = [words(name), own_flags, listed.compatible_global_flags.clone(), words("--help")].concat();
        assert!(run(&args).status.success(), "{args:?}");
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

fn set_path(tree: &mut Value, path: &str, value: Value) {
    let mut place = tree;
    for key in path.split('.') {
        place = &mut place[key];
    }
    *place = value;
}

/// Returns the effects of a scenario as it stands. The tests share them, since each run starts processes.
fn unchanged_effects(scenario: &str) -> String {
    static KNOWN: Mutex<BTreeMap<String, Arc<OnceLock<String>>>> = Mutex::new(BTreeMap::new());
    let effects = KNOWN.lock().unwrap().entry(scenario.to_owned()).or_default().clone();
    effects.get_or_init(|| Scenario::named(scenario).run().effects()).clone()
}

/// Runs each group's scenario with its settings under the first of the names that `names_of` picks, then under the
/// second, and so on.
fn assert_settings_work(names_of: fn(&Setting) -> &[String], apply: fn(&mut Value, &str, &Value)) {
    let groups: Vec<SettingGroup> = read_fixture("interface/settings.json");
    let mut checked = 0;
    // The release sent loopback through a proxy, which was a fault, and the record shows these variables by that.
    // `remote.rs` tests all three with a server that is not on loopback.
    let is_about_proxy = |group: &&SettingGroup| {
        group.settings.iter().all(|setting| matches!(&setting.variables[..], [name] if name.ends_with("_PROXY")))
    };
    for group in groups.iter().filter(|group| !is_about_proxy(group)) {
        let runs = group.settings.iter().map(|setting| names_of(setting).len()).max().unwrap();
        for run in 0..runs {
            let given: Vec<_> =
                group.settings.iter().filter_map(|setting| Some((setting, names_of(setting).get(run)?))).collect();
            let mut scenario = Scenario::named(&group.scenario);
            for (setting, name) in &given {
                apply(&mut scenario.0, name, &setting.value);
                if let Some(file) = &setting.awaits {
                    scenario.0["awaits"] = json!(file);
                }
            }
            let observed = scenario.run();
            // A refused flag would hide every text.
            assert!(!observed.stderr.contains("Usage:"), "{}", observed.stderr);
            for (setting, name) in given {
                setting.effect.assert_between(&unchanged_effects(&group.scenario), &observed.effects(), name);
                checked += 1;
            }
        }
    }
    assert!(checked > 0);
}

#[test]
fn every_variable_has_its_effect() {
    assert_settings_work(|setting| &setting.variables, |steps, name, value| steps["env"][name] = json!(as_text(value)));
}

#[test]
fn config_keys_have_their_effects() {
    assert_settings_work(
        |setting| &setting.keys,
        |steps, key, value| set_path(&mut steps["config"], key, value.clone()),
    );
}

#[test]
fn the_bundles_settings_have_their_effects() {
    assert_settings_work(
        |setting| &setting.bundle_keys,
        |steps, key, value| set_path(&mut steps["bundle"], key, value.clone()),
    );
}

#[test]
fn flags_have_their_effects() {
    assert_settings_work(
        |setting| &setting.flags,
        |steps, flag, value| {
            let args = steps["args"].as_array_mut().unwrap();
            args.extend(words(flag).into_iter().map(Value::from));
            if *value != true {
                args.push(json!(as_text(value)));
            }
        },
    );
}

#[test]
fn files_are_found_under_their_released_names() {
    assert_settings_work(|setting| &setting.files, |steps, path, value| steps["files"][path] = value.clone());
}

/// A key that the router had forgotten would be named with its right value too, as one that is not a setting.
#[test]
fn every_key_of_the_settings_block_is_named_in_a_warning_only_when_its_value_is_wrong() {
    let keys: BTreeMap<String, Value> = read_fixture("interface/settings-block.json");
    let mut right = Scenario::named("validate");
    let mut wrong = right.clone();
    for (key, value) in &keys {
        set_path(&mut right.0["config"]["toolGuardian"], key, value.clone());
        set_path(&mut wrong.0["config"]["toolGuardian"], key, json!([[]]));
    }
    let effect = Effect { shows: keys.keys().map(|key| format!("toolGuardian.{key}")).collect(), hides: Vec::new() };
    effect.assert_between(&right.run().stderr, &wrong.run().stderr, "a wrong value");
}

#[test]
fn every_mode_lists_its_tools_with_their_arguments() {
    let modes: BTreeMap<String, BTreeMap<String, Value>> = read_fixture("interface/tools.json");
    for (scenario, released_tools) in &modes {
        let (mut client, _home) = Scenario::named(scenario).connect();
        let tools = listed_schemas(&mut client, scenario);
        for (name, released) in released_tools {
            let schema = tools.get(name).unwrap_or_else(|| panic!("{scenario} does not list {name}"));
            assert_takes_what_it_took(schema, released, &format!("{name} in {scenario}"));
        }
    }
}

fn listed_schemas(client: &mut Client, scenario: &str) -> HashMap<String, Value> {
    let (tools, schema_key) = if scenario == "bundle tools" {
        (client.request("bridge/view", "{}").unwrap().result()["shared"].as_array().unwrap().clone(), "parameters")
    } else {
        (client.list_tools().unwrap(), "inputSchema")
    };
    tools.iter().map(|tool| (as_text(&tool["name"]), tool[schema_key].clone())).collect()
}

#[track_caller]
fn assert_takes_what_it_took(schema: &Value, released: &Value, what: &str) {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    for (name, property) in released["properties"].as_object().unwrap() {
        let current = &schema["properties"][name];
        assert_eq!(current["type"], property["type"], "{what}: the type of {name}");
        for choice in items(&property["enum"]) {
            assert!(items(&current["enum"]).contains(&choice), "{what}: {name} cannot be {choice}");
        }
    }
    for name in items(&schema["required"]) {
        assert!(items(&released["required"]).contains(&name), "{what} now requires {name}");
    }
}

#[test]
fn every_argument_has_its_effect_in_every_spelling() {
    let sessions: BTreeMap<String, Vec<Argument>> = read_fixture("interface/arguments.json");
    for (scenario, arguments) in &sessions {
        let (mut client, home) = Scenario::named(scenario).connect();
        for argument in arguments {
            let without = send(&mut client, &home, argument, "unheard_of");
            for spelling in &argument.spellings {
                let what = format!("{spelling} of {} in {scenario}", argument.of);
                argument.effect.assert_between(&without, &send(&mut client, &home, argument, spelling), &what);
            }
        }
    }
}

/// Sends the argument under `spelling`, and returns the answer. `bridge/call NAME` is a tool that the bundle calls.
fn send(client: &mut Client, home: &ReleasedHome, argument: &Argument, spelling: &str) -> String {
    let mut arguments = Value::from(argument.with.clone());
    // `read_result` refuses a name that it does not know, unless the value is null.
    let is_refused = argument.of == "read_result" && spelling == "unheard_of";
    arguments[spelling] = if is_refused { Value::Null } else { argument.value.clone() };
    let arguments: Value = serde_json::from_str(&home.fill(&arguments.to_string())).unwrap();
    if let Some(tool) = argument.of.strip_prefix("bridge/call ") {
        client.request("bridge/call", json!({"name": tool, "arguments": arguments})).unwrap().result().to_string()
    } else if argument.of.starts_with("bridge/") {
        client.request(&argument.of, arguments).unwrap().result().to_string()
    } else {
        client.call(&argument.of, arguments).unwrap().text()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonOutput {
    scenario: String,
    /// The JSON type at each path. `[]` in a path stands for some item of a list.
    keys: BTreeMap<String, String>,
}

#[test]
fn every_json_output_has_its_keys_and_types() {
    let outputs: Vec<JsonOutput> = read_fixture("interface/json-keys.json");
    for JsonOutput { scenario, keys } in &outputs {
        let observed = Scenario::named(scenario).run();
        let mut found = Vec::new();
        for document in serde_json::Deserializer::from_str(&observed.output).into_iter() {
            collect_types(&document.unwrap_or_else(|error| panic!("{scenario}: {error}")), "", &mut found);
        }
        for (path, kind) in keys {
            let is_found = found.contains(&(path.clone(), kind.as_str()));
            assert!(is_found, "{scenario} has no {kind} at {path}:\n{:.4000}{}", observed.output, observed.stderr);
        }
    }
}

fn collect_types(value: &Value, path: &str, found: &mut Vec<(String, &'static str)>) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            for item in items {
                collect_types(item, &format!("{path}[]"), found);
            }
            "array"
        }
        Value::Object(members) => {
            for (key, member) in members {
                collect_types(member, &format!("{path}.{key}"), found);
            }
            "object"
        }
    };
    found.push((path.to_owned(), kind));
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Http {
    /// The method, the path and the status of each request, sent in this order within one session.
    routes: Vec<(String, String, u16)>,
    /// How lines of `/metrics` begin.
    metrics: Vec<String>,
}

#[test]
fn every_route_answers_and_every_metric_is_there() {
    let listed: Http = read_fixture("interface/http.json");
    let (served, _home) = Scenario::named("http").serve();
    let mut stateless = served.stateless(&json!({}));
    let call = json!({"name": "call_tool", "arguments": {"tool": "shop.echo"}});
    assert!(!stateless.request("tools/call", call).unwrap().is_error());

    let url = |path: &str| format!("{}{path}", served.origin);
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}});
    let initialize = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    let opened = served.http.post(url("/mcp")).json(&initialize).send().unwrap();
    for (method, path, status) in &listed.routes {
        let mut request = served.http.request(method.parse().unwrap(), url(path));
        if method == "POST" {
            request = request.json(&json!({"jsonrpc": "2.0", "id": 2, "method": "ping"}));
        }
        let response = request.header("mcp-session-id", &opened.headers()["mcp-session-id"]).send().unwrap();
        assert_eq!(response.status().as_u16(), *status, "{method} {path}");
    }

    let metrics = served.http.get(url("/metrics")).send().unwrap().text().unwrap();
    for start in &listed.metrics {
        assert!(metrics.lines().any(|line| line.starts_with(start)), "no line starts with {start}:\n{metrics}");
    }
}
