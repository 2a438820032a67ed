//! Protected resource metadata (RFC 9728), in which an MCP server names its authorization servers.

use serde::Deserialize;
use url::Url;

use super::{Challenge, excerpt, with_path};
use crate::web::AddressFilter;

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// A document that has been checked to describe the server.
#[derive(Debug, PartialEq)]
pub(super) struct ResourceMetadata {
    /// Where the document was found. An authorization server may be named relative to it.
    pub(super) location: Url,
    /// The value for the `resource` parameter, as the server wrote it.
    pub(super) resource: String,
    pub(super) authorization_servers: Vec<String>,
    pub(super) scopes: Vec<String>,
}

#[derive(Deserialize)]
struct Document {
    resource: Option<String>,
    /// A draft of the standard had this singular form.
    authorization_server: Option<String>,
    authorization_servers: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ResourceError {
    #[error("its resource metadata names no resource")]
    Missing,
    #[error("its resource metadata names the resource {}, which is no URL or has a fragment", excerpt(.0))]
    Malformed(String),
    #[error("its resource metadata is for another resource, {}", excerpt(.0))]
    OtherResource(String),
}

impl ResourceMetadata {
    /// Returns `None` for a body that does not have the document's form, such as a web page.
    pub(super) fn read(body: &[u8], location: &Url, server: &Url) -> Result<Option<Self>, ResourceError> {
        let Ok(document) = serde_json::from_slice::<Document>(body) else { return Ok(None) };
        let resource = document.resource.ok_or(ResourceError::Missing)?;
        check_resource(&resource, server)?;

        let listed = document.authorization_servers.unwrap_or_default();
        let mut authorization_servers = Vec::new();
        for name in document.authorization_server.iter().chain(&listed) {
            let name = name.trim().to_owned();
            if !name.is_empty() && !authorization_servers.contains(&name) {
                authorization_servers.push(name);
            }
        }
        let scopes = document.scopes_supported.unwrap_or_default();
        Ok(Some(Self { location: location.clone(), resource, authorization_servers, scopes }))
    }
}

/// Returns the resource of a server that publishes no metadata. It is printed and goes to another party, so it has
/// neither the URL's query nor a path that may hold a key.
pub(super) fn default_for(server: &Url) -> String {
    const SHORTEST_KEY: usize = 16;
    let may_hold_key = server.path().split('/').any(|segment| segment.len() >= SHORTEST_KEY);
    format!("{}{}", crate::web::origin(server), if may_hold_key { "/" } else { server.path() })
}

/// The resource must be the server's URL or a parent of it. Otherwise a server could get tokens meant for another.
fn check_resource(resource: &str, server: &Url) -> Result<(), ResourceError> {
    let url = match Url::parse(resource) {
        Ok(url) if url.fragment().is_none() => url,
        _ => return Err(ResourceError::Malformed(resource.to_owned())),
    };
    let is_path_covered = match server.path().strip_prefix(url.path()) {
        Some(rest) => rest.is_empty() || rest.starts_with('/') || url.path().ends_with('/'),
        None => false,
    };
    if url.origin() == server.origin() && url.scheme() == server.scheme() && is_path_covered {
        Ok(())
    } else {
        Err(ResourceError::OtherResource(resource.to_owned()))
    }
}

/// Returns the first location in a challenge that is safe to fetch.
pub(super) fn advertised_location(challenge: &Challenge, server: &Url) -> Option<Url> {
    let is_safe = |location: &Url| {
        let is_own = location.origin() == server.origin() && location.scheme() == server.scheme();
        let drops_tls = server.scheme() == "https" && location.scheme() != "https";
        is_own || (!drops_tls && AddressFilter::for_server(server).allows_host(location))
    };
    let written = challenge.resource_metadata().filter(|text| !text.trim().is_empty());
    written.filter_map(|text| server.join(text).ok()).find(is_safe)
}

/// Returns the places where the document may be if no challenge says, in the order in which to try them.
pub(super) fn well_known_locations(server: &Url) -> Vec<Url> {
    let path = server.path().trim_matches('/');
    let mut locations = Vec::new();
    if !path.is_empty() {
        locations.push(with_path(server, &format!("{WELL_KNOWN}/{path}")));
        // This form is not in the standard, but some providers use it.
        locations.push(with_path(server, &format!("/{path}{WELL_KNOWN}")));
    }
    locations.push(with_path(server, WELL_KNOWN));
    locations
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn server() -> Url {
        Url::parse("https://mcp.test/team/mcp?key=1").unwrap()
    }

    fn read(document: Value) -> Result<Option<ResourceMetadata>, ResourceError> {
        ResourceMetadata::read(document.to_string().as_bytes(), &server(), &server())
    }

    #[test]
    fn the_resource_is_the_server_or_a_parent_of_it() {
        for own in
            ["https://mcp.test/team/mcp", "https://MCP.test:443/team", "https://mcp.test/team/", "https://mcp.test"]
        {
            assert_eq!(read(json!({"resource": own})).unwrap().unwrap().resource, own);
        }
        for other in [
            "https://other.test/team/mcp",
            "http://mcp.test/team/mcp",
            "https://mcp.test:8443/team/mcp",
            "https://mcp.test/te",
            "https://mcp.test/team/mcp/more",
        ] {
            assert_eq!(read(json!({"resource": other})), Err(ResourceError::OtherResource(other.to_owned())));
        }
        for malformed in ["mcp", "https://mcp.test/team/mcp#part"] {
            assert_eq!(read(json!({"resource": malformed})), Err(ResourceError::Malformed(malformed.to_owned())));
        }
        assert_eq!(read(json!({"authorization_servers": ["https://sso.test"]})), Err(ResourceError::Missing));
        assert_eq!(read(json!("a page")), Ok(None));
    }

    #[test]
    fn each_authorization_server_is_listed_once() {
        let document = json!({"resource": "https://mcp.test", "authorization_server": "b", "authorization_servers": [" a", "", "b"]});
        assert_eq!(read(document).unwrap().unwrap().authorization_servers, ["b", "a"]);
    }

    #[test]
    fn an_advertised_location_that_is_not_safe_is_passed_over() {
        let location = |header: &str| advertised_location(&Challenge::parse(header), &server()).map(String::from);
        assert_eq!(location("resource_metadata=/m").unwrap(), "https://mcp.test/m");
        assert_eq!(location("resource_metadata=https://cdn.test/m").unwrap(), "https://cdn.test/m");
        for unsafe_url in ["http://mcp.test/m", "https://localhost/m", "https://169.254.1.1/m", "file:///m", r#""""#] {
            assert_eq!(location(&format!("resource_metadata={unsafe_url}")), None, "{unsafe_url}");
            let both = format!("resource_metadata={unsafe_url}, resource_metadata=/m");
            assert_eq!(location(&both).unwrap(), "https://mcp.test/m");
        }
    }

    #[test]
    fn the_most_specific_well_known_location_comes_first() {
        let locations: Vec<_> = well_known_locations(&server()).into_iter().map(String::from).collect();
        assert_eq!(
            locations,
            [
                "https://mcp.test/.well-known/oauth-protected-resource/team/mcp",
                "https://mcp.test/team/mcp/.well-known/oauth-protected-resource",
                "https://mcp.test/.well-known/oauth-protected-resource",
            ]
        );
        assert_eq!(well_known_locations(&Url::parse("https://mcp.test").unwrap()).len(), 1);
    }
}
