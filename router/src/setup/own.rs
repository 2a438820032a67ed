//! The servers in the router's own config, as data to be edited. Pure.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::carry::Carried;
use super::draft;

/// What makes two entries the same server.
const IDENTITY: [&str; 6] = ["command", "args", "env", "cwd", "url", "headers"];

pub(crate) enum Admission {
    Added,
    /// It is there already, under this name.
    Same(String),
    /// Another server has its name.
    Clash,
}

pub(crate) fn entries(config: &Value) -> impl Iterator<Item = (&String, &Value)> {
    ["mcpServers", "servers"].into_iter().filter_map(|key| config[key].as_object()).flatten()
}

/// The block that has `name`, or else the one in use.
pub(crate) fn block<'a>(config: &'a mut Value, name: &str) -> Result<&'a mut Map<String, Value>> {
    let is_under_servers =
        config["servers"].get(name).is_some() || config.get("servers").is_some() && config.get("mcpServers").is_none();
    let key = if is_under_servers { "servers" } else { "mcpServers" };
    draft::reach(config, &[key], json!({}))?.as_object_mut().with_context(|| format!("\"{key}\" must be an object"))
}

/// Of two equal servers' tool filters the stricter stays.
pub(crate) fn admit(config: &mut Value, Carried { name, entry, .. }: &Carried) -> Result<Admission> {
    let part = |entry: &Value, key: &str| {
        Some(entry[key].clone()).filter(|part| *part != json!([]) && *part != json!({})).unwrap_or_default()
    };
    let same = entries(config).filter(|(_, known)| IDENTITY.iter().all(|key| part(known, key) == part(entry, key)));
    let Some(known) = same.map(|(known, _)| known.clone()).max_by_key(|known| known == name) else {
        let block = block(config, name)?;
        return Ok(if block.contains_key(name) {
            Admission::Clash
        } else {
            block.insert(name.clone(), entry.clone()).map_or(Admission::Added, |_| Admission::Clash)
        });
    };
    let Some(merged) = block(config, &known)?[&known].as_object_mut() else { return Ok(Admission::Clash) };
    if entry["disabled"] != true && merged.get("disabled") == Some(&json!(true)) {
        merged.shift_remove("disabled");
    }
    for (key, value) in entry.as_object().into_iter().flatten().filter(|(key, _)| *key != "disabled") {
        match (key.as_str(), merged.entry(key).or_insert_with(|| value.clone()), value) {
            ("includeTools", Value::Array(kept), Value::Array(new)) => kept.retain(|tool| new.contains(tool)),
            ("excludeTools" | "env_vars", Value::Array(kept), Value::Array(new)) => {
                let absent: Vec<_> = new.iter().filter(|item| !kept.contains(item)).cloned().collect();
                kept.extend(absent);
            }
            _ => {}
        }
    }
    Ok(Admission::Same(known))
}
