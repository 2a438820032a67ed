//! Makes a client pass its shell commands' output through the ladder. Nothing here writes a file.
//!
//! Claude Code and OpenCode take one program's path with no arguments, so each gets a small script. The script runs the
//! command as before if this program is gone.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tool_guardian_core::text;
use tool_guardian_engine::config::Environment;

use super::client::Client;
use super::{hook, values};
use crate::shell::gemini_hook;
use crate::shell::script::POSIX_SHELLS;

const PREFIX_VARIABLE: &str = "CLAUDE_CODE_SHELL_PREFIX";
const GEMINI_HOOK_FLAG: &str = "--hook-aftertool";

/// A script in the data folder, which the client's settings name.
pub(crate) struct Wrapper {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

/// Fails for a client that has no way in.
pub(super) fn check_client(client: Client) -> Result<()> {
    const BY_HAND: &str = "tell the model, in its instructions, to start builds and tests with `tool-guardian run --`";
    match client {
        Client::ClaudeCode | Client::Opencode if cfg!(windows) => {
            bail!("--shell does not work on Windows.\nfix: {BY_HAND}")
        }
        Client::ClaudeCode | Client::Opencode | Client::Gemini => Ok(()),
        Client::Codex => bail!(
            "Codex does not allow --shell: it cuts a command's output before a hook sees it.\nfix: {BY_HAND}, and in \
             its sandbox make the folder ~/.tool-guardian/spill one of the writable_roots"
        ),
        _ => bail!("--shell is for claude-code, opencode and gemini.\nfix: {BY_HAND}"),
    }
}

/// Edits the client's `settings`, and returns the script that they then name, if any. `environment` is the client's.
pub(super) fn wire(
    client: Client,
    settings: &mut Value,
    program: &Path,
    environment: &Environment,
) -> Result<Option<Wrapper>> {
    let program = quoted(program)?;
    match client {
        Client::ClaudeCode => wire_claude_code(settings, &program, environment).map(Some),
        Client::Opencode => wire_opencode(settings, &program, environment).map(Some),
        _ => wire_gemini(settings, &program).map(|()| None),
    }
}

/// Claude Code gives the prefix each command as one text, and also each hook and each MCP server's command line.
fn wire_claude_code(settings: &mut Value, program: &str, environment: &Environment) -> Result<Wrapper> {
    let known = settings["env"][PREFIX_VARIABLE].as_str().filter(|known| !known.is_empty());
    if let Some(other) = known.or(environment.filled(PREFIX_VARIABLE)).filter(|known| !is_ours(known, environment)) {
        bail!(
            "{PREFIX_VARIABLE} is {} already, and Claude Code takes only one.\nfix: remove it, or leave out --shell",
            text::one_line(other)
        );
    }
    let body = format!(
        r#"case $1 in
*'pwd -P >|'*)
    # This is a command of the Bash tool.
    [ -x {program} ] && exec {program} run --in-place -- "$SHELL" -c "$1"
    exec "$SHELL" -c "$1" ;;
esac
# Only a hook has this variable. A server is left to bash, which keeps variables with a dot in their name.
[ -n "$CLAUDE_PID" ] && exec /bin/sh -c "$1"
exec "${{BASH:-/bin/sh}}" -pc "$1"
"#
    );
    let wrapper = Wrapper::new("claude-code", &body, environment);
    // Claude Code takes such a path for a program and its flags.
    ensure!(
        !wrapper.path.to_string_lossy().contains(" -"),
        "Claude Code cannot start {}, as it has \" -\" in it",
        wrapper.path.display()
    );
    values::container_at(settings, &["env"], json!({}))?
        .as_object_mut()
        .context("\"env\" must be an object")?
        .insert(PREFIX_VARIABLE.to_owned(), json!(wrapper.path));
    Ok(wrapper)
}

/// The script stands in for the shell, and has its name, by which OpenCode knows its syntax. A plugin would see too
/// little, since OpenCode drops what it has not read when a command exits.
fn wire_opencode(settings: &mut Value, program: &str, environment: &Environment) -> Result<Wrapper> {
    let earlier_shell;
    let shell = match settings["shell"].as_str() {
        Some(known) if is_ours(known, environment) => {
            earlier_shell = shell_behind(Path::new(known));
            earlier_shell.as_deref()
        }
        Some(chosen) => Some(chosen),
        None => environment.filled("SHELL"),
    };
    let shell = Path::new(shell.unwrap_or("bash"));
    // The script could not stand in for another shell, such as fish, which OpenCode uses only for its terminal.
    let name = shell.file_name().and_then(|name| name.to_str()).filter(|name| POSIX_SHELLS.contains(name));
    let name = name.with_context(|| {
        format!(
            "--shell cannot stand in for {}.\nfix: set \"shell\" to bash or zsh in OpenCode's config",
            shell.display()
        )
    })?;
    let real =
        quoted(&find(shell, environment).with_context(|| format!("cannot find the shell {}", shell.display()))?)?;
    let body = format!(
        r#"# OpenCode's terminal and the user's own commands start the shell with other arguments.
[ "$#" = 2 ] && [ "$1" = -c ] && [ -x {program} ] && exec {program} run -- {real} "$@" 2>&1
exec {real} "$@"
"#
    );
    let wrapper = Wrapper::new(name, &body, environment);
    settings["shell"] = json!(wrapper.path);
    Ok(wrapper)
}

/// Returns the real shell, which an earlier script of ours names in its last line.
fn shell_behind(wrapper: &Path) -> Option<String> {
    shlex::split(std::fs::read_to_string(wrapper).ok()?.lines().last()?)?.into_iter().nth(1)
}

fn wire_gemini(settings: &mut Value, program: &str) -> Result<()> {
    let command = format!("{program} shorten {GEMINI_HOOK_FLAG}");
    let hook = json!({"matcher": gemini_hook::TOOL, "hooks": [{"name": "tool-guardian", "type": "command", "command": command}]});
    hook::replace_earlier(settings, "AfterTool", hook, |earlier| earlier.ends_with(GEMINI_HOOK_FLAG))
}

impl Wrapper {
    /// Each text has a folder of its own, so an install never changes a script that another one uses.
    fn new(name: &str, body: &str, environment: &Environment) -> Self {
        // With -p, bash reads no start-up file. A path with a space cannot stand in this line.
        let bash = find(Path::new("bash"), environment).filter(|path| !path.to_string_lossy().contains(' '));
        let interpreter = bash.map_or_else(|| "/bin/sh".to_owned(), |bash| format!("{} -p", bash.display()));
        let text =
            format!("#!{interpreter}\n# `tool-guardian install --shell` wrote this, to shorten long output.\n{body}");
        Self { path: folder(environment).join(text::digest(&text, 8)).join(name), text }
    }
}

fn folder(environment: &Environment) -> PathBuf {
    environment.data_dir().join("shell")
}

fn is_ours(path: &str, environment: &Environment) -> bool {
    Path::new(path).starts_with(folder(environment))
}

fn find(program: &Path, environment: &Environment) -> Option<PathBuf> {
    let folders = std::env::split_paths(environment.get("PATH").unwrap_or_default()).chain(["/bin".into()]);
    folders.map(|folder| folder.join(program)).find(|path| path.is_absolute() && path.is_file())
}

fn quoted(path: &Path) -> Result<String> {
    let quoted = path.to_str().and_then(|path| shlex::try_quote(path).ok());
    Ok(quoted.with_context(|| format!("{} cannot stand in a command", path.display()))?.into_owned())
}
