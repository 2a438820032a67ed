//! `--hook-pretooluse`: Claude Code's PreToolUse hook. It always exits 0, since exit code 2 would block the command.

use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use serde_json::{Value, json};

use crate::bypass::{self, rules::Rules, rules::Verdict};
use crate::catalogue::ToolNames;
use crate::config::{self, Config, Environment, Flags, Mode, Settings};
use crate::setup::client::{Client, Scope};
use crate::setup::installs::Installs;
use crate::store::call_log::{BypassRow, CallLog};
use crate::store::state;
use crate::{backend, diagnostics};

#[derive(Parser)]
struct HookArgs {
    #[arg(long)]
    hook_pretooluse: bool,
    #[arg(long)]
    mode: Option<String>,
    #[arg(long)]
    rules: Option<PathBuf>,
    #[arg(long)]
    config: Option<PathBuf>,
}

pub(super) fn run() -> ExitCode {
    match std::panic::catch_unwind(denial) {
        Ok(Ok(Some(reason))) => {
            let decision = json!({"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason});
            let _ = super::print(&json!({"hookSpecificOutput": decision}).to_string());
        }
        Ok(Err(error)) => diagnostics::warn(format_args!("the hook lets the command pass: {error:#}")),
        Ok(Ok(None)) | Err(_) => {}
    }
    ExitCode::SUCCESS
}

fn denial() -> Result<Option<String>> {
    let (args, environment, mut input) = (HookArgs::try_parse()?, Environment::of_process(), Vec::new());
    std::io::stdin().read_to_end(&mut input)?;
    let event: Value = serde_json::from_str(&encoding_rs::UTF_8.decode(&input).0).context("its input is not JSON")?;
    let (tool, given) = (event["tool_name"].as_str().unwrap_or_default(), &event["tool_input"]);

    let rules = args.rules.map(|path| anyhow::Ok(Rules::of(&config::read_value(&environment.absolute(path))?)?));
    let rules = rules.and_then(|rules| {
        rules.inspect_err(|error| diagnostics::warn(format_args!("the rules are ignored: {error}"))).ok()
    });
    match rules.and_then(|rules| rules.judge(tool, given)) {
        Some(Verdict::Deny(reason)) => return Ok(Some(reason)),
        Some(Verdict::Skip) => return Ok(None),
        None => {}
    }
    let Some(command) = given["command"].as_str().filter(|_| ["Bash", "PowerShell"].contains(&tool)) else {
        return Ok(None);
    };
    let settings = Config::load(&Flags { config: args.config, ..Flags::default() }, environment.clone()).settings;
    let routers = routers(&settings, &environment);
    let found = routers.iter().find_map(|(names, surface)| Some((bypass::find(command, names)?, *surface)));
    let Some(((server, target), surface)) = found else { return Ok(None) };

    let mode = args.mode.as_deref().filter(|mode| !mode.is_empty()).or(environment.filled("TOOL_GUARDIAN_HOOK_MODE"));
    let denies = mode.is_some_and(|mode| mode.eq_ignore_ascii_case("deny"));
    let session = format!("cc-{}", crate::text::clip(event["session_id"].as_str().unwrap_or_default(), 64));
    let row = BypassRow {
        harness: "claude-code-hook",
        tool,
        server,
        target,
        mode: if denies { "deny" } else { "log" },
        ok: !denies,
    };
    CallLog::of_session(settings.call_log, session).bypassed(&row);
    Ok(denies.then(|| bypass::advice(server, target, surface)))
}

/// The tools and mode of each router that `install` has put in Claude Code here, or else of the last one to start.
fn routers(settings: &Settings, environment: &Environment) -> Vec<(ToolNames, Mode)> {
    let installed = |scope| {
        let (mode, path) = Installs::of(Client::ClaudeCode, scope, environment).latest()?;
        let config = Config::load(&Flags { config: Some(path), ..Flags::default() }, environment.clone());
        let catalogue = backend::cached_catalogue(&config.servers, &config.settings);
        (catalogue.tool_count() > 0).then(|| (catalogue.names(), mode))
    };
    let routers: Vec<_> = [Scope::Project, Scope::User].into_iter().filter_map(installed).collect();
    if !routers.is_empty() {
        return routers;
    }
    let saved = settings.state.as_deref().and_then(state::saved_catalogue);
    Vec::from_iter(
        saved.map(|saved| (saved.servers, saved.mode.as_deref().and_then(Mode::parse).unwrap_or(settings.mode))),
    )
}
