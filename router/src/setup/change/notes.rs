//! Tells the user what becomes of the servers that move, and of the client's rules for them.

use std::collections::BTreeSet;

use tool_guardian_core::text;

use super::Change;
use crate::setup::client::{Client, Scope};
use crate::setup::target::Target;
use crate::setup::{router_config, transfer};

impl Change {
    pub(super) fn add_notes_on_moved(&mut self, target: &Target) {
        let mut denials = BTreeSet::new();
        let mut questions = BTreeSet::new();
        let mut lapsing = BTreeSet::new();
        for (name, moved) in self.moved.iter().chain(&self.gained) {
            if *name != moved.name_in_router {
                let [name, known] = [name, &moved.name_in_router].map(|name| text::one_line(name));
                self.notes.push(format!("{name} is the same as the router's server {known}, and takes that name."));
            }
            if !moved.losses.is_empty() {
                let (name, losses) = (text::one_line(name), transfer::listed(&moved.losses));
                self.notes.push(format!("{name} moves because of --force, although {losses}."));
            }
            let entry = router_config::entries(&self.config.value).find(|(known, _)| **known == moved.name_in_router);
            if !moved.was_there && entry.is_some_and(|(_, entry)| entry["sandbox"].is_object()) {
                self.notes.push(format!(
                    "{} keeps a sandbox. The router's is stricter than VS Code's: the server reads only what its \"read\" \
                     and \"write\" list, and gets only its own variables. To see what it can reach: `tool-guardian doctor \
                     --config {}`.",
                    text::one_line(name),
                    self.config.path.display()
                ));
            }
            let full = |pattern: &String| format!("{}.{pattern}", moved.name_in_router);
            denials.extend(moved.denials.iter().map(full));
            questions.extend(moved.questions.iter().map(full));
            lapsing.extend(moved.lapsing_rules.iter().map(|rule| text::one_line(rule)));
        }
        if !denials.is_empty() {
            self.notes
                .push(format!("The router now denies what the client did: {}.", text::list_within(denials, 2_000)));
        }
        if !questions.is_empty() {
            self.notes
                .push(format!("The router now asks where the client did: {}.", text::list_within(questions, 2_000)));
        }
        // In Claude Code the hook keeps the rules that allow.
        lapsing.retain(|rule| target.client != Client::ClaudeCode || !rule.starts_with("mcp__"));
        if !lapsing.is_empty() {
            let lapsing = text::list_within(lapsing, 2_000);
            self.notes
                .push(format!("The client will see the router's tools in place of the moved ones, so these rules that allow or record \
                 calls stop matching: {lapsing}."));
        }
        if target.scope == Scope::Project && !self.moved.is_empty() {
            let note =
                "The entry has paths of this machine. If the project's file is shared, do not commit the change.";
            self.notes.push(note.to_owned());
            if target.client == Client::ClaudeCode {
                self.notes
                    .push("Claude Code asks you to approve a new entry in .mcp.json before it starts it.".to_owned());
            }
        }
    }
}
