//! Finds the rules that apply to nothing, which are most likely misspelt.

use super::Policy;
use crate::catalogue::{Catalogue, Located, Selector};
use crate::schema::View;

impl Policy {
    /// A sentence for each.
    pub(crate) fn idle_rules(&self, catalogue: &Catalogue) -> Vec<String> {
        let all = catalogue.with_withheld();
        let matching = |rule: &str, selector: &Selector| {
            let matches = if rule == "tools.allow" { Selector::matches_in_policy } else { Selector::matches_loosely };
            let is_match = |located: &Located| matches(selector, &all.servers[located.server].name, &located.tool.name);
            all.tools().filter(is_match).collect::<Vec<_>>()
        };
        let rules = (self.access.allow.iter().flatten().map(|selector| ("tools.allow", selector)))
            .chain(self.access.deny.iter().map(|selector| ("tools.deny", selector)))
            .chain(self.params.iter().map(|restriction| ("tools.param_restrictions", &restriction.tools)))
            .chain(self.rate.particular.iter().map(|(selector, _)| ("rate_limit", selector)));
        let unmatched = rules.filter(|(rule, selector)| matching(rule, selector).is_empty());
        let mut idle: Vec<_> =
            unmatched.map(|(rule, selector)| format!("\"{}\" in {rule} matches no tool", selector.typed())).collect();

        for restriction in &self.params {
            let (tools, argument) = (matching("", &restriction.tools), &restriction.argument);
            let names = [argument, argument.split('.').next().unwrap_or_default()];
            let declares =
                |located: &Located| names.iter().any(|name| View::of_root(located.tool.schema()).declares(name));
            if !tools.is_empty() && !tools.iter().any(declares) {
                idle.push(format!(
                    "tools.param_restrictions names {argument}, which {} does not declare",
                    restriction.tools.typed()
                ));
            }
        }
        idle
    }
}
