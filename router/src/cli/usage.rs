//! `--bypass-summary`, `stats` and `--skills-report` show how the model uses the router, and what that saves.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use tool_guardian_core::text::{counted, thousands};
use tool_guardian_core::tokens;
use tool_guardian_engine::Engine;
use tool_guardian_engine::config::{Mode, Settings};
use tool_guardian_engine::store::{history, state};
use tool_guardian_surface::{Layout, skills};

use super::args::Args;
use super::configuration::load_quietly;
use super::terminal::print;
use crate::setup::source::is_same_file;
use crate::usage::stats::Stats;
use crate::usage::{bypasses, page};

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
    /// Run as Claude Code's PreToolUse hook, which applies its permission rules to the tools behind the router, and
    /// notices a shell command that bypasses it. --mode then takes log or deny [default: $TOOL_GUARDIAN_HOOK_MODE, else log]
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
    let settings = load_quietly(args)?.settings;
    let path = call_log_path(&settings)?;
    let now = chrono::Local::now().naive_local();
    let (rows, period) = bypasses::select(read_rows(path)?, args.usage.session.as_deref(), args.usage.since_hours, now);
    let mode = last_served_mode(&settings).unwrap_or(settings.mode);
    print(&format!("call log: {}\n{}", path.display(), bypasses::summary(&rows, &period, mode)))?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn stats(args: &Args, html: Option<&Path>) -> Result<ExitCode> {
    let config = load_quietly(args)?;
    let call_log = call_log_path(&config.settings)?;
    let rows = read_rows(call_log)?;
    let mut stats = Stats::of(&rows);
    let catalogue = Engine::cached_catalogue(&config);
    let direct = catalogue.cost(tokens::exact);
    if direct > 0 {
        let routed = Layout::for_mode(&catalogue, &config.settings).cost(tokens::exact);
        stats.definition_tokens_saved_per_request = Some(direct as i64 - routed as i64);
    }
    if let Some(path) = html {
        let is_needed = |own: &Path| is_same_file(own, path);
        ensure!(
            !is_needed(call_log) && !config.path.as_deref().is_some_and(is_needed),
            "{} is the call log or the config, and the page would replace it.\nfix: name another file",
            path.display()
        );
        let page = page::render(&rows, &stats, &config, &catalogue);
        std::fs::write(path, page).with_context(|| format!("cannot write {}", path.display()))?;
        if !args.json {
            print(&format!("Wrote {}. Open it in a browser.", path.display()))?;
            return Ok(ExitCode::SUCCESS);
        }
    }
    print(&if args.json { serde_json::to_string_pretty(&stats)? } else { stats.render(config.settings.mode) })?;
    Ok(ExitCode::SUCCESS)
}

fn call_log_path(settings: &Settings) -> Result<&Path> {
    let path = settings.call_log.as_deref();
    path.context("the call log is switched off.\nfix: unset TOOL_GUARDIAN_CALL_LOG, or callLog in the config")
}

fn read_rows(path: &Path) -> Result<Vec<history::Row>> {
    history::read(path).with_context(|| format!("cannot read {}", path.display()))
}

fn last_served_mode(settings: &Settings) -> Option<Mode> {
    Mode::parse(&state::saved_catalogue(settings.state.as_ref()?)?.mode?)
}

pub(super) fn skills_report(args: &Args) -> Result<ExitCode> {
    let settings = load_quietly(args)?.settings;
    if settings.skills.is_empty() {
        print("No skill was found. Set TOOL_GUARDIAN_SKILLS to folders that have a SKILL.md one or two levels down.")?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut whole = 0;
    for skill in settings.skills.iter() {
        let cost = tokens::exact(&skill.read().with_context(|| format!("cannot read the skill {}", skill.name))?);
        print(&format!("{:>8}  {}", thousands(cost), skill.name))?;
        whole += cost;
    }
    let own = skills::cost_of_tools(&settings, tokens::exact);
    let verdict = match whole.checked_sub(own) {
        Some(saved) => format!("which saves {} on every request", thousands(saved)),
        None => "so they save nothing here".to_owned(),
    };
    let count = counted(settings.skills.len(), "skill");
    print(&format!(
        "{count} loaded whole: {} tokens. list_skills and read_skill cost {own}, {verdict}.",
        thousands(whole)
    ))?;
    Ok(ExitCode::SUCCESS)
}
