//! Reads and edits the servers in the router's own config. Nothing here writes a file.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use tool_guardian_engine::config::{self, Environment};

use super::convert::Converted;
use super::draft::Draft;
use super::values;

/// Two entries that agree in these keys are the same server.
const IDENTIFYING_KEYS: [&str; 6] = ["command", "args", "env", "cwd", "url", "headers"];

pub(crate) enum AddOutcome {
    Added,
    /// The server was there already, under this name.
    MergedWith(String),
    /// Another server has its name.
    NameTaken,
}

pub(crate) fn entries(config: &Value) -> impl Iterator<Item = (&String, &Value)> {
    values::members(&config["mcpServers"]).chain(values::members(&config["servers"]))
}

/// Returns the block of servers that has `name`, or else the one in use.
pub(crate) fn block<'a>(config: &'a mut Value, name: &str) -> Result<&'a mut Map<String, Value>> {
    let has_only_servers = config.get("servers").is_some() && config.get("mcpServers").is_none();
    let key = if config["servers"].get(name).is_some() || has_only_servers { "servers" } else { "mcpServers" };
    let block = values::container_at(config, &[key], json!({}))?;
    block.as_object_mut().with_context(|| format!("\"{key}\" must be an object"))
}

pub(crate) fn add_server(config: &mut Value, Converted { name, entry, .. }: &Converted) -> Result<AddOutcome> {
    // Among several equal servers, the one with the same name is preferred.
    let equal_servers = entries(config).filter(|(_, known)| is_same_server(known, entry));
    if let Some(known_name) = equal_servers.map(|(known, _)| known.clone()).max_by_key(|known| known == name) {
        let Some(known) = block(config, &known_name)?[&known_name].as_object_mut() else {
            return Ok(AddOutcome::NameTaken);
        };
        merge_into(known, entry);
        return Ok(AddOutcome::MergedWith(known_name));
    }
    let block = block(config, name)?;
    if block.contains_key(name) {
        return Ok(AddOutcome::NameTaken);
    }
    block.insert(name.clone(), entry.clone());
    Ok(AddOutcome::Added)
}

/// Returns the variables that the config uses and its `.env` does not give.
pub(super) fn needed_variables(config: &Draft, environment: &Environment) -> BTreeSet<String> {
    let mut names = config::variables_used(&config.into(), environment);
    for (_, entry) in entries(&config.value) {
        for forwarded in values::items(&entry["env_vars"]) {
            if let Some(name) = forwarded.as_str().or(forwarded["name"].as_str()) {
                names.insert(name.to_owned());
            }
        }
    }
    names
}

pub(super) fn longest_call_timeout(config: &Value) -> Option<f64> {
    entries(config).filter_map(|(_, entry)| entry["callTimeout"].as_f64()).reduce(f64::max)
}

fn is_same_server(one: &Value, other: &Value) -> bool {
    let is_unset = |value: &Value| value.is_null() || values::is_empty_container(value);
    IDENTIFYING_KEYS.iter().all(|key| one[key] == other[key] || (is_unset(&one[key]) && is_unset(&other[key])))
}

/// Where both entries filter tools, the stricter filter stays.
fn merge_into(known: &mut Map<String, Value>, entry: &Value) {
    if entry["disabled"] != true && known.get("disabled") == Some(&json!(true)) {
        known.shift_remove("disabled");
    }
    for (key, value) in values::members(entry).filter(|(key, _)| *key != "disabled") {
        let kept = known.entry(key).or_insert_with(|| value.clone());
        let (Value::Array(kept), Value::Array(new)) = (kept, value) else { continue };
        match key.as_str() {
            "includeTools" => kept.retain(|tool| new.contains(tool)),
            "excludeTools" | "env_vars" => values::add_missing(kept, new),
            _ => {}
        }
    }
}
