//! One line of what `doctor` and `verify` report.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::styling::AnsiColor;
use serde::Serialize;

use crate::cli::success_if;
use crate::cli::terminal::print;

#[derive(Serialize)]
pub(super) struct Finding {
    level: Level,
    what: String,
    fix: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Info,
    Error,
}

impl Finding {
    pub(super) fn ok(what: impl Into<String>) -> Self {
        Self { level: Level::Ok, what: what.into(), fix: String::new() }
    }

    pub(super) fn info(what: impl Into<String>) -> Self {
        Self { level: Level::Info, ..Self::ok(what) }
    }

    pub(super) fn problem(what: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { level: Level::Error, what: what.into(), fix: fix.into() }
    }
}

/// Each problem's line begins with `problem_label`.
pub(super) fn render(findings: &[Finding], problem_label: &str) -> String {
    let green = AnsiColor::Green.on_default();
    let red = AnsiColor::Red.on_default();
    let line = |Finding { level, what, fix }: &Finding| match level {
        Level::Ok => format!("{green}ok{green:#}: {what}"),
        Level::Info => what.clone(),
        Level::Error => format!("{red}{problem_label}{red:#}: {what}\n  fix: {fix}"),
    };
    findings.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub(super) fn print_text(findings: &[Finding]) -> Result<ExitCode> {
    print(&render(findings, "problem"))?;
    Ok(exit_code(findings))
}

pub(super) fn print_json(findings: &[Finding]) -> Result<ExitCode> {
    print(&serde_json::to_string_pretty(findings)?)?;
    Ok(exit_code(findings))
}

fn exit_code(findings: &[Finding]) -> ExitCode {
    success_if(findings.iter().all(|finding| finding.level != Level::Error))
}
