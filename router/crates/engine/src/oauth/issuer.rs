//! Where an authorization server's metadata may be (RFC 8414, OpenID Connect Discovery), and which issuer it must name.

use url::Url;

use super::{excerpt, with_path};
use crate::web::{self, AddressFilter};

const OAUTH: &str = "/.well-known/oauth-authorization-server";
const OPENID: &str = "/.well-known/openid-configuration";

/// A place to look for metadata, and the issuer that a document there must name.
pub(super) struct Candidate {
    pub(super) location: Url,
    issuer: String,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum IssuerError {
    #[error("the metadata of {} names no issuer", excerpt(.expected))]
    Missing { expected: String },
    #[error(
        "the metadata of {} names another issuer, {}. If you trust that one, put it in the entry as oauth.issuer",
        excerpt(.expected),
        excerpt(.named)
    )]
    Other { expected: String, named: String },
}

impl Candidate {
    /// The issuer may differ in its path, as it does on many servers. Another origin needs to be the `trusted` one,
    /// because a server could otherwise pose as an issuer that it is not.
    pub(super) fn check(&self, named: Option<&str>, trusted: Option<&str>) -> Result<(), IssuerError> {
        let expected = self.issuer.clone();
        let Some(named) = named else { return Err(IssuerError::Missing { expected }) };
        let is_own = Url::parse(named).is_ok_and(|named| named.origin() == self.location.origin());
        let is_trusted = trusted.is_some_and(|trusted| trusted.trim_end_matches('/') == named.trim_end_matches('/'));
        if is_own || is_trusted { Ok(()) } else { Err(IssuerError::Other { expected, named: named.to_owned() }) }
    }
}

/// Returns the candidates for an authorization server that the document at `named_in` lists, or none if it is not
/// safe to ask.
pub(super) fn candidates_for_named(name: &str, named_in: &Url, addresses: AddressFilter) -> Vec<Candidate> {
    // Parsing may change the text, as by dropping `:443`, so an absolute name is kept as it was written.
    let (url, written) = match (Url::parse(name), named_in.join(name)) {
        (Ok(url), _) => (url, name.to_owned()),
        (Err(_), Ok(url)) => (url.clone(), url.into()),
        (Err(_), Err(_)) => return Vec::new(),
    };
    if !addresses.allows_host(&url) {
        return Vec::new();
    }
    if !url.path().contains("/.well-known/") {
        return locations(&url).into_iter().map(|location| Candidate { location, issuer: written.clone() }).collect();
    }
    // Some servers list the metadata's own URL in place of the issuer.
    let Some(path) = issuer_path(url.path()) else { return Vec::new() };
    let origin = origin_as_written(&written).unwrap_or_else(|| web::origin(&url));
    vec![Candidate { issuer: format!("{origin}{path}"), location: url }]
}

/// Returns the candidates for an MCP server that names no authorization server, and so may be its own.
pub(super) fn candidates_for_server(server: &Url) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for location in locations(server) {
        if let Some(path) = issuer_path(location.path()) {
            candidates.push(Candidate { issuer: format!("{}{path}", web::origin(server)), location });
        }
    }
    candidates
}

/// The order is that of the MCP specification. For an issuer with a path, the host's own document is a last resort.
fn locations(issuer: &Url) -> Vec<Url> {
    let path = issuer.path().trim_matches('/');
    let paths = if path.is_empty() {
        vec![OAUTH.to_owned(), OPENID.to_owned()]
    } else {
        vec![format!("{OAUTH}/{path}"), format!("{OPENID}/{path}"), format!("/{path}{OPENID}"), OAUTH.to_owned()]
    };
    paths.iter().map(|path| with_path(issuer, path)).collect()
}

/// Returns the path of the issuer whose metadata is at `path`, which is what remains without the well-known part.
fn issuer_path(path: &str) -> Option<&str> {
    for well_known in [OAUTH, OPENID] {
        if let Some(rest) = path.strip_prefix(well_known)
            && (rest.is_empty() || rest.starts_with('/'))
        {
            return Some(rest);
        }
    }
    let path = path.strip_suffix('/').unwrap_or(path);
    path.strip_suffix(OPENID).or_else(|| path.strip_suffix(OAUTH))
}

fn origin_as_written(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    let authority = rest.split(['/', '?', '#']).next()?;
    Some(format!("{scheme}://{authority}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server() -> Url {
        Url::parse("https://mcp.test/mcp?key=1").unwrap()
    }

    fn named(name: &str) -> Vec<Candidate> {
        candidates_for_named(name, &server(), AddressFilter::for_server(&server()))
    }

    fn paths(candidates: &[Candidate]) -> Vec<&str> {
        candidates.iter().map(|candidate| candidate.location.path()).collect()
    }

    fn issuers(candidates: &[Candidate]) -> Vec<&str> {
        candidates.iter().map(|candidate| candidate.issuer.as_str()).collect()
    }

    #[test]
    fn oauth_metadata_is_tried_before_openid_metadata() {
        assert_eq!(paths(&named("https://sso.test")), [OAUTH, OPENID]);
        let tenant = named("https://sso.test:443/tenant/");
        assert_eq!(
            paths(&tenant),
            [
                "/.well-known/oauth-authorization-server/tenant",
                "/.well-known/openid-configuration/tenant",
                "/tenant/.well-known/openid-configuration",
                "/.well-known/oauth-authorization-server",
            ]
        );
        assert_eq!(issuers(&tenant), ["https://sso.test:443/tenant/"; 4]);
        assert_eq!(issuers(&named("/sso")), ["https://mcp.test/sso"; 4]);
    }

    #[test]
    fn the_url_of_the_metadata_may_stand_for_its_issuer() {
        for (name, issuer) in [
            ("https://sso.test:443/.well-known/openid-configuration", "https://sso.test:443"),
            ("https://sso.test/.well-known/oauth-authorization-server/a/b", "https://sso.test/a/b"),
            ("https://sso.test/a/.well-known/oauth-authorization-server/?v=2", "https://sso.test/a"),
        ] {
            assert_eq!(issuers(&named(name)), [issuer]);
        }
    }

    #[test]
    fn a_name_that_is_not_safe_or_implies_no_issuer_is_not_asked() {
        for name in ["http://localhost:9", "http://169.254.1.1", "ftp://sso.test", "https://sso.test/.well-known/x"] {
            assert!(named(name).is_empty(), "{name}");
        }
    }

    #[test]
    fn a_server_that_names_none_is_the_issuer_that_each_location_implies() {
        let own = "https://mcp.test/mcp";
        assert_eq!(issuers(&candidates_for_server(&server())), [own, own, own, "https://mcp.test"]);
    }

    #[test]
    fn an_issuer_may_differ_in_its_path_and_another_origin_must_be_trusted() {
        let check = |issuer, trusted| named("https://sso.test/a")[0].check(issuer, trusted);
        for own in ["https://sso.test/a", "https://sso.test/", "https://sso.test:443/b/"] {
            assert_eq!(check(Some(own), None), Ok(()));
        }
        for other in ["https://other.test/a", "http://sso.test/a", "https://sso.test:8443/a", "sso.test"] {
            assert!(matches!(check(Some(other), None), Err(IssuerError::Other { .. })), "{other}");
            assert!(check(Some(other), Some("https://other.test")).is_err(), "{other}");
            assert_eq!(check(Some(other), Some(other)), Ok(()));
        }
        assert!(matches!(check(None, None), Err(IssuerError::Missing { .. })));
    }
}
