//! The hook's answer to a shell command, which may try to run a tool that is behind the router.

use tool_guardian_core::catalogue::ToolNames;
use tool_guardian_core::text;
use tool_guardian_engine::Engine;
use tool_guardian_engine::config::{Environment, Flags, Mode, Settings};
use tool_guardian_engine::store::call_log::{BypassRow, CallLog};
use tool_guardian_engine::store::state;

use super::HookArgs;
use crate::setup::client::{Client, Scope};
use crate::setup::installs::Installs;
use crate::{bypass, load};

/// A router that the model could have used instead of the shell.
struct KnownRouter {
    tools: ToolNames,
    mode: Mode,
}

/// Logs a command that bypasses a router, and returns the advice for the model if such commands are denied.
pub(super) fn judge_command(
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
