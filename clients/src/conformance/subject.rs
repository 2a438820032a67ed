//! The router under test, and the throw-away home with stub servers in which each check starts it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Map, Value, json};
use tool_guardian_fixtures::harness::{Client, Sandbox, stub_entry};

use super::Adapter;
use super::router::RunningRouter;
use crate::usage;

/// The stubs keep their files in this folder of the home, so that a check can tell them from what the router writes.
pub(super) const STUB_FOLDER: &str = "stubs";

/// The router under test: how to start it, and how to call a tool through it.
pub struct Subject {
    /// The router's command line, in which `{config}` stands for the file that lists the servers.
    pub command: Vec<String>,
    /// The adapters to choose from once the router has listed its tools.
    pub adapters: Vec<Adapter>,
    /// A program into which the stub server is built.
    pub stub: PathBuf,
    /// How long to wait for each reply.
    pub patience: Duration,
}

/// A throw-away home with the router's config and the files of its stub servers.
pub(crate) struct Home {
    pub(crate) sandbox: Sandbox,
    pub(crate) servers: Vec<String>,
}

impl Subject {
    /// Starts the router in front of one well-behaved stub named `p`, and completes the handshake.
    pub(crate) fn start_default(&self) -> Result<RunningRouter> {
        self.start(&[("p", json!({}))])
    }

    /// Starts the router in front of one well-behaved stub named `p`, and sends it nothing.
    pub(crate) fn spawn_default(&self) -> Result<RunningRouter> {
        self.spawn(&[("p", json!({}))])
    }

    /// Starts the router and completes the handshake. [`Self::prepare`] explains `servers`.
    pub(crate) fn start(&self, servers: &[(&str, Value)]) -> Result<RunningRouter> {
        self.spawn(servers)?.handshake(&json!({}))
    }

    /// Starts the router and sends it nothing. [`Self::prepare`] explains `servers`.
    pub(crate) fn spawn(&self, servers: &[(&str, Value)]) -> Result<RunningRouter> {
        self.spawn_with(servers, &[])
    }

    /// Does what [`Self::spawn`] does, with more variables in the router's environment.
    pub(crate) fn spawn_with(&self, servers: &[(&str, Value)], variables: &[(&str, &str)]) -> Result<RunningRouter> {
        let (home, mut command) = self.prepare(servers)?;
        let mut client = Client::spawn(command.envs(variables.iter().copied()))?;
        client.patience = self.patience;
        Ok(RunningRouter::new(client, home, self.adapters.clone()))
    }

    /// Creates a home with a config for `servers`, and returns it with the command that starts the router there.
    ///
    /// Each server has a name and settings. Settings with a `command` or `url` are used as its whole `mcpServers`
    /// entry. Any others are added to the script of a stub that offers the probe tools, except for two keys:
    ///
    /// - `held_by` keeps the stub from ever finishing its start, whatever the value.
    /// - `through_shell` runs the stub as a child of `sh`, which makes it a grandchild of the router.
    pub(crate) fn prepare(&self, servers: &[(&str, Value)]) -> Result<(Home, Command)> {
        let sandbox = Sandbox::new()?;
        let program = sandbox.stub_program(&self.stub)?;
        let mut entries = Map::new();
        for (name, settings) in servers {
            entries.insert((*name).to_owned(), server_entry(&sandbox, &program, name, settings)?);
        }
        let servers = entries.keys().cloned().collect();
        let config =
            sandbox.write(&format!("{STUB_FOLDER}/servers.json"), json!({"mcpServers": entries}).to_string())?;
        let command = sandbox.router(&self.command, &config)?;
        Ok((Home { sandbox, servers }, command))
    }
}

fn server_entry(sandbox: &Sandbox, program: &Path, name: &str, settings: &Value) -> Result<Value> {
    if settings.get("command").is_some() || settings.get("url").is_some() {
        return Ok(settings.clone());
    }
    let empty_file = |extension: &str| sandbox.write(&format!("{STUB_FOLDER}/{name}.{extension}"), "");
    let mut script = json!({"probes": true, "journal": empty_file("journal")?, "pid_file": empty_file("pid")?});
    for (key, value) in settings.as_object().into_iter().flatten() {
        match key.as_str() {
            "through_shell" => {}
            "held_by" => script[key] = json!(empty_file("hold")?),
            _ => script[key] = value.clone(),
        }
    }
    let entry = stub_entry(program, &script);
    if settings["through_shell"] != true {
        return Ok(entry);
    }
    // Running the stub in the background keeps the shell from replacing itself with it. A background job gets no
    // standard input, so that is passed as descriptor 3.
    let shell_script = r#"exec 3<&0; "$0" "$@" <&3 & wait"#;
    Ok(json!({"command": "sh", "args": ["-c", shell_script, program, entry["args"][0], entry["args"][1]]}))
}

impl Home {
    /// Returns the lines that a stub has received in which `name`, a method or a tool, appears as a JSON string.
    pub(crate) fn received(&self, server: &str, name: &str) -> Vec<String> {
        let journal = std::fs::read(self.sandbox.path(&format!("{STUB_FOLDER}/{server}.journal"))).unwrap_or_default();
        let quoted = format!("\"{name}\"");
        String::from_utf8_lossy(&journal).lines().filter(|line| line.contains(&quoted)).map(str::to_owned).collect()
    }

    /// Returns the process id that a stub had when it last started.
    pub(crate) fn server_pid(&self, server: &str) -> Option<u32> {
        std::fs::read_to_string(self.sandbox.path(&format!("{STUB_FOLDER}/{server}.pid"))).ok()?.parse().ok()
    }

    /// Kills a stub, and returns false if it was not running.
    pub(crate) fn kill_server(&self, server: &str) -> bool {
        let Some(pid) = self.server_pid(server) else { return false };
        // The stub may have ended, and its process id may now belong to another program.
        if !usage::is_stub_of(pid, self.sandbox.home()) {
            return false;
        }
        usage::kill(pid);
        true
    }
}

impl Drop for Home {
    /// A router that fails a check may leave its stubs running.
    fn drop(&mut self) {
        for server in &self.servers {
            self.kill_server(server);
        }
    }
}
