//! `verify` starts the router from a client's own entry, with the variables and the folder that the client would give it.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use tool_guardian_core::text;
use tool_guardian_engine::config::Environment;

use super::finding::{self, Finding};
use super::handshake;
use super::servers::is_disabled;
use crate::cli::runtime::block_on;
use crate::setup::client::Client;
use crate::setup::client_variables;
use crate::setup::registration::{self, is_router};
use crate::setup::target::Target;

/// With these variables the run leaves no file.
const SWITCHED_OFF: [(&str, &str); 5] = [
    ("TOOL_GUARDIAN_CALL_LOG", ""),
    ("TOOL_GUARDIAN_STATE", ""),
    ("TOOL_GUARDIAN_CACHE_DIR", ""),
    ("TOOL_GUARDIAN_LOG", ""),
    ("GUARDIAN_NO_UPDATE_CHECK", "1"),
];

/// The part of `--selftest --json` that is needed here.
#[derive(Deserialize)]
struct Selftest {
    servers: Vec<TestedServer>,
}

#[derive(Deserialize)]
struct TestedServer {
    name: String,
    tools: Option<usize>,
    error: Option<String>,
    #[serde(default)]
    unset_variables: Vec<String>,
}

pub(super) fn run(target: &Target, environment: &Environment) -> Result<ExitCode> {
    let (source, file) = target.sources(environment)?.remove(0);
    let entries = source.entries(&file.value);
    let install = format!("run `tool-guardian install {}`", target.as_flags());
    let Some((name, entry)) = entries.iter().find(|(_, entry)| is_router(entry, environment)) else {
        let what = format!("{} has no entry for the router", source.path.display());
        return finding::print_text(&[Finding::problem(what, install)]);
    };

    let mut findings = vec![Finding::ok(format!("entry {name} in {}", source.path.display()))];
    if is_disabled(entry) {
        findings.push(Finding::problem("the entry is switched off", "switch it on in the host"));
    }
    let clients_environment = client_variables::environment_of(target.client, environment);
    let command = || command_of(entry, target.client, &clients_environment);
    let checks = || anyhow::Ok([check_handshake(command())?, check_servers(command(), &entries)?]);
    match checks() {
        Ok(checked) => findings.extend(checked.into_iter().flatten()),
        Err(error) => {
            findings.push(Finding::problem(format!("{error:#}"), format!("correct that, or {install} again")))
        }
    }
    finding::print_text(&findings)
}

fn command_of(entry: &Value, client: Client, environment: &Environment) -> Command {
    let words = registration::words(entry);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).args(environment.shows_secrets.then_some("--show-secrets"));
    command.env_clear().envs(registration::variables_given(client, entry, environment)).envs(SWITCHED_OFF);
    command.current_dir(if client == Client::ClaudeDesktop { "/".into() } else { environment.absolute("") });
    command
}

fn check_handshake(command: Command) -> Result<Vec<Finding>> {
    let greeting = block_on(handshake::greet(command))??;
    let tools = &greeting.tools;
    let names: Vec<_> = tools.iter().filter_map(|tool| tool["name"].as_str()).collect();
    ensure!(
        !names.is_empty() && tools.iter().all(|tool| tool["inputSchema"]["type"] == "object"),
        "the tool list is empty or malformed"
    );
    let [name, version] = ["name", "version"].map(|key| greeting.server_info[key].as_str().unwrap_or_default());
    Ok(vec![
        Finding::ok(format!("handshake with {name} {version}")),
        Finding::ok(format!("{}: {}", text::counted(tools.len(), "tool"), text::list_within(names.into_iter(), 200))),
    ])
}

/// `clients_entries` are the servers that the client still starts itself.
fn check_servers(mut command: Command, clients_entries: &[(String, Value)]) -> Result<Vec<Finding>> {
    let output = command.args(["--selftest", "--json"]).output()?;
    let last_diagnostic = || {
        String::from_utf8_lossy(&output.stderr).lines().last().unwrap_or_default().replace("tool-guardian: error: ", "")
    };
    let selftest: Selftest = serde_json::from_slice(&output.stdout).ok().with_context(last_diagnostic)?;

    let mut findings = Vec::new();
    for server in &selftest.servers {
        for variable in &server.unset_variables {
            findings.push(Finding::problem(
                format!("server {}: {variable} is not set, as the host starts it", server.name),
                "put it in the .env beside the router's config",
            ));
        }
    }
    for TestedServer { name, tools, error, .. } in &selftest.servers {
        let is_loaded_twice = clients_entries.iter().any(|(own, entry)| own == name && !is_disabled(entry));
        findings.push(match error {
            Some(cause) => {
                Finding::problem(format!("server {name}: {cause}"), "run `tool-guardian doctor` with the same --config")
            }
            None if is_loaded_twice => Finding::problem(
                format!("server {name} is also in the client's own list, so the model gets it twice"),
                "run `tool-guardian install` again. If it says that the server stays, remove it from the router's config",
            ),
            None => Finding::ok(format!("server {name}: {} tools", tools.unwrap_or_default())),
        });
    }
    Ok(findings)
}
