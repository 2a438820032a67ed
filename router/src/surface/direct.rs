//! Servers' tools that the host sees directly: all of them in native mode, and pinned ones in the others.

use std::collections::{HashMap, HashSet};

use crate::catalogue::{Catalogue, Located};
use crate::config::Settings;
use crate::json::{self, Object};
use crate::text;

/// What OpenAI, Anthropic and Gemini all accept.
const LONGEST_NAME: usize = 64;
const HASH_DIGITS: usize = 6;

/// Each tool with its name for the host: its own, unless that clashes with another's or with one in `reserved`.
pub(super) fn named(catalogue: &Catalogue, tools: Vec<Located>, reserved: &[&str]) -> Vec<(String, Located)> {
    let mut uses: HashMap<String, usize> = reserved.iter().map(|name| ((*name).to_owned(), 1)).collect();
    tools.iter().for_each(|located| *uses.entry(acceptable(&located.tool.name)).or_default() += 1);
    let mut taken: HashSet<String> =
        uses.iter().filter(|(_, count)| **count == 1).map(|(name, _)| name.clone()).collect();
    taken.extend(reserved.iter().map(|name| (*name).to_owned()));

    let name = |located: Located| {
        let (own, full) = (acceptable(&located.tool.name), catalogue.full_name(&located));
        let is_unique = uses.get(&own) == Some(&1);
        let name = if is_unique { own } else { acceptable(&full) };
        if name.len() <= LONGEST_NAME && (is_unique || taken.insert(name.clone())) {
            return (name, located);
        }
        (hashed(&name, &full), located)
    };
    tools.into_iter().map(name).collect()
}

/// `name` if providers accept it. Otherwise it gets a hash, so that it cannot become another's.
pub(super) fn unique_name(name: &str) -> String {
    let accepted = acceptable(name);
    if accepted == name && name.len() <= LONGEST_NAME { accepted } else { hashed(&accepted, name) }
}

fn hashed(name: &str, identity: &str) -> String {
    format!("{}_{}", text::prefix(name, LONGEST_NAME - HASH_DIGITS - 1), text::digest(identity, HASH_DIGITS))
}

fn acceptable(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if name.starts_with(|first: char| first.is_ascii_digit() || first == '-') { format!("_{name}") } else { name }
}

/// Clients hold a result to its tool's `outputSchema`, which a shortened one cannot meet.
pub(super) fn keeps_output_schema(catalogue: &Catalogue, located: &Located, settings: &Settings) -> bool {
    settings.ladder.rules_for(&catalogue.servers[located.server].name, &located.tool.name).is_none()
        && Object::parse(&located.tool.definition).is_some_and(|members| members.get("outputSchema").is_some())
}

/// The server's raw definition under `name`.
pub(super) fn definition(catalogue: &Catalogue, name: &str, located: &Located, settings: &Settings) -> String {
    let (name, schema) = (json::quote(name), input_schema(located));
    let mut members = Object::parse(&located.tool.definition).unwrap_or_default();
    members.0.retain(|(_, raw)| *raw != "null");
    members.set("name", &name);
    members.set("inputSchema", &schema);
    if !keeps_output_schema(catalogue, located, settings) {
        members.remove("outputSchema");
    }
    members.to_raw()
}

/// Unchanged, unless it is no object schema: clients refuse the whole list for one such tool.
pub(super) fn input_schema(located: &Located) -> String {
    let raw = located.tool.raw_schema().unwrap_or("{}");
    let mut schema = Object::parse(raw).unwrap_or_default();
    if schema.string("type").as_deref() == Some("object") {
        return raw.to_owned();
    }
    schema.set("type", "\"object\"");
    schema.to_raw()
}

#[cfg(test)]
mod tests {
    use crate::testing::catalogue_of_names;

    #[test]
    fn a_name_changes_only_as_much_as_it_must() {
        let long = "x".repeat(70);
        let catalogue = catalogue_of_names(&[
            ("a", &["get-sum", "find", "read_result", "fs.read", "3d", &long]),
            ("b c", &["find", "a_find"]),
        ]);
        let names: Vec<_> = super::named(&catalogue, catalogue.tools().collect(), &["read_result"])
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        assert_eq!(
            [0, 2, 3, 4, 6, 7].map(|at| names[at].as_str()),
            ["get-sum", "a_read_result", "fs_read", "_3d", "b_c_find", "a_find"]
        );
        assert!(names[1].starts_with("a_find_") && names[5].len() == 64, "{names:?}");
    }
}
