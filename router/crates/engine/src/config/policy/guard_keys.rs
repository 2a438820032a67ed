//! Tells whether a key that the router does not read was meant to restrict something.
//!
//! Other unknown keys are let through, because clients keep keys of their own in the same files.

use serde_json::{Value, json};

use super::BLOCKS;
use crate::config::is_comment_key;

/// With the blocks' names, these are the router's own guards, and so are a few letters away from a misspelled one.
#[rustfmt::skip]
const OWN_KEYS: [&str; 14] = [
    "allow", "deny", "param_restrictions", "read_only", "require_approval", "policy", "injection", "includeTools",
    "excludeTools", "enabled_tools", "disabled_tools", "block_private_ips", "askTools", "fixedArgs",
];
/// The names of other programs' guards have one of these in them.
#[rustfmt::skip]
const GUARD_WORDS: [&str; 19] = [
    "allow", "deny", "denied", "block", "blacklist", "whitelist", "include", "exclude", "forbid", "restrict", "readonly",
    "approval", "permission", "permit", "sandbox", "confirm", "ratelimit", "validatearg", "guardrail",
];
/// These make a guard only of a name that also says what they apply to.
const WEAK_WORDS: [&str; 9] = ["disable", "enable", "hid", "ignore", "skip", "only", "filter", "polic", "off"];
const OBJECT_WORDS: [&str; 5] = ["tool", "write", "access", "security", "domain"];
/// These are guards by their whole name.
#[rustfmt::skip]
const GUARD_NAMES: [&str; 22] = [
    "allowed", "allowlist", "whitelist", "denied", "denylist", "blocked", "blocklist", "blacklist", "include", "exclude",
    "excluded", "permission", "permissions", "policies", "guard", "guards", "guardrails", "sandbox", "filter", "disabled",
    "ask", "alwaysask",
];
/// These clients' keys only spare the user a question.
const PERMISSIVE_KEYS: [&str; 3] = ["alwaysallow", "autoapprove", "autoallow"];
/// The keys of these objects are the user's own names.
const NAMED_BLOCKS: [&str; 6] = ["env", "environment", "headers", "httpheaders", "envhttpheaders", "oauth"];
/// At the top level, a guard is looked for inside these.
const SETTINGS_BLOCKS: [&str; 8] =
    ["toolguardian", "guardian", "security", "settings", "options", "rules", "config", "mcp"];

/// For a key in a server's entry or under `toolGuardian`. A guard may also stand inside its value.
pub(in crate::config) fn is_guard(key: &str, value: &Value) -> bool {
    let name = letters(key);
    let is_exempt = PERMISSIVE_KEYS.iter().chain(&NAMED_BLOCKS).any(|exempt| name == *exempt);
    if is_comment_key(key) || is_exempt || restricts_nothing(&name, value) {
        return false;
    }
    let has_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
    ["disabled", "enabled", "active", "isactive"].iter().any(|switch| strsim::osa_distance(&name, switch) <= 1)
        || GUARD_NAMES.contains(&name.as_str())
        || is_near_policy_key(key)
        || has_any(&GUARD_WORDS)
        || has_any(&WEAK_WORDS) && has_any(&OBJECT_WORDS)
        || name == "hooks"
        || value.is_array() && strsim::osa_distance(&name, "clients") <= 1
        || ["mode", "access"].contains(&name.as_str()) && value.as_str().is_some_and(|mode| letters(mode) == "readonly")
        || value.as_object().is_some_and(|members| members.iter().any(|(key, value)| is_guard(key, value)))
}

/// The top level of a client's file has many settings that are not about its servers, so fewer keys count there.
pub(in crate::config) fn is_guard_at_top(key: &str, value: &Value) -> bool {
    let name = letters(key);
    let is_about_tools = ["tool", "domain", "readonly", "validatearg"].iter().any(|word| name.contains(word));
    // A list names servers of this file. An object is where users keep the entries that they do not want now.
    let lists_servers = name.contains("server") && value.is_array() && !restricts_nothing(&name, value);
    let may_be_guard = is_about_tools || GUARD_NAMES.iter().chain(&SETTINGS_BLOCKS).any(|known| name == *known);
    is_near_policy_key(key)
        || lists_servers && ["disable", "enable"].iter().chain(&GUARD_WORDS).any(|word| name.contains(word))
        || may_be_guard && is_guard(key, value)
}

pub(in crate::config) fn is_near_policy_key(key: &str) -> bool {
    let name = letters(key);
    BLOCKS.iter().chain(&OWN_KEYS).any(|own| strsim::osa_distance(&name, &letters(own)) <= 1 + own.len() / 8)
}

/// An empty sandbox is the strictest, so these cannot be judged as other keys are.
pub(in crate::config) fn is_near_confinement(key: &str, value: &Value) -> bool {
    let is_near = |own: &str| strsim::osa_distance(&letters(key), &letters(own)) <= 1;
    let is_set = !value.is_null() && *value != false;
    let is_confining = ["sandbox", "fixedArgs", "fixedArguments"].into_iter().any(is_near) && is_set;
    !is_comment_key(key) && (is_confining || is_near("inheritEnv") && *value == false)
}

fn restricts_nothing(name: &str, value: &Value) -> bool {
    let lists_what_may_run =
        ["allow", "include", "whitelist", "permit", "enable", "active"].iter().any(|word| name.contains(word));
    match value {
        Value::Null => true,
        // `sandboxEnabled: false` asks for nothing, and `allowWrites: false` does.
        Value::Bool(is_on) => *is_on == (lists_what_may_run && !name.contains("sandbox")),
        Value::Array(items) if lists_what_may_run || name == "tools" => *items == [json!("*")],
        Value::Object(lists) if name.starts_with("permission") => lists.values().all(|list| *list == json!([])),
        _ => [json!([]), json!({}), json!("approve"), json!("auto")].contains(value),
    }
}

fn letters(key: &str) -> String {
    key.matches(char::is_alphabetic).collect::<String>().to_lowercase()
}
