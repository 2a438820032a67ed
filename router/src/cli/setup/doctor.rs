//! `doctor` checks everything that can be checked without calling a tool, and gives a fix for each problem.

use std::process::ExitCode;

use anyhow::Result;
use tool_guardian_core::catalogue::Catalogue;
use tool_guardian_core::text;
use tool_guardian_engine::backend::{ServerError, ServerErrorKind};
use tool_guardian_engine::config::{ConfigError, Environment, Note, Settings};
use tool_guardian_engine::semantic::Semantic;
use tool_guardian_engine::status::{ServerStatus, Status};

use super::finding::{self, Finding};
use super::reach;
use crate::cli::args::Args;
use crate::cli::runtime::{self, block_on};
use crate::cli::search::fix_for_model;
use crate::{load, update};

pub(super) fn run(args: &Args) -> Result<ExitCode> {
    let config = load::config(&args.flags(), Environment::of_process());
    let settings = config.settings.clone();
    let mut findings: Vec<_> =
        config.notes.iter().filter_map(|note| check_note(note, config.error.is_none())).collect();
    if let Some(error) = &config.error {
        findings.push(Finding::problem(error.to_string(), fix_for_config(error)));
    } else {
        let servers = config.servers.clone();
        let status = runtime::try_servers(config)?;
        findings.extend(check_servers(&status));
        for problem in settings.unmatched_fixed_arguments(&status.catalogue) {
            findings.push(Finding::problem(problem, "correct that name; `tool-guardian tools` shows the arguments"));
        }
        let reaches =
            servers.iter().zip(&status.servers).map(|(server, status)| reach::describe(server, status, &settings));
        findings.extend(reaches.flatten());
        if settings.semantic.is_on {
            findings.push(block_on(check_search(&settings, &status.catalogue))?);
        }
    }
    if let Some(Err(error)) = settings.audit.as_ref().map(|target| target.check()) {
        findings.push(Finding::problem(error.to_string(), "choose a file that you can write"));
    }
    findings.push(Finding::info(block_on(update::line(&settings))?));
    if args.json { finding::print_json(&findings) } else { finding::print_text(&findings) }
}

fn check_note(note: &Note, config_is_usable: bool) -> Option<Finding> {
    match note {
        Note::Info(text) if config_is_usable => Some(Finding::ok(text)),
        Note::Info(text) => Some(Finding::info(text)),
        Note::Warning { fix, .. } => {
            Some(Finding::problem(note.text(), fix.as_deref().unwrap_or("correct or remove it")))
        }
        // `check_servers` reports these.
        Note::UnsetVariable { .. } => None,
    }
}

pub(super) fn check_servers(status: &Status) -> Vec<Finding> {
    let mut findings = Vec::new();
    for server in &status.servers {
        for variable in &server.unset_variables {
            findings.push(Finding::problem(
                format!("server {}: the variable {variable} is not set", server.name),
                format!("add {variable}=… to the .env beside the config, or to the client's environment"),
            ));
        }
    }
    for server in &status.servers {
        let name = &server.name;
        findings.push(match server.state.error() {
            None => Finding::ok(format!("server {name}: {}", text::counted(server.tool_count(), "tool"))),
            Some(error) => Finding::problem(
                format!("server {name} is {}. {error}", server.state.label()),
                fix_for_server(server, error),
            ),
        });
    }
    findings
}

async fn check_search(settings: &Settings, catalogue: &Catalogue) -> Finding {
    match Semantic::new(settings).check(catalogue).await {
        Ok(0) => Finding::ok("search: by words and meaning"),
        Ok(missing) => Finding::info(format!(
            "search: {missing} of {} have no vector yet, so it is by words until a running router or \
             `tool-guardian index` has made them",
            text::counted(catalogue.tool_count(), "tool")
        )),
        Err(error) => Finding::problem(format!("search is by words alone: {error}"), fix_for_model(settings)),
    }
}

fn fix_for_config(error: &ConfigError) -> &'static str {
    match error {
        ConfigError::NoServers(_) => {
            "run `tool-guardian install --host NAME`, `tool-guardian setup import`, or `tool-guardian setup add NAME -- COMMAND`"
        }
        ConfigError::NoConsent(_) => "run `tool-guardian init` here, or name a config with --config",
        _ => "correct that file, or name another with --config",
    }
}

fn fix_for_server(server: &ServerStatus, error: &ServerError) -> String {
    let name = &server.name;
    if let Some(denial) = &error.denial {
        return denial.fix.clone();
    }
    match error.kind {
        ServerErrorKind::StartTimeout if server.is_confined => {
            format!(r#"if {name} downloads something as it starts, put "network": [443] in its sandbox; else raise startTimeout"#)
        }
        ServerErrorKind::Ended if server.is_confined => {
            "its sandbox has a HOME of its own, and only the listed paths. List what it needs, such as its own folder in \
             \"read\". To see whether the sandbox is the cause, try once without it"
                .to_owned()
        }
        ServerErrorKind::SecretNotRead => {
            "make that command work in a terminal, unlocked and without a question".to_owned()
        }
        ServerErrorKind::NotConfined => format!("correct the sandbox of {name} as that says"),
        ServerErrorKind::LoginRequired => format!("run `tool-guardian login {name}`"),
        ServerErrorKind::CommandNotRun => "install that program, or give its full path as \"command\"".to_owned(),
        ServerErrorKind::InvalidEntry => format!("correct the entry of {name}"),
        ServerErrorKind::StartTimeout => format!("raise startTimeout for {name}, or check that it speaks MCP"),
        _ if server.is_local => {
            format!("run its command in a terminal to see why, or `tool-guardian setup remove {name}`")
        }
        _ => format!("check the url and headers of {name}"),
    }
}
