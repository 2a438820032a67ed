//! Adds the router's PreToolUse hook to Claude Code's settings. Gemini CLI lists its hooks in the same way.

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
    let known = values::items(&settings["hooks"]["PreToolUse"]).iter();
    let mode =
        mode.or_else(|| known.filter(|hook| only_command(hook).is_some_and(is_replaceable)).find_map(shell_mode_of));
    let program = program.to_string_lossy();
    let mut words = vec![&*program, HOOK_FLAG];
    if mode == Some(HookMode::Deny) {
        words.extend(["--mode", "deny"]);
    }
    let command = shlex::try_join(words).context("this program's path cannot stand in a command")?;
    let calls = format!("{}.*", tool_prefix(router));
    let matcher = if mode.is_some() { format!("{SHELL_MATCHER}|{calls}") } else { calls };
    let hook = json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]});
    replace_earlier(settings, "PreToolUse", hook, is_replaceable)
}

/// Adds `hook` to those of `event`, and removes each other one whose command `is_earlier`.
pub(super) fn replace_earlier(
    settings: &mut Value,
    event: &str,
    hook: Value,
    is_earlier: fn(&str) -> bool,
) -> Result<()> {
    if let Some(Value::Array(hooks)) = settings.pointer_mut(&format!("/hooks/{event}")) {
        hooks.retain(|known| *known == hook || !only_command(known).is_some_and(is_earlier));
    }
    values::add_to_list(settings, &["hooks", event], hook)
}

/// A hook to which the user has added a second command is theirs to keep.
fn only_command(hook: &Value) -> Option<&str> {
    hook["hooks"][0]["command"].as_str().filter(|_| hook["hooks"][1].is_null())
}

fn shell_mode_of(hook: &Value) -> Option<HookMode> {
    let denies = hook["hooks"][0]["command"].as_str()?.ends_with("deny");
    hook["matcher"].as_str()?.contains("Bash").then_some(if denies { HookMode::Deny } else { HookMode::Log })
}

/// A hook to which the user has added `--rules` is theirs to keep.
fn is_replaceable(command: &str) -> bool {
    command.contains(HOOK_FLAG) && !command.contains("--rules")
}
