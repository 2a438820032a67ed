//! Reads whatever in a client's settings switches off, denies, asks about or watches a server or its tools.
//!
//! A module for each client turns its files into one list of [`Guard`]s. `judge` then says what the list means for a
//! server: which rules the router can carry, and which guards would stop applying behind it.

mod claude_code;
pub(crate) mod claude_code_rules;
mod codex;
mod editors;
mod front_matter;
mod gemini;
mod judge;
mod names;
mod opencode;
mod reader;
mod wildcard;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;
use tool_guardian_engine::config::Environment;

use super::client::Client;
use super::source::Source;
pub(super) use judge::{Server, Verdict};
use reader::Reader;

pub(super) struct Guards {
    client: Client,
    /// Of the rules that match a tool, the last one wins.
    list: Vec<Guard>,
    /// The client's settings may also give a limit on every call, in seconds.
    pub(super) call_timeout: Option<f64>,
}

struct Guard {
    subject: Subject,
    effect: Effect,
    /// This is the rule as the user wrote it, or the name of the agent or hook, for messages.
    label: String,
    file: PathBuf,
    reach: Reach,
    priority: u32,
}

/// What a guard is about.
#[derive(Clone)]
enum Subject {
    Server(String),
    EveryServer,
    /// Every server but these.
    Unlisted(Vec<String>),
    /// The servers whose name is in this text.
    NamedIn(String),
    /// The servers whose entry has this text in it.
    EntryText(String),
    /// The servers that have this command line, or a URL that fits this pattern.
    Launch(Value),
    /// The tools of one server that fit a pattern.
    ToolsOf {
        server: String,
        pattern: String,
    },
    /// The tools whose name, as the client writes it with its server's, fits a pattern.
    Named(String),
    /// The tools of any server whose own name fits a pattern.
    Bare(String),
    /// The tools that a hook's matcher picks.
    Matcher(String),
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Deny,
    Ask,
    Allow,
    /// It allows a tool only sometimes, so a denial of that tool cannot be carried.
    Exception,
    /// It denies or asks only sometimes, such as for one agent or in one mode.
    Restriction,
    /// It needs to see the tool's own name and arguments.
    Condition,
    HookBefore,
    HookAfter,
    Off,
    /// The client's list of permitted servers would no longer see this one.
    AllowList,
    /// The client waits for the user's approval before it starts the server.
    Unapproved,
    /// Another entry has the same name, and is merged with this one or hidden by it.
    OtherEntry,
    Login,
    /// The file cannot be parsed, so what it says is not known.
    Unreadable,
    /// The client would give the router a variable that it does not expand in the entry.
    Variable,
}

/// Where a file's guards apply.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// Wherever the server runs.
    Everywhere,
    /// In only some of those places, such as one project.
    Somewhere,
    /// Everywhere, by an administrator's choice.
    Managed,
}

impl Guards {
    /// A file that applies everywhere and cannot be read is an error, because a denial in it would be lost.
    pub(super) fn read(client: Client, source: &Source, file: &Value, environment: &Environment) -> Result<Self> {
        let mut reader = Reader::new(client, source, environment);
        match client {
            Client::ClaudeCode => claude_code::read(&mut reader)?,
            Client::Codex => codex::read(&mut reader)?,
            Client::Gemini => gemini::read(&mut reader)?,
            Client::Opencode => opencode::read(&mut reader)?,
            Client::Cline => editors::read_cline(&mut reader)?,
            Client::Continue => editors::read_continue(&mut reader)?,
            Client::Cursor => editors::read_cursor(&mut reader)?,
            Client::Vscode => editors::read_vscode(&mut reader)?,
            Client::Windsurf => editors::read_windsurf(&mut reader)?,
            Client::Zed => editors::read_zed(&mut reader)?,
            Client::ClaudeDesktop | Client::LmStudio => {}
        }
        reader.add_rules_in_entries(file);
        Ok(reader.finish())
    }
}
