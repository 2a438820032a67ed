//! The hook's answer to a call of the router. Claude Code's rules name a server's tools, which it no longer sees under
//! those names. So the hook finds the tool that is meant, and applies the rules for that.

use serde_json::Value;
use tool_guardian_core::breach::Rule;
use tool_guardian_core::catalogue::{Catalogue, Server, Tool};
use tool_guardian_core::json::JsonBuf;
use tool_guardian_core::policy::access::Access;
use tool_guardian_engine::Engine;
use tool_guardian_engine::config::Environment;
use tool_guardian_engine::store::asked_calls::{AskedCall, AskedCalls};
use tool_guardian_surface::prediction::{self, Prediction};

use super::claude_session::{CalledRouter, Session};
use super::{Decision, HookArgs};
use crate::setup::guards::claude_code_rules::Permission;
use crate::{client_habits, load};

struct Judge<'a> {
    session: &'a Session<'a>,
    access: &'a Access,
    asked_calls: AskedCalls,
}

/// Returns `None` where Claude Code is to decide by its rules for the router's own name.
pub(super) fn decide(event: &Value, args: HookArgs, environment: &Environment) -> Option<Decision> {
    let called = event["tool_name"].as_str().filter(|name| name.starts_with("mcp__"))?;
    let session = Session::of(event, environment);
    let decisions = session.routers_of(called, args.config).into_iter().map(|router| decide_for(router?, &session));
    // The strictest counts, and to decide nothing is stricter than to allow.
    decisions.max_by_key(|decision| {
        let permission = decision.as_ref().map(|decision| decision.permission);
        (permission != Some(Permission::Allow), permission)
    })?
}

fn decide_for(CalledRouter { flags, environment, tool }: CalledRouter, session: &Session) -> Option<Decision> {
    let config = load::config(&flags, environment.clone());
    let catalogue = Engine::cached_catalogue(&config);
    let judge = Judge { session, access: &config.settings.policy.access, asked_calls: AskedCalls::of(&environment) };
    let shown = (&catalogue, &config.settings, client_habits::claude_code_loading(&environment));
    match prediction::of_call(shown, tool, JsonBuf::from(session.event["tool_input"].clone()).as_json()) {
        Prediction::Calls(target) => judge.call(catalogue.server_name(&target), &target.tool),
        Prediction::CallsUnlisted { server, tool } => {
            let server = &catalogue.servers[server].name;
            // The router may take the name for another spelling of a guarded tool's.
            let by_name = judge.call(server, &Tool::without_schema(&tool));
            by_name
                .filter(|decision| decision.permission != Permission::Allow)
                .or_else(|| judge.unknown_call(&catalogue))
        }
        Prediction::LooksUp => {
            Some(Decision { permission: Permission::Allow, reason: "It calls no server.".to_owned() })
        }
        Prediction::Unknown => judge.unknown_call(&catalogue),
    }
}

impl Judge<'_> {
    fn call(&self, server: &str, tool: &Tool) -> Option<Decision> {
        let Session { event, rules, .. } = self.session;
        let by_rules = rules.for_tool(server, &tool.name);
        let by_policy = self.access.rule_that_asks(server, tool);
        let permission = by_rules.max(by_policy.map(|_| Permission::Ask))?;
        let name = format!("{server}.{}", tool.name);
        // In this mode Claude Code does not follow a rule that allows a tool which may write.
        let is_planning = event["permission_mode"] == "plan" && !tool.is_read_only();
        let reason = match (permission, by_policy) {
            (Permission::Allow, _) if is_planning || !self.session.keeps_allowances_for(server) => return None,
            (Permission::Allow, _) => format!("Your rules allow {name}."),
            (Permission::Ask, Some(Rule::Ask)) => {
                format!("This calls {name}. Tool Guardian's config has that in tools.ask or askTools.")
            }
            (Permission::Ask, _) => format!("This calls {name}, which needs your yes."),
            (Permission::Deny, _) => format!("The user's rules deny {name}."),
        };
        if let Some(id) = event["tool_use_id"].as_str().filter(|_| permission == Permission::Ask) {
            // Without the note the router asks again, which is safe.
            let _ = self.asked_calls.add(AskedCall { id, server, tool: &tool.name });
        }
        Some(Decision { permission, reason })
    }

    fn unknown_call(&self, catalogue: &Catalogue) -> Option<Decision> {
        let server = &catalogue.servers.iter().find(|server| self.is_guarded_only_by_client(server))?.name;
        let reason = format!("It is not known which tool this calls, and your rules guard some of {server}.");
        Some(Decision { permission: Permission::Ask, reason })
    }

    /// The router keeps its own policy whatever is called, but it knows nothing of a rule that only Claude Code has.
    fn is_guarded_only_by_client(&self, server: &Server) -> bool {
        let rules = &self.session.rules;
        if server.listing.is_none() {
            return rules.for_any_tool(&server.name) > Some(Permission::Allow);
        }
        server.tools().iter().any(|tool| match rules.for_tool(&server.name, &tool.name) {
            Some(Permission::Ask) => self.access.rule_that_asks(&server.name, tool).is_none(),
            permission => permission == Some(Permission::Deny),
        })
    }
}
