//! Sorts tools into the user's groups by selectors: `server`, `server.tool` or `server.prefix*`.

use std::collections::HashSet;
use std::sync::Arc;

use globset::Glob;

use super::{Catalogue, Located};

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
        let selected = select(catalogue, selector);
        if selected.is_empty() {
            group.unmatched.push(selector.clone());
        }
        group.tools.extend(selected.into_iter().filter(|located| seen.insert(Arc::as_ptr(&located.tool))));
    }
    group
}

pub(crate) fn select(catalogue: &Catalogue, selector: &str) -> Vec<Located> {
    let mut selected = Vec::new();
    for (position, server) in catalogue.servers.iter().enumerate() {
        let rest = selector.strip_prefix(&server.name);
        let Some(pattern) = rest.and_then(|rest| if rest.is_empty() { Some("*") } else { rest.strip_prefix('.') })
        else {
            continue;
        };
        let glob = Glob::new(pattern).ok().map(|glob| glob.compile_matcher());
        let matches = |name: &str| name == pattern || glob.as_ref().is_some_and(|glob| glob.is_match(name));
        selected.extend(catalogue.tools_of(position).filter(|located| matches(&located.tool.name)));
    }
    selected
}
