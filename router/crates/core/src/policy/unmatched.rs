//! Finds the rules that apply to nothing, which are most likely misspelt.

use super::Policy;
use crate::breach::Rule;
use crate::catalogue::{Catalogue, Selector, Tool};
use crate::schema::View;

impl Policy {
    /// Returns a warning for each rule that matches no tool, or names an argument that its tools do not have.
    pub fn unmatched_rules(&self, catalogue: &Catalogue) -> Vec<String> {
        let rules = (self.access.allow.iter().flatten().map(|selector| (Rule::Allow, selector)))
            .chain(self.access.deny.iter().map(|selector| (Rule::Deny, selector)))
            .chain(self.params.iter().map(|restriction| (Rule::ParamRestrictions, &restriction.tools)))
            .chain(self.rate.particular.iter().map(|(selector, _)| (Rule::RateLimit, selector)));
        let mut warnings = Vec::new();
        for (rule, selector) in rules {
            if matching_tools(catalogue, rule, selector).next().is_none() {
                warnings.push(format!("\"{}\" in {rule} matches no tool", selector.typed()));
            }
        }
        for restriction in &self.params {
            let tools: Vec<_> = matching_tools(catalogue, Rule::ParamRestrictions, &restriction.tools).collect();
            let argument = &restriction.argument;
            let names = [argument, argument.split('.').next().unwrap_or_default()];
            let declares = |tool: &&Tool| names.iter().any(|name| View::of_root(tool.schema()).declares(name));
            if !tools.is_empty() && !tools.iter().any(declares) {
                let selector = restriction.tools.typed();
                warnings.push(format!("tools.param_restrictions names {argument}, which {selector} does not declare"));
            }
        }
        warnings
    }
}

/// Withheld tools count too, since a rule that withholds a tool does match it.
fn matching_tools<'a>(catalogue: &'a Catalogue, rule: Rule, selector: &'a Selector) -> impl Iterator<Item = &'a Tool> {
    let matches = if rule == Rule::Allow { Selector::matches_in_policy } else { Selector::matches_loosely };
    catalogue.servers.iter().flat_map(move |server| {
        let tools = server.tools().iter().chain(server.withheld().iter().map(|held| &held.tool));
        tools.map(|tool| &**tool).filter(move |tool| matches(selector, &server.name, &tool.name))
    })
}
