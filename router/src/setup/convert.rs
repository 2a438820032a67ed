//! Converts a client's entry for a server into an entry for the router's config. Nothing here does I/O.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};
use tool_guardian_engine::config::Environment;

use super::client::Client;
use super::source::Source;
use super::{references, values};

static BARE_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$[A-Za-z_]|%[A-Za-z_]\w*%").expect("a fixed pattern"));

/// These keys say nothing about how the server runs.
const IGNORED_KEYS: [&str; 9] =
    ["name", "source", "required", "gallery", "version", "remote", "faviconUrl", "connectionTimeout", "dev"];

const IN_SECONDS: f64 = 1.0;
const IN_MILLISECONDS: f64 = 1_000.0;

pub(crate) struct Converted {
    pub(crate) name: String,
    pub(crate) entry: Value,
    pub(crate) obstacles: Vec<Obstacle>,
    /// These keys were set in the client's entry, and are not in the router's.
    pub(crate) dropped: Vec<String>,
}

/// With one of these mistakes, no part of the entry can be converted.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ConvertError {
    #[error("its entry is no object")]
    NotAnObject,
    #[error("its command is no text")]
    CommandNotText,
    #[error("it has no command or url; an extension may provide it")]
    NoCommandOrUrl,
    #[error("its url is not HTTP")]
    NotHttp,
}

/// An obstacle keeps a server from running behind the router as it does in the client.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error("it reads variables from its envFile; copy them to the router's .env")]
    EnvFile,
    #[error("the client runs it in a sandbox, and the router has none")]
    Sandbox,
    #[error("a helper program makes its headers")]
    HeadersHelper,
    #[error("the client itself keeps the value of {name}; set {variable} in the router's .env")]
    ValueKeptByClient { name: String, variable: String },
    #[error("only the client can fill in {0}; write its value instead")]
    UnknownReference(String),
}

pub(crate) fn convert(
    name: &str,
    given: &Value,
    source: &Source,
    environment: &Environment,
) -> Result<Converted, ConvertError> {
    let mut remaining = given.as_object().ok_or(ConvertError::NotAnObject)?.clone();
    remaining.retain(|key, value| !value.is_null() && !IGNORED_KEYS.contains(&key.as_str()));
    let mut converter = Converter { remaining, entry: Map::new(), source };
    let transport = converter.take(&["type", "transportType"]);
    if converter.remaining.contains_key("command") {
        converter.convert_local_server()?;
    } else {
        converter.convert_remote_server(transport)?;
    }
    converter.convert_settings();
    let mut obstacles = converter.take_unsupported_settings();

    let mut entry = Value::from(converter.entry);
    obstacles.extend(references::convert(&mut entry, source, environment));
    obstacles.dedup();
    let expands_bare_variables = matches!(source.client, None | Some(Client::Gemini));
    if !expands_bare_variables && BARE_VARIABLE.is_match(&entry.to_string()) {
        entry["bareVariables"] = json!(false);
    }
    let is_set = |value: &Value| *value != false && !values::is_empty_container(value);
    let dropped = converter.remaining.into_iter().filter(|(_, value)| is_set(value)).map(|(key, _)| key).collect();
    Ok(Converted { name: name.to_owned(), entry, obstacles, dropped })
}

/// Moves members one by one from the client's entry to the router's.
struct Converter<'a> {
    remaining: Map<String, Value>,
    entry: Map<String, Value>,
    source: &'a Source,
}

