//! One line of what `doctor` and `verify` report.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::styling::AnsiColor;
use serde::Serialize;

use crate::cli::success_if;
use crate::cli::terminal::{print, print_labelled};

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
pub(super) fn print_lines(findings: &[Finding], problem_label: &str) -> std::io::Result<()> {
    findings.iter().try_for_each(|Finding { level, what, fix }| match level {
        Level::Ok => print_labelled("ok", AnsiColor::Green, what),
        Level::Info => print(what),
        Level::Error => print_labelled(problem_label, AnsiColor::Red, &format!("{what}\n  fix: {fix}")),
    })
}

pub(super) fn print_text(findings: &[Finding]) -> Result<ExitCode> {
    print_lines(findings, "problem")?;
    Ok(exit_code(findings))
}

pub(super) fn print_json(findings: &[Finding]) -> Result<ExitCode> {
    print(&serde_json::to_string_pretty(findings)?)?;
    Ok(exit_code(findings))
}

fn exit_code(findings: &[Finding]) -> ExitCode {
    success_if(findings.iter().all(|finding| finding.level != Level::Error))
}
