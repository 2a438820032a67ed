//! `--hook-pretooluse` is Claude Code's PreToolUse hook. It always exits with 0, because 2 would block the command.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use serde_json::{Value, json};
use tool_guardian_core::catalogue::ToolNames;
use tool_guardian_core::text;
use tool_guardian_engine::config::{self, Environment, Flags, Mode, Settings};
use tool_guardian_engine::store::call_log::{BypassRow, CallLog};
use tool_guardian_engine::store::state;
use tool_guardian_engine::{Engine, diagnostics};

use super::terminal::print;
use crate::bypass::rules::{Rules, Verdict};
use crate::setup::client::{Client, Scope};
use crate::setup::installs::Installs;
use crate::{bypass, load};

const SHELL_TOOLS: [&str; 2] = ["Bash", "PowerShell"];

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

/// A router that the model could have used instead of the shell.
struct KnownRouter {
    tools: ToolNames,
    mode: Mode,
}

pub(super) fn run() -> ExitCode {
    match std::panic::catch_unwind(reason_to_deny) {
        Ok(Ok(Some(reason))) => {
            let decision = json!({"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason});
            let _ = print(&json!({"hookSpecificOutput": decision}).to_string());
        }
        Ok(Err(error)) => diagnostics::warn(format_args!("the hook lets the command pass: {error:#}")),
        Ok(Ok(None)) | Err(_) => {}
    }
    diagnostics::flush();
    ExitCode::SUCCESS
}

fn reason_to_deny() -> Result<Option<String>> {
    let args = HookArgs::try_parse()?;
    let environment = Environment::of_process();
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    let event: Value = serde_json::from_str(&encoding_rs::UTF_8.decode(&input).0).context("its input is not JSON")?;
    let tool = event["tool_name"].as_str().unwrap_or_default();

    if let Some(path) = &args.rules {
        match read_rules(&environment.absolute(path)).map(|rules| rules.judge(tool, &event["tool_input"])) {
            Ok(Some(Verdict::Deny(reason))) => return Ok(Some(reason)),
            Ok(Some(Verdict::Skip)) => return Ok(None),
            Ok(None) => {}
            Err(error) => diagnostics::warn(format_args!("the rules are ignored: {error}")),
        }
    }
    match event["tool_input"]["command"].as_str() {
        Some(command) if SHELL_TOOLS.contains(&tool) => {
            let session = event["session_id"].as_str().unwrap_or_default();
            Ok(judge_command(command, tool, session, args, &environment))
        }
        _ => Ok(None),
    }
}

fn read_rules(path: &Path) -> Result<Rules> {
    Ok(Rules::of(&config::read_value(path)?)?)
}

/// Logs a command that bypasses a router, and returns the advice for the model if such commands are denied.
fn judge_command(
    command: &str,
    tool: &str,
    session: &str,
    args: HookArgs,
    environment: &Environment,
) -> Option<String> {
    let settings = load::config(&Flags { config: args.config, ..Flags::default() }, environment.clone()).settings;
    let routers = known_routers(&settings, environment);
    let (router, (server, target)) =
        routers.iter().find_map(|router| Some((router, bypass::find(command, &router.tools)?)))?;

    let hook_mode = args.mode.as_deref().filter(|mode| !mode.is_empty());
    let hook_mode = hook_mode.or(environment.filled("TOOL_GUARDIAN_HOOK_MODE"));
    let denies = hook_mode.is_some_and(|mode| mode.eq_ignore_ascii_case("deny"));
    let mode = if denies { "deny" } else { "log" };
    let row = BypassRow { harness: "claude-code-hook", tool, server, target, mode, ok: !denies };
    CallLog::new(settings.call_log).session_named(format!("cc-{}", text::clip(session, 64))).bypassed(&row);
    denies.then(|| bypass::advice(server, target, router.mode))
}

/// Returns each router that `install` has put in Claude Code here, or else the last one that started.
fn known_routers(settings: &Settings, environment: &Environment) -> Vec<KnownRouter> {
    let installed = |scope| {
        let (mode, path) = Installs::of(Client::ClaudeCode, scope, environment).latest()?;
        let config = load::config(&Flags { config: Some(path), ..Flags::default() }, environment.clone());
        let catalogue = Engine::cached_catalogue(&config);
        (catalogue.tool_count() > 0).then(|| KnownRouter { tools: catalogue.names(), mode })
    };
    let mut routers: Vec<_> = [Scope::Project, Scope::User].into_iter().filter_map(installed).collect();
    if routers.is_empty()
        && let Some(saved) = settings.state.as_deref().and_then(state::saved_catalogue)
    {
        let mode = saved.mode.as_deref().and_then(Mode::parse).unwrap_or(settings.mode);
        routers.push(KnownRouter { tools: saved.servers, mode });
    }
    routers
}
