//! The programs that are measured as processes: ours as it is released, and two peers from PyPI.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use tool_guardian_clients::{Client, Sandbox, stub_entry};
use tool_guardian_prove::arm::Arm;

use crate::workspace;

pub(crate) const PYTHON: &str = "Python 0.8.1";
pub(crate) const COMPRESSOR: &str = "mcp-compressor 0.38.2";
pub(crate) const COMPRESSOR_WHOLE: &str = "mcp-compressor 0.38.2, results whole";
// These are the peers' best settings. The task report tries others, and fails if one of them does better.
pub(crate) const PYTHON_VARIABLES: &[&str] = &["TOOL_GUARDIAN_PRESET=small"];
pub(crate) const COMPRESSOR_FLAGS: &[&str] = &["-c", "high", "--shrinkfit"];
const COMPRESSOR_WHOLE_FLAGS: &[&str] = &["-c", "high", "--toonify"];
const PACKAGES: [&str; 2] = ["tool-guardian==0.8.1", "mcp-compressor==0.38.2"];

pub(crate) fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

pub(crate) fn target() -> Result<PathBuf> {
    Ok(std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| workspace("target"), PathBuf::from).canonicalize()?)
}

/// Builds the packages, and returns the binary in them, which is the one that users get.
pub fn packaged_binary() -> Result<PathBuf> {
    run(&mut Command::new(workspace(".ci/package")))?;
    Ok(workspace("target/packaged-binaries/tool-guardian"))
}

/// Returns the Python tool-guardian and mcp-compressor, which are installed under `target` once.
pub fn peers() -> Result<[PathBuf; 2]> {
    let programs = virtual_environment("peers", &PACKAGES)?;
    Ok(["tool-guardian", "mcp-compressor"].map(|program| programs.join(program)))
}

/// Installs Python packages into the folder `name` under `target`, and returns the folder of its programs.
pub(crate) fn virtual_environment(name: &str, pip_args: &[&str]) -> Result<PathBuf> {
    let environment = target()?.join(name);
    if !environment.join("bin/pip").exists() {
        run(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
    }
    run(Command::new(environment.join("bin/pip")).args(["install", "--quiet"]).args(pip_args))?;
    Ok(environment.join("bin"))
}

/// Returns the peers with their best settings, each under its name in the reports.
pub(crate) fn best_peer_arms([python, compressor]: &[PathBuf; 2]) -> [(&'static str, Arm); 3] {
    [
        (PYTHON, peer_arm(PYTHON_VARIABLES, python, &[])),
        (COMPRESSOR, peer_arm(&[], compressor, COMPRESSOR_FLAGS)),
        (COMPRESSOR_WHOLE, peer_arm(&[], compressor, COMPRESSOR_WHOLE_FLAGS)),
    ]
}

pub(crate) fn peer_arm(variables: &[&str], program: &Path, flags: &[&str]) -> Arm {
    let program = program.to_string_lossy();
    let words = [&["env"], variables, &[&program], flags].concat();
    Arm::Other(words.into_iter().map(str::to_owned).collect())
}

pub(crate) fn run(command: &mut Command) -> Result<()> {
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Ours,
    Python,
    Compressor,
    /// The first server, behind a program that only copies bytes.
    Relay,
    /// The first server, with nothing in front of it.
    Direct,
}

/// A program to measure, with a home of its own, which keeps its caches from one start to the next.
pub(crate) struct Contender {
    pub kind: Kind,
    program: PathBuf,
    stub: PathBuf,
    pub sandbox: Sandbox,
}

impl Contender {
    /// `stub` is a binary that holds the stub server.
    pub(crate) fn new(kind: Kind, program: &Path, stub: &Path) -> Result<Self> {
        let sandbox = Sandbox::new()?;
        Ok(Self { kind, program: program.to_owned(), stub: sandbox.stub_program(stub)?, sandbox })
    }

    /// Starts the program in front of stubs, each given by its name and script. Returns once `tools/list` is answered.
    pub(crate) fn start(&self, servers: &[(&str, Value)]) -> Result<Client> {
        self.start_with(servers, json!({}))
    }

    /// `config` has the blocks beside the servers.
    pub(crate) fn start_with(&self, servers: &[(&str, Value)], config: Value) -> Result<Client> {
        let mut command = match self.kind {
            Kind::Direct => self.sandbox.server(&stub_entry(&self.stub, &servers[0].1)),
            Kind::Relay => {
                let server = self.sandbox.server(&stub_entry(&self.stub, &servers[0].1));
                let mut relay = self.command();
                relay.arg(server.get_program()).args(server.get_args());
                relay
            }
            _ => self.configured(servers, config)?,
        };
        let mut client = Client::spawn(&mut command)?;
        client.initialize("2025-06-18", &json!({}))?;
        ensure!(client.request("tools/list", "{}")?.result()["tools"].is_array(), "tools/list failed");
        Ok(client)
    }

    pub(crate) fn configured(&self, servers: &[(&str, Value)], mut config: Value) -> Result<Command> {
        let entry = |(name, script): &(&str, Value)| ((*name).to_owned(), stub_entry(&self.stub, script));
        config["mcpServers"] = servers.iter().map(entry).collect::<Map<_, _>>().into();
        let mut command = self.command();
        command.arg("--config").arg(self.sandbox.write("servers.json", config.to_string())?);
        Ok(command)
    }

    /// Returns the entry of a stub with this script.
    pub(crate) fn stub_entry(&self, script: &Value) -> Value {
        stub_entry(&self.stub, script)
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = self.sandbox.command(&self.program);
        command.env("GUARDIAN_NO_UPDATE_CHECK", "1");
        command
    }

    /// Returns the name and arguments of `tools/call` for a tool of one of several servers.
    pub(crate) fn call_for(&self, server: &str, tool: &str, args: Value) -> (String, Value) {
        match self.kind {
            Kind::Ours | Kind::Python => {
                ("call_tool".to_owned(), json!({"server": server, "tool": tool, "args": args}))
            }
            Kind::Compressor => (format!("{server}_invoke_tool"), json!({"tool_name": tool, "tool_input": args})),
            Kind::Relay | Kind::Direct => (tool.to_owned(), args),
        }
    }
}

/// Downloads the default model into the user's hub cache, and returns the config's blocks that switch it on.
pub(crate) fn semantic_config(router: &Path) -> Result<Value> {
    Ok(json!({"toolGuardian": {"semantic": {"model": embedding_model(router)?}}}))
}

/// Has the router download its embedding model, and returns the model's folder.
pub fn embedding_model(router: &Path) -> Result<PathBuf> {
    let sandbox = Sandbox::new()?;
    let output =
        Command::new(router).args(["setup", "semantic", "--config"]).arg(sandbox.write("mcp.json", "{}")?).output()?;
    let said = String::from_utf8_lossy(&output.stdout);
    let folder = said.lines().find_map(|line| line.split_once(" is in ")?.1.strip_suffix('.'));
    folder
        .map(PathBuf::from)
        .with_context(|| format!("no model could be had: {}", String::from_utf8_lossy(&output.stderr)))
}

/// Returns once searches are blended.
pub(crate) fn wait_for_vectors(client: &Client) -> Result<()> {
    for _ in 0..36_000 {
        let said = client.stderr();
        ensure!(!said.contains("by words alone"), "{said}");
        if said.contains("by words and meaning") {
            return Ok(());
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    anyhow::bail!("the vectors were never ready")
}
