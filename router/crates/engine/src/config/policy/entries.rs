//! Reads the guards that stand in the servers' own entries.

use std::collections::HashSet;

use serde_json::Value;
use tool_guardian_core::catalogue::Selector;
use tool_guardian_core::policy::access::Access;
use tool_guardian_core::text;

use super::{PolicyMistake, guard_keys, selectors, wrong_value};
use crate::config::entry::{flag, is_disabled};
use crate::config::reader::texts;
use crate::config::{Document, is_yaml};

/// Every list counts, under whichever spelling. A key that looks like a guard and is none is an error.
pub(super) fn add_filters(access: &mut Access, document: &Document) -> Result<(), PolicyMistake> {
    let mut names = HashSet::new();
    for (typed_name, entry) in document.servers.iter().filter(|(_, entry)| !is_disabled(entry)) {
        let server = text::one_line(typed_name);
        if !names.insert(server.clone()) {
            return Err(PolicyMistake::NameTwice(server));
        }
        for (key, value) in entry.as_object().into_iter().flatten() {
            let place = || format!("{server}.{key}");
            match key.as_str() {
                // A YAML list whose last item is commented out is null, and must not turn into "include all".
                "includeTools" | "enabled_tools" if !value.is_null() || is_yaml(&document.path) => {
                    access.included.push((server.clone(), tools(&server, &place(), value)?));
                }
                _ if value.is_null() => {}
                "excludeTools" | "disabled_tools" | "disabledTools" => {
                    access.deny.extend(tools(&server, &place(), value)?);
                }
                "askTools" => access.ask.extend(tools(&server, &place(), value)?),
                "disabled" | "enabled" if flag(entry, key).is_none() => {
                    return Err(wrong_value(place(), "it must be true or false"));
                }
                "disabled" | "enabled" | "validateArgs" | "sandbox" | "fixedArgs" | "inheritEnv" => {}
                "clients" if texts(value).is_none() => {
                    return Err(wrong_value(place(), "it must be a list of clients"));
                }
                "clients" => {}
                _ if guard_keys::is_guard(key, value) || guard_keys::is_near_confinement(key, value) => {
                    return Err(PolicyMistake::InsideServer { key: key.clone(), server });
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn tools(server: &str, place: &str, list: &Value) -> Result<Vec<Selector>, PolicyMistake> {
    let tools = texts(list).ok_or_else(|| wrong_value(place, "it must be a list of tool names"))?;
    let server = Selector::escape(server);
    selectors(place, &tools.iter().map(|tool| format!("{server}.{}", tool.trim())).collect::<Vec<_>>())
}
