//! One way to give a model the tools: all of them directly, or through a router that runs as a process.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tool_guardian_fixtures::harness::{self, Client};

use crate::world::Scene;

#[derive(Clone)]
pub enum Arm {
    Direct,
    Mode {
        program: PathBuf,
        mode: String,
    },
    /// A command line, with `{config}` for the servers' file.
    Other(Vec<String>),
}

/// An arm's open connections, as a host would hold them.
pub struct Tools {
    /// As MCP gives them, under the names that the model is shown.
    pub definitions: Vec<Value>,
    pub instructions: String,
    clients: Vec<Client>,
    /// Each shown name's client, and the name there.
    routes: HashMap<String, (usize, String)>,
}

impl Arm {
    pub fn name(&self) -> &str {
        match self {
            Self::Direct => "direct",
            Self::Mode { mode, .. } => mode,
            Self::Other(_) => "other",
        }
    }

    pub(crate) fn advice(&self) -> String {
        match self {
            Self::Direct => "load the servers directly, with no router".to_owned(),
            Self::Mode { mode, .. } => format!("give your client the command `tool-guardian start --mode {mode}`"),
            Self::Other(words) => format!("give your client the command `{}`", words.join(" ")),
        }
    }

    pub fn open(&self, scene: &Scene) -> Result<Tools> {
        let config = scene.sandbox.write("servers.json", json!({"mcpServers": scene.servers}).to_string())?;
        let commands = match self {
            Self::Direct => {
                scene.servers.iter().map(|(name, entry)| (name.as_str(), scene.sandbox.server(entry))).collect()
            }
            Self::Mode { program, mode } => {
                let mut command = scene.sandbox.command(program);
                // A named `.env`, so that none is looked for above the throw-away home.
                let no_variables = scene.sandbox.write(".env", "")?;
                command.args(["start", "--mode", mode, "--config"]).arg(&config).arg("--env-file").arg(no_variables);
                vec![("the router", command)]
            }
            Self::Other(words) => vec![("the router", scene.sandbox.router(words, &config)?)],
        };
        let mut listings = Vec::new();
        for (name, mut command) in commands {
            let listed = Client::spawn(&mut command).and_then(|mut client| {
                let greeting = client.initialize("2025-06-18", &json!({}))?;
                Ok((name, client.list_tools()?, greeting, client))
            });
            listings.push(listed.with_context(|| format!("{name} did not start in the arm {}", self.name()))?);
        }
        let mut uses = HashMap::<String, usize>::new();
        for tool in listings.iter().flat_map(|(_, tools, ..)| tools) {
            *uses.entry(tool["name"].to_string()).or_default() += 1;
        }
        let mut opened =
            Tools { definitions: Vec::new(), instructions: String::new(), clients: Vec::new(), routes: HashMap::new() };
        for (server, tools, greeting, client) in listings {
            for mut tool in tools {
                let own = tool["name"].as_str().unwrap_or_default().to_owned();
                let shown = if uses[&tool["name"].to_string()] > 1 { format!("{server}_{own}") } else { own.clone() };
                tool["name"] = json!(shown);
                opened.routes.insert(shown, (opened.clients.len(), own));
                opened.definitions.push(tool);
            }
            opened.instructions.extend(greeting.result()["instructions"].as_str().map(|text| format!("\n{text}")));
            opened.clients.push(client);
        }
        Ok(opened)
    }
}

impl Tools {
    /// The text that the model gets. Like most hosts, this passes on no call to a name that it did not offer.
    pub fn call(&mut self, name: &str, arguments: &Value) -> String {
        let Some((client, own_name)) = self.routes.get(name) else { return format!("Error: there is no tool {name}.") };
        let text_of = |answer: harness::Received| match answer.json()["error"]["message"].as_str() {
            Some(message) => format!("Error: {message}"),
            None if answer.is_error() => format!("Error: {}", answer.text()),
            None => answer.text(),
        };
        self.clients[*client].call(own_name, arguments).map_or_else(|error| format!("Error: {error}"), text_of)
    }

    /// The `tools` of a chat request.
    pub fn functions(&self) -> Value {
        let function = |tool: &Value| {
            let (description, schema) = (tool["description"].as_str().unwrap_or_default(), &tool["inputSchema"]);
            json!({"type": "function", "function": {"name": tool["name"], "description": description, "parameters": schema}})
        };
        self.definitions.iter().map(function).collect()
    }
}
