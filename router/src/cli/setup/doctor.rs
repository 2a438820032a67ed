//! `doctor`: everything that can be checked without calling a tool, and a fix for each problem.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::styling::AnsiColor;
use serde::Serialize;

use crate::catalogue::Catalogue;
use crate::cli::args::Args;
use crate::config::{Config, ConfigError, Environment, Launch, Settings};
use crate::semantic::Semantic;
use crate::store::audit::Audit;
use crate::{backend, cli, text, update};

#[derive(Serialize)]
pub(super) struct Finding {
    /// `ok`, `info` or `error`.
    level: &'static str,
    what: String,
    fix: String,
}

impl Finding {
    pub(super) fn ok(what: String) -> Self {
        Self { level: "ok", what, fix: String::new() }
    }

    pub(super) fn problem(what: String, fix: impl Into<String>) -> Self {
        Self { level: "error", what, fix: fix.into() }
    }
}

pub(super) fn run(args: &Args) -> Result<ExitCode> {
    let mut config = Config::load(&args.flags(), Environment::of_process());
    let settings = config.settings.clone();
    let mut findings: Vec<_> =
        config.notes.iter().filter(|note| !note.contains("is not set and stays")).map(|note| of_note(note)).collect();
    match config.error.take() {
        Some(error) => {
            let fix = match error {
                ConfigError::NoServers(_) => {
                    "run `tool-guardian setup import`, or `tool-guardian setup add NAME -- COMMAND`"
                }
                ConfigError::NoConsent(_) => "run `tool-guardian init` here, or name a config with --config",
                _ => "correct that file, or name another with --config",
            };
            findings.push(Finding::problem(error.to_string(), fix));
        }
        None => {
            let servers = config.servers.clone();
            findings.extend(of_servers(config)?);
            findings.extend(
                settings.semantic.is_on.then(|| of_search(&settings, &backend::cached_catalogue(&servers, &settings))),
            );
        }
    }
    let audit = settings.policy.audit.as_ref().and_then(|target| Audit::check(target).err());
    findings.extend(audit.map(|cause| Finding::problem(cause, "choose a file that you can write")));
    findings.push(Finding { level: "info", ..Finding::ok(update::line(&settings)) });
    report(&findings, args.json)
}

fn of_search(settings: &Settings, catalogue: &Catalogue) -> Finding {
    match Semantic::new(settings).check(catalogue) {
        Ok(0) => Finding::ok("search: by words and meaning".to_owned()),
        Ok(missing) => {
            let all = text::counted(catalogue.tool_count(), "tool");
            let what = format!(
                "search: {missing} of {all} have no vector yet, so it is by words until a running router or \
                 `tool-guardian index` has made them"
            );
            Finding { level: "info", ..Finding::ok(what) }
        }
        Err(error) => Finding::problem(format!("search is by words alone: {error:#}"), cli::search::fix(settings)),
    }
}

fn of_note(note: &str) -> Finding {
    let Some(warning) = note.strip_prefix("warning: ") else { return Finding::ok(note.to_owned()) };
    let advice = warning.rsplit_once("; ").map_or("correct or remove it", |(_, advice)| advice);
    Finding::problem(warning.to_owned(), advice)
}

/// Starts them.
pub(super) fn of_servers(config: Config) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for server in &config.servers {
        for variable in server.launch.unset_variables() {
            let what = format!("server {}: the variable {variable} is not set", server.name);
            findings.push(Finding::problem(
                what,
                format!("add {variable}=… to the .env beside the config, or to the client's environment"),
            ));
        }
    }
    let is_local: Vec<_> = config.servers.iter().map(|server| matches!(server.launch, Launch::Stdio(_))).collect();
    cli::with_started(config, |fleet| {
        for (position, server) in fleet.catalogue().servers.iter().enumerate() {
            let (status, name) = (fleet.status(position), &server.name);
            findings.push(match status.cause() {
                None => Finding::ok(format!("server {name}: {}", text::counted(server.tools().len(), "tool"))),
                Some(cause) => Finding::problem(
                    format!("server {name} is {}. {cause}", status.label()),
                    fix(name, cause, is_local[position]),
                ),
            });
        }
    })?;
    Ok(findings)
}

fn fix(server: &str, cause: &str, is_local: bool) -> String {
    match () {
        () if cause.contains("tool-guardian login") => format!("run `tool-guardian login {server}`"),
        () if cause.starts_with("Its command") => {
            "install that program, or give its full path as \"command\"".to_owned()
        }
        () if cause.starts_with("Its entry") || cause.starts_with("Its cwd") => {
            format!("correct the entry of {server}")
        }
        () if cause.contains("startTimeout") => format!("raise startTimeout for {server}, or check that it speaks MCP"),
        () if is_local => format!("run its command in a terminal to see why, or `tool-guardian setup remove {server}`"),
        () => format!("check the url and headers of {server}"),
    }
}

/// `problem` is the word for one.
pub(super) fn render(findings: &[Finding], problem: &str) -> String {
    let (good, bad) = (AnsiColor::Green.on_default(), AnsiColor::Red.on_default());
    let line = |Finding { level, what, fix }: &Finding| match *level {
        "ok" => format!("{good}ok{good:#}: {what}"),
        "info" => what.clone(),
        _ => format!("{bad}{problem}{bad:#}: {what}\n  fix: {fix}"),
    };
    findings.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub(super) fn report(findings: &[Finding], as_json: bool) -> Result<ExitCode> {
    cli::print(&if as_json { serde_json::to_string_pretty(findings)? } else { render(findings, "problem") })?;
    Ok(ExitCode::from(if findings.iter().any(|finding| finding.level == "error") { cli::FAILED } else { 0 }))
}
