//! Asks a token endpoint for tokens.

use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde_json::Value;
use url::form_urlencoded;

use crate::store::tokens::Grant;
use crate::web;

const PATIENCE: Duration = Duration::from_secs(30);
const REFRESH_EARLY_SECONDS: i64 = 60;

#[derive(Debug, thiserror::Error)]
pub(super) enum Denied {
    /// Only a new login helps.
    #[error("the authorization server refused ({0})")]
    ForGood(String),
    #[error("the authorization server could not be used: {0}")]
    ForNow(String),
}

/// `grant` with new tokens. Any status of success counts, and an expiry is optional.
pub(super) async fn exchange(client: &reqwest::Client, grant: Grant, fields: &[(&str, &str)]) -> Result<Grant, Denied> {
    let mut request = client.post(&grant.token_endpoint).timeout(PATIENCE);
    let mut fields = fields.to_vec();
    fields.extend(grant.resource.as_deref().map(|resource| ("resource", resource)));
    match &grant.client_secret {
        Some(secret) if !grant.posts_secret => {
            request = request.basic_auth(encoded(&grant.client_id), Some(encoded(secret)))
        }
        secret => {
            fields.push(("client_id", &grant.client_id));
            fields.extend(secret.as_deref().map(|secret| ("client_secret", secret)));
        }
    }
    let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    let request = request.header(ACCEPT, "application/json").header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    let response = request.body(form).send().await.map_err(|error| Denied::ForNow(web::cause(error)))?;
    let status = response.status();
    let reply: Value = response.json().await.unwrap_or_default();
    let text = |key: &str| reply[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let Some(access_token) = text("access_token").filter(|_| status.is_success()) else {
        return Err(match text("error").filter(|_| !status.is_server_error() && status != 429) {
            Some(code) => Denied::ForGood(crate::text::clip(&code, 60).into_owned()),
            None => Denied::ForNow(format!("it answered HTTP {status} with no token")),
        });
    };
    let lifetime =
        reply["expires_in"].as_i64().or_else(|| text("expires_in")?.parse().ok()).filter(|seconds| *seconds > 0);
    let refresh_in = lifetime.map(|seconds| seconds - REFRESH_EARLY_SECONDS.min(seconds / 2));
    Ok(Grant {
        access_token,
        refresh_token: text("refresh_token").or(grant.refresh_token),
        refresh_at: refresh_in.map(|seconds| chrono::Utc::now().timestamp().saturating_add(seconds)),
        ..grant
    })
}

fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
