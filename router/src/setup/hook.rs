//! Adds the router's PreToolUse hook to Claude Code's settings.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::values;

pub(crate) const HOOK_FLAG: &str = "--hook-pretooluse";

/// The mode says what the hook does about a shell command that bypasses the router.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum HookMode {
    Log,
    Deny,
}

/// The hook takes the place of an earlier one of ours, or of the Python version's.
pub(super) fn add(settings: &mut Value, program: &Path, mode: HookMode) -> Result<()> {
    let program = program.to_string_lossy();
    let mut words = vec![&*program, HOOK_FLAG];
    if mode == HookMode::Deny {
        words.extend(["--mode", "deny"]);
    }
    let command = shlex::try_join(words).context("this program's path cannot stand in a command")?;
    let hook = json!({"matcher": "Bash|PowerShell", "hooks": [{"type": "command", "command": command}]});
    if let Some(Value::Array(hooks)) = settings.pointer_mut("/hooks/PreToolUse") {
        hooks.retain(|known| *known == hook || !is_replaceable(known));
    }
    values::add_to_list(settings, &["hooks", "PreToolUse"], hook)
}

/// A hook to which the user has added a second command, or `--rules`, is theirs to keep.
fn is_replaceable(hook: &Value) -> bool {
    let command = hook["hooks"][0]["command"].as_str().unwrap_or_default();
    hook["hooks"][1].is_null() && command.contains(HOOK_FLAG) && !command.contains("--rules")
}
