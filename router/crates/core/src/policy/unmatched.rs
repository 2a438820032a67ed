//! Finds the rules that apply to nothing, which are most likely misspelt.

use super::Policy;
use crate::breach::Rule;
use crate::catalogue::{Catalogue, Selector, Tool};

impl Policy {
    /// Returns a warning for each rule that matches no tool, or names an argument that its tools do not have.
    pub fn unmatched_rules(&self, catalogue: &Catalogue) -> Vec<String> {
        let mut warnings = Vec::new();
        for (rule, selector) in self.selectors() {
            // A server with only resources or prompts can be allowed or denied too.
            let names_server = matches!(rule, Rule::Allow | Rule::Deny)
                && catalogue.servers.iter().any(|server| selector.matches_whole_server(&server.name));
            if !names_server && matching_tools(catalogue, rule, selector).next().is_none() {
                warnings.push(format!("\"{}\" in {rule} matches no tool", selector.typed()));
            }
        }
        for restriction in &self.params {
            let tools: Vec<_> = matching_tools(catalogue, Rule::ParamRestrictions, &restriction.tools).collect();
            let argument = &restriction.argument;
            if !tools.is_empty() && !tools.iter().any(|tool| declares(tool, argument)) {
                let selector = restriction.tools.typed();
                warnings.push(format!("tools.param_restrictions names {argument}, which {selector} does not declare"));
            }
        }
        warnings
    }

    fn selectors(&self) -> impl Iterator<Item = (Rule, &Selector)> {
        let allowed = self.access.allow.iter().flatten().map(|selector| (Rule::Allow, selector));
        let denied = self.access.deny.iter().map(|selector| (Rule::Deny, selector));
        let asked = self.access.ask.iter().map(|selector| (Rule::Ask, selector));
        let restricted = self.params.iter().map(|restriction| (Rule::ParamRestrictions, &restriction.tools));
        let limited = self.rate.particular.iter().map(|(selector, _)| (Rule::RateLimit, selector));
        allowed.chain(denied).chain(asked).chain(restricted).chain(limited)
    }
}

/// For a name with dots, it is enough that the tool declares the outermost part.
fn declares(tool: &Tool, argument: &str) -> bool {
    let keys = tool.declared_keys();
    let takes = |name: &str| keys.has(name) || tool.fixed().is_some_and(|fixed| fixed.takes(name));
    takes(argument) || argument.split_once('.').is_some_and(|(outermost, _)| takes(outermost))
}

/// Withheld tools count too, since a rule that withholds a tool does match it.
fn matching_tools<'a>(catalogue: &'a Catalogue, rule: Rule, selector: &'a Selector) -> impl Iterator<Item = &'a Tool> {
    let matches = if rule == Rule::Allow { Selector::matches_in_policy } else { Selector::matches_loosely };
    catalogue.servers.iter().flat_map(move |server| {
        let tools = server.tools().iter().chain(server.withheld().iter().map(|held| &held.tool));
        tools.map(|tool| &**tool).filter(move |tool| matches(selector, &server.name, &tool.name))
    })
}
