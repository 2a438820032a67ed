//! One client's entry for a server, in the router's terms. Pure.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::client::Client;
use super::source::Source;
use tool_guardian_engine::config::Environment;

/// The ways in which clients refer to something outside the entry.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = r"\$\{\{\s*(?:secrets|inputs)\.(?<held>[\w.-]+)\s*\}\}|\$\{input:(?<input>[^}]+)\}|\$\{(?<word>workspace\w+|userHome|pathSeparator|/)\}";
    Regex::new(&format!(r"{forms}|(?<dollar>\$)?\{{(?<kind>env|file|config|command):(?<name>[^}}]+)\}}"))
        .expect("a fixed pattern")
});
static BARE_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$[A-Za-z_]|%[A-Za-z_]\w*%").expect("a fixed pattern"));

/// They say nothing about how the server runs.
const OF_NO_ACCOUNT: [&str; 9] =
    ["name", "source", "required", "gallery", "version", "remote", "faviconUrl", "connectionTimeout", "dev"];

pub(crate) struct Carried {
    pub(crate) name: String,
    pub(crate) entry: Value,
    /// Why it will not run behind the router as it does in the client.
    pub(crate) obstacles: Vec<String>,
    /// The keys that were left behind.
    pub(crate) dropped: Vec<String>,
}

struct Carrier<'a> {
    given: Map<String, Value>,
    entry: Map<String, Value>,
    source: &'a Source,
    environment: &'a Environment,
    obstacles: Vec<String>,
}

/// The error says why nothing of it can be carried.
pub(crate) fn carry(name: &str, given: &Value, source: &Source, environment: &Environment) -> Result<Carried, String> {
    let mut given = given.as_object().ok_or("its entry is no object")?.clone();
    given.retain(|key, value| !value.is_null() && !OF_NO_ACCOUNT.contains(&key.as_str()));
    let mut carrier = Carrier { given, entry: Map::new(), source, environment, obstacles: Vec::new() };
    let kind = carrier.take(&["type", "transportType"]);
    if carrier.given.contains_key("command") { carrier.local() } else { carrier.remote(kind) }?;
    carrier.settings();

    let mut entry = Value::from(std::mem::take(&mut carrier.entry));
    carrier.translate(&mut entry);
    if !matches!(source.client, None | Some(Client::Gemini)) && BARE_VARIABLE.is_match(&entry.to_string()) {
        entry["bareVariables"] = json!(false);
    }
    let is_set = |value: &Value| *value != false && *value != json!([]) && *value != json!({});
    let dropped = carrier.given.iter().filter(|(_, value)| is_set(value)).map(|(key, _)| key.clone()).collect();
    carrier.obstacles.dedup();
    Ok(Carried { name: name.to_owned(), entry, obstacles: carrier.obstacles, dropped })
}

