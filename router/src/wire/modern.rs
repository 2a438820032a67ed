//! Revision 2026-07-28, which has no handshake: each request says in `_meta` who asks, and each result what kind it is.

use super::message::{self, Outcome};
use crate::json::{self, Object};

pub(crate) const REVISION: &str = "2026-07-28";

pub(crate) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CLIENT_KEY: &str = "io.modelcontextprotocol/clientInfo";
pub(crate) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub(crate) const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";
pub(crate) const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";
const SERVER_KEY: &str = "io.modelcontextprotocol/serverInfo";

pub(crate) const HEADER_MISMATCH: i32 = -32020;
pub(crate) const MISSING_CAPABILITY: i32 = -32021;
pub(crate) const UNSUPPORTED_VERSION: i32 = -32022;

const CACHEABLE: [&str; 6] =
    ["server/discover", "tools/list", "prompts/list", "resources/list", "resources/templates/list", "resources/read"];

pub(crate) fn supported_revisions() -> Vec<&'static str> {
    [REVISION].into_iter().chain(super::REVISIONS.into_iter().rev()).collect()
}

/// A request's `_meta`.
pub(crate) fn meta_of<'a>(params: &Object<'a>) -> Object<'a> {
    params.get("_meta").and_then(Object::of_raw).unwrap_or_default()
}

/// Whether the request names a revision that has no handshake, known to us or not.
pub(crate) fn is_claimed(meta: &Object) -> bool {
    meta.string(VERSION_KEY).is_some_and(|version| !super::REVISIONS.contains(&&*version))
}

/// The error is raw.
pub(crate) fn check(meta: &Object) -> Result<(), String> {
    let lacking = |key| message::error(message::INVALID_PARAMS, &format!("The request's _meta needs {key}."));
    let version = meta.string(VERSION_KEY).ok_or_else(|| lacking(VERSION_KEY))?;
    if version != REVISION {
        return Err(unsupported(&version));
    }
    meta.object(CAPABILITIES_KEY).map(drop).ok_or_else(|| lacking(CAPABILITIES_KEY))
}

pub(crate) fn unsupported(version: &str) -> String {
    let data = serde_json::json!({"supported": supported_revisions(), "requested": crate::text::clip(version, 100)});
    message::error_with(UNSUPPORTED_VERSION, "Unsupported protocol version", &data)
}

/// Whether the server wants answers from the client, and then the request again.
pub(crate) fn is_interim(outcome: &Outcome) -> bool {
    let members = outcome.as_deref().ok().and_then(Object::of_raw);
    members.is_some_and(|members| members.string("resultType").as_deref() == Some("input_required"))
}

/// Adds what this revision requires of a result, whichever revision its server speaks.
pub(crate) fn dress(method: &str, mut result: String) -> String {
    let Some(members) = Object::of_raw(&result) else { return result };
    let kind = members.string("resultType");
    let is_cacheable = CACHEABLE.contains(&method) && kind.as_deref() != Some("input_required");
    let defaults = [("resultType", r#""complete""#), ("ttlMs", "0"), ("cacheScope", r#""private""#)];
    let required = defaults.into_iter().take(if is_cacheable { defaults.len() } else { 1 });
    let missing: Vec<_> = required.filter(|(key, _)| members.get(key).is_none()).collect();
    let (mut meta, server) = (meta_of(&members), super::implementation().to_string());
    meta.set(SERVER_KEY, &server);
    let meta = meta.to_raw();
    for (key, raw) in missing.into_iter().chain([("_meta", meta.as_str())]) {
        json::put(&mut result, key, raw);
    }
    result
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn a_result_keeps_its_own_members_and_gains_the_missing_ones() {
        let dressed = super::dress("resources/read", r#"{"_meta":{"a":1},"ttlMs":5,"n":1.10}"#.to_owned());
        assert!(dressed.contains(r#""n":1.10"#));
        let tree: Value = serde_json::from_str(&dressed).unwrap();
        let seen = json!([tree["_meta"]["a"], tree["ttlMs"], tree["cacheScope"], tree["resultType"]]);
        assert_eq!(seen, json!([1, 5, "private", "complete"]));
        assert!(!super::dress("tools/call", "{ }".to_owned()).contains("ttlMs"));
    }
}
