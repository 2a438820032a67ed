//! `verify`: starts the router from a host's own entry, with the variables and the folder that the host would give it.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tool_guardian_fixtures::harness;

use super::doctor::{self, Finding};
use crate::config::Environment;
use crate::setup::change::{Target, is_router};
use crate::setup::client::Client;
use crate::setup::registration;
use crate::text;

/// So that the run leaves no file.
const SWITCHED_OFF: [(&str, &str); 5] = [
    ("TOOL_GUARDIAN_CALL_LOG", ""),
    ("TOOL_GUARDIAN_STATE", ""),
    ("TOOL_GUARDIAN_CACHE_DIR", ""),
    ("TOOL_GUARDIAN_LOG", ""),
    ("GUARDIAN_NO_UPDATE_CHECK", "1"),
];

pub(super) fn run(target: &Target, environment: &Environment) -> Result<ExitCode> {
    let (source, file) = target.sources(environment)?.remove(0);
    let (entries, install) =
        (source.entries(&file.value), format!("run `tool-guardian install --host {}`", target.client.name()));
    let Some((name, entry)) = entries.iter().find(|(_, entry)| is_router(entry, environment)) else {
        return doctor::report(
            &[Finding::problem(format!("{} has no entry for the router", source.path.display()), install)],
            false,
        );
    };
    let command = || {
        let words = registration::words(entry);
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .env_clear()
            .envs(registration::variables_given(target.client, entry, environment))
            .envs(SWITCHED_OFF);
        command.current_dir(if target.client == Client::ClaudeDesktop { "/".into() } else { environment.absolute("") });
        command
    };

    let mut findings = vec![Finding::ok(format!("entry {name} in {}", source.path.display()))];
    if entry["disabled"] == true || entry["enabled"] == false {
        findings.push(Finding::problem("the entry is switched off".to_owned(), "switch it on in the host"));
    }
    match surface(&mut command()).and_then(|surface| Ok([surface, servers(&mut command(), &entries)?])) {
        Ok(checked) => findings.extend(checked.into_iter().flatten()),
        Err(error) => {
            findings.push(Finding::problem(format!("{error:#}"), format!("correct that, or {install} again")))
        }
    }
    doctor::report(&findings, false)
}

fn surface(command: &mut Command) -> Result<Vec<Finding>> {
    let mut client = harness::Client::spawn(command)?;
    let greeting = client.initialize(crate::wire::LATEST_REVISION, &json!({})).context("there was no handshake")?;
    let (server, tools) = (&greeting.result()["serverInfo"], client.list_tools()?);
    let names = || tools.iter().filter_map(|tool| tool["name"].as_str());
    ensure!(
        names().next().is_some() && tools.iter().all(|tool| tool["inputSchema"]["type"] == "object"),
        "the tool list is empty or malformed"
    );
    Ok(vec![
        Finding::ok(format!(
            "handshake with {} {}",
            server["name"].as_str().unwrap_or_default(),
            server["version"].as_str().unwrap_or_default()
        )),
        Finding::ok(format!("{}: {}", text::counted(tools.len(), "tool"), text::list_within(names(), 200))),
    ])
}

fn servers(command: &mut Command, hosts_own: &[(String, Value)]) -> Result<Vec<Finding>> {
    let output = command.args(["--selftest", "--json"]).output()?;
    let notes = String::from_utf8_lossy(&output.stderr);
    let report: Value = serde_json::from_slice(&output.stdout)
        .ok()
        .with_context(|| notes.lines().last().unwrap_or_default().to_owned())?;
    let unset = notes.lines().filter_map(|line| line.split_once("warning: ")?.1.split_once(" and stays as typed"));
    let unset = unset.map(|(what, _)| {
        Finding::problem(format!("{what}, as the host starts it"), "put it in the .env beside the router's config")
    });
    let finding = |server: &Value| {
        let name = server["name"].as_str().unwrap_or_default();
        let is_loaded_twice =
            hosts_own.iter().any(|(own, entry)| own == name && entry["disabled"] != true && entry["enabled"] != false);
        match server["error"].as_str() {
            Some(cause) => {
                Finding::problem(format!("server {name}: {cause}"), "run `tool-guardian doctor` with the same --config")
            }
            None if is_loaded_twice => Finding::problem(
                format!("server {name} is also in the host's own list, so nothing is saved"),
                "remove it there",
            ),
            None => Finding::ok(format!("server {name}: {} tools", server["tools"])),
        }
    };
    Ok(unset.chain(report["servers"].as_array().into_iter().flatten().map(finding)).collect())
}
