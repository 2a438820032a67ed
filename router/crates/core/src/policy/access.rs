//! Decides which tools are offered at all.

use crate::breach::{Breach, Rule};
use crate::catalogue::{Selector, Tool};

#[derive(Default)]
pub struct Access {
    /// `None` allows every tool.
    pub allow: Option<Vec<Selector>>,
    pub deny: Vec<Selector>,
    /// Each of these servers offers only the tools that its selectors match.
    pub included: Vec<(String, Vec<Selector>)>,
    pub is_read_only: bool,
}

impl Access {
    /// Returns why the tool is withheld from the model, or `None` if it is offered.
    pub fn denial(&self, server: &str, tool: &Tool) -> Option<Breach> {
        let denies = |selector: &&Selector| selector.matches_loosely(server, &tool.name);
        let allows = |selector: &Selector| selector.matches_in_policy(server, &tool.name);
        if let Some(selector) = self.deny.iter().find(denies) {
            return Some(Breach::blocking(Rule::Deny, format!("the tool matches \"{}\"", selector.typed())));
        }
        if self.allow.as_ref().is_some_and(|allow| !allow.iter().any(allows)) {
            return Some(Breach::blocking(Rule::Allow, "the tool is not on the list"));
        }
        if self.included.iter().any(|(name, tools)| name == server && !tools.iter().any(allows)) {
            return Some(Breach::blocking(Rule::IncludeTools, "the tool is not on its server's list"));
        }
        if self.is_read_only && !tool.is_read_only() {
            return Some(Breach::blocking(Rule::ReadOnly, "the tool is not annotated as read-only"));
        }
        None
    }
}
