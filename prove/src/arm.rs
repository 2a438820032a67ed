//! The arms of a run. As in any experiment, an arm is one of the set-ups that are compared: here, one way to give a
//! model its tools.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use tool_guardian_fixtures::harness::{Client, Sandbox};

use crate::task_set::TaskSetup;

/// This stands in place of a mode for the arm in which `tool-guardian proxy` chooses among the tools of `native`.
pub const PROXY: &str = "proxy";
/// This stands in place of a mode for the arm in which `router` has `run_script` too.
pub const SCRIPTS: &str = "scripts";

#[derive(Clone)]
pub enum Arm {
    /// The model is offered every tool of every server, with no router.
    Direct,
    /// The model is offered the tools of Tool Guardian in one of its modes, or through its proxy.
    Mode { program: PathBuf, mode: String },
    /// The model is offered the tools of another router. This is its command line, with `{config}` for the servers'
    /// file.
    Other(Vec<String>),
}

/// The tools that an arm offers to the model, and the open connections through which they are called.
#[derive(Default)]
pub struct Tools {
    /// The definitions in MCP's format, under the names that the model is shown.
    pub definitions: Vec<Value>,
    /// The instructions of all servers, which are added to the system prompt.
    pub instructions: String,
    clients: Vec<Client>,
    /// The key is the name that the model is shown.
    routes: HashMap<String, Route>,
}

/// Where the calls of one tool go.
struct Route {
    client_index: usize,
    name_at_server: String,
}

/// A server or router that has started and listed its tools.
struct Connection {
    name: String,
    client: Client,
    tools: Vec<Value>,
    instructions: Option<String>,
}

impl Arm {
    pub fn name(&self) -> &str {
        match self {
            Self::Direct => "direct",
            Self::Mode { mode, .. } => mode,
            Self::Other(_) => "other",
        }
    }

    /// Returns the other router's command, which tells its saved trials from those of yet another router.
    pub(crate) fn router_command(&self) -> Option<String> {
        match self {
            Self::Other(words) => Some(words.join(" ")),
            _ => None,
        }
    }

    /// Returns the program whose proxy stands between the client and the model, if this arm has one.
    pub(crate) fn proxy_program(&self) -> Option<&Path> {
        match self {
            Self::Mode { program, mode } if mode == PROXY => Some(program),
            _ => None,
        }
    }

    /// Returns the words that complete the sentence "To use it, …".
    pub(crate) fn advice(&self) -> String {
        match self {
            Self::Direct => "load the servers directly, with no router".to_owned(),
            Self::Mode { mode, .. } if mode == PROXY => {
                "give your client the command `tool-guardian start --mode native`, \
                and the address of `tool-guardian proxy` as its base URL"
                    .to_owned()
            }
            Self::Mode { mode, .. } if mode == SCRIPTS => {
                "give your client the command `tool-guardian start --mode router --scripts`".to_owned()
            }
            Self::Mode { mode, .. } => format!("give your client the command `tool-guardian start --mode {mode}`"),
            Self::Other(words) => format!("give your client the command `{}`", words.join(" ")),
        }
    }

    /// Starts the arm's servers or router, and lists their tools.
    pub fn open(&self, setup: &TaskSetup) -> Result<Tools> {
        self.open_servers(&setup.sandbox, &setup.servers)
    }

    /// Does the same for any `mcpServers` block.
    pub fn open_servers(&self, sandbox: &Sandbox, servers: &Map<String, Value>) -> Result<Tools> {
        let mut connections = Vec::new();
        for (name, command) in self.commands(sandbox, servers)? {
            let connection = Connection::open(name, command)
                .with_context(|| format!("{name} did not start in the arm {}", self.name()))?;
            connections.push(connection);
        }
        Ok(Tools::new(connections))
    }

