//! Which scopes a login asks for.

use super::metadata::ServerMetadata;

/// An OpenID provider gives a refresh token only if this scope is asked for.
const OFFLINE_ACCESS: &str = "offline_access";

/// Returns each scope once, in the order given. An item may hold several scopes with spaces between them.
pub(super) fn union(lists: &[&[String]]) -> Vec<String> {
    let mut scopes: Vec<String> = Vec::new();
    for scope in lists.iter().copied().flatten().flat_map(|item| item.split_whitespace()) {
        if !scopes.iter().any(|known| known == scope) {
            scopes.push(scope.to_owned());
        }
    }
    scopes
}

/// Returns the `required` scopes, or if there are none, those that the MCP server has `suggested`. The authorization
/// server's own list is never requested whole, because it covers other resources too.
pub(super) fn to_request(required: &[String], suggested: &[String], metadata: &ServerMetadata) -> Vec<String> {
    let chosen = union(&[if required.is_empty() { suggested } else { required }]);
    // Asked for alone, it would replace the scopes that the authorization server grants by default.
    if !chosen.is_empty() && metadata.offers_scope(OFFLINE_ACCESS) {
        union(&[&chosen, &[OFFLINE_ACCESS.to_owned()]])
    } else {
        chosen
    }
}

/// Drops the scope that was added for a refresh token, if registration answered with scopes that lack it.
pub(super) fn for_client(mut scopes: Vec<String>, registered: Option<&str>) -> Vec<String> {
    if registered.is_some_and(|registered| !registered.split_whitespace().any(|scope| scope == OFFLINE_ACCESS)) {
        scopes.retain(|scope| scope != OFFLINE_ACCESS);
    }
    scopes
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn request(required: &str, suggested: &str, offered: &[&str]) -> String {
        let list = |text: &str| union(&[&[text.to_owned()]]);
        let metadata = ServerMetadata::with(json!({"scopes_supported": offered}));
        to_request(&list(required), &list(suggested), &metadata).join(" ")
    }

    #[test]
    fn suggested_scopes_are_requested_only_when_none_is_required() {
        assert_eq!(request("b a  b", "c", &["d"]), "b a");
        assert_eq!(request("", "c", &["d"]), "c");
        assert_eq!(request("", "", &["d"]), "");
    }

    #[test]
    fn offline_access_is_added_once_and_never_alone() {
        assert_eq!(request("a", "", &[OFFLINE_ACCESS]), "a offline_access");
        assert_eq!(request("offline_access a", "", &[OFFLINE_ACCESS]), "offline_access a");
        assert_eq!(request("", "", &[OFFLINE_ACCESS]), "");
    }
}
