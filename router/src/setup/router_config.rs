//! Reads and edits the servers in the router's own config. Nothing here does I/O.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use tool_guardian_core::catalogue::Selector;
use tool_guardian_core::text;
use tool_guardian_engine::config::is_for_client;

use super::timeouts::{self, Limits};
use super::values;

/// Two entries that agree in these keys reach the same server, though they may filter its tools differently.
const LAUNCH_KEYS: [&str; 6] = ["command", "args", "env", "url", "headers", "oauth"];
const FILTER_KEYS: [&str; 3] = ["includeTools", "excludeTools", "askTools"];
/// These change nothing for a server, so an entry that lacks one is still the same as an entry that has it.
const OPTIONAL_KEYS: [&str; 5] = ["description", "hints", "lazy", "idleTimeout", "validateArgs"];
const FOLDER_KEYS: [&str; 2] = ["cwd", "projectFolder"];
const TIMEOUT_KEYS: [&str; 2] = ["callTimeout", "startTimeout"];

/// A client's server on its way into the config.
pub(super) struct Incoming<'a> {
    pub(super) name: &'a str,
    pub(super) entry: Value,
    /// An install adds a server for this client alone. An import has none, and adds it for all.
    pub(super) client: Option<String>,
    pub(super) limits: Option<Limits>,
    /// This is the entry as the client has it.
    pub(super) typed: &'a Value,
    /// These are the names in the client's list. Entries that stand side by side there are never merged.
    pub(super) siblings: &'a [&'a str],
    /// Whether the config is a project's, which `init` may have filled with copies of the client's entries.
    pub(super) is_for_adopted: bool,
    /// Whether the config has a `.env`, which a server gets or not by its `inheritEnv`.
    pub(super) has_dotenv: bool,
}

pub(super) enum Place {
    New,
    /// The config has it already, under this name.
    Same(String),
    /// The config's server `known` has its name or its command, and another value for `key`.
    Differs {
        known: String,
        key: String,
    },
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

/// Returns the name of an entry that reaches the same server. One of the same name is preferred.
pub(super) fn twin_of(config: &Value, incoming: &Incoming) -> Option<String> {
    twins(config, incoming).map(|(name, _)| name.clone()).max_by_key(|name| name == incoming.name)
}

pub(super) fn place_for(config: &Value, incoming: &Incoming) -> Place {
    let differs = |known: &str, key: &str| Place::Differs { known: known.to_owned(), key: key.to_owned() };
    let has_its_name = |(name, _): &(&String, &Value)| text::one_line(name) == text::one_line(incoming.name);
    if let Some((name, known)) = entries(config).find(has_its_name) {
        let is_adopted_copy = incoming.is_for_adopted
            && incoming.has_launch_of(known)
            && [&incoming.typed["cwd"], &incoming.entry["cwd"]].contains(&&known["cwd"]);
        return match difference(known, incoming) {
            _ if name != incoming.name => differs(name, "the white space of its name"),
            Some(key) if !is_adopted_copy => differs(name, key),
            _ => Place::Same(name.clone()),
        };
    }
    // A login belongs to a name, so two names for one URL may be two accounts.
    // An install takes another name only from an entry that the client would get anyway, beside its own.
    let is_same = |(_, known): &(&String, &Value)| {
        let may_take_name = known["url"].is_null() && (incoming.client.is_none() || known["clients"].is_null());
        may_take_name && difference(known, incoming).is_none()
    };
    if let Some((name, _)) = twins(config, incoming).find(is_same) {
        return Place::Same(name.clone());
    }
    let other_filter =
        |known: &Value| FILTER_KEYS.into_iter().find(|key| !is_same_value(key, &known[key], &incoming.entry[key]));
    // The client would get the tools that one entry hides through the other.
    let is_offered =
        |(_, known): &(&String, &Value)| incoming.client.as_ref().is_some_and(|own| is_for_client(known, own));
    let filtered =
        twins(config, incoming).filter(is_offered).find_map(|(name, known)| Some(differs(name, other_filter(known)?)));
    filtered.unwrap_or(Place::New)
}

/// Puts the server under `name`. An entry that is there is the same one, and keeps the stricter filters and the longer
/// timeouts of the two.
pub(super) fn put(config: &mut Value, name: &str, incoming: &Incoming) {
    let Ok(block) = block(config, name) else { return };
    let Some(known) = block.get_mut(name) else {
        let mut entry = incoming.entry.clone();
        if let Some(client) = &incoming.client {
            entry["clients"] = json!([client]);
        }
        block.insert(name.to_owned(), entry);
        return;
    };
    if let Some(client) = &incoming.client {
        add_client(known, client);
    }
    let has_folder = FOLDER_KEYS.iter().any(|key| !known[key].is_null()) && !incoming.is_for_adopted;
    for (key, value) in values::members(&incoming.entry) {
        let is_taken = match key.as_str() {
            key if FILTER_KEYS.contains(&key) => false,
            key if FOLDER_KEYS.contains(&key) => !has_folder,
            key if TIMEOUT_KEYS.contains(&key) && !incoming.is_for_adopted => value.as_f64() > known[key].as_f64(),
            key => LAUNCH_KEYS.contains(&key) || known[key].is_null(),
        };
        if is_taken {
            known[key] = value.clone();
        }
    }
    let [included, excluded, asked] =
        FILTER_KEYS.map(|key| serde_json::from_value::<Vec<String>>(incoming.entry[key].clone()).ok());
    add_filters(known, included.as_deref(), &excluded.unwrap_or_default(), &asked.unwrap_or_default());
}

pub(super) fn add_client(entry: &mut Value, client: &str) {
    if !is_for_client(entry, client) {
        entry["clients"] = [values::one_or_many(&entry["clients"]), &[json!(client)]].concat().into();
    }
}

/// Takes from `client` the servers that it gained between `before` and `after`. One that is then for no client is
/// removed if this client brought it and nobody has edited it. Returns the names of the others that are for no client.
pub(super) fn withdraw(config: &mut Value, client: &str, before: &Value, after: &Value) -> Vec<String> {
    let lists_client = |entry: &Value| values::lists_name(&entry["clients"], client);
    let mut unused = Vec::new();
    for (name, installed) in entries(after).filter(|(_, entry)| lists_client(entry)) {
        let earlier = entries(before).find_map(|(known, entry)| (known == name).then_some(entry));
        let Ok(block) = block(config, name) else { continue };
        let is_gained = |entry: &&mut Value| lists_client(entry) && !earlier.is_some_and(lists_client);
        let Some(entry) = block.get_mut(name).filter(is_gained) else { continue };
        // Another client's install may have put its own default there.
        let is_as_installed = |(key, value): (&String, &Value)| {
            *value == installed[key] || key == "callTimeout" && value.as_f64().is_some_and(timeouts::is_a_default)
        };
        let is_unedited = earlier.is_none() && values::members(entry).all(is_as_installed);
        entry["clients"] =
            values::items(&entry["clients"]).iter().filter(|listed| *listed != client).cloned().collect();
        if is_unedited && entry["clients"] == json!([]) {
            block.shift_remove(name);
        } else if entry["clients"] == json!([]) {
            unused.push(name.clone());
        }
    }
    unused
}

/// Narrows an entry's filters, so that a tool must pass both the old and the new ones.
pub(super) fn add_filters(entry: &mut Value, included: Option<&[String]>, excluded: &[String], asked: &[String]) {
    if let Some(included) = included {
        let earlier =
            entry["includeTools"].as_array().map(|earlier| Vec::from_iter(earlier.iter().filter_map(Value::as_str)));
        let was_included = |tool: &&String| {
            earlier
                .as_ref()
                .is_none_or(|earlier| earlier.iter().any(|pattern| Selector::new(pattern).matches_name(tool)))
        };
        entry["includeTools"] = json!(included.iter().filter(was_included).collect::<Vec<_>>());
    }
    for (key, patterns) in
        [("excludeTools", excluded), ("askTools", asked)].into_iter().filter(|(_, new)| !new.is_empty())
    {
        let mut all = values::one_or_many(&entry[key]).to_vec();
        all.retain(|pattern| !pattern.is_null());
        for pattern in patterns {
            values::add_missing(&mut all, &[json!(pattern)]);
        }
        entry[key] = all.into();
    }
}

/// Returns whether an entry of the router's has the command line or the URL of a client's entry.
pub(super) fn may_be_same_server(known: &Value, typed: &Value) -> bool {
    let url = |entry: &Value| ["url", "httpUrl", "serverUrl"].into_iter().find_map(|key| entry.get(key)).cloned();
    super::registration::words(known) == super::registration::words(typed) && url(known) == url(typed)
}

fn twins<'a>(config: &'a Value, incoming: &Incoming) -> impl Iterator<Item = (&'a String, &'a Value)> {
    let is_candidate = |name: &str| name == incoming.name || !incoming.siblings.contains(&name);
    entries(config).filter(move |(name, known)| is_candidate(name) && incoming.has_launch_of(known))
}

