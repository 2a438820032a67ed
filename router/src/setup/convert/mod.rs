//! Converts a client's entry for a server into an entry for the router's config. Nothing here reads or writes a file.

mod folder;
mod keys;
mod references;
mod sandbox;

use std::path::Path;

use serde_json::{Map, Value, json};
use tool_guardian_core::catalogue::Selector;
use tool_guardian_engine::config::reader::{scalar, texts};
use tool_guardian_engine::config::{DEFAULT_CALL_SECONDS, DEFAULT_START_SECONDS, Environment, INHERIT_FROM_CLIENT};

use super::client::Client;
use super::obstacle::Obstacle;
use super::source::Source;
use super::timeouts::{self, Limits};
use super::values;
use keys::{Meaning, Unit};
use references::{Place, Rewriter};

/// Gemini CLI drops these from an entry's `env`, since they make a program load other code.
#[rustfmt::skip]
const DROPPED_BY_GEMINI: [&str; 20] = [
    "NODE_OPTIONS", "NODE_CLI_FLAGS", "_FORCE_NODE_OPTIONS", "NODE_PATH", "ELECTRON_RUN_AS_NODE", "PYTHONPATH",
    "PYTHONSTARTUP", "RUBYOPT", "RUBYLIB", "PERL5*", "LD_*", "DYLD_*", "BASH_ENV", "ENV", "JAVA_TOOL_OPTIONS",
    "_JAVA_OPTIONS", "CLASSPATH", "DOTNET_STARTUP_HOOKS", "CORECLR_PROFILER_PATH", "CORECLR_ENABLE_PROFILING",
];

/// What an entry is converted for.
pub(super) struct Context<'a> {
    pub(super) source: &'a Source,
    /// These are the variables that the router would have, with those of its `.env`.
    pub(super) environment: &'a Environment,
    /// This is the path of the router's config.
    pub(super) config: &'a Path,
    /// Whether the router takes the server's place in the client, and so is started where the server would be.
    pub(super) replaces_server: bool,
    pub(super) limits: Option<Limits>,
    /// VS Code's file may have a `sandbox` at its top, for all its sandboxed servers.
    pub(super) shared_sandbox: &'a Value,
}

pub(super) struct Converted {
    pub(super) entry: Value,
    pub(super) obstacles: Vec<Obstacle>,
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

pub(super) fn convert(given: &Value, context: &Context) -> Result<Converted, ConvertError> {
    let mut converter = Converter { context, entry: Map::new(), texts: Rewriter::new(context) };
    let mut members = Vec::new();
    converter.flatten("", given.as_object().ok_or(ConvertError::NotAnObject)?, &mut members);
    // The router's entry gets its keys in this order, and a later key of the same meaning is then a second one.
    members.sort_by_key(|member| rank(member.meaning));

    let is_local = members.iter().any(|member| member.meaning == Meaning::Command);
    for Member { key, meaning, value } in members {
        let is_misplaced = if is_local { is_remote_only(meaning) } else { is_local_only(meaning) };
        if is_misplaced && values::is_empty_container(value) {
            continue;
        }
        if is_misplaced || converter.add(&key, meaning, value).is_none() {
            converter.texts.obstacles.push(Obstacle::UnknownValue(key));
        }
    }
    match (converter.entry.get("command"), converter.entry.get("url").and_then(Value::as_str)) {
        (Some(_), _) => converter.add_what_a_program_inherits(),
        (None, _) if is_local => return Err(ConvertError::CommandNotText),
        (None, None) => return Err(ConvertError::NoCommandOrUrl),
        (None, Some(url)) if ["unix:", "pipe:", "ws:", "wss:"].iter().any(|scheme| url.starts_with(scheme)) => {
            return Err(ConvertError::NotHttp);
        }
        (None, Some(_)) => {}
    }
    converter.add_clients_limits();
    // VS Code confines no remote server.
    if converter.client() == Some(Client::Vscode) && given["sandboxEnabled"] == true && is_local {
        converter.add_sandbox(&given["sandbox"]);
    }

    let Converter { mut entry, texts, .. } = converter;
    if texts.has_bare_lookalike {
        entry.insert("bareVariables".to_owned(), json!(false));
    }
    Ok(Converted { entry: entry.into(), obstacles: texts.obstacles })
}

struct Member<'a> {
    key: String,
    meaning: Meaning,
    value: &'a Value,
}

struct Converter<'a> {
    context: &'a Context<'a>,
    entry: Map<String, Value>,
    texts: Rewriter<'a>,
}

