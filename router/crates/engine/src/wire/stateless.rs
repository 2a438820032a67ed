//! Revision 2026-07-28, which has no handshake: each request says in `_meta` who asks, and each result what kind it is.

use std::time::Duration;

use serde_json::json;
use tool_guardian_core::json::{Json, JsonBuf, Object};
use tool_guardian_core::text;

use super::RpcError;

pub const REVISION: &str = "2026-07-28";

pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CLIENT_KEY: &str = "io.modelcontextprotocol/clientInfo";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";
pub const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";
pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";
const SERVER_KEY: &str = "io.modelcontextprotocol/serverInfo";

/// A request has these members when it is sent again with the answers to an input-required result.
pub const CONTINUATION_KEYS: [&str; 2] = ["inputResponses", "requestState"];
/// How long a client has to come back with those answers.
pub const WAIT_FOR_ANSWERS: Duration = Duration::from_secs(600);

const CACHEABLE_METHODS: [&str; 6] =
    ["server/discover", "tools/list", "prompts/list", "resources/list", "resources/templates/list", "resources/read"];

/// Returns every revision that the router speaks, newest first.
pub fn supported_revisions() -> Vec<&'static str> {
    [REVISION].into_iter().chain(super::REVISIONS.into_iter().rev()).collect()
}

/// Returns the members of `_meta`, which has none if it is missing.
pub fn meta_of<'a>(params: &Object<'a>) -> Object<'a> {
    params.object("_meta").unwrap_or_default()
}

/// Returns whether a request names a revision that has no handshake, known to us or not.
pub fn is_stateless_request(meta: &Object) -> bool {
    meta.string(VERSION_KEY).is_some_and(|version| !super::REVISIONS.contains(&&*version))
}

/// Checks that `_meta` has what this revision requires of a request.
pub fn check_meta(meta: &Object) -> Result<(), RpcError> {
    let lacking = |key| RpcError::invalid_params(format_args!("The request's _meta needs {key}."));
    let version = meta.string(VERSION_KEY).ok_or_else(|| lacking(VERSION_KEY))?;
    if version != REVISION {
        let data = json!({"supported": supported_revisions(), "requested": text::clip(&version, 100)});
        return Err(RpcError::with_data(RpcError::UNSUPPORTED_VERSION, "Unsupported protocol version", data));
    }
    if meta.get(CAPABILITIES_KEY).is_some_and(Json::is_object) { Ok(()) } else { Err(lacking(CAPABILITIES_KEY)) }
}

/// Returns whether the server wants answers from the client, and then the request again.
pub fn requires_input(result: Json) -> bool {
    result.get("resultType").and_then(Json::string).is_some_and(|kind| kind == "input_required")
}

/// Adds what this revision requires of a result, whichever revision its server speaks.
pub fn complete_result(method: &str, mut result: JsonBuf) -> JsonBuf {
    let Some(members) = result.as_json().object() else { return result };
    let mut defaults = vec![("resultType", r#""complete""#)];
    if CACHEABLE_METHODS.contains(&method) && !requires_input(result.as_json()) {
        defaults.extend([("ttlMs", "0"), ("cacheScope", r#""private""#)]);
    }
    defaults.retain(|(key, _)| members.get(key).is_none());
    let server = JsonBuf::from(super::implementation());
    let mut meta = meta_of(&members);
    meta.set(SERVER_KEY, server.as_json());
    let meta = meta.to_json();
    for (key, value) in defaults {
        result.set(key, Json::literal(value));
    }
    result.set("_meta", meta.as_json());
    result
}

/// Takes out of a tool's result what [`complete_result`] has added.
pub fn without_own_members(result: Json) -> JsonBuf {
    let mut members = result.members();
    let mut meta = meta_of(&members);
    meta.remove(SERVER_KEY);
    let meta = (!meta.is_empty()).then(|| meta.to_json());
    members.retain(|key, _| key != "resultType" && key != "_meta");
    if let Some(meta) = &meta {
        members.push("_meta", meta.as_json());
    }
    members.to_json()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_keeps_its_own_members_and_gains_the_missing_ones() {
        let given = Json::literal(r#"{"_meta":{"a":1},"ttlMs":5,"n":1.10}"#).to_buf();
        let completed = complete_result("resources/read", given);
        assert!(completed.as_str().contains(r#""n":1.10"#));
        let tree = completed.as_json().to_tree().unwrap();
        let seen = json!([tree["_meta"]["a"], tree["ttlMs"], tree["cacheScope"], tree["resultType"]]);
        assert_eq!(seen, json!([1, 5, "private", "complete"]));
        assert_eq!(complete_result("tools/call", Json::literal("{ }").to_buf()).as_json().get("ttlMs"), None);
    }
}
