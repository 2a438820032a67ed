//! Asks a token endpoint for tokens.

use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;
use url::form_urlencoded;

use crate::store::tokens::Grant;
use crate::web::RequestError;
use tool_guardian_core::text;

const TIMEOUT: Duration = Duration::from_secs(30);
const REFRESH_EARLY_SECONDS: i64 = 60;

#[derive(Debug, thiserror::Error)]
pub enum ExchangeError {
    /// Only a new login helps. After the other errors, the same request may succeed later.
    #[error("the authorization server refused ({})", text::clip(.code, 60))]
    Refused { status: StatusCode, code: String },
    #[error("the authorization server could not be used: it answered HTTP {status} with no token")]
    NoToken { status: StatusCode },
    #[error("the authorization server could not be used: {0}")]
    Unreachable(RequestError),
}

/// Where a token request carries the client's secret.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum SecretPlace {
    Header,
    /// Some servers find the client by the body, and then check the header. Others refuse a request with both.
    HeaderWithIdInBody,
    Body,
}

/// Does what [`exchange`] does, with the secret in each of the `places` until the server knows the client. The grant
/// records the place that worked.
pub(super) async fn first_exchange(
    client: &reqwest::Client,
    grant: Grant,
    places: &[SecretPlace],
    fields: &[(&str, &str)],
) -> Result<Grant, ExchangeError> {
    let mut last_refusal = None;
    for place in places {
        let posts_secret = *place == SecretPlace::Body;
        let repeats_client_id = *place == SecretPlace::HeaderWithIdInBody;
        match exchange(client, Grant { posts_secret, repeats_client_id, ..grant.clone() }, fields).await {
            Err(error) if error.may_be_about_the_client() => last_refusal = Some(error),
            outcome => return outcome,
        }
    }
    match last_refusal {
        Some(error) => Err(error),
        None => exchange(client, grant, fields).await,
    }
}

impl ExchangeError {
    /// A server checks the client before the code, so after such a refusal the code is still unused.
    fn may_be_about_the_client(&self) -> bool {
        let codes = ["invalid_client", "unauthorized_client", "invalid_request"];
        matches!(self, Self::Refused { code, .. } if codes.contains(&code.as_str()))
    }
}

/// Returns `grant` with new tokens. `fields` are those of the kind of grant, such as `code` or `refresh_token`.
pub(super) async fn exchange(
    client: &reqwest::Client,
    grant: Grant,
    fields: &[(&str, &str)],
) -> Result<Grant, ExchangeError> {
    let sent = request(client, &grant, fields).send().await;
    let response = sent.map_err(|error| ExchangeError::Unreachable(error.into()))?;
    let status = response.status();
    // A body that is not JSON is reported by its status.
    let reply: Value = response.json().await.unwrap_or_default();
    with_tokens(grant, status, &reply, chrono::Utc::now().timestamp())
}

fn request(client: &reqwest::Client, grant: &Grant, fields: &[(&str, &str)]) -> RequestBuilder {
    let mut request = client.post(&grant.token_endpoint).timeout(TIMEOUT);
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.extend_pairs(fields);
    if let Some(resource) = &grant.resource {
        form.append_pair("resource", resource);
    }
    match &grant.client_secret {
        Some(secret) if grant.posts_secret => {
            form.append_pair("client_id", &grant.client_id).append_pair("client_secret", secret);
        }
        Some(secret) => {
            request = request.basic_auth(form_encoded(&grant.client_id), Some(form_encoded(secret)));
            if grant.repeats_client_id {
                form.append_pair("client_id", &grant.client_id);
            }
        }
        None => {
            form.append_pair("client_id", &grant.client_id);
        }
    }
    request
        .header(ACCEPT, "application/json")
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        .body(form.finish())
}

/// Any status of success counts, and the expiry is optional. `now` is in Unix time.
fn with_tokens(grant: Grant, status: StatusCode, reply: &Value, now: i64) -> Result<Grant, ExchangeError> {
    let member = |key: &str| reply[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let may_pass = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
    let access_token = match (member("access_token"), member("error")) {
        (Some(token), _) if status.is_success() => token,
        (_, Some(code)) if !may_pass => return Err(ExchangeError::Refused { status, code }),
        _ => return Err(ExchangeError::NoToken { status }),
    };
    let lifetime = reply["expires_in"].as_i64().or_else(|| member("expires_in")?.parse().ok());
    let refresh_at = match lifetime {
        Some(seconds) if seconds > 0 => Some(now.saturating_add(seconds - REFRESH_EARLY_SECONDS.min(seconds / 2))),
        _ => None,
    };
    Ok(Grant { access_token, refresh_token: member("refresh_token").or(grant.refresh_token), refresh_at, ..grant })
}

fn form_encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(status: u16, reply: Value) -> Result<Grant, ExchangeError> {
        let grant = Grant { refresh_token: Some("old".to_owned()), ..Grant::default() };
        with_tokens(grant, StatusCode::from_u16(status).unwrap(), &reply, 1_000)
    }

    #[test]
    fn a_token_is_refreshed_a_little_before_it_expires() {
        let refresh_at =
            |lifetime: Value| read(200, json!({"access_token": "a", "expires_in": lifetime})).unwrap().refresh_at;
        assert_eq!(refresh_at(json!(3_600)), Some(4_540));
        assert_eq!(refresh_at(json!("10")), Some(1_005));
        assert_eq!(refresh_at(json!(0)), None);
    }

    #[test]
    fn the_refresh_token_is_kept_unless_there_is_a_new_one() {
        let kept = |token: &str| read(201, json!({"access_token": "a", "refresh_token": token})).unwrap().refresh_token;
        assert_eq!(kept("").unwrap(), "old");
        assert_eq!(kept("new").unwrap(), "new");
    }

    #[test]
    fn only_an_oauth_error_from_a_working_server_is_final() {
        let error = json!({"error": "invalid_grant"});
        assert!(matches!(read(400, error.clone()), Err(ExchangeError::Refused { .. })));
        assert!(matches!(read(200, error.clone()), Err(ExchangeError::Refused { .. })));
        assert!(matches!(read(429, error.clone()), Err(ExchangeError::NoToken { .. })));
        assert!(matches!(read(503, error), Err(ExchangeError::NoToken { .. })));
        assert!(matches!(read(400, json!({"access_token": "a"})), Err(ExchangeError::NoToken { .. })));
    }
}
