//! `--hook-pretooluse` is Claude Code's PreToolUse hook. It always exits with 0, because 2 would block the command.

mod claude_session;
mod routed_call;
mod shell_bypass;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use serde_json::{Value, json};
use tool_guardian_engine::config::{self, Environment};
use tool_guardian_engine::diagnostics;

use super::terminal::print;
use crate::bypass::rules::{Rules, Verdict};
use crate::setup::guards::claude_code_rules::Permission;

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

struct Decision {
    permission: Permission,
    reason: String,
}

pub(super) fn run() -> ExitCode {
    match std::panic::catch_unwind(decide) {
        Ok(Ok(Some(Decision { permission, reason }))) => {
            let word = match permission {
                Permission::Allow => "allow",
                Permission::Ask => "ask",
                Permission::Deny => "deny",
            };
            let decision =
                json!({"hookEventName": "PreToolUse", "permissionDecision": word, "permissionDecisionReason": reason});
            let _ = print(&json!({"hookSpecificOutput": decision}).to_string());
        }
        Ok(Err(error)) => diagnostics::warn(format_args!("the hook lets the command pass: {error:#}")),
        Ok(Ok(None)) | Err(_) => {}
    }
    diagnostics::flush();
    ExitCode::SUCCESS
}

fn decide() -> Result<Option<Decision>> {
    let denial = |reason| Decision { permission: Permission::Deny, reason };
    let args = HookArgs::try_parse()?;
    let environment = Environment::of_process();
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    let event: Value = serde_json::from_str(&encoding_rs::UTF_8.decode(&input).0).context("its input is not JSON")?;
    let tool = event["tool_name"].as_str().unwrap_or_default();

    if let Some(path) = &args.rules {
        match read_rules(&environment.absolute(path)).map(|rules| rules.judge(tool, &event["tool_input"])) {
            Ok(Some(Verdict::Deny(reason))) => return Ok(Some(denial(reason))),
            Ok(Some(Verdict::Skip)) if SHELL_TOOLS.contains(&tool) => return Ok(None),
            Ok(_) => {}
            Err(error) => diagnostics::warn(format_args!("the rules are ignored: {error}")),
        }
    }
    match event["tool_input"]["command"].as_str() {
        Some(command) if SHELL_TOOLS.contains(&tool) => {
            let session = event["session_id"].as_str().unwrap_or_default();
            Ok(shell_bypass::judge_command(command, tool, session, args, &environment).map(denial))
        }
        _ => Ok(routed_call::decide(&event, args, &environment)),
    }
}

fn read_rules(path: &Path) -> Result<Rules> {
    Ok(Rules::of(&config::read_value(path)?)?)
}
