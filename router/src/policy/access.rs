//! Which tools are offered at all.

use super::Breach;
use crate::catalogue::{Selector, Tool};

#[derive(Default)]
pub(crate) struct Access {
    /// `None` allows all.
    pub(crate) allow: Option<Vec<Selector>>,
    pub(crate) deny: Vec<Selector>,
    /// Servers of which only some tools are wanted.
    pub(crate) included: Vec<(String, Vec<Selector>)>,
    pub(crate) is_read_only: bool,
}

impl Access {
    pub(crate) fn denial(&self, server: &str, tool: &Tool) -> Option<Breach> {
        let denies = |selector: &&Selector| selector.matches_loosely(server, &tool.name);
        let allows = |selector: &Selector| selector.matches_in_policy(server, &tool.name);
        let (rule, reason) = if let Some(selector) = self.deny.iter().find(denies) {
            ("tools.deny", format!("the tool matches \"{}\"", selector.typed()))
        } else if self.allow.as_ref().is_some_and(|allow| !allow.iter().any(allows)) {
            ("tools.allow", "the tool is not on the list".to_owned())
        } else if self.included.iter().any(|(name, tools)| name == server && !tools.iter().any(allows)) {
            ("includeTools", "the tool is not on its server's list".to_owned())
        } else if self.is_read_only && !tool.is_read_only() {
            ("read-only", "the tool is not annotated as read-only".to_owned())
        } else {
            return None;
        };
        Some(Breach::blocking(rule, reason))
    }
}
