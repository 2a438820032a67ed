//! The steps of a login: the authorization code flow with PKCE.

use std::io;
use std::time::Duration;

use reqwest::header::ACCEPT;
use serde_json::json;

use super::authorization::{self, AnswerError, AuthorizationRequest, LoginSecrets};
use super::callback::{Callback, CallbackError};
use super::discovery::{Discovered, DiscoveryError, discover};
use super::exchange::{ExchangeError, first_exchange};
use super::metadata::MetadataError;
use super::registration::{self, RegistrationError};
use super::{Challenge, scopes};
use crate::config::{OAuth, Remote};
use crate::store::tokens::{Grant, StoredLogin};
use crate::web::{self, ClientError, ClientOptions, RequestError};
use crate::{tasks, wire};

const WAIT_FOR_SERVER: Duration = Duration::from_secs(30);

/// Each message is whole: it includes that of its cause.
#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("cannot reach {origin}: {cause}")]
    Unreachable { origin: String, cause: RequestError },
    #[error("cannot find its authorization server: {0}")]
    Discovery(DiscoveryError),
    #[error(transparent)]
    Metadata(#[from] MetadataError),
    #[error(transparent)]
    Callback(#[from] CallbackError),
    #[error(r#"cannot register as a client; give the entry "oauth": {{"clientId": "…"}}: {0}"#)]
    Registration(RegistrationError),
    #[error("the system gave no random numbers: {0}")]
    NoRandomness(getrandom::Error),
    #[error("{0}")]
    NotShown(io::Error),
    #[error(transparent)]
    Answer(#[from] AnswerError),
    #[error(transparent)]
    Exchange(#[from] ExchangeError),
    #[error("cannot store the tokens: {0}")]
    NotStored(io::Error),
}

/// Logs in and stores the tokens. `show` is given the URL that the user must open.
pub async fn login(
    remote: &Remote,
    settings: &OAuth,
    show: impl FnOnce(&str) -> io::Result<()>,
) -> Result<(), LoginError> {
    let client = web::client(ClientOptions::for_remote_server())?;
    let file = remote.tokens.clone();
    let stored = tasks::blocking(move || file.read()).await;
    let fresh = fresh_challenge(&client, remote).await?;
    let required_scopes = required_scopes(settings, &stored, fresh.as_ref());
    let challenge = fresh.or_else(|| stored.challenge.as_deref().map(Challenge::parse));

    let Discovered { metadata, resource, suggested_scopes } =
        discover(&remote.url, challenge.as_ref(), settings.issuer.as_deref()).await.map_err(LoginError::Discovery)?;
    let endpoint = metadata.usable_authorization_endpoint()?;
    let callback = Callback::listen(settings).await?;
    let redirect_uri = callback.redirect_uri.clone();
    // A client may ask only for the scopes with which it was registered.
    let scopes = scopes::to_request(&required_scopes, &suggested_scopes, &metadata);
    let identity = match registration::configured(settings, &metadata) {
        Some(identity) => identity,
        None => registration::register(&remote.url, &metadata, &redirect_uri, &scopes)
            .await
            .map_err(LoginError::Registration)?,
    };

    let scopes = scopes::for_client(scopes, identity.scope.as_deref());
    let secrets = LoginSecrets::new().map_err(LoginError::NoRandomness)?;
    let request = AuthorizationRequest {
        client_id: &identity.client_id,
        redirect_uri: &redirect_uri,
        scopes: &scopes,
        resource: &resource,
    };
    show(request.url(endpoint, &secrets).as_str()).map_err(LoginError::NotShown)?;
    let answer = callback.answer(&secrets.state).await?;

    let fields = [
        ("grant_type", "authorization_code"),
        ("code", authorization::code_in(&answer, &metadata)?),
        ("redirect_uri", &redirect_uri),
        ("code_verifier", &secrets.code_verifier),
    ];
    let places = identity.secret_places(&metadata);
    let without_tokens = Grant {
        token_endpoint: metadata.token_endpoint,
        resource: Some(resource),
        client_id: identity.client_id,
        client_secret: identity.client_secret,
        scopes,
        ..Grant::default()
    };
    let grant = first_exchange(&client, without_tokens, places, &fields).await?;
    let file = remote.tokens.clone();
    tasks::blocking(move || file.replace(grant)).await.map_err(LoginError::NotStored)
}

/// Returns the server's challenge to a request without a token.
async fn fresh_challenge(client: &reqwest::Client, remote: &Remote) -> Result<Option<Challenge>, LoginError> {
    let request = if remote.is_sse {
        client.get(remote.url.clone())
    } else {
        let params =
            json!({"protocolVersion": wire::LATEST_REVISION, "capabilities": {}, "clientInfo": wire::implementation()});
        let initialize = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
        client.post(remote.url.clone()).json(&initialize)
    };
    let request = request.headers(remote.headers.clone()).header(ACCEPT, "application/json, text/event-stream");
    match request.timeout(WAIT_FOR_SERVER).send().await {
        Ok(response) => Ok(Challenge::of(response.headers())),
        Err(error) => Err(LoginError::Unreachable { origin: web::origin(&remote.url), cause: error.into() }),
    }
}

/// The scopes of the last login are asked for again, so that gaining one scope does not lose another.
fn required_scopes(settings: &OAuth, stored: &StoredLogin, fresh: Option<&Challenge>) -> Vec<String> {
    let granted = stored.grant.as_ref().map(|grant| grant.scopes.as_slice()).unwrap_or_default();
    let demanded_earlier = Challenge::parse(stored.challenge.as_deref().unwrap_or_default()).scopes();
    let demanded_now = fresh.map(Challenge::scopes).unwrap_or_default();
    scopes::union(&[&settings.scopes, granted, &demanded_earlier, &demanded_now])
}
