//! What an authorization server says about itself (RFC 8414).

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::with_path;

#[derive(Default, Deserialize)]
pub(super) struct ServerMetadata {
    pub(super) issuer: Option<String>,
    pub(super) authorization_endpoint: String,
    pub(super) token_endpoint: String,
    pub(super) registration_endpoint: Option<String>,
    scopes_supported: Option<Vec<String>>,
    response_types_supported: Option<Vec<String>>,
    code_challenge_methods_supported: Option<Vec<String>>,
    // A value of the wrong type in one of these three counts as absent, and does not spoil the document.
    #[serde(default)]
    token_endpoint_auth_methods_supported: Value,
    #[serde(default)]
    client_id_metadata_document_supported: Value,
    #[serde(default)]
    authorization_response_iss_parameter_supported: Value,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum MetadataError {
    #[error("the authorization server does not offer the authorization code flow")]
    NoCodeFlow,
    #[error("the authorization server does not offer PKCE with S256")]
    NoPkce,
    #[error("the authorization server's {0} endpoint is no URL")]
    MalformedEndpoint(&'static str),
}

impl ServerMetadata {
    /// Returns the endpoints that revision 2025-03-26 of MCP prescribes for a server that publishes no metadata.
    pub(super) fn default_for(server: &Url) -> Self {
        Self {
            authorization_endpoint: with_path(server, "/authorize").into(),
            token_endpoint: with_path(server, "/token").into(),
            registration_endpoint: Some(with_path(server, "/register").into()),
            ..Self::default()
        }
    }

    /// Returns the authorization endpoint if a login can succeed. Many servers that do PKCE list no methods, so only
    /// a list that lacks what is needed is refused.
    pub(super) fn usable_authorization_endpoint(&self) -> Result<Url, MetadataError> {
        if lists(&self.response_types_supported, "code") == Some(false) {
            return Err(MetadataError::NoCodeFlow);
        }
        if lists(&self.code_challenge_methods_supported, "S256") == Some(false) {
            return Err(MetadataError::NoPkce);
        }
        Url::parse(&self.token_endpoint).map_err(|_| MetadataError::MalformedEndpoint("token"))?;
        Url::parse(&self.authorization_endpoint).map_err(|_| MetadataError::MalformedEndpoint("authorization"))
    }

    pub(super) fn offers_scope(&self, scope: &str) -> bool {
        lists(&self.scopes_supported, scope) == Some(true)
    }

    pub(super) fn takes_secret_in_body_only(&self) -> bool {
        self.lists_method("client_secret_post") && !self.lists_method("client_secret_basic")
    }

    /// Returns the way to authenticate that registration asks for: none, unless the server lists only others.
    pub(super) fn preferred_method(&self) -> &'static str {
        let methods = ["none", "client_secret_post", "client_secret_basic"];
        methods.into_iter().find(|method| self.lists_method(method)).unwrap_or("none")
    }

    fn lists_method(&self, method: &str) -> bool {
        self.token_endpoint_auth_methods_supported.as_array().is_some_and(|methods| methods.contains(&method.into()))
    }

    pub(super) fn takes_client_metadata_documents(&self) -> bool {
        self.client_id_metadata_document_supported == true
    }

    /// Tells whether the server promises to name itself in its answer to the browser (RFC 9207).
    pub(super) fn names_issuer_in_answers(&self) -> bool {
        self.authorization_response_iss_parameter_supported == true
    }
}

/// Returns `None` if there is no list.
fn lists(list: &Option<Vec<String>>, wanted: &str) -> Option<bool> {
    Some(list.as_ref()?.iter().any(|item| item == wanted))
}

#[cfg(test)]
impl ServerMetadata {
    /// Returns valid metadata with these members added or replaced.
    pub(super) fn with(mut members: Value) -> Self {
        for (name, url) in
            [("authorization_endpoint", "https://sso.test/a?v=2"), ("token_endpoint", "https://sso.test/t")]
        {
            members.as_object_mut().unwrap().entry(name).or_insert(url.into());
        }
        serde_json::from_value(members).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_server_that_rules_out_the_flow_is_refused() {
        let error = |members| ServerMetadata::with(members).usable_authorization_endpoint().err();
        assert_eq!(error(json!({})), None);
        assert_eq!(error(json!({"code_challenge_methods_supported": ["plain", "S256"]})), None);
        assert_eq!(error(json!({"code_challenge_methods_supported": ["plain"]})), Some(MetadataError::NoPkce));
        assert_eq!(error(json!({"response_types_supported": ["token"]})), Some(MetadataError::NoCodeFlow));
        assert_eq!(error(json!({"token_endpoint": "/t"})), Some(MetadataError::MalformedEndpoint("token")));
    }

    #[test]
    fn the_secret_goes_in_the_body_only_if_the_header_is_not_offered() {
        let in_body = |methods: Value| {
            ServerMetadata::with(json!({"token_endpoint_auth_methods_supported": methods})).takes_secret_in_body_only()
        };
        assert!(in_body(json!(["none", "client_secret_post"])));
        assert!(!in_body(json!(["client_secret_basic", "client_secret_post"])));
        assert!(!in_body(json!("client_secret_post")));
    }
}
