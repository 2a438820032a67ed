//! A client's table of awkward entries and guards, from `tables/`.
//!
//! In a table, `{stub}` stands for the recorder's program, `{remote}` for the origin of the remote servers, and `{home}`
//! for the home.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::recorder::SLOW_SERVER;
use crate::agents::client_run::ClientRun;

/// Every client is started with these. `UNSET` is left out.
const VARIABLES: [(&str, &str); 5] = [
    ("PLAIN", "plain"),
    ("EMPTY", ""),
    ("SPACED", "two words"),
    ("ONE_TOKEN", "first-secret"),
    ("TWO_TOKEN", "second-secret"),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Table {
    /// These arguments make the client take one turn, under its own guards and with nobody to ask.
    pub(super) turn: Vec<String>,
    /// These further arguments let the router's tools run without anyone approving them.
    pub(super) for_router: Vec<String>,
    variables: BTreeMap<String, String>,
    /// The client sets these variables in the background, before or after it starts its servers.
    pub(super) set_at_random: Vec<String>,
    /// These go at the top level of a JSON config.
    settings: Map<String, Value>,
    /// Each file's path in the home, with its text or its JSON.
    files: Map<String, Value>,
    /// The entries are in the client's own form.
    pub(super) servers: Map<String, Value>,
    /// `install` must leave these servers in the client, and move all others.
    pub(super) stay: BTreeSet<String>,
    /// The client's guards keep these tools from running.
    pub(super) blocked: BTreeSet<String>,
}

impl Table {
    /// Returns `None` for a client that `install` does not support.
    pub(super) fn of(client: &str, makes_slow_call: bool) -> Option<Result<Self>> {
        let text = match client {
            "claude-code" => include_str!("tables/claude-code.json"),
            "codex" => include_str!("tables/codex.json"),
            "opencode" => include_str!("tables/opencode.json"),
            "cline" => include_str!("tables/cline.json"),
            "continue" => include_str!("tables/continue.json"),
            "gemini" => include_str!("tables/gemini.json"),
            _ => return None,
        };
        Some(serde_json::from_str(text).map_err(Into::into).map(|mut table: Self| {
            table.servers.retain(|name, _| makes_slow_call || name != SLOW_SERVER);
            table
        }))
    }

    pub(super) fn local_servers(&self) -> impl Iterator<Item = &str> {
        self.servers.iter().filter(|(_, entry)| !entry.to_string().contains("{remote}")).map(|(name, _)| name.as_str())
    }

    pub(super) fn configure(&self, run: &mut ClientRun, remote: &str) -> Result<()> {
        let stub = run.sandbox.path("stub-server").to_string_lossy().into_owned();
        let home = run.sandbox.home().to_string_lossy().into_owned();
        let filled = |text: &str| text.replace("{stub}", &stub).replace("{remote}", remote).replace("{home}", &home);
        run.configure(&filled(&self.in_clients_form(run.recipe.name)))?;
        for (path, content) in &self.files {
            run.sandbox.write(path, filled(&content.as_str().map_or_else(|| content.to_string(), str::to_owned)))?;
        }
        std::fs::create_dir_all(run.sandbox.path("project/sub"))?;
        // The router finds this file, and no client passes it on.
        run.sandbox.write(".tool-guardian/.env", "ONLY_FOR_THE_ROUTER=1\n")?;
        run.variables.extend(VARIABLES.map(|(name, value)| (name.to_owned(), value.to_owned())));
        run.variables.extend(self.variables.clone());
        Ok(())
    }

    fn in_clients_form(&self, client: &str) -> String {
        let mut settings = self.settings.clone();
        let servers = self.servers.iter();
        match client {
            "codex" => {
                return servers
                    .map(|(name, entry)| format!("[mcp_servers.{name}]\n{}\n", toml_members(entry).join("\n")))
                    .collect();
            }
            "continue" => {
                let items =
                    servers.map(|(name, entry)| format!("  - {{\"name\": \"{name}\", {}\n", &entry.to_string()[1..]));
                return format!("mcpServers:\n{}", items.collect::<String>());
            }
            "opencode" => settings.insert("mcp".to_owned(), json!(self.servers)),
            _ => settings.insert("mcpServers".to_owned(), json!(self.servers)),
        };
        Value::from(settings).to_string()
    }
}

fn toml_members(object: &Value) -> Vec<String> {
    let member = |(key, value): (&String, &Value)| match value {
        Value::Object(_) => format!("{key} = {{{}}}", toml_members(value).join(", ")),
        _ => format!("{key} = {value}"),
    };
    object.as_object().into_iter().flatten().map(member).collect()
}
