//! Adds the router's PreToolUse hook to Claude Code's settings.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::guards::claude_code_rules::tool_prefix;
use super::values;

pub(crate) const HOOK_FLAG: &str = "--hook-pretooluse";

/// The mode says what the hook does about a shell command that bypasses the router.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum HookMode {
    Log,
    Deny,
}

const SHELL_MATCHER: &str = "Bash|PowerShell";

/// The hook takes the place of an earlier one of ours, or of the Python version's. It sees the calls of the entry named
/// `router`. With a `mode`, or if the earlier one did, it sees shell commands too.
pub(super) fn add(settings: &mut Value, program: &Path, router: &str, mode: Option<HookMode>) -> Result<()> {
    let mut earlier = values::items(&settings["hooks"]["PreToolUse"]).iter().filter(|hook| is_replaceable(hook));
    let mode = mode.or_else(|| earlier.find_map(shell_mode_of));
    let program = program.to_string_lossy();
    let mut words = vec![&*program, HOOK_FLAG];
    if mode == Some(HookMode::Deny) {
        words.extend(["--mode", "deny"]);
    }
    let command = shlex::try_join(words).context("this program's path cannot stand in a command")?;
    let calls = format!("{}.*", tool_prefix(router));
    let matcher = if mode.is_some() { format!("{SHELL_MATCHER}|{calls}") } else { calls };
    let hook = json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]});
    if let Some(Value::Array(hooks)) = settings.pointer_mut("/hooks/PreToolUse") {
        hooks.retain(|known| *known == hook || !is_replaceable(known));
    }
    values::add_to_list(settings, &["hooks", "PreToolUse"], hook)
}

fn shell_mode_of(hook: &Value) -> Option<HookMode> {
    let denies = hook["hooks"][0]["command"].as_str()?.ends_with("deny");
    hook["matcher"].as_str()?.contains("Bash").then_some(if denies { HookMode::Deny } else { HookMode::Log })
}

/// A hook to which the user has added a second command, or `--rules`, is theirs to keep.
fn is_replaceable(hook: &Value) -> bool {
    let command = hook["hooks"][0]["command"].as_str().unwrap_or_default();
    hook["hooks"][1].is_null() && command.contains(HOOK_FLAG) && !command.contains("--rules")
}
