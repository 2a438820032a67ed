//! A router under test, in a throw-away home and in front of the stubs that one check asks for.

use std::fmt::Display;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};
use tool_guardian_fixtures::harness::{Client, Received, Sandbox, stub_entry};

use super::Adapter;
use crate::usage;

pub(crate) const REVISION: &str = "2025-06-18";
/// Holds the stubs' own files, apart from what the router writes.
pub(crate) const STUB_FOLDER: &str = "stubs";

pub struct Subject {
    /// With `{config}` for the servers' file.
    pub command: Vec<String>,
    pub adapters: Vec<Adapter>,
    /// A program that holds the stub server.
    pub stub: PathBuf,
    pub patience: Duration,
}

/// The home and its config, before a router runs in it.
pub(crate) struct Stage {
    pub(crate) sandbox: Sandbox,
    pub(crate) servers: Vec<String>,
}

pub(crate) struct Rig {
    client: Client,
    pub(crate) stage: Stage,
    pub(crate) adapter: Adapter,
    candidates: Vec<Adapter>,
    pub(crate) listed: Vec<Value>,
}

impl Subject {
    /// In front of one stub, `p`, after the handshake.
    pub(crate) fn probe(&self) -> Result<Rig> {
        self.start(&[("p", json!({}))])
    }

    pub(crate) fn start(&self, servers: &[(&str, Value)]) -> Result<Rig> {
        self.spawn(servers)?.open(&json!({}))
    }

    pub(crate) fn spawn(&self, servers: &[(&str, Value)]) -> Result<Rig> {
        let (stage, mut command) = self.stage(servers)?;
        let mut client = Client::spawn(&mut command)?;
        client.patience = self.patience;
        Ok(Rig {
            client,
            stage,
            adapter: self.adapters[0].clone(),
            candidates: self.adapters.clone(),
            listed: Vec::new(),
        })
    }

    /// Each server is a whole entry, or what its script adds to the probes. `through_shell` puts `sh` above the stub.
    pub(crate) fn stage(&self, servers: &[(&str, Value)]) -> Result<(Stage, Command)> {
        let sandbox = Sandbox::new()?;
        let (program, mut entries) = (sandbox.stub_program(&self.stub)?, Map::new());
        for (name, given) in servers {
            let file = |kind: &str| sandbox.write(&format!("{STUB_FOLDER}/{name}.{kind}"), "");
            let mut script = json!({"probes": true, "journal": file("journal")?, "pid_file": file("pid")?});
            for (key, value) in given.as_object().into_iter().flatten().filter(|(key, _)| *key != "through_shell") {
                script[key] = if key == "held_by" { json!(file("hold")?) } else { value.clone() };
            }
            let mut entry = stub_entry(&program, &script);
            if given["through_shell"] == true {
                let args =
                    json!(["-c", "exec 3<&0; \"$0\" \"$@\" <&3 & wait", program, entry["args"][0], entry["args"][1]]);
                entry = json!({"command": "sh", "args": args});
            }
            let is_entry = given.get("command").or(given.get("url")).is_some();
            entries.insert((*name).to_owned(), if is_entry { given.clone() } else { entry });
        }
        let servers = entries.keys().cloned().collect();
        let config =
            sandbox.write(&format!("{STUB_FOLDER}/servers.json"), json!({"mcpServers": entries}).to_string())?;
        let command = sandbox.router(&self.command, &config)?;
        Ok((Stage { sandbox, servers }, command))
    }
}

impl Stage {
    /// The lines with this method that a stub has received.
    pub(crate) fn journal(&self, server: &str, method: &str) -> Vec<String> {
        let journal = std::fs::read(self.sandbox.path(&format!("{STUB_FOLDER}/{server}.journal"))).unwrap_or_default();
        let method = format!("\"{method}\"");
        String::from_utf8_lossy(&journal).lines().filter(|line| line.contains(&method)).map(str::to_owned).collect()
    }

    /// Of the stub's latest run.
    pub(crate) fn server_pid(&self, server: &str) -> Option<u32> {
        std::fs::read_to_string(self.sandbox.path(&format!("{STUB_FOLDER}/{server}.pid"))).ok()?.parse().ok()
    }
}

impl Drop for Stage {
    /// A router that fails a check may leave its stubs running.
    fn drop(&mut self) {
        let pids = self.servers.iter().filter_map(|server| self.server_pid(server));
        pids.filter(|pid| usage::runs_in(*pid, self.sandbox.home())).for_each(usage::kill);
    }
}

impl Rig {
    pub(crate) fn open(mut self, capabilities: &Value) -> Result<Self> {
        let greeting = self.initialize(REVISION, capabilities).context("at initialize")?;
        ensure!(!greeting.is_error(), "initialize gave {:.200}", greeting.line);
        self.list()?;
        Ok(self)
    }

    pub(crate) fn list(&mut self) -> Result<()> {
        self.client.list_tools().context("at tools/list").map(|listed| self.adopt(listed))
    }

    /// Chooses the adapter by the tools.
    pub(crate) fn adopt(&mut self, listed: Vec<Value>) {
        self.listed = listed;
        let fitting = self.candidates.iter().find(|adapter| adapter.fits(&self.listed, &self.stage.servers[0], "echo"));
        self.adapter = fitting.unwrap_or(&self.adapter).clone();
    }

    pub(crate) fn lists(&self, tool: &str) -> bool {
        self.listed.iter().any(|definition| definition["name"] == tool)
    }

    /// The parameters of `tools/call` for `server.tool`, with `more` members.
    pub(crate) fn params(&self, tool: &str, args: impl Display, more: &str) -> String {
        let (server, tool) = tool.split_once('.').unwrap_or(("p", tool));
        let (name, arguments) = self.adapter.call(&self.listed, server, tool, &args.to_string());
        format!(r#"{{"name":{},"arguments":{arguments}{more}}}"#, json!(name))
    }

    pub(crate) fn begin(&mut self, tool: &str, args: impl Display) -> Result<u64> {
        let params = self.params(tool, args, "");
        self.send_request("tools/call", params)
    }

    pub(crate) fn run(&mut self, tool: &str, args: impl Display) -> Result<Received> {
        let id = self.begin(tool, args)?;
        self.response(id)
    }

    /// Makes the stub answer with exactly this JSON text.
    pub(crate) fn relay(&mut self, result: impl Display) -> Result<Received> {
        self.run("raw", json!({"result": result.to_string()}))
    }

    pub(crate) fn still_works(&mut self) -> Result<()> {
        holds(&self.run("p.echo", json!({"mark": "still-here"})).context("at the next call")?, "still-here")
    }

    pub(crate) fn until(&self, what: &str, is_so: impl FnMut() -> bool) -> Result<()> {
        until(self.patience, what, is_so)
    }
}

pub(crate) fn until(patience: Duration, what: &str, mut is_so: impl FnMut() -> bool) -> Result<()> {
    let deadline = Instant::now() + patience;
    while !is_so() {
        if Instant::now() > deadline {
            bail!("after {patience:?}, {what}");
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

/// A successful result with `part` in its line.
pub(crate) fn holds(answer: &Received, part: &str) -> Result<()> {
    shows(answer, !answer.is_error() && answer.line.contains(part))
}

/// Fails with the message as what was seen.
pub(crate) fn shows(message: &Received, is_right: bool) -> Result<()> {
    ensure!(is_right, "{:.240}", message.line);
    Ok(())
}

impl Deref for Rig {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}
