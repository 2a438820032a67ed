//! The entry that starts the router in each client's config, and the variables that the client passes to it.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};
use tool_guardian_engine::config::{self, Environment, Mode};

use super::client::Client;
use super::values;

pub(crate) const NAME: &str = "tool-guardian";

/// A client that does not pass on its whole environment still passes on these.
#[rustfmt::skip]
const BASIC_VARIABLES: [&str; 14] = [
    "HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "LANG", "TMPDIR", "SYSTEMROOT", "COMSPEC", "PATHEXT", "APPDATA",
    "USERPROFILE", "TEMP",
];
/// Gemini CLI withholds a variable whose name has one of these words.
const SECRET_WORDS: [&str; 6] = ["TOKEN", "KEY", "SECRET", "AUTH", "PASSWORD", "CREDENTIAL"];

pub(super) fn entry(client: Client, program: &Path, mode: Mode, config: &Path, variables: &BTreeSet<String>) -> Value {
    let args = json!(["start", "--mode", mode.name(), "--config", config]);
    let mut entry = match client {
        Client::Opencode => json!({"type": "local", "command": [program, args[0], args[1], args[2], args[3], args[4]]}),
        Client::ClaudeCode | Client::Vscode => json!({"type": "stdio", "command": program, "args": args}),
        _ => json!({"command": program, "args": args}),
    };
    if !variables.is_empty() {
        pass_on_variables(client, &mut entry, variables);
    }
    entry
}

fn pass_on_variables(client: Client, entry: &mut Value, variables: &BTreeSet<String>) {
    let references =
        |form: fn(&str) -> String| -> Value { variables.iter().map(|name| (name.clone(), form(name))).collect() };
    match client {
        Client::Codex => entry["env_vars"] = json!(variables),
        Client::Gemini => entry["env"] = references(|name| format!("${{{name}}}")),
        Client::Cursor | Client::Cline | Client::Vscode => entry["env"] = references(|name| format!("${{env:{name}}}")),
        Client::Continue => entry["env"] = references(|name| format!("${{{{ secrets.{name} }}}}")),
        // The others pass on their whole environment, or cannot pass on any of it.
        _ => {}
    }
}

/// The client's own limit on a call now applies to the router, so it must not cut the slowest server short.
pub(super) fn raise_call_timeout(client: Client, entry: &mut Value, seconds: f64) {
    let (key, units_per_second, default_seconds) = match client {
        Client::Codex => ("tool_timeout_sec", 1.0, 60.0),
        Client::Cline => ("timeout", 1.0, 60.0),
        Client::Gemini => ("timeout", 1_000.0, 600.0),
        _ => return,
    };
    if seconds > default_seconds {
        entry[key] = json!((seconds * units_per_second).ceil() as u64);
    }
}

/// Brings an `installed` entry up to date, and keeps what the user has added to it: keys, variables, and flags such
/// as `--read-only`.
pub(super) fn updated(mut installed: Value, fresh: &Value) -> Value {
    let mut command_line = words(fresh);
    command_line.extend(words_added_by_user(&words(&installed)));
    for (key, value) in values::members(fresh) {
        match (key.as_str(), &mut installed[key], value) {
            ("command", place, Value::Array(_)) => *place = json!(command_line),
            ("args", place, _) => *place = json!(command_line[1..]),
            (_, Value::Array(kept), Value::Array(new)) => values::add_missing(kept, new),
            (_, Value::Object(kept), Value::Object(new)) => {
                for (name, value) in new {
                    kept.entry(name).or_insert(value.clone());
                }
            }
            (_, place, _) => place.clone_from(value),
        }
    }
    installed
}

fn words_added_by_user(command_line: &[String]) -> Vec<String> {
    let is_our_flag = |word: &str| word == "--mode" || word == "--config";
    // A launcher such as `npx` may come before the program.
    let program = command_line.iter().position(|word| word.contains("guardian")).unwrap_or(0);
    let mut added = Vec::new();
    for index in program + 1..command_line.len() {
        let word = &command_line[index];
        if word != "start" && !is_our_flag(word) && !is_our_flag(&command_line[index - 1]) {
            added.push(word.clone());
        }
    }
    added
}

pub(crate) fn is_router(entry: &Value, environment: &Environment) -> bool {
    let words = words(entry);
    config::is_router(&json!({"command": words.first(), "args": words.get(1..)}), environment)
}

/// Returns the command line of an entry in any client's form.
pub(crate) fn words(entry: &Value) -> Vec<String> {
    let words = values::one_or_many(&entry["command"]).iter().chain(values::one_or_many(&entry["args"]));
    words.filter_map(Value::as_str).map(str::to_owned).collect()
}

/// Returns the variables that the client would give to the router that `entry` starts, if the client had this
/// process's environment.
pub(crate) fn variables_given(client: Client, entry: &Value, environment: &Environment) -> Vec<(String, String)> {
    let mut variables = Vec::new();
    for (name, value) in environment.all() {
        if is_inherited(name, client, entry) {
            variables.push((name.clone(), value.clone()));
        }
    }
    for (name, value) in values::members(&entry["env"]).chain(values::members(&entry["environment"])) {
        let Some(written) = value.as_str() else { continue };
        let is_reference = written.starts_with(['$', '{']) && written.contains(name);
        if !is_reference {
            variables.push((name.clone(), written.to_owned()));
        } else if let Some(value) = environment.filled(name) {
            variables.push((name.clone(), value.to_owned()));
        }
    }
    variables
}

fn is_inherited(name: &str, client: Client, entry: &Value) -> bool {
    match client {
        Client::ClaudeCode | Client::Opencode | Client::Vscode => true,
        Client::Gemini => !SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word)),
        _ => BASIC_VARIABLES.contains(&name) || values::lists_name(&entry["env_vars"], name),
    }
}
