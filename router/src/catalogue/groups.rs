//! Sorts tools into the user's groups by selectors: `server`, `server.tool` or `server.prefix*`.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Catalogue, Located, Selector, Server};

pub(crate) struct Group {
    pub(crate) name: String,
    pub(crate) tools: Vec<Located>,
    /// Selectors that match nothing.
    pub(crate) unmatched: Vec<String>,
}

/// One group for each server, or the configured ones and then one for the tools that they leave.
pub(crate) fn build(catalogue: &Catalogue, configured: &[(String, Vec<String>)]) -> Vec<Group> {
    if configured.is_empty() {
        let listed = catalogue.servers.iter().enumerate().filter(|(_, server)| server.listing.is_some());
        return listed
            .map(|(position, server)| Group {
                name: server.name.clone(),
                tools: catalogue.tools_of(position).collect(),
                unmatched: Vec::new(),
            })
            .collect();
    }
    let mut groups: Vec<_> = configured.iter().map(|(name, selectors)| group(catalogue, name, selectors)).collect();
    let grouped: HashSet<_> =
        groups.iter().flat_map(|group| &group.tools).map(|located| Arc::as_ptr(&located.tool)).collect();
    let rest: Vec<_> = catalogue.tools().filter(|located| !grouped.contains(&Arc::as_ptr(&located.tool))).collect();
    if !rest.is_empty() {
        let name = if groups.iter().any(|group| group.name == "other") { "ungrouped" } else { "other" };
        groups.push(Group { name: name.to_owned(), tools: rest, unmatched: Vec::new() });
    }
    groups
}

fn group(catalogue: &Catalogue, name: &str, selectors: &[String]) -> Group {
    let mut group = Group { name: name.to_owned(), tools: Vec::new(), unmatched: Vec::new() };
    let mut seen = HashSet::new();
    for selector in selectors {
        let selected = catalogue.selected(&Selector::new(selector));
        let is_unheard = |server: &Server| server.listing.is_none() && selector.split('.').next() == Some(&server.name);
        if selected.is_empty() && !catalogue.servers.iter().any(is_unheard) {
            group.unmatched.push(selector.clone());
        }
        group.tools.extend(selected.into_iter().filter(|located| seen.insert(Arc::as_ptr(&located.tool))));
    }
    group
}
