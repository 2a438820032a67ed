//! What the hook can learn of the Claude Code session that calls it.

use std::path::PathBuf;
use std::process::Command;

use clap::Parser;
use serde_json::Value;
use tool_guardian_engine::config::{Environment, Flags, position_of_program};

use crate::cli::args::Args;
use crate::setup::client::{Client, Scope};
use crate::setup::guards::claude_code_rules::{self, PermissionRules, tool_prefix};
use crate::setup::registration::{self, NAME};
use crate::setup::source::Source;

/// With a flag that starts so, a session may have rules that no file has, or lack some that a file has.
const FLAGS_ON_RULES: [&str; 4] = ["--disallowed", "--setting", "--agent", "--tools"];

pub(super) struct Session<'a> {
    pub(super) event: &'a Value,
    pub(super) rules: PermissionRules,
    /// It is that of the folder in which Claude Code was started, wherever the model has gone since.
    environment: Environment,
    /// These are the servers in Claude Code's files, each under its name.
    entries: Vec<(String, Value)>,
}

/// A router that may be the one that is called, as Claude Code would start it.
pub(super) struct CalledRouter<'a> {
    pub(super) flags: Flags,
    pub(super) environment: Environment,
    /// The router's name for the tool.
    pub(super) tool: &'a str,
}

impl<'a> Session<'a> {
    pub(super) fn of(event: &'a Value, environment: &Environment) -> Self {
        let project = environment.filled("CLAUDE_PROJECT_DIR").or(event["cwd"].as_str());
        let environment =
            environment.clone().in_folder(project.map_or_else(|| environment.absolute(""), PathBuf::from));
        let sources = [Scope::Project, Scope::User].map(|scope| Source::find(Client::ClaudeCode, scope, &environment));
        let entries = sources.into_iter().flatten().flatten().flat_map(|(source, file)| source.entries(&file.value));
        Self { event, rules: PermissionRules::read(&environment), entries: entries.collect(), environment }
    }

    /// Several entries may have one name, and only Claude Code knows which of them runs. `None` stands for one that is no
    /// router. A router that is in no file counts only under the usual name, and has the hook's own `config`.
    pub(super) fn routers_of(&self, called: &'a str, config: Option<PathBuf>) -> Vec<Option<CalledRouter<'a>>> {
        let named =
            self.entries.iter().filter_map(|(name, entry)| Some((called.strip_prefix(&tool_prefix(name))?, entry)));
        let routers: Vec<_> = named.map(|(tool, entry)| self.router_of(entry, tool)).collect();
        if !routers.is_empty() {
            return routers;
        }
        let (flags, environment) = (Flags { config, ..Flags::default() }, self.environment.clone());
        vec![called.strip_prefix(&tool_prefix(NAME)).map(|tool| CalledRouter { flags, environment, tool })]
    }

    fn router_of(&self, entry: &Value, tool: &'a str) -> Option<CalledRouter<'a>> {
        let words = registration::is_router(entry, &self.environment).then(|| registration::words(entry))?;
        let flags = Args::try_parse_from(&words[position_of_program(&words)..]).ok()?.flags();
        let variables = registration::variables_given(Client::ClaudeCode, entry, &self.environment);
        Some(CalledRouter { flags, environment: self.environment.clone().with_variables(variables), tool })
    }

    /// Returns whether a rule in the files that allows a tool of this server is sure to hold in this session. It is not
    /// if the rule may mean another server of that name, or if an agent or a flag may take it back.
    pub(super) fn keeps_allowances_for(&self, server: &str) -> bool {
        let has_namesake = self.entries.iter().any(|(name, _)| tool_prefix(name) == tool_prefix(server));
        let is_in_agent = self.event["agent_type"].is_string();
        let is_on_rules = |word: &str| FLAGS_ON_RULES.iter().any(|flag| word.starts_with(flag));
        !(has_namesake
            || is_in_agent && claude_code_rules::is_named_by_an_agent(server, &self.environment)
            || self.command_line().is_none_or(|line| line.split(['\0', ' ']).any(is_on_rules)))
    }

    /// Returns `None` if the session's process is known and its command line cannot be read, as on Windows.
    fn command_line(&self) -> Option<String> {
        let Some(id) = self.environment.filled("CLAUDE_PID").and_then(|id| id.parse::<u32>().ok()) else {
            return Some(String::new());
        };
        let line = if cfg!(target_os = "linux") {
            std::fs::read(format!("/proc/{id}/cmdline")).ok()?
        } else {
            let listed = Command::new("ps").args(["-ww", "-o", "args=", "-p", &id.to_string()]).output();
            listed.ok().filter(|listed| listed.status.success())?.stdout
        };
        Some(String::from_utf8_lossy(&line).into_owned())
    }
}
