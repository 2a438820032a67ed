//! `--bypass-summary`, `stats` and `--skills-report`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::args::Args;
use crate::config::{Config, Environment, Mode, Settings};
use crate::store::{history, state};
use crate::surface::{Layout, Plan};
use crate::text::{counted, thousands};
use crate::usage::bypasses;
use crate::usage::stats::Stats;
use crate::{backend, surface, tokens};

#[derive(clap::Args)]
#[command(next_help_heading = "Checking how the model uses the router")]
pub(super) struct UsageArgs {
    /// Count the calls made through the router and the shell commands that bypassed it, and exit
    #[arg(long)]
    pub(super) bypass_summary: bool,
    /// With --bypass-summary, count only the session with this id, or `last`, or `all` [default: every session of
    /// the last 24 hours]
    #[arg(long, value_name = "ID", requires = "bypass_summary")]
    session: Option<String>,
    /// With --bypass-summary, count only the last N hours
    #[arg(long, value_name = "N", requires = "bypass_summary")]
    since_hours: Option<f64>,
    /// Run as Claude Code's PreToolUse hook, which notices a shell command that bypasses the router. --mode then
    /// takes log or deny [default: $TOOL_GUARDIAN_HOOK_MODE, else log]
    #[arg(long)]
    hook_pretooluse: bool,
    /// With --hook-pretooluse, also apply the deny and allow rules in this file
    #[arg(long, value_name = "FILE", requires = "hook_pretooluse")]
    rules: Option<PathBuf>,
    /// Print how many tokens are saved by loading the skills in $TOOL_GUARDIAN_SKILLS only on demand, and exit
    #[arg(long)]
    pub(super) skills_report: bool,
}

pub(super) fn bypass_summary(args: &Args) -> Result<ExitCode> {
    let settings = super::settings(args)?;
    let (path, rows) = read(&settings)?;
    let (rows, period) = bypasses::select(
        rows,
        args.usage.session.as_deref(),
        args.usage.since_hours,
        chrono::Local::now().naive_local(),
    );
    let last_mode = || Mode::parse(&state::saved_catalogue(settings.state.as_ref()?)?.mode?);
    super::print(&format!(
        "call log: {}\n{}",
        path.display(),
        bypasses::summary(&rows, &period, last_mode().unwrap_or(settings.mode))
    ))?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn stats(args: &Args) -> Result<ExitCode> {
    let settings = super::settings(args)?;
    let mut stats = Stats::of(&read(&settings)?.1);
    let catalogue =
        backend::cached_catalogue(&Config::load(&args.flags(), Environment::of_process()).servers, &settings);
    let direct = catalogue.cost(tokens::exact);
    let routed =
        || Layout::of(&catalogue, &settings, &Plan::for_mode(&catalogue, &settings, true), None).cost(tokens::exact);
    stats.definition_tokens_saved_per_request = (direct > 0).then(|| direct as i64 - routed() as i64);
    super::print(&if args.json { serde_json::to_string_pretty(&stats)? } else { stats.render() })?;
    Ok(ExitCode::SUCCESS)
}

fn read(settings: &Settings) -> Result<(PathBuf, Vec<history::Row>)> {
    let path = settings
        .call_log
        .clone()
        .context("the call log is switched off.\nfix: unset TOOL_GUARDIAN_CALL_LOG, or callLog in the config")?;
    let rows = history::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok((path, rows))
}

pub(super) fn skills_report(args: &Args) -> Result<ExitCode> {
    let settings = super::settings(args)?;
    if settings.skills.is_empty() {
        super::print(
            "No skill was found. Set TOOL_GUARDIAN_SKILLS to folders that have a SKILL.md one or two levels down.",
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut whole = 0;
    for skill in settings.skills.iter() {
        let cost = tokens::exact(&skill.read().with_context(|| format!("cannot read the skill {}", skill.name))?);
        super::print(&format!("{:>8}  {}", thousands(cost), skill.name))?;
        whole += cost;
    }
    let own = surface::cost_of_skill_tools(&settings, tokens::exact);
    let verdict = whole.checked_sub(own).map_or("so they save nothing here".to_owned(), |saved| {
        format!("which saves {} on every request", thousands(saved))
    });
    let count = counted(settings.skills.len(), "skill");
    super::print(&format!(
        "{count} loaded whole: {} tokens. list_skills and read_skill cost {own}, {verdict}.",
        thousands(whole)
    ))?;
    Ok(ExitCode::SUCCESS)
}
