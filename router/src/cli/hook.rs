//! `--hook-pretooluse`: Claude Code's PreToolUse hook. It always exits 0, since exit code 2 would block the command.

use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use serde_json::{Value, json};

use crate::bypass::{self, rules::Rules, rules::Verdict};
use crate::config::{self, Config, Environment, Flags, Mode};
use crate::diagnostics;
use crate::setup::client::{Client, Scope};
use crate::setup::installs::Installs;
use crate::store::call_log::{BypassRow, CallLog};
use crate::store::state;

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
    let Some(saved) = settings.state.as_deref().and_then(state::saved_catalogue) else { return Ok(None) };
    let Some((server, target)) = bypass::find(command, &saved.servers) else { return Ok(None) };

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
    let installed = || {
        [Scope::Project, Scope::User]
            .into_iter()
            .find_map(|scope| Installs::of(Client::ClaudeCode, scope, &environment).mode())
    };
    let surface = || installed().or_else(|| Mode::parse(saved.mode.as_deref()?)).unwrap_or(settings.mode);
    Ok(denies.then(|| bypass::advice(server, target, surface())))
}
