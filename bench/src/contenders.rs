//! The routers that are measured as processes: ours as it is released, and the Python one from PyPI.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};
use tool_guardian_clients::{Client, Sandbox, stub_entry};

use crate::workspace;

const PYTHON_ROUTER: &str = "tool-guardian==0.8.1";

/// A router with a home of its own, which keeps its caches from one start to the next.
pub struct Contender {
    program: PathBuf,
    /// The binary that holds the stub server.
    stub: PathBuf,
    pub sandbox: Sandbox,
}

/// Ours, then the Python one. Builds and installs them under `target`.
pub fn prepare() -> Result<[Contender; 2]> {
    let cargo = std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
    let target = std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| workspace("target"), PathBuf::from);
    run(Command::new(cargo).args(["build", "--release", "--package", "tool-guardian"]))?;
    let ours = target.join("release/tool-guardian").canonicalize()?;

    // The Python router skips a server whose command has its own name.
    let stub = ours.with_file_name("stub-server");
    std::fs::copy(&ours, &stub)?;

    let environment = target.canonicalize()?.join("peers");
    let python = environment.join("bin/tool-guardian");
    if !python.exists() {
        run(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
        run(Command::new(environment.join("bin/pip")).args(["install", "--quiet", PYTHON_ROUTER]))?;
    }
    let contender =
        |program| Ok::<_, anyhow::Error>(Contender { program, stub: stub.clone(), sandbox: Sandbox::new()? });
    Ok([contender(ours.clone())?, contender(python)?])
}

impl Contender {
    /// In front of stubs, each with its name and script. Returns once `tools/list` is answered.
    pub fn start(&self, servers: &[(&str, Value)]) -> Result<Client> {
        self.start_with(servers, json!({}))
    }

    /// `config` has the blocks beside the servers.
    pub fn start_with(&self, servers: &[(&str, Value)], mut config: Value) -> Result<Client> {
        let entries: Map<_, _> =
            servers.iter().map(|(name, script)| ((*name).to_owned(), stub_entry(&self.stub, script))).collect();
        config["mcpServers"] = entries.into();
        let config = self.sandbox.write("servers.json", config.to_string())?;
        let mut command = self.sandbox.command(&self.program);
        let mut client = Client::spawn(command.arg("--config").arg(config).env("GUARDIAN_NO_UPDATE_CHECK", "1"))?;
        client.initialize("2025-06-18", &json!({}))?;
        ensure!(client.request("tools/list", "{}")?.result()["tools"].is_array(), "tools/list failed");
        Ok(client)
    }
}

fn run(command: &mut Command) -> Result<()> {
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(())
}