impl Carrier<'_> {
    fn take(&mut self, keys: &[&str]) -> Option<Value> {
        keys.iter().filter_map(|key| self.given.shift_remove(*key)).reduce(|first, _| first)
    }

    /// Under the first of `keys`.
    fn keep(&mut self, keys: &[&str]) {
        let value = self.take(keys).filter(|value| *value != json!({}));
        self.entry.extend(value.map(|value| (keys[0].to_owned(), value)));
    }

    fn local(&mut self) -> Result<(), String> {
        let program = match self.take(&["command"]).unwrap_or_default() {
            Value::Array(words) if !words.is_empty() => {
                self.given.insert("args".to_owned(), words[1..].into());
                words[0].clone()
            }
            Value::Object(mut nested) => {
                let program = nested.shift_remove("path").unwrap_or_default();
                self.given.extend(nested.into_iter().filter(|(_, value)| !value.is_null()));
                program
            }
            program => program,
        };
        self.entry.insert("command".to_owned(), program.as_str().ok_or("its command is no text")?.into());
        [&["args"][..], &["env", "environment"], &["cwd"], &["env_vars"]].into_iter().for_each(|keys| self.keep(keys));
        // The client starts a project's servers in the project, and the router's config lies elsewhere.
        let cwd = self.entry.get("cwd").and_then(Value::as_str).unwrap_or_default();
        if let Some(project) = self.source.project.as_ref().filter(|_| !cwd.starts_with(['$', '{', '~'])) {
            self.entry.insert(
                "cwd".to_owned(),
                project.join(cwd).components().collect::<std::path::PathBuf>().to_string_lossy().into(),
            );
        }
        Ok(())
    }

    fn remote(&mut self, kind: Option<Value>) -> Result<(), String> {
        self.keep(&["url", "httpUrl", "serverUrl"]);
        let url = self
            .entry
            .get("url")
            .and_then(Value::as_str)
            .ok_or("it has no command or url; an extension may provide it")?;
        if ["unix:", "pipe:", "ws:", "wss:"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err("its url is not HTTP".to_owned());
        }
        self.entry.extend(kind.filter(|kind| kind == "sse").map(|kind| ("type".to_owned(), kind)));
        let options = self.take(&["requestOptions"]).unwrap_or_default();
        let mut headers = self
            .take(&["headers", "http_headers"])
            .unwrap_or(options["headers"].clone())
            .as_object()
            .cloned()
            .unwrap_or_default();
        let reference = |variable: &Value| format!("${{{}}}", variable.as_str().unwrap_or_default());
        for (header, variable) in self.take(&["env_http_headers"]).unwrap_or_default().as_object().into_iter().flatten()
        {
            headers.insert(header.clone(), reference(variable).into());
        }
        headers.extend(
            self.take(&["bearer_token_env_var"])
                .map(|variable| ("Authorization".to_owned(), format!("Bearer {}", reference(&variable)).into())),
        );
        self.entry.extend((!headers.is_empty()).then(|| ("headers".to_owned(), headers.into())));
        self.keep(&["oauth"]);
        if let Some(scopes) = self.take(&["scopes"]) {
            self.entry
                .entry("oauth")
                .or_insert(json!({}))
                .as_object_mut()
                .map(|oauth| oauth.insert("scopes".to_owned(), scopes));
        }
        Ok(())
    }

    fn settings(&mut self) {
        let filters = [&["includeTools", "enabled_tools"][..], &["excludeTools", "disabled_tools", "disabledTools"]];
        let own = [
            &["description"][..],
            &["hints"],
            &["lazy"],
            &["startTimeout", "startup_timeout_sec"],
            &["callTimeout", "tool_timeout_sec"],
        ];
        filters.into_iter().chain(own).for_each(|keys| self.keep(keys));
        let (disabled, enabled) = (self.take(&["disabled"]), self.take(&["enabled"]));
        if disabled == Some(json!(true)) || enabled == Some(json!(false)) {
            self.entry.insert("disabled".to_owned(), json!(true));
        }
        let (key, per_second) = match self.source.client {
            Some(Client::Opencode) => ("startTimeout", 1_000.0),
            Some(Client::Gemini | Client::ClaudeCode) => ("callTimeout", 1_000.0),
            Some(Client::Cline | Client::Zed) => ("callTimeout", 1.0),
            _ => ("timeout", 1.0),
        };
        for (given, key, per_second) in [("timeout", key, per_second), ("startup_timeout_ms", "startTimeout", 1_000.0)]
        {
            if let Some(seconds) = self
                .given
                .get(given)
                .and_then(Value::as_f64)
                .map(|time| time / per_second)
                .filter(|seconds| *seconds > 0.0)
            {
                self.given.shift_remove(given);
                self.entry.insert(
                    key.to_owned(),
                    if seconds.fract() == 0.0 { json!(seconds as u64) } else { json!(seconds) },
                );
            }
        }
        for (key, obstacle) in [
            ("envFile", "it reads variables from its envFile; copy them to the router's .env"),
            ("sandboxEnabled", "the client runs it in a sandbox, and the router has none"),
            ("headersHelper", "a helper program makes its headers"),
        ] {
            let used = self.take(&[key]).filter(|value| *value != false);
            self.obstacles.extend(used.map(|_| obstacle.to_owned()));
        }
    }

    fn translate(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => {
                *text = REFERENCE.replace_all(text, |found: &Captures| self.resolve(found)).into_owned()
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.translate(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.translate(member)),
            _ => {}
        }
    }

    fn resolve(&mut self, found: &Captures) -> String {
        let group = |name: &str| found.name(name).map(|part| part.as_str());
        let (project, is_opencode) = (self.source.project.as_deref(), self.source.client == Some(Client::Opencode));
        if let Some(held) = group("held").or(group("input")) {
            let variable = held.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let obstacle = format!("the client itself keeps the value of {held}; set {variable} in the router's .env");
            self.obstacles.extend(self.environment.filled(&variable).is_none().then_some(obstacle));
            return format!("${{{variable}}}");
        }
        match (group("word"), group("kind"), project) {
            (Some("userHome"), ..) => self.environment.home().to_string_lossy().into_owned(),
            (Some("pathSeparator" | "/"), ..) => std::path::MAIN_SEPARATOR.to_string(),
            (Some("workspaceFolder" | "workspaceRoot"), _, Some(project)) => project.to_string_lossy().into_owned(),
            (Some("workspaceFolderBasename"), _, Some(project)) => {
                project.file_name().unwrap_or_default().to_string_lossy().into_owned()
            }
            (None, ..) if group("dollar").is_none() && !is_opencode => found[0].to_owned(),
            (_, Some("env"), _) if group("dollar").is_some() => found[0].to_owned(),
            (_, Some("env"), _) => format!("${{{}}}", &found["name"]),
            _ => {
                self.obstacles.push(format!("only the client can fill in {}; write its value instead", &found[0]));
                found[0].to_owned()
            }
        }
    }
}
