//! One entry of `mcpServers`, made ready to start. A mistake in an entry costs only that server.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value};

use super::document::Document;
use super::environment::{Environment, switch};
use super::expand::Expansion;
use super::remote::{self, Remote};
use super::secrets::Secrets;
use super::settings::Settings;
use super::sources::{scalar, seconds};

#[derive(Clone)]
pub(crate) struct ServerConfig {
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    pub(crate) hints: Vec<String>,
    pub(crate) launch: Launch,
    pub(crate) lazy: bool,
    pub(crate) start_timeout: Duration,
    pub(crate) call_timeout: Duration,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Launch {
    Stdio(Command),
    Remote(Box<Remote>),
    /// What is wrong with the entry.
    Invalid(String),
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Command {
    pub(crate) program: PathBuf,
    pub(crate) args: Vec<String>,
    /// The entry's own variables.
    pub(crate) env: Vec<(String, String)>,
    /// Variables that every server gets, beneath its own.
    pub(crate) shared_env: Vec<(String, String)>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) secrets: Secrets,
    /// Names that were left as typed, and so a likely cause if the start fails.
    pub(crate) unset_variables: Vec<String>,
}

impl Launch {
    pub(crate) fn unset_variables(&self) -> &[String] {
        match self {
            Self::Stdio(command) => &command.unset_variables,
            Self::Remote(remote) => &remote.unset_variables,
            Self::Invalid(_) => &[],
        }
    }
}

impl ServerConfig {
    /// Whether a server that runs under `self` may run on under `other`.
    pub(crate) fn runs_as(&self, other: &Self) -> bool {
        (&self.launch, self.call_timeout) == (&other.launch, other.call_timeout)
    }

