//! The servers' tools that the client sees directly: all of them in `native` mode, and the pinned ones in the others.

use std::collections::{HashMap, HashSet};

use tool_guardian_core::catalogue::{Catalogue, Located, Tool};
use tool_guardian_core::json::{self, Json, JsonBuf};
use tool_guardian_core::text;
use tool_guardian_engine::config::Settings;

use crate::ToolLoading;
use crate::native_instructions::{self, Place};

/// OpenAI, Anthropic and Gemini all accept a name of this length.
const LONGEST_NAME: usize = 64;
const HASH_DIGITS: usize = 6;

/// Gives each tool its name for the client. That is its own, unless it clashes with another's or with one in `reserved`.
pub(crate) fn named(catalogue: &Catalogue, tools: Vec<Located>, reserved: &[&str]) -> Vec<(String, Located)> {
    let mut uses: HashMap<String, usize> = reserved.iter().map(|name| ((*name).to_owned(), 1)).collect();
    for located in &tools {
        *uses.entry(acceptable(&located.tool.name)).or_default() += 1;
    }
    let mut taken: HashSet<String> =
        uses.iter().filter(|(_, count)| **count == 1).map(|(name, _)| name.clone()).collect();
    taken.extend(reserved.iter().map(|name| (*name).to_owned()));

    let mut named = Vec::new();
    for located in tools {
        let own = acceptable(&located.tool.name);
        let full = catalogue.full_name(&located);
        let is_unique = uses.get(&own) == Some(&1);
        let name = if is_unique { own } else { acceptable(&full) };
        let is_usable = name.len() <= LONGEST_NAME && (is_unique || taken.insert(name.clone()));
        named.push((if is_usable { name } else { hashed(&name, &full) }, located));
    }
    named
}

/// Returns `name` if providers accept it. A name that must be changed gets a hash, so that it cannot become another's.
pub fn unique_name(name: &str) -> String {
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

/// Clients hold a result to its tool's `outputSchema`, which a shortened result cannot meet. So the schema is shown only
/// for a tool whose results pass whole. An older client refuses the whole list for one that is no object schema.
pub(crate) fn keeps_output_schema(catalogue: &Catalogue, located: &Located, settings: &Settings) -> bool {
    settings.ladder.rules_for(catalogue.server_name(located), &located.tool.name).is_none()
        && located
            .tool
            .definition
            .as_json()
            .get("outputSchema")
            .and_then(|schema| schema.get("type"))
            .is_some_and(|kind| kind.as_str() == r#""object""#)
}

/// Returns the server's own definition under `name`.
pub(crate) fn definition(catalogue: &Catalogue, name: &str, located: &Located, settings: &Settings) -> JsonBuf {
    let name = json::quote(name);
    let schema = input_schema(&located.tool);
    let mut members = located.tool.definition.as_json().members();
    members.retain(|_, value| !value.is_null());
    members.set("name", name.as_json());
    members.set("inputSchema", schema.as_json());
    if !keeps_output_schema(catalogue, located, settings) {
        members.remove("outputSchema");
    }
    // The router follows a task itself. A client that saw this would ask the router for one, or refuse to call.
    members.retain(|key, value| {
        key != "execution" || value.get("taskSupport").is_none_or(|support| support.as_str() == r#""forbidden""#)
    });
    members.to_json()
}

/// Behind the router, a tool's name no longer has its server's in it, by which a client that defers would search. A hint
/// that the server gave stays as it is. `place` is that of the server's instructions.
pub(crate) fn add_server_name_and_instructions(
    definition: &mut JsonBuf,
    catalogue: &Catalogue,
    located: &Located,
    loading: ToolLoading,
    place: Place,
) {
    let server = &catalogue.servers[located.server];
    if loading == ToolLoading::ByName && located.tool.search_hint().is_none() {
        set_meta(definition, Tool::SEARCH_HINT_KEY, json::quote(&server.name).as_json());
    }
    if place == Place::EachOwnTool {
        let mut added = native_instructions::line(server);
        if added.is_empty() {
            added = format!(" ({})", server.name);
        }
        definition.set("description", json::quote(&format!("{}{added}", located.tool.description)).as_json());
    }
}

pub(crate) fn set_meta(definition: &mut JsonBuf, key: &str, value: Json) {
    let mut meta = definition.as_json().get("_meta").map(Json::members).unwrap_or_default();
    meta.set(key, value);
    let meta = meta.to_json();
    definition.set("_meta", meta.as_json());
}

/// Returns the schema unchanged, unless it is no object schema. Clients refuse the whole list for one such tool.
pub fn input_schema(tool: &Tool) -> JsonBuf {
    let schema = tool.schema_json().unwrap_or(Json::EMPTY_OBJECT);
    let mut members = schema.members();
    if members.string("type").as_deref() == Some("object") {
        return schema.to_buf();
    }
    members.set("type", Json::literal(r#""object""#));
    members.to_json()
}

#[cfg(test)]
mod tests {
    use tool_guardian_core::catalogue::Server;

    use super::*;

    fn server(name: &str, tools: &[&str]) -> Server {
        let definitions: Vec<_> = tools.iter().map(|tool| format!(r#"{{"name":"{tool}"}}"#)).collect();
        Server::of_definitions(name, None, &definitions.iter().map(String::as_str).collect::<Vec<_>>())
    }

    #[test]
    fn a_name_changes_only_as_much_as_it_must() {
        let long = "x".repeat(70);
        let servers = vec![
            server("a", &["get-sum", "find", "read_result", "fs.read", "3d", &long]),
            server("b c", &["find", "a_find"]),
        ];
        let catalogue = Catalogue { servers };
        let named = named(&catalogue, catalogue.tools().collect(), &["read_result"]);
        let names: Vec<_> = named.into_iter().map(|(name, _)| name).collect();
        assert_eq!(
            [0, 2, 3, 4, 6, 7].map(|at| names[at].as_str()),
            ["get-sum", "a_read_result", "fs_read", "_3d", "b_c_find", "a_find"]
        );
        assert!(names[1].starts_with("a_find_") && names[5].len() == 64, "{names:?}");
    }
}
