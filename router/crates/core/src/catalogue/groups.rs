//! Sorts tools into the groups that the user has defined with selectors, such as `server` or `server.prefix*`.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Catalogue, Located, Selector};

pub struct Group {
    pub name: String,
    pub tools: Vec<Located>,
    /// These selectors of the group match no tool.
    pub unmatched: Vec<String>,
}

/// Returns the configured groups, followed by one for the tools that are in none of them. If no groups are configured,
/// each server is a group.
pub fn build(catalogue: &Catalogue, configured: &[(String, Vec<String>)]) -> Vec<Group> {
    if configured.is_empty() {
        return one_for_each_server(catalogue);
    }
    let mut groups: Vec<_> = configured.iter().map(|(name, selectors)| select(catalogue, name, selectors)).collect();
    let grouped: HashSet<_> =
        groups.iter().flat_map(|group| &group.tools).map(|located| Arc::as_ptr(&located.tool)).collect();
    let rest: Vec<_> = catalogue.tools().filter(|located| !grouped.contains(&Arc::as_ptr(&located.tool))).collect();
    if !rest.is_empty() {
        let name = if groups.iter().any(|group| group.name == "other") { "ungrouped" } else { "other" };
        groups.push(Group { name: name.to_owned(), tools: rest, unmatched: Vec::new() });
    }
    groups
}

fn one_for_each_server(catalogue: &Catalogue) -> Vec<Group> {
    let mut groups = Vec::new();
    for (position, server) in catalogue.servers.iter().enumerate() {
        if server.listing.is_some() {
            let tools = catalogue.tools_of(position).collect();
            groups.push(Group { name: server.name.clone(), tools, unmatched: Vec::new() });
        }
    }
    groups
}

fn select(catalogue: &Catalogue, name: &str, selectors: &[String]) -> Group {
    let mut group = Group { name: name.to_owned(), tools: Vec::new(), unmatched: Vec::new() };
    let mut seen = HashSet::new();
    for selector in selectors {
        let selected = catalogue.selected(&Selector::new(selector));
        if selected.is_empty() && !names_unlisted_server(catalogue, selector) {
            group.unmatched.push(selector.clone());
        }
        group.tools.extend(selected.into_iter().filter(|located| seen.insert(Arc::as_ptr(&located.tool))));
    }
    group
}

/// A selector for a server whose tools are not known yet may still turn out to match.
fn names_unlisted_server(catalogue: &Catalogue, selector: &str) -> bool {
    let name = selector.split_once('.').map_or(selector, |(server, _)| server);
    catalogue.servers.iter().any(|server| server.name == name && server.listing.is_none())
}
