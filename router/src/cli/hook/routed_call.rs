//! The hook's answer to a call of the router. Claude Code's rules name a server's tools, which it no longer sees under
//! those names. So the hook finds the tool that is meant, and applies the rules for that.

use std::path::PathBuf;

use clap::Parser;
use serde_json::Value;
use tool_guardian_core::catalogue::{Catalogue, Located, Tool};
use tool_guardian_core::json::JsonBuf;
use tool_guardian_core::policy::access::Access;
use tool_guardian_engine::Engine;
use tool_guardian_engine::config::{Environment, Flags};
use tool_guardian_engine::store::asked_calls::{AskedCall, AskedCalls};
use tool_guardian_surface::prediction::{self, Prediction};

use super::{Decision, HookArgs};
use crate::cli::args::Args;
use crate::setup::client::{Client, Scope};
use crate::setup::guards::claude_code_rules::{Permission, PermissionRules, tool_prefix};
use crate::setup::registration::{self, NAME};
use crate::setup::source::Source;
use crate::{client_habits, load};

/// Returns `None` where Claude Code is to decide by its rules for the router's own name.
pub(super) fn decide(event: &Value, args: HookArgs, environment: &Environment) -> Option<Decision> {
    let called = event["tool_name"].as_str().filter(|name| name.starts_with("mcp__"))?;
    let project = environment.filled("CLAUDE_PROJECT_DIR").or(event["cwd"].as_str());
    let project = project.map_or_else(|| environment.absolute(""), PathBuf::from);
    // The router runs where Claude Code was started, and the hook wherever the model has gone since.
    let environment = &environment.clone().in_folder(project.clone());
    let (flags, name) = router_of(called, args, environment)?;
    let config = load::config(&flags, environment.clone());
    let catalogue = Engine::cached_catalogue(&config);
    let judge = Judge { rules: PermissionRules::read(&project, environment), access: &config.settings.policy.access };

    let shown = (&catalogue, &config.settings, client_habits::claude_code_loading(environment));
    let (target, is_known) =
        match prediction::of_call(shown, name, JsonBuf::from(event["tool_input"].clone()).as_json()) {
            Prediction::Calls(target) => (target, true),
            Prediction::CallsUnlisted { server, tool } => {
                (Located { server, tool: Tool::without_schema(&tool).into() }, false)
            }
            Prediction::LooksUp => {
                return Some(Decision { permission: Permission::Allow, reason: "It calls no server.".to_owned() });
            }
            Prediction::Unknown => return judge.unknown_call(&catalogue),
        };
    let (server, tool) = (catalogue.server_name(&target), target.tool.name.as_str());
    let permission = judge.permission(server, &target.tool)?;
    // In this mode Claude Code does not follow a rule that allows a tool which may write.
    let is_planning = event["permission_mode"] == "plan" && !target.tool.is_read_only();
    let reason = match permission {
        Permission::Allow if is_planning || !is_known => return None,
        Permission::Allow => format!("Your rules allow {server}.{tool}."),
        Permission::Ask => format!("This calls {server}.{tool}, which needs your yes."),
        Permission::Deny => format!("The user's rules deny {server}.{tool}."),
    };
    if let Some(id) = event["tool_use_id"].as_str().filter(|_| permission == Permission::Ask) {
        // Without the note the router asks again, which is safe.
        let _ = AskedCalls::of(environment).add(AskedCall { id, server, tool });
    }
    Some(Decision { permission, reason })
}

struct Judge<'a> {
    rules: PermissionRules,
    access: &'a Access,
}

impl Judge<'_> {
    fn permission(&self, server: &str, tool: &Tool) -> Option<Permission> {
        let by_policy = self.access.rule_that_asks(server, tool).map(|_| Permission::Ask);
        self.rules.for_tool(server, &tool.name).max(by_policy)
    }

    /// The router keeps its own policy inside a script, but it knows nothing of a rule that only Claude Code has.
    fn unknown_call(&self, catalogue: &Catalogue) -> Option<Decision> {
        let is_guarded_only_by_client = |located: &Located| {
            let server = catalogue.server_name(located);
            match self.rules.for_tool(server, &located.tool.name) {
                Some(Permission::Ask) => self.access.rule_that_asks(server, &located.tool).is_none(),
                permission => permission == Some(Permission::Deny),
            }
        };
        let guarded = catalogue.full_name(&catalogue.tools().find(is_guarded_only_by_client)?);
        let reason = format!("It is not known which tools this calls, and your rules guard {guarded}.");
        Some(Decision { permission: Permission::Ask, reason })
    }
}

/// Returns the flags of the router that has the `called` tool, and the tool's name there. A router that is in none of
/// Claude Code's files counts only under the usual name.
fn router_of<'a>(called: &'a str, args: HookArgs, environment: &Environment) -> Option<(Flags, &'a str)> {
    let sources = [Scope::Project, Scope::User].map(|scope| Source::find(Client::ClaudeCode, scope, environment));
    let mut entries = sources.into_iter().flatten().flatten().flat_map(|(source, file)| source.entries(&file.value));
    match entries.find_map(|(name, entry)| Some((called.strip_prefix(&tool_prefix(&name))?, entry))) {
        Some((tool, entry)) if registration::is_router(&entry, environment) => {
            let words = registration::words(&entry);
            Some((Args::try_parse_from(&words[registration::position_of_program(&words)..]).ok()?.flags(), tool))
        }
        Some(_) => None,
        None => Some((Flags { config: args.config, ..Flags::default() }, called.strip_prefix(&tool_prefix(NAME))?)),
    }
}
