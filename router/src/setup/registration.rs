//! The entry that starts the router in each client's config, and the variables that the client passes to it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tool_guardian_engine::config::{self, ALIAS_PREFIX, Environment, Mode};

use super::client::Client;
use super::values;

pub(crate) const NAME: &str = "tool-guardian";

/// `install` writes these flags, each with a value.
const OWN_FLAGS: [&str; 5] = ["--mode", "--config", "--client", "--without", "--forwarded"];
const ADOPTED_FLAG: &str = "--adopted";

/// Codex passes these on to every server. Other clients that do not pass on their whole environment have a like list.
#[rustfmt::skip]
const BASIC_VARIABLES: [&str; 40] = [
    "HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "LANG", "LC_ALL", "TMPDIR", "TZ", "__CF_USER_TEXT_ENCODING",
    "CODEX_CA_CERTIFICATE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "PIP_CERT", "BUNDLE_SSL_CA_CERT", "npm_config_cafile", "NPM_CONFIG_CAFILE",
    "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "APPDATA", "LOCALAPPDATA", "USERPROFILE", "USERNAME",
    "USERDOMAIN", "HOMEDRIVE", "HOMEPATH", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMW6432", "PROGRAMDATA", "TEMP", "TMP",
];
/// Codex reads these when it connects to a remote server, and passes none of them on.
#[rustfmt::skip]
pub(super) const NETWORK_VARIABLES: [&str; 9] = [
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy", "SSL_CERT_DIR",
];
/// Gemini CLI withholds a variable whose name has one of these words.
const SECRET_WORDS: [&str; 9] = ["TOKEN", "KEY", "SECRET", "AUTH", "PASSW", "CREDENTIAL", "CREDS", "PRIVATE", "CERT"];

/// What the router's entry in a client says.
pub(crate) struct Registration {
    pub(super) name: String,
    pub(super) mode: Mode,
    /// Whether the user left the choice of the mode to `install`.
    pub(crate) is_mode_measured: bool,
    pub(super) config: PathBuf,
    /// Whether the config is a project's own, which loads only with the user's consent.
    pub(crate) is_adopted: bool,
    /// The client does not get these servers of the config.
    pub(super) left_out: BTreeSet<String>,
    /// Codex has been told to pass these variables on, by an earlier install.
    pub(super) forwarded: BTreeSet<String>,
}

impl Registration {
    /// `variables` are those that the config's entries name.
    pub(super) fn entry(&self, client: Client, program: &Path, variables: &BTreeSet<String>) -> Value {
        let mut args =
            vec![json!("start"), json!("--mode"), json!(self.mode.name()), json!("--config"), json!(self.config)];
        args.extend([json!("--client"), json!(client.name())]);
        args.extend(self.is_adopted.then(|| json!(ADOPTED_FLAG)));
        args.extend(self.left_out.iter().map(|server| json!(format!("--without={server}"))));
        let mut forwarded: Vec<_> = variables.union(&self.forwarded).map(String::as_str).collect();
        forwarded.retain(|name| client == Client::Codex && !BASIC_VARIABLES.contains(name));
        if !forwarded.is_empty() {
            args.extend([json!("--forwarded"), json!(forwarded.join(","))]);
        }

        let mut entry = match client {
            Client::Opencode => {
                json!({"type": "local", "command": Vec::from_iter([json!(program)].into_iter().chain(args))})
            }
            Client::ClaudeCode | Client::Vscode => json!({"type": "stdio", "command": program, "args": args}),
            _ => json!({"command": program, "args": args}),
        };
        let aliases = |reference: fn(&str) -> String| -> Value {
            variables.iter().map(|name| (format!("{ALIAS_PREFIX}{name}"), reference(name))).collect()
        };
        match client {
            Client::Codex if !forwarded.is_empty() => entry["env_vars"] = json!(forwarded),
            _ if variables.is_empty() => {}
            Client::Gemini => entry["env"] = aliases(|name| format!("${{{name}}}")),
            Client::Cursor | Client::Cline => entry["env"] = aliases(|name| format!("${{env:{name}}}")),
            Client::Continue => entry["env"] = aliases(|name| format!("${{{{ secrets.{name} }}}}")),
            // The others pass on their whole environment, or cannot pass on any of it.
            _ => {}
        }
        entry
    }
}

