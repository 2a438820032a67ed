//! The router as each host is told of it: its entry, the variables to pass on, and Claude Code's hook.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::client::{Client, Scope};
use super::draft::{self, Draft};
use tool_guardian_engine::config::{Environment, Mode};

pub(crate) const NAME: &str = "tool-guardian";
pub(crate) const HOOK_FLAG: &str = "--hook-pretooluse";

pub(super) fn entry(client: Client, program: &Path, mode: Mode, config: &Path, variables: &BTreeSet<String>) -> Value {
    let args = json!(["start", "--mode", mode.name(), "--config", config]);
    let mut entry = match client {
        Client::Opencode => json!({"type": "local", "command": [program, args[0], args[1], args[2], args[3], args[4]]}),
        Client::ClaudeCode | Client::Vscode => json!({"type": "stdio", "command": program, "args": args}),
        _ => json!({"command": program, "args": args}),
    };
    let references = |form: fn(&str) -> String| {
        Value::from(variables.iter().map(|name| (name.clone(), json!(form(name)))).collect::<Map<_, _>>())
    };
    match client {
        _ if variables.is_empty() => {}
        Client::Codex => entry["env_vars"] = json!(variables),
        Client::Gemini => entry["env"] = references(|name| format!("${{{name}}}")),
        Client::Cursor | Client::Cline | Client::Vscode => entry["env"] = references(|name| format!("${{env:{name}}}")),
        Client::Continue => entry["env"] = references(|name| format!("${{{{ secrets.{name} }}}}")),
        // These hand on their whole environment, or cannot hand on any.
        _ => {}
    }
    entry
}

/// The host's own limit on a call now applies to the router, so it must not cut the slowest server short.
pub(super) fn allow_time(client: Client, entry: &mut Value, seconds: f64) {
    let (key, per_second, usual) = match client {
        Client::Codex => ("tool_timeout_sec", 1.0, 60.0),
        Client::Cline => ("timeout", 1.0, 60.0),
        Client::Gemini => ("timeout", 1_000.0, 600.0),
        _ => return,
    };
    if seconds > usual {
        entry[key] = json!((seconds * per_second).ceil() as u64);
    }
}

/// The command line of an entry in any host's form.
pub(crate) fn words(entry: &Value) -> Vec<String> {
    let words = [&entry["command"], &entry["args"]]
        .into_iter()
        .flat_map(|part| part.as_array().map_or(std::slice::from_ref(part), Vec::as_slice));
    words.filter_map(Value::as_str).map(str::to_owned).collect()
}

/// Those of this process that the host would give to the router that `entry` starts.
pub(crate) fn variables_given(client: Client, entry: &Value, environment: &Environment) -> Vec<(String, String)> {
    const BASIC: [&str; 14] = [
        "HOME",
        "LOGNAME",
        "PATH",
        "SHELL",
        "TERM",
        "USER",
        "LANG",
        "TMPDIR",
        "SYSTEMROOT",
        "COMSPEC",
        "PATHEXT",
        "APPDATA",
        "USERPROFILE",
        "TEMP",
    ];
    let is_inherited = |name: &str| match client {
        Client::ClaudeCode | Client::Opencode | Client::Vscode => true,
        Client::Gemini => !["TOKEN", "KEY", "SECRET", "AUTH", "PASSWORD", "CREDENTIAL"]
            .iter()
            .any(|word| name.to_uppercase().contains(word)),
        _ => {
            BASIC.contains(&name)
                || entry["env_vars"].as_array().is_some_and(|names| names.iter().any(|listed| listed == name))
        }
    };
    let inherited =
        environment.all().filter(|(name, _)| is_inherited(name)).map(|(name, value)| (name.clone(), value.clone()));
    let own = ["env", "environment"].into_iter().filter_map(|key| entry[key].as_object()).flatten().filter_map(
        |(name, value)| {
            let is_reference = |value: &str| value.starts_with(['$', '{']) && value.contains(name);
            Some((
                name.clone(),
                if is_reference(value.as_str()?) { environment.filled(name)? } else { value.as_str()? }.to_owned(),
            ))
        },
    );
    inherited.chain(own).collect()
}

pub(super) fn claude_folder(environment: &Environment) -> PathBuf {
    environment
        .filled("CLAUDE_CONFIG_DIR")
        .map_or_else(|| environment.home().join(".claude"), |folder| environment.absolute(folder))
}

/// The file for settings that hold a path of this machine.
pub(super) fn claude_settings(scope: Scope, environment: &Environment) -> PathBuf {
    match scope {
        Scope::User => claude_folder(environment).join("settings.json"),
        Scope::Project => environment.absolute(".claude/settings.local.json"),
    }
}

/// Takes the place of an earlier hook of ours, or of the Python version's.
pub(super) fn add_hook(settings: &mut Draft, program: &Path, denies: bool) -> Result<()> {
    let program = program.to_string_lossy();
    let words = [&*program, HOOK_FLAG].into_iter().chain(["--mode", "deny"].into_iter().filter(|_| denies));
    let command = shlex::try_join(words).context("this program's path cannot stand in a command")?;
    let hook = json!({"matcher": "Bash|PowerShell", "hooks": [{"type": "command", "command": command}]});
    let is_earlier = |known: &Value| {
        let command = known["hooks"][0]["command"].as_str().unwrap_or_default();
        *known != hook && known["hooks"][1].is_null() && command.contains(HOOK_FLAG) && !command.contains("--rules")
    };
    if let Some(hooks) = settings.value.pointer_mut("/hooks/PreToolUse").and_then(Value::as_array_mut) {
        hooks.retain(|known| !is_earlier(known));
    }
    draft::add_to_list(&mut settings.value, &["hooks", "PreToolUse"], hook)
}