impl Converter<'_> {
    /// Collects the members that are understood, with those of nested objects, and notes each other key.
    fn flatten<'v>(&mut self, prefix: &str, given: &'v Map<String, Value>, members: &mut Vec<Member<'v>>) {
        for (key, value) in given.iter().filter(|(_, value)| !value.is_null()) {
            let key = format!("{prefix}{key}");
            match (keys::meaning(self.client(), &key, value), value) {
                (Some(Meaning::Block), Value::Object(inner)) => self.flatten(&format!("{key}."), inner, members),
                (Some(Meaning::Wrapper), Value::Object(inner)) => {
                    // Beside a wrapper, the client passes over the keys that belong inside it.
                    let is_inner_key = |key: &&String| ["args", "env", "cwd", "headers"].contains(&key.as_str());
                    self.texts.obstacles.extend(given.keys().filter(is_inner_key).cloned().map(Obstacle::UnknownValue));
                    self.flatten(prefix, inner, members);
                }
                (Some(meaning), _) => members.push(Member { key, meaning, value }),
                (None, _) => self.texts.obstacles.push(Obstacle::UnknownKey(key)),
            }
        }
    }

    /// Returns `None` if the value has a form that is not understood, or if another key has said the same already.
    fn add(&mut self, key: &str, meaning: Meaning, value: &Value) -> Option<()> {
        match meaning {
            Meaning::Command => {
                let (program, args) = values::one_or_many(value).split_first()?;
                let program = self.word(program.as_str()?);
                self.set("command", program.into())?;
                if args.is_empty() { Some(()) } else { self.add(key, Meaning::Args, &args.into()) }
            }
            Meaning::Args => {
                let args = value.as_array()?.iter().map(|arg| Some(self.word(&scalar(arg)?)));
                let args = args.collect::<Option<Vec<_>>>()?;
                if args.is_empty() { Some(()) } else { self.set("args", args.into()) }
            }
            Meaning::Env => self.add_env(value.as_object()?),
            Meaning::Cwd => {
                let folder = self.word(value.as_str()?);
                self.set("cwd", folder.into())
            }
            Meaning::Url => {
                let url = self.texts.rewrite(value.as_str()?, Place::Url);
                self.set("url", url.into())
            }
            Meaning::Transport => match value.as_str()?.to_lowercase().replace(['-', '_'], "").as_str() {
                "sse" if self.entry.contains_key("url") => self.set("type", json!("sse")),
                "stdio" | "local" | "http" | "streamablehttp" | "remote" => Some(()),
                _ => None,
            },
            Meaning::Headers => value.as_object()?.iter().try_for_each(|(name, value)| {
                let value = match value {
                    Value::Object(_) if self.client().is_none() => value.clone(),
                    _ => self.texts.rewrite(&scalar(value)?, Place::Header).into(),
                };
                self.set_within("headers", name, value)
            }),
            Meaning::BearerToken => {
                let token = self.texts.rewrite(value.as_str()?, Place::Header);
                self.set_within("headers", "Authorization", format!("Bearer {token}").into())
            }
            Meaning::BearerTokenVariable => {
                let variable = value.as_str()?;
                if self.context.replaces_server && self.context.environment.filled(variable).is_none() {
                    self.texts.obstacles.push(Obstacle::NeedsVariable(variable.to_owned()));
                }
                self.set_within("headers", "Authorization", format!("Bearer ${{{variable}}}").into())
            }
            Meaning::OAuth(name) => {
                let value = match value.as_str() {
                    Some(text) if name != "scopes" => self.texts.rewrite(text, Place::OAuth).into(),
                    _ => value.clone(),
                };
                self.set_within("oauth", name, value)
            }
            Meaning::IncludeTools => self.add_tools("includeTools", value),
            Meaning::ExcludeTools if values::is_empty_container(value) => Some(()),
            Meaning::ExcludeTools => self.add_tools("excludeTools", value),
            Meaning::CallTimeout(unit) => self.set("callTimeout", timeouts::as_number(seconds(value, unit)?)),
            Meaning::StartTimeout(unit) => self.set("startTimeout", timeouts::as_number(seconds(value, unit)?)),
            Meaning::BothTimeouts(unit) => {
                if seconds(value, unit)? > DEFAULT_START_SECONDS as f64 {
                    self.add(key, Meaning::StartTimeout(unit), value)?;
                }
                self.add(key, Meaning::CallTimeout(unit), value)
            }
            Meaning::Disabled | Meaning::Enabled => {
                if value.as_bool()? == (meaning == Meaning::Disabled) {
                    self.entry.insert("disabled".to_owned(), json!(true));
                }
                Some(())
            }
            Meaning::Same => self.set(key, value.clone()),
            Meaning::Rule | Meaning::Label | Meaning::Sandbox => Some(()),
            Meaning::Block | Meaning::Wrapper => None,
        }
    }

    /// Rewrites a program, an argument or a folder.
    fn word(&mut self, text: &str) -> String {
        match text.strip_prefix('~') {
            Some(rest)
                if self.client() == Some(Client::Vscode) && (rest.is_empty() || rest.starts_with(['/', '\\'])) =>
            {
                self.texts.rewrite(&format!("${{userHome}}{rest}"), Place::CommandLine)
            }
            _ => self.texts.rewrite(text, Place::CommandLine),
        }
    }

    fn add_env(&mut self, variables: &Map<String, Value>) -> Option<()> {
        for (name, value) in variables {
            let is_dropped = |pattern: &&str| Selector::new(pattern).matches_name(&name.to_uppercase());
            if name.contains('{') || self.client() == Some(Client::Gemini) && DROPPED_BY_GEMINI.iter().any(is_dropped) {
                self.texts.obstacles.push(Obstacle::SpecialVariable(name.clone()));
            }
            let is_vscode = self.client() == Some(Client::Vscode);
            let value = match value {
                Value::Null if is_vscode => Value::Null,
                // In the router's own form, this is a command that prints the value.
                Value::Object(_) if self.client().is_none() => value.clone(),
                Value::String(text) if is_vscode && name == "PATH" => {
                    let separator = if cfg!(windows) { ';' } else { ':' };
                    format!("${{PATH}}{separator}{}", self.texts.rewrite(text, Place::Env)).into()
                }
                _ => self.texts.rewrite(&scalar(value)?, Place::Env).into(),
            };
            self.set_within("env", name, value)?;
        }
        Some(())
    }

    /// Clients take these names as they are, and the router would take some signs in them for patterns.
    fn add_tools(&mut self, key: &str, list: &Value) -> Option<()> {
        let mut names = Vec::new();
        for name in texts(list)? {
            names.push(json!(match self.client() {
                None => name,
                Some(_) if name.contains('$') => return None,
                // Gemini CLI lets arguments follow the name of an included tool, and passes over them.
                Some(Client::Gemini) if key == "includeTools" => Selector::escape(name.split('(').next()?),
                Some(_) => Selector::escape(&name),
            }));
        }
        match self.entry.get_mut(key) {
            Some(Value::Array(earlier)) if key == "excludeTools" => values::add_missing(earlier, &names),
            _ => self.set(key, names.into())?,
        }
        Some(())
    }

    fn add_what_a_program_inherits(&mut self) {
        let typed = self.entry.shift_remove("cwd");
        let folder = folder::convert(typed.as_ref().and_then(Value::as_str), self.context, &mut self.texts);
        if let Some(cwd) = folder.cwd {
            self.imply("cwd", cwd.into());
        }
        if let Some(project) = folder.project {
            self.imply("projectFolder", project.into());
        }
        if self.client().is_some() {
            self.imply("inheritEnv", json!(INHERIT_FROM_CLIENT));
        }
    }

    fn add_clients_limits(&mut self) {
        let Some(Limits { call, start }) = self.context.limits else { return };
        for (key, seconds, usual) in
            [("callTimeout", Some(call), DEFAULT_CALL_SECONDS), ("startTimeout", start, DEFAULT_START_SECONDS)]
        {
            if let Some(seconds) = seconds.filter(|seconds| *seconds > usual as f64) {
                self.imply(key, timeouts::as_number(seconds));
            }
        }
    }

    /// Says what the client does for every server, unless the entry has said otherwise.
    fn imply(&mut self, key: &str, value: Value) {
        self.entry.entry(key).or_insert(value);
    }

    fn set(&mut self, key: &str, value: Value) -> Option<()> {
        (!self.entry.contains_key(key)).then(|| drop(self.entry.insert(key.to_owned(), value)))
    }

    fn set_within(&mut self, block: &str, key: &str, value: Value) -> Option<()> {
        let members = self.entry.entry(block).or_insert(json!({})).as_object_mut()?;
        (!members.contains_key(key)).then(|| drop(members.insert(key.to_owned(), value)))
    }

    fn client(&self) -> Option<Client> {
        self.context.source.client
    }
}

fn seconds(value: &Value, unit: Unit) -> Option<f64> {
    let number = value.as_f64().filter(|number| *number > 0.0)?;
    Some(if unit == Unit::Milliseconds { number / 1_000.0 } else { number })
}

fn rank(meaning: Meaning) -> u8 {
    match meaning {
        Meaning::Command | Meaning::Url => 0,
        Meaning::Args | Meaning::Transport => 1,
        Meaning::Env | Meaning::Headers => 2,
        _ => 3,
    }
}

fn is_local_only(meaning: Meaning) -> bool {
    matches!(meaning, Meaning::Args | Meaning::Env | Meaning::Cwd)
}

fn is_remote_only(meaning: Meaning) -> bool {
    matches!(
        meaning,
        Meaning::Url | Meaning::Headers | Meaning::BearerToken | Meaning::BearerTokenVariable | Meaning::OAuth(_)
    )
}