/// Returns each value that the router's `entry` gives to a flag.
pub(super) fn flag_values(entry: &Value, flag: &str) -> Vec<String> {
    let words = words(entry);
    let attached = words.iter().filter_map(|word| word.strip_prefix(flag)?.strip_prefix('='));
    let separate = words.windows(2).filter(|pair| pair[0] == flag).map(|pair| pair[1].as_str());
    attached.chain(separate).map(str::to_owned).collect()
}

/// Returns the config with which the router's `entry` starts it.
pub(super) fn config_of(entry: &Value, environment: &Environment) -> PathBuf {
    flag_values(entry, "--config").first().map_or_else(|| environment.own_config(), |path| environment.absolute(path))
}

/// Brings an `installed` entry up to date, and keeps what the user has added to it: keys, variables, a longer timeout,
/// and flags such as `--read-only`.
pub(super) fn updated(mut installed: Value, fresh: &Value) -> Value {
    let mut command_line = words(fresh);
    command_line.extend(words_added_by_user(&words(&installed)));
    for (key, value) in values::members(fresh) {
        let is_in_transport = installed["transport"].is_object() && key != "timeout";
        let place = if is_in_transport { &mut installed["transport"][key] } else { &mut installed[key] };
        match (key.as_str(), place, value) {
            ("command", place, Value::Array(_)) => *place = json!(command_line),
            ("args", place, _) => *place = json!(command_line[1..]),
            (_, Value::Array(kept), Value::Array(new)) => values::add_missing(kept, new),
            (_, Value::Object(kept), Value::Object(new)) => {
                for (name, value) in new {
                    kept.entry(name).or_insert(value.clone());
                }
            }
            (_, Value::Number(kept), Value::Number(new)) if kept.as_f64() >= new.as_f64() => {}
            (_, place, _) => place.clone_from(value),
        }
    }
    installed
}

fn words_added_by_user(command_line: &[String]) -> Vec<String> {
    let is_ours = |word: &str| {
        OWN_FLAGS.contains(&word.split('=').next().unwrap_or(word)) || ["start", ADOPTED_FLAG].contains(&word)
    };
    let pairs = command_line[config::position_of_program(command_line)..].windows(2);
    pairs
        .filter(|pair| !is_ours(&pair[1]) && !OWN_FLAGS.contains(&pair[0].as_str()))
        .map(|pair| pair[1].clone())
        .collect()
}

pub(crate) fn is_router(entry: &Value, environment: &Environment) -> bool {
    let words = words(entry);
    config::is_router(&json!({"command": words.first(), "args": words.get(1..)}), environment)
}

/// Returns the command line of an entry in any client's form.
pub(crate) fn words(entry: &Value) -> Vec<String> {
    let entry = if entry["transport"].is_object() { &entry["transport"] } else { entry };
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
        let referred_to = name.strip_prefix(ALIAS_PREFIX).unwrap_or(name);
        let is_reference = written.starts_with(['$', '{']) && written.contains(referred_to);
        if !is_reference {
            variables.push((name.clone(), written.to_owned()));
        } else if let Some(value) = environment.filled(referred_to) {
            variables.push((name.clone(), value.to_owned()));
        }
    }
    variables
}

fn is_inherited(name: &str, client: Client, entry: &Value) -> bool {
    match client {
        Client::ClaudeCode | Client::Opencode | Client::Vscode | Client::Cline | Client::Continue => true,
        Client::Gemini => !SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word)),
        _ => BASIC_VARIABLES.contains(&name) || values::lists_name(&entry["env_vars"], name),
    }
}