    pub(super) fn plain(name: String, launch: Launch, settings: &Settings) -> Self {
        Self {
            name,
            description: None,
            hints: Vec::new(),
            launch,
            lazy: false,
            start_timeout: settings.start_timeout.value,
            call_timeout: settings.call_timeout.value,
        }
    }
}

pub(super) fn resolve_all(
    document: &Document,
    settings: &Settings,
    environment: &Environment,
    notes: &mut Vec<String>,
) -> Vec<ServerConfig> {
    let mut servers = Vec::new();
    for (name, entry) in &document.servers {
        let name = crate::text::one_line(name);
        if flag(entry, "disabled") == Some(true) || flag(entry, "enabled") == Some(false) {
            notes.push(format!("server {name} is disabled"));
        } else if is_router(entry, environment) {
            notes.push(format!("server {name} was skipped: it is Tool Guardian itself"));
        } else {
            notes.extend(slips(entry).map(|slip| format!("warning: server {name}: {slip}")));
            let server = resolve(&name, entry, document, settings, environment).unwrap_or_else(|cause| {
                let cause = format!("Its entry in {} is wrong: {cause}.", document.path.display());
                ServerConfig::plain(name.clone(), Launch::Invalid(cause), settings)
            });
            notes.extend(server.launch.unset_variables().iter().map(|variable| {
                format!("warning: server {name}: {variable} is not set and stays as typed; set it in the environment or in .env")
            }));
            servers.push(server);
        }
    }
    servers
}

/// Clients keep keys of their own in an entry, so only one that is nearly ours is taken for a slip.
fn slips(entry: &Value) -> impl Iterator<Item = String> {
    const SWITCHES: [&str; 3] = ["disabled", "enabled", "lazy"];
    const OTHERS: [&str; 8] = ["command", "args", "env", "cwd", "description", "hints", "startTimeout", "callTimeout"];
    entry.as_object().into_iter().flatten().filter_map(move |(key, value)| {
        if SWITCHES.contains(&key.as_str()) {
            return (flag(entry, key).is_none() && !value.is_null())
                .then(|| format!("{key} is ignored: it must be true or false"));
        }
        let is_near =
            |known: &&&str| strsim::osa_distance(&key.to_lowercase(), &known.to_lowercase()) <= 1 && !key.contains('_');
        let near = SWITCHES.iter().chain(&OTHERS).find(is_near).filter(|near| *near != key)?;
        Some(format!("{key} is ignored; did you mean {near}?"))
    })
}

fn resolve(
    name: &str,
    entry: &Value,
    document: &Document,
    settings: &Settings,
    environment: &Environment,
) -> Result<ServerConfig, String> {
    let fields = entry.as_object().ok_or(r#"it must be an object with a "command""#)?;
    let launch = if field(fields, "command").is_none() && remote::URL_KEYS.iter().any(|key| fields.contains_key(*key)) {
        Launch::Remote(remote::resolve(fields, expansion_for(fields), environment)?.into())
    } else {
        Launch::Stdio(command(fields, document, environment)?)
    };
    let own_call_timeout = timeout(fields, &["callTimeout", "call_timeout", "tool_timeout_sec"])?;
    // Cline and Zed write `timeout` in seconds, up to an hour; Gemini CLI and OpenCode in milliseconds.
    let hosts_timeout =
        timeout(fields, &["timeout"])?.map(|time| if time.as_secs() > 3600 { time / 1000 } else { time });
    Ok(ServerConfig {
        name: name.to_owned(),
        description: field(fields, "description")
            .and_then(scalar)
            .map(|text| crate::text::one_line(&text))
            .filter(|text| !text.is_empty()),
        hints: field(fields, "hints").and_then(scalar).map_or_else(|| list(fields, "hints"), |hint| Ok(vec![hint]))?,
        launch,
        lazy: flag(entry, "lazy") == Some(true),
        start_timeout: settings
            .start_timeout
            .beside(timeout(fields, &["startTimeout", "start_timeout", "startup_timeout_sec"])?),
        call_timeout: settings.call_timeout.beside(own_call_timeout.or(hosts_timeout)),
    })
}

fn command(fields: &Map<String, Value>, document: &Document, environment: &Environment) -> Result<Command, String> {
    let program = field(fields, "command").and_then(Value::as_str).filter(|program| !program.trim().is_empty());
    let program = program.ok_or(r#""command" must be a string that names the program"#)?;
    let mut expansion = expansion_for(fields);
    let mut expand = |text: &str| expansion.expand(text, &|name| environment.get(name));

    let program = environment.expand_home(expand(program));
    let args: Vec<_> = list(fields, "args")?.iter().map(|arg| expand(arg)).collect();
    let cwd = field(fields, "cwd").map(|cwd| cwd.as_str().ok_or(r#""cwd" must be a string"#)).transpose()?;
    let cwd = cwd.map(|cwd| document.folder().join(environment.expand_home(expand(cwd))));
    let mut env = Vec::new();
    if let Some(variables) = field(fields, "env") {
        let variables = variables.as_object().ok_or(r#""env" must be an object, such as {"NAME": "value"}"#)?;
        for (name, value) in variables.iter().filter(|(_, value)| !value.is_null()) {
            let value = scalar(value).ok_or_else(|| format!(r#""env.{name}" must be a string"#))?;
            env.push((name.clone(), expand(&value)));
        }
    }

    let mut secrets = Secrets::default();
    environment.all().for_each(|(name, value)| secrets.add_if_telling(name, value));
    let is_unexpanded =
        |value: &str| value.starts_with(['$', '%']) && expansion.unknown.iter().any(|name| value.contains(name));
    for (name, value) in env.iter().chain(&expansion.used).filter(|(_, value)| !is_unexpanded(value)) {
        secrets.add_configured(name, value);
    }
    secrets.add_arguments(&args);
    expansion.unknown.sort();
    expansion.unknown.dedup();
    let shared_env = environment.for_children(&document.path);
    Ok(Command { program, args, env, shared_env, cwd, secrets, unset_variables: expansion.unknown })
}

fn expansion_for(fields: &Map<String, Value>) -> Expansion {
    Expansion { needs_braces: fields.get("bareVariables") == Some(&Value::Bool(false)), ..Expansion::default() }
}

/// Without those that are not set and may be no variables at all, such as a script's own.
pub(super) fn variables_in(entry: &Value, environment: &Environment) -> Vec<String> {
    let Some(fields) = entry.as_object() else { return Vec::new() };
    let (mut expansion, asked) = (expansion_for(fields), std::cell::RefCell::new(Vec::new()));
    let text = ["command", "args", "env", "cwd", "url", "headers", "oauth"].map(|key| entry[key].to_string()).join(" ");
    expansion.expand(&text, &|name| {
        asked.borrow_mut().push(name.to_owned());
        None
    });
    let is_variable = |name: &String| {
        let is_name =
            name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !["HOME", "PATH"].contains(&name.as_str());
        is_name
            && (environment.get(name).is_some()
                || text.contains(&format!("{{{name}"))
                || text.contains(&format!("env:{name}"))
                || name.len() > 2 && *name == name.to_uppercase())
    };
    asked.into_inner().into_iter().filter(is_variable).collect()
}

fn field<'a>(fields: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
    fields.get(key).filter(|value| !value.is_null())
}

fn flag(entry: &Value, key: &str) -> Option<bool> {
    switch(&scalar(entry.get(key)?)?)
}

fn list(fields: &Map<String, Value>, key: &str) -> Result<Vec<String>, String> {
    let Some(value) = field(fields, key) else { return Ok(Vec::new()) };
    let items = value.as_array().and_then(|items| items.iter().map(scalar).collect());
    items.ok_or_else(|| format!(r#""{key}" must be a list of strings, such as ["one", "two"]"#))
}

fn timeout(fields: &Map<String, Value>, keys: &[&str]) -> Result<Option<Duration>, String> {
    let Some((key, value)) = keys.iter().find_map(|key| Some((key, field(fields, key)?))) else { return Ok(None) };
    let time = scalar(value).and_then(|text| seconds(&text));
    time.map(Some).ok_or_else(|| format!(r#""{key}" must be a number of seconds above 0"#))
}

/// Whether the entry starts a router, this one or the Python one, directly or through a launcher.
pub(crate) fn is_router(entry: &Value, environment: &Environment) -> bool {
    const LAUNCHERS: [&str; 9] = ["uvx", "uv", "pipx", "npx", "cmd", "env", "python", "python3", "py"];
    const LAUNCHER_VERBS: [&str; 3] = ["run", "tool", "/c"];

    let Some(program) = entry["command"].as_str() else { return false };
    let program = Expansion::default().expand(program, &|name| environment.get(name));
    let mut args = entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let names_router = |word: &str| matches!(stem(word).as_str(), "tool-guardian" | "tool_guardian");
    if names_router(&program) || environment.executable.as_deref() == Some(Path::new(&program)) {
        // The stub server lives in the router's binary.
        return args.next() != Some(tool_guardian_fixtures::stub::SUBCOMMAND);
    }
    let is_launcher = |word: &str| LAUNCHERS.contains(&stem(word).as_str());
    is_launcher(&program)
        && args
            .find(|arg| !arg.starts_with('-') && !LAUNCHER_VERBS.contains(arg) && !is_launcher(arg))
            .is_some_and(names_router)
}

/// A program or package without its folder, extension and version.
fn stem(word: &str) -> String {
    let file = word.rsplit(['/', '\\']).next().unwrap_or(word);
    file.split(['.', '=', '@']).next().unwrap_or(file).to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn starts_router(line: &str) -> bool {
        let words: Vec<_> = line.split(' ').collect();
        is_router(&json!({"command": words[0], "args": words[1..]}), &Environment::default())
    }

    #[test]
    fn the_router_is_known_behind_launchers() {
        for line in [
            "tool-guardian",
            r"C:\bin\Tool-Guardian.exe --config x",
            "uvx tool-guardian==0.8.1",
            "cmd /c uvx --from tool-guardian tool-guardian",
            "python3.11 -m tool_guardian",
        ] {
            assert!(starts_router(line), "{line}");
        }
    }

    #[test]
    fn a_server_that_only_mentions_it_is_kept() {
        for line in ["npx -y server-filesystem /src/tool-guardian", "node /src/tool-guardian", "/tool-guardian/server"]
        {
            assert!(!starts_router(line), "{line}");
        }
    }
}
