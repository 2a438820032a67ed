//! Which tools are offered at all.

use crate::breach::{Breach, Rule};
use crate::catalogue::{Selector, Tool};

#[derive(Default)]
pub struct Access {
    /// `None` allows all.
    pub allow: Option<Vec<Selector>>,
    pub deny: Vec<Selector>,
    /// Servers of which only some tools are wanted.
    pub included: Vec<(String, Vec<Selector>)>,
    pub is_read_only: bool,
}

impl Access {
    pub fn denial(&self, server: &str, tool: &Tool) -> Option<Breach> {
        let denies = |selector: &&Selector| selector.matches_loosely(server, &tool.name);
        let allows = |selector: &Selector| selector.matches_in_policy(server, &tool.name);
        let (rule, reason) = if let Some(selector) = self.deny.iter().find(denies) {
            (Rule::Deny, format!("the tool matches \"{}\"", selector.typed()))
        } else if self.allow.as_ref().is_some_and(|allow| !allow.iter().any(allows)) {
            (Rule::Allow, "the tool is not on the list".to_owned())
        } else if self.included.iter().any(|(name, tools)| name == server && !tools.iter().any(allows)) {
            (Rule::IncludeTools, "the tool is not on its server's list".to_owned())
        } else if self.is_read_only && !tool.is_read_only() {
            (Rule::ReadOnly, "the tool is not annotated as read-only".to_owned())
        } else {
            return None;
        };
        Some(Breach::blocking(rule, reason))
    }
}
