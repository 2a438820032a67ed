//! Turns a client's rules for the servers that move into the router's policy. Nothing here does I/O.

use std::collections::BTreeSet;

use super::client::Client;
use super::rules::{Effect, Rule};

#[derive(Default)]
pub(super) struct ConvertedRules {
    /// These patterns go in the router's `tools.deny`.
    pub(super) denials: BTreeSet<String>,
    /// These rules ask or allow, and stop matching once their server is behind the router.
    lost_rules: BTreeSet<String>,
}

impl ConvertedRules {
    pub(super) fn add_server(
        &mut self,
        rules: &[Rule],
        client: Client,
        name_in_client: &str,
        name_in_router: &str,
        tools: &[String],
    ) {
        for (position, rule) in rules.iter().enumerate() {
            let matched: Vec<_> = tools.iter().filter(|tool| rule.matches(client, name_in_client, tool)).collect();
            let tool_pattern = rule.tool_pattern(client, name_in_client);
            if rule.effect != Effect::Deny {
                if rule.typed != "*" && (tool_pattern.is_some() || !matched.is_empty()) {
                    let effect = if rule.effect == Effect::Ask { "ask" } else { "allow" };
                    self.lost_rules.insert(format!("{effect} {}", rule.typed));
                }
                continue;
            }

            // In OpenCode the last rule that matches wins.
            let overruling = if client == Client::Opencode { &rules[position + 1..] } else { &[] };
            let is_overruled = |tool: &str| overruling.iter().any(|later| later.matches(client, name_in_client, tool));
            let denied: Vec<_> = matched.iter().filter(|tool| !is_overruled(tool)).collect();
            if let Some(pattern) = tool_pattern
                && denied.len() == matched.len()
            {
                self.denials.insert(format!("{name_in_router}.{pattern}"));
            } else {
                self.denials.extend(denied.iter().map(|tool| format!("{name_in_router}.{tool}")));
            }
        }
    }

    pub(super) fn into_notes(self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.denials.is_empty() {
            let denials = Vec::from_iter(self.denials).join(", ");
            notes.push(format!("The host's deny rules become the router's policy: {denials}."));
        }
        if !self.lost_rules.is_empty() {
            let lost_rules = Vec::from_iter(self.lost_rules).join(", ");
            notes.push(format!("These rules of the host will stop matching: {lost_rules}."));
        }
        notes
    }
}
