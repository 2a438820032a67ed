//! Gets the client ID for a login: a configured one, the URL of a client metadata document, or a new one (RFC 7591).

use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::excerpt;
use super::exchange::SecretPlace;
use super::fetch::{self, FetchError, Fetcher};
use super::metadata::ServerMetadata;
use crate::config::OAuth;
use crate::web::{ClientError, Redirects};

const CLIENT_NAME: &str = "Tool Guardian";

#[derive(Default, Deserialize)]
pub(super) struct ClientIdentity {
    pub(super) client_id: String,
    pub(super) client_secret: Option<String>,
    /// The scopes that registration allowed, with spaces between them.
    #[serde(default, deserialize_with = "text_or_nothing")]
    pub(super) scope: Option<String>,
    /// Registration may answer with another method than the one asked for, and its answer counts.
    token_endpoint_auth_method: Option<String>,
}

impl ClientIdentity {
    /// Returns the places in which to try the secret, in order. A client without a secret has none.
    pub(super) fn secret_places(&self, metadata: &ServerMetadata) -> &'static [SecretPlace] {
        use SecretPlace::{Body, Header, HeaderWithIdInBody};
        match self.token_endpoint_auth_method.as_deref() {
            _ if self.client_secret.is_none() => &[],
            Some("client_secret_post") => &[Body],
            Some("client_secret_basic") => &[Header, HeaderWithIdInBody],
            _ if metadata.takes_secret_in_body_only() => &[Body],
            _ => &[Header, Body, HeaderWithIdInBody],
        }
    }
}

/// Some servers answer with a list of scopes, which must not spoil the registration.
fn text_or_nothing<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(serde_json::Value::deserialize(deserializer)?.as_str().map(str::to_owned))
}

#[derive(Debug, thiserror::Error)]
pub enum RegistrationError {
    #[error("the authorization server does not offer registration")]
    NotOffered,
    #[error("the authorization server's registration endpoint is no URL")]
    MalformedEndpoint,
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Fetch(#[from] FetchError),
    #[error("the authorization server answered HTTP {status}: {}", excerpt(.body))]
    Refused { status: StatusCode, body: String },
    #[error("the authorization server answered HTTP {status} with no client ID")]
    NoClientId { status: StatusCode },
    #[error("the authorization server wants the client to authenticate by {}, which the router cannot", excerpt(.0))]
    UnknownMethod(String),
}

/// Returns the identity that the server's entry provides, if the authorization server can take it.
pub(super) fn configured(settings: &OAuth, metadata: &ServerMetadata) -> Option<ClientIdentity> {
    let client_id = match (&settings.client_id, &settings.client_metadata_url) {
        (Some(id), _) => id.clone(),
        (None, Some(url)) if metadata.takes_client_metadata_documents() => url.clone(),
        _ => return None,
    };
    Some(ClientIdentity { client_id, client_secret: settings.client_secret.clone(), ..ClientIdentity::default() })
}

/// Registers as a public client if that is offered. The authorization server may give a secret all the same.
pub(super) async fn register(
    server: &Url,
    metadata: &ServerMetadata,
    redirect_uri: &str,
    scopes: &[String],
) -> Result<ClientIdentity, RegistrationError> {
    let endpoint = metadata.registration_endpoint.as_deref().ok_or(RegistrationError::NotOffered)?;
    let endpoint = Url::parse(endpoint).map_err(|_| RegistrationError::MalformedEndpoint)?;
    let mut request = json!({
        "client_name": CLIENT_NAME,
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "token_endpoint_auth_method": metadata.preferred_method(),
        "response_types": ["code"],
        // An OpenID provider assumes a web application, which may not redirect to loopback.
        "application_type": "native",
    });
    if !scopes.is_empty() {
        request["scope"] = scopes.join(" ").into();
    }
    let response = Fetcher::new(server, Redirects::Anywhere)?.post(endpoint, &request).await?;
    read_answer(response.status(), &fetch::body(response).await?)
}

fn read_answer(status: StatusCode, body: &[u8]) -> Result<ClientIdentity, RegistrationError> {
    if !status.is_success() {
        return Err(RegistrationError::Refused { status, body: String::from_utf8_lossy(body).into_owned() });
    }
    let identity: ClientIdentity =
        serde_json::from_slice(body).map_err(|_| RegistrationError::NoClientId { status })?;
    let client_secret = match identity.token_endpoint_auth_method.as_deref() {
        Some("none") => None,
        // Some servers give a public client an empty secret, and then refuse it as a password.
        None | Some("client_secret_basic" | "client_secret_post") => {
            identity.client_secret.filter(|secret| !secret.is_empty())
        }
        Some(other) => return Err(RegistrationError::UnknownMethod(other.to_owned())),
    };
    Ok(ClientIdentity { client_secret, ..identity })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_configured_id_comes_before_a_document_which_the_server_must_take() {
        let chosen = |client_id: Option<&str>, takes_documents: bool| {
            let settings = OAuth {
                client_id: client_id.map(str::to_owned),
                client_metadata_url: Some("https://app.test/client.json".to_owned()),
                ..OAuth::default()
            };
            let metadata = ServerMetadata::with(json!({"client_id_metadata_document_supported": takes_documents}));
            configured(&settings, &metadata).map(|identity| identity.client_id)
        };
        assert_eq!(chosen(Some("mine"), true).unwrap(), "mine");
        assert_eq!(chosen(None, true).unwrap(), "https://app.test/client.json");
        assert_eq!(chosen(None, false), None);
    }

    #[test]
    fn an_empty_secret_is_no_secret() {
        let secret = |body: &str| read_answer(StatusCode::CREATED, body.as_bytes()).unwrap().client_secret;
        assert_eq!(secret(r#"{"client_id": "a", "client_secret": ""}"#), None);
        assert_eq!(secret(r#"{"client_id": "a", "client_secret": "s"}"#).unwrap(), "s");
    }

    #[test]
    fn a_refusal_has_its_status_and_stays_on_one_line() {
        let error = read_answer(StatusCode::FORBIDDEN, b"not\nallowed").err().unwrap();
        assert_eq!(error.to_string(), "the authorization server answered HTTP 403 Forbidden: not allowed");
        assert!(matches!(read_answer(StatusCode::OK, b"{}"), Err(RegistrationError::NoClientId { .. })));
    }
}