impl Incoming<'_> {
    fn has_launch_of(&self, known: &Value) -> bool {
        let agrees = |entry: &Value| LAUNCH_KEYS.iter().all(|key| is_same_value(key, &known[key], &entry[key]));
        known.is_object() && (agrees(&self.entry) || self.is_for_adopted && agrees(self.typed))
    }
}

/// Returns the first key in which two entries differ.
fn difference<'a>(known: &'a Value, incoming: &'a Incoming) -> Option<&'a str> {
    let entry = &incoming.entry;
    let folder = |entry: &Value| match FOLDER_KEYS.map(|key| entry[key].as_str()) {
        [Some(only), None] | [None, Some(only)] => Some(only.to_owned()),
        _ => None,
    };
    let differs = |key: &&str| match *key {
        "inheritEnv" => (incoming.has_dotenv || known[key] == false || entry[key] == false) && known[key] != entry[key],
        "clients" => false,
        // Each client goes on applying its own default to the router.
        "callTimeout" if has_only_default_timeouts(known, incoming) => false,
        // One client starts a project's servers in its folder, and another also below it.
        "cwd" | "projectFolder" if folder(known).is_some() && folder(known) == folder(entry) => false,
        _ => !is_same_value(key, &known[key], &entry[key]),
    };
    values::members(entry).chain(values::members(known)).map(|(key, _)| key.as_str()).find(differs)
}

fn has_only_default_timeouts(known: &Value, incoming: &Incoming) -> bool {
    let is_clients_default = |seconds| incoming.limits.is_some_and(|limits| limits.call == seconds);
    incoming.entry["callTimeout"].as_f64().is_none_or(|own| is_clients_default(own) && timeouts::is_a_default(own))
        && timeouts::has_default_of_its_clients(known)
}

fn is_same_value(key: &str, one: &Value, other: &Value) -> bool {
    let says_nothing = |value: &Value| match key {
        // An empty list includes no tool.
        "includeTools" => value.is_null(),
        // An empty sandbox confines.
        "sandbox" => value.is_null() || *value == false,
        "type" => value != "sse",
        "disabled" => *value != true,
        _ => value.is_null() || values::is_empty_container(value),
    };
    one == other
        || says_nothing(one) && says_nothing(other)
        || OPTIONAL_KEYS.contains(&key) && (one.is_null() || other.is_null())
}