impl Converter<'_> {
    fn convert_local_server(&mut self) -> Result<(), ConvertError> {
        let program = match self.take(&["command"]).unwrap_or_default() {
            Value::Array(words) if !words.is_empty() => {
                self.remaining.insert("args".to_owned(), words[1..].into());
                words[0].clone()
            }
            Value::Object(mut nested) => {
                let program = nested.shift_remove("path").unwrap_or_default();
                self.remaining.extend(nested.into_iter().filter(|(_, value)| !value.is_null()));
                program
            }
            program => program,
        };
        if !program.is_string() {
            return Err(ConvertError::CommandNotText);
        }
        self.set("command", program);
        self.keep(&["args"]);
        self.keep(&["env", "environment"]);
        self.keep(&["cwd"]);
        self.keep(&["env_vars"]);

        // The client starts a project's servers in the project, and the router's config lies elsewhere.
        let cwd = self.entry.get("cwd").and_then(Value::as_str).unwrap_or_default();
        if let Some(project) = &self.source.project
            && !cwd.starts_with(['$', '{', '~'])
        {
            let folder: PathBuf = project.join(cwd).components().collect();
            self.set("cwd", folder.to_string_lossy().into());
        }
        Ok(())
    }

    fn convert_remote_server(&mut self, transport: Option<Value>) -> Result<(), ConvertError> {
        self.keep(&["url", "httpUrl", "serverUrl"]);
        let url = self.entry.get("url").and_then(Value::as_str).ok_or(ConvertError::NoCommandOrUrl)?;
        if ["unix:", "pipe:", "ws:", "wss:"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(ConvertError::NotHttp);
        }
        if transport == Some(json!("sse")) {
            self.set("type", json!("sse"));
        }
        let headers = self.take_headers();
        if !headers.is_empty() {
            self.set("headers", headers.into());
        }
        self.keep(&["oauth"]);
        if let Some(scopes) = self.take(&["scopes"])
            && let Value::Object(oauth) = self.entry.entry("oauth").or_insert(json!({}))
        {
            oauth.insert("scopes".to_owned(), scopes);
        }
        Ok(())
    }

    fn take_headers(&mut self) -> Map<String, Value> {
        let options = self.take(&["requestOptions"]).unwrap_or_default();
        let given = self.take(&["headers", "http_headers"]).unwrap_or(options["headers"].clone());
        let mut headers = given.as_object().cloned().unwrap_or_default();

        let reference = |variable: &Value| format!("${{{}}}", variable.as_str().unwrap_or_default());
        let from_variables = self.take(&["env_http_headers"]).unwrap_or_default();
        for (header, variable) in values::members(&from_variables) {
            headers.insert(header.clone(), reference(variable).into());
        }
        if let Some(variable) = self.take(&["bearer_token_env_var"]) {
            headers.insert("Authorization".to_owned(), format!("Bearer {}", reference(&variable)).into());
        }
        headers
    }

    fn convert_settings(&mut self) {
        self.keep(&["includeTools", "enabled_tools"]);
        self.keep(&["excludeTools", "disabled_tools", "disabledTools"]);
        self.keep(&["description"]);
        self.keep(&["hints"]);
        self.keep(&["lazy"]);
        self.keep(&["startTimeout", "startup_timeout_sec"]);
        self.keep(&["callTimeout", "tool_timeout_sec"]);

        let disabled = self.take(&["disabled"]);
        let enabled = self.take(&["enabled"]);
        if disabled == Some(json!(true)) || enabled == Some(json!(false)) {
            self.set("disabled", json!(true));
        }

        // Clients differ in what `timeout` limits, and in its unit.
        let (key, units_per_second) = match self.source.client {
            Some(Client::Opencode) => ("startTimeout", IN_MILLISECONDS),
            Some(Client::Gemini | Client::ClaudeCode) => ("callTimeout", IN_MILLISECONDS),
            Some(Client::Cline | Client::Zed) => ("callTimeout", IN_SECONDS),
            _ => ("timeout", IN_SECONDS),
        };
        self.convert_timeout("timeout", key, units_per_second);
        self.convert_timeout("startup_timeout_ms", "startTimeout", IN_MILLISECONDS);
    }

    fn convert_timeout(&mut self, client_key: &str, router_key: &str, units_per_second: f64) {
        let Some(time) = self.remaining.get(client_key).and_then(Value::as_f64) else { return };
        let seconds = time / units_per_second;
        if seconds > 0.0 {
            self.remaining.shift_remove(client_key);
            self.set(router_key, if seconds.fract() == 0.0 { json!(seconds as u64) } else { json!(seconds) });
        }
    }

    fn take_unsupported_settings(&mut self) -> Vec<Obstacle> {
        let mut obstacles = Vec::new();
        for (key, obstacle) in [
            ("envFile", Obstacle::EnvFile),
            ("sandboxEnabled", Obstacle::Sandbox),
            ("headersHelper", Obstacle::HeadersHelper),
        ] {
            if self.take(&[key]).is_some_and(|value| value != false) {
                obstacles.push(obstacle);
            }
        }
        obstacles
    }

    /// Moves a setting to the router's entry. The first of its `spellings` is the router's.
    fn keep(&mut self, spellings: &[&str]) {
        if let Some(value) = self.take(spellings)
            && value != json!({})
        {
            self.set(spellings[0], value);
        }
    }

    /// Removes all `spellings` of a setting from the client's entry, and returns the value of the first that it had.
    fn take(&mut self, spellings: &[&str]) -> Option<Value> {
        let mut first = None;
        for key in spellings {
            let removed = self.remaining.shift_remove(*key);
            first = first.or(removed);
        }
        first
    }

    fn set(&mut self, key: &str, value: Value) {
        self.entry.insert(key.to_owned(), value);
    }
}
