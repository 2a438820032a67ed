//! Measures what lazy servers save and cost, with seven real servers that `npx` and `uvx` start.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};
use tool_guardian_clients::{Client, usage};

use crate::contenders::{self, Contender};
use crate::report::milliseconds;

const UV: &str = "uv==0.14.0";
/// The launchers need these in order to reach a registry.
const NETWORK_VARIABLES: [&str; 5] = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"];
const SETTLE: Duration = Duration::from_millis(500);

/// Each has a name, a launcher with its package, and a call that needs nothing else. The task uses the first.
#[rustfmt::skip]
const SERVERS: [(&str, &str, &str, &str); 7] = [
    ("filesystem", "npx -y @modelcontextprotocol/server-filesystem@2026.8.31 .", "list_directory", r#"{"path":"."}"#),
    ("memory", "npx -y @modelcontextprotocol/server-memory@2026.8.31", "read_graph", "{}"),
    ("everything", "npx -y @modelcontextprotocol/server-everything@2026.8.31", "echo", r#"{"message":"a"}"#),
    ("thinking", "npx -y @modelcontextprotocol/server-sequential-thinking@2026.8.31", "sequentialthinking",
        r#"{"thought":"a","nextThoughtNeeded":false,"thoughtNumber":1,"totalThoughts":1}"#),
    ("git", "uvx mcp-server-git==2026.10.19", "git_status", r#"{"repo_path":"."}"#),
    ("time", "uvx mcp-server-time==2026.10.19", "get_current_time", r#"{"timezone":"UTC"}"#),
    ("fetch", "uvx mcp-server-fetch==2026.10.24", "", ""),
];

pub(super) struct RealServers<'a> {
    ours: &'a Contender,
    entries: Map<String, Value>,
}

/// Resident and proportional megabytes.
#[derive(Clone, Copy, Default)]
struct Memory([f64; 2]);

impl<'a> RealServers<'a> {
    /// Downloads the servers into the contender's home, and fills the router's cache as `install` does.
    pub(super) fn prepare(ours: &'a Contender) -> Result<Self> {
        let uvx = contenders::virtual_environment("uv", &[UV])?.join("uvx");
        let variable = |name: &&str| Some(((*name).to_owned(), json!(std::env::var(name).ok()?)));
        let env: Map<_, _> = NETWORK_VARIABLES.iter().filter_map(variable).collect();
        let entry = |(name, line, ..): &(&str, &str, &str, &str)| {
            let words: Vec<_> = line.split(' ').collect();
            let command = if words[0] == "uvx" { json!(uvx) } else { json!(words[0]) };
            ((*name).to_owned(), json!({"command": command, "args": words[1..], "env": env}))
        };
        let servers = Self { ours, entries: SERVERS.iter().map(entry).collect() };
        contenders::run(ours.sandbox.command("git").args(["init", "--quiet"]))?;
        contenders::run(servers.router()?.arg("--selftest"))?;
        Ok(servers)
    }

    /// Returns the resident megabytes of all processes, directly and behind the router, and then the second as a share of
    /// the first. Then come that share in proportional memory, and the highest share whichever server is used. The last two
    /// are the milliseconds of the first call behind the router, and of that server's start and first call alone.
    pub(super) fn round(&self) -> Result<[f64; 7]> {
        let (mut direct, mut own_start) = (Vec::new(), 0.0);
        for (position, (name, _, tool, args)) in SERVERS.into_iter().enumerate() {
            let started = Instant::now();
            let mut client = connect(&mut self.ours.sandbox.server(&self.entries[name]))?;
            if position == 0 {
                ensure!(!client.call(tool, args)?.is_error(), "{tool} failed");
                own_start = milliseconds(started.elapsed());
            }
            direct.push(client);
        }
        let Memory([direct_resident, direct_proportional]) = memory_of(&direct)?;
        drop(direct);

        let mut tasks = Vec::new();
        for (name, _, tool, args) in SERVERS.into_iter().filter(|(_, _, tool, _)| !tool.is_empty()) {
            let mut client = connect(&mut self.router()?)?;
            let started = Instant::now();
            let answer = client.call("call_tool", format_args!(r#"{{"tool":"{name}.{tool}","args":{args}}}"#))?;
            let wait = milliseconds(started.elapsed());
            ensure!(!answer.is_error(), "{:.300}", answer.line);
            tasks.push((memory_of(&[client])?, wait));
        }
        let (Memory([resident, proportional]), wait) = tasks[0];
        let highest = tasks.iter().map(|(Memory([resident, _]), _)| *resident).fold(0.0, f64::max);
        let shares = [resident / direct_resident, proportional / direct_proportional, highest / direct_resident];
        Ok([direct_resident, resident, shares[0], shares[1], shares[2], wait, own_start])
    }

    fn router(&self) -> Result<Command> {
        let config = json!({"mcpServers": self.entries, "toolGuardian": {"lazy": true, "startTimeout": 600}});
        let mut command = self.ours.command();
        command.arg("--config").arg(self.ours.sandbox.write("real.json", config.to_string())?);
        Ok(command)
    }
}

/// Asks for what a client asks for as it connects.
fn connect(command: &mut Command) -> Result<Client> {
    let mut client = Client::spawn(command)?;
    client.initialize("2025-06-18", &json!({}))?;
    ensure!(!client.list_tools()?.is_empty(), "{command:?} has no tools");
    for method in ["prompts/list", "resources/list", "resources/templates/list"] {
        client.request(method, "{}")?;
    }
    Ok(client)
}

fn memory_of(clients: &[Client]) -> Result<Memory> {
    std::thread::sleep(SETTLE);
    let mut sums = Memory::default();
    for pid in clients.iter().flat_map(|client| usage::with_descendants(client.pid())) {
        sums.0[0] += usage::resident_bytes(pid)? as f64 / 1e6;
        sums.0[1] += usage::proportional_bytes(pid)? as f64 / 1e6;
    }
    Ok(sums)
}
