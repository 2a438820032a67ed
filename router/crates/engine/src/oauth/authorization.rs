//! The request that the browser takes to the authorization server, and the answer that it brings back.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use url::Url;

use super::excerpt;
use super::metadata::ServerMetadata;

/// The query parameters with which the browser comes back.
pub(super) type Answer = HashMap<String, String>;

/// The random values of one login.
pub(super) struct LoginSecrets {
    /// Comes back with the answer, and so shows that the answer belongs to this login.
    pub(super) state: String,
    /// Goes only to the token endpoint, so that a stolen code is worthless (PKCE, RFC 7636).
    pub(super) code_verifier: String,
}

pub(super) struct AuthorizationRequest<'a> {
    pub(super) client_id: &'a str,
    pub(super) redirect_uri: &'a str,
    pub(super) scopes: &'a [String],
    pub(super) resource: &'a str,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AnswerError {
    #[error("the answer came from another authorization server")]
    OtherIssuer,
    #[error("the answer does not name its authorization server, as was promised")]
    NoIssuer,
    #[error("the authorization server refused ({})", excerpt(.reason))]
    Refused { reason: String },
}

impl LoginSecrets {
    pub(super) fn new() -> Result<Self, getrandom::Error> {
        Ok(Self { state: random_text::<16>()?, code_verifier: random_text::<32>()? })
    }
}

impl AuthorizationRequest<'_> {
    /// Returns the URL that the user must open. The endpoint's own query is kept.
    pub(super) fn url(&self, mut endpoint: Url, secrets: &LoginSecrets) -> Url {
        let code_challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(&secrets.code_verifier));
        endpoint.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", self.client_id),
            ("state", &secrets.state),
            ("code_challenge", &code_challenge),
            ("code_challenge_method", "S256"),
            ("redirect_uri", self.redirect_uri),
        ]);
        if !self.scopes.is_empty() {
            endpoint.query_pairs_mut().append_pair("scope", &self.scopes.join(" "));
        }
        endpoint.query_pairs_mut().append_pair("resource", self.resource);
        endpoint
    }
}

/// Returns the authorization code. The issuer is checked first (RFC 9207), so that another server's code is never
/// sent to this one, and its error is never shown as this one's.
pub(super) fn code_in<'a>(answer: &'a Answer, metadata: &ServerMetadata) -> Result<&'a str, AnswerError> {
    match (answer.get("iss"), &metadata.issuer) {
        (Some(named), Some(expected)) if named != expected => return Err(AnswerError::OtherIssuer),
        (None, _) if metadata.names_issuer_in_answers() => return Err(AnswerError::NoIssuer),
        _ => {}
    }
    if let Some(code) = answer.get("code") {
        return Ok(code);
    }
    let parts: Vec<_> = ["error", "error_description"].into_iter().filter_map(|key| answer.get(key).cloned()).collect();
    Err(AnswerError::Refused { reason: parts.join(": ") })
}

fn random_text<const BYTES: usize>() -> Result<String, getrandom::Error> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_url_has_the_code_challenge_of_the_example_in_rfc_7636() {
        let secrets =
            LoginSecrets { state: "s".into(), code_verifier: "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk".into() };
        let scopes = ["a".to_owned(), "b".to_owned()];
        let request = AuthorizationRequest { client_id: "c&d", redirect_uri: "back", scopes: &scopes, resource: "r" };
        let endpoint = Url::parse("https://sso.test/a?v=2").unwrap();
        assert_eq!(
            request.url(endpoint.clone(), &secrets).as_str(),
            "https://sso.test/a?v=2&response_type=code&client_id=c%26d&state=s\
            &code_challenge=E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM&code_challenge_method=S256\
            &redirect_uri=back&scope=a+b&resource=r"
        );
        assert!(!AuthorizationRequest { scopes: &[], ..request }.url(endpoint, &secrets).as_str().contains("scope"));
    }

    #[test]
    fn each_login_has_secrets_of_its_own() {
        let first = LoginSecrets::new().unwrap();
        let second = LoginSecrets::new().unwrap();
        assert_ne!(first.state, second.state);
        assert_ne!(first.code_verifier, second.code_verifier);
        assert_eq!(first.code_verifier.len(), 43);
    }

    #[test]
    fn the_issuer_of_an_answer_is_checked_before_its_code_or_error() {
        let code = |query: &str, is_promised: bool| {
            let members = json!({"issuer": "sso", "authorization_response_iss_parameter_supported": is_promised});
            let answer = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
            code_in(&answer, &ServerMetadata::with(members)).map(str::to_owned)
        };
        assert_eq!(code("code=c", false).unwrap(), "c");
        assert_eq!(code("code=c&iss=sso", true).unwrap(), "c");
        assert_eq!(code("code=c", true), Err(AnswerError::NoIssuer));
        assert_eq!(code("code=c&iss=sso/", false), Err(AnswerError::OtherIssuer));
        assert_eq!(code("error=no&iss=other", false), Err(AnswerError::OtherIssuer));
        let refusal = code("error=access_denied&error_description=not%0Anow", false).unwrap_err();
        assert_eq!(refusal.to_string(), "the authorization server refused (access_denied: not now)");
    }
}
