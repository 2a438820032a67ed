//! Tells whether a key that the router does not read was meant to restrict something.
//!
//! Other unknown keys are let through, because clients keep keys of their own in the same files.

use serde_json::{Value, json};

use super::BLOCKS;
use crate::config::is_comment_key;

/// With the blocks' names, these are the router's own guards, and so are a few letters away from a misspelled one.
#[rustfmt::skip]
const OWN_KEYS: [&str; 12] = [
    "allow", "deny", "param_restrictions", "read_only", "require_approval", "policy", "injection", "includeTools",
    "excludeTools", "enabled_tools", "disabled_tools", "block_private_ips",
];
/// The names of other programs' guards have one of these in them.
#[rustfmt::skip]
const GUARD_WORDS: [&str; 24] = [
    "allow", "deny", "denied", "block", "blacklist", "whitelist", "include", "exclude", "forbid", "restrict", "readonly",
    "approval", "permission", "permit", "polic", "sandbox", "disable", "enabledtool", "confirm", "ratelimit", "filter",
    "hidden", "validateargs", "guard",
];
/// These clients' keys only spare the user a question.
const PERMISSIVE_KEYS: [&str; 2] = ["alwaysallow", "autoapprove"];

/// For a key in a server's entry or under `toolGuardian`.
pub(in crate::config) fn is_guard(key: &str, value: &Value) -> bool {
    let name = letters(key);
    if is_comment_key(key) || PERMISSIVE_KEYS.contains(&name.as_str()) || restricts_nothing(&name, value) {
        return false;
    }
    let is_switch = ["disabled", "enabled"].iter().any(|switch| strsim::osa_distance(&name, switch) <= 1);
    is_switch || is_near_policy_key(key) || GUARD_WORDS.iter().any(|word| name.contains(word))
}

/// The top level of a client's file has many settings that are not about its servers, so fewer keys count there.
pub(in crate::config) fn is_guard_at_top(key: &str, value: &Value) -> bool {
    let name = letters(key);
    let is_about_calls =
        ["tool", "server", "domain", "readonly", "validateargs"].iter().any(|word| name.contains(word));
    let is_block_of_rules = ["permission", "permissions", "policies", "guards", "guardrails"].contains(&name.as_str());
    // A misspelled `toolGuardian` holds settings, and is not about tools.
    is_near_policy_key(key)
        || (is_about_calls && !name.contains("guardian") || is_block_of_rules) && is_guard(key, value)
}

pub(in crate::config) fn is_near_policy_key(key: &str) -> bool {
    let name = letters(key);
    BLOCKS.iter().chain(&OWN_KEYS).any(|own| strsim::osa_distance(&name, &letters(own)) <= 1 + own.len() / 8)
}

fn restricts_nothing(name: &str, value: &Value) -> bool {
    let lists_what_may_run =
        ["allow", "include", "whitelist", "permit", "enable"].iter().any(|word| name.contains(word));
    match value {
        Value::Null => true,
        // `sandboxEnabled: false` asks for nothing, and `allowWrites: false` does.
        Value::Bool(is_on) => *is_on == (lists_what_may_run && !name.contains("sandbox")),
        Value::Array(items) if lists_what_may_run || name == "tools" => *items == [json!("*")],
        _ => [json!([]), json!({}), json!("approve"), json!("auto")].contains(value),
    }
}

fn letters(key: &str) -> String {
    key.matches(char::is_alphabetic).collect::<String>().to_lowercase()
}
