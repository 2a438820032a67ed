//! Decides which tools, resources and prompts are offered at all, and which calls need the user's yes.

use crate::breach::{Breach, Rule};
use crate::catalogue::{Listing, Selector, Tool};

#[derive(Default)]
pub struct Access {
    /// `None` allows every tool.
    pub allow: Option<Vec<Selector>>,
    pub deny: Vec<Selector>,
    pub ask: Vec<Selector>,
    /// Each of these servers offers only the tools that its selectors match.
    pub included: Vec<(String, Vec<Selector>)>,
    pub is_read_only: bool,
}

impl Access {
    /// Returns why the server's resources and prompts are withheld: it is denied as a whole, or nothing of it is allowed.
    pub fn denial_of_server(&self, server: &str, listing: &Listing) -> Option<Breach> {
        if let Some(selector) = self.deny.iter().find(|selector| selector.matches_whole_server(server)) {
            return Some(Breach::blocking(Rule::Deny, format!("the server matches \"{}\"", selector.typed())));
        }
        let is_denied = |tool: &Tool| restricting(&self.deny, server, tool).is_some();
        let allows_any = |selector: &Selector| {
            selector.matches_whole_server(server)
                || listing.tools().iter().any(|tool| selector.matches_in_policy(server, &tool.name) && !is_denied(tool))
        };
        let is_left_out = self.allow.as_ref().is_some_and(|allow| !allow.iter().any(allows_any));
        is_left_out.then(|| Breach::blocking(Rule::Allow, "the server is not on the list"))
    }

    /// Returns why the tool is withheld from the model, or `None` if it is offered.
    pub fn denial(&self, server: &str, tool: &Tool) -> Option<Breach> {
        let allows = |selector: &Selector| selector.matches_in_policy(server, &tool.name);
        if let Some(selector) = restricting(&self.deny, server, tool) {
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

    /// Returns the rule by which each call of the tool needs the user's yes, if there is one.
    pub fn rule_that_asks(&self, server: &str, tool: &Tool) -> Option<Rule> {
        if !self.ask.is_empty() && restricting(&self.ask, server, tool).is_some() {
            return Some(Rule::Ask);
        }
        tool.requires_user().then_some(Rule::RequiresUser)
    }
}

/// Clients show `files.delete` as `files_delete`, so a rule that was written for a client has that spelling.
fn restricting<'a>(selectors: &'a [Selector], server: &str, tool: &Tool) -> Option<&'a Selector> {
    let is_replaced = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-';
    let plain = tool.name.contains(is_replaced).then(|| tool.name.replace(is_replaced, "_"));
    selectors.iter().find(|selector| {
        selector.matches_loosely(server, &tool.name)
            || plain.as_ref().is_some_and(|plain| selector.matches_loosely(server, plain))
    })
}