    /// Returns each process to start, with the name by which an error refers to it.
    fn commands<'a>(&self, sandbox: &Sandbox, servers: &'a Map<String, Value>) -> Result<Vec<(&'a str, Command)>> {
        let config = sandbox.write("servers.json", json!({"mcpServers": servers}).to_string())?;
        match self {
            Self::Direct => Ok(servers.iter().map(|(name, entry)| (name.as_str(), sandbox.server(entry))).collect()),
            Self::Mode { program, mode } => {
                let (mode, flags): (&str, &[&str]) = match mode.as_str() {
                    PROXY => ("native", &[]),
                    SCRIPTS => ("router", &["--scripts"]),
                    mode => (mode, &[]),
                };
                // Naming an empty `.env` keeps the router from looking for one above the throw-away home.
                let env_file = sandbox.write(".env", "")?;
                let router = |subcommand: &str| {
                    let mut command = sandbox.command(program);
                    command
                        .args([subcommand, "--mode", mode, "--config"])
                        .arg(&config)
                        .arg("--env-file")
                        .arg(&env_file)
                        .args(flags);
                    command
                };
                // This fills the router's cache of tool lists, as any earlier use would have. On a busy machine its
                // first list would otherwise lack the servers that start late.
                router("validate").output().context("the router did not start")?;
                Ok(vec![("the router", router("start"))])
            }
            Self::Other(words) => Ok(vec![("the router", sandbox.router(words, &config)?)]),
        }
    }
}

impl Connection {
    fn open(name: &str, mut command: Command) -> Result<Self> {
        let mut client = Client::spawn(&mut command)?;
        let initialized = client.initialize("2025-06-18", &json!({}))?;
        let instructions = initialized.result()["instructions"].as_str().map(str::to_owned);
        let tools = client.list_tools()?;
        Ok(Self { name: name.to_owned(), client, tools, instructions })
    }
}

impl Tools {
    /// A tool name that several servers use is shown as `server_tool`, so that the model can tell them apart.
    fn new(connections: Vec<Connection>) -> Self {
        let mut name_counts = HashMap::<String, usize>::new();
        for tool in connections.iter().flat_map(|connection| &connection.tools) {
            *name_counts.entry(tool["name"].to_string()).or_default() += 1;
        }
        let mut all = Self::default();
        for (client_index, connection) in connections.into_iter().enumerate() {
            for mut tool in connection.tools {
                let name_at_server = tool["name"].as_str().unwrap_or_default().to_owned();
                let shown_name = if name_counts[&tool["name"].to_string()] > 1 {
                    format!("{}_{name_at_server}", connection.name)
                } else {
                    name_at_server.clone()
                };
                tool["name"] = json!(shown_name);
                all.routes.insert(shown_name, Route { client_index, name_at_server });
                all.definitions.push(tool);
            }
            if let Some(instructions) = connection.instructions {
                all.instructions += &format!("\n{instructions}");
            }
            all.clients.push(connection.client);
        }
        all
    }

    /// Calls a tool, and returns the text that the model gets. Like most hosts, this refuses a name that it did not
    /// offer.
    pub fn call(&mut self, name: &str, arguments: &Value) -> String {
        let Some(route) = self.routes.get(name) else { return format!("Error: there is no tool {name}.") };
        let response = match self.clients[route.client_index].call(&route.name_at_server, arguments) {
            Ok(response) => response,
            Err(error) => return format!("Error: {error}"),
        };
        if let Some(message) = response.json()["error"]["message"].as_str() {
            format!("Error: {message}")
        } else if response.is_error() {
            format!("Error: {}", response.text())
        } else {
            response.text()
        }
    }

    /// Returns the definitions in the format of a chat request's `tools`.
    pub fn functions(&self) -> Value {
        self.definitions.iter().map(as_chat_function).collect()
    }
}

fn as_chat_function(tool: &Value) -> Value {
    let description = tool["description"].as_str().unwrap_or_default();
    let function = json!({"name": tool["name"], "description": description, "parameters": tool["inputSchema"]});
    json!({"type": "function", "function": function})
}
