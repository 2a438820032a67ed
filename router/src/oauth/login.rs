//! The authorization code flow with PKCE. rmcp finds the authorization server, registers, and words the request.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rmcp::transport::auth::{
    AuthorizationManager, AuthorizationMetadata, AuthorizationRequest, AuthorizationSession, InMemoryStateStore,
    StateStore, WWWAuthenticateParams,
};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::timeout;
use url::Url;

use super::exchange::exchange;
use crate::config::{OAuth, Remote};
use crate::store::tokens::Grant;
use crate::{text, web, wire};

const CLIENT_NAME: &str = "Tool Guardian";
const WAIT_FOR_USER: Duration = Duration::from_secs(600);
const WAIT_FOR_SERVER: Duration = Duration::from_secs(30);

type Query = HashMap<String, String>;

/// `show` is given the address that the user must open.
pub(crate) async fn login(remote: &Remote, settings: &OAuth, show: impl FnOnce(&str) -> Result<()>) -> Result<()> {
    let (client, stored) = (web::client().map_err(|cause| anyhow!(cause))?, remote.tokens.read());
    let challenge = fresh_challenge(&client, remote).await?.or(stored.challenge.clone());
    let mut manager = AuthorizationManager::new_allowing_private_addresses(remote.url.clone()).await?;
    let metadata = manager
        .resolve_metadata_from_challenge(challenge.as_deref())
        .await
        .context("cannot find its authorization server")?
        .metadata;
    let states = InMemoryStateStore::new();
    manager.set_metadata(metadata.clone());
    manager.set_state_store(states.clone());

    let demanded = [&stored.challenge, &challenge]
        .into_iter()
        .flatten()
        .filter_map(|header| WWWAuthenticateParams::parse(header, &remote.url).scope);
    let granted = stored.grant.into_iter().flat_map(|grant| grant.scopes);
    let mut scopes = Vec::new();
    for scope in settings
        .scopes
        .iter()
        .cloned()
        .chain(granted)
        .chain(demanded)
        .flat_map(|list| list.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
    {
        if !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }

    let (listener, redirect) = listen(settings).await?;
    let (client_id, client_secret) = identify(&mut manager, &metadata, settings, &redirect, &scopes).await?;
    let request = AuthorizationRequest::new(&redirect)
        .with_preregistered_client(&client_id)
        .with_scopes(scopes)
        .with_initial_scope_selection();
    let address = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?.auth_url;
    let asked = query_of(&address);
    let state = asked.get("state").context("the request has no state")?;
    let kept = states.load(state).await?.context("the request has no PKCE verifier")?;
    show(&address)?;

    let answer = timeout(WAIT_FOR_USER, callback(listener, state))
        .await
        .context("the login was not finished within 10 minutes")??;
    match (answer.get("iss"), &kept.expected_issuer) {
        (Some(given), Some(expected)) => {
            ensure!(given == expected, "the answer came from another authorization server")
        }
        (None, _) => {
            ensure!(!kept.require_issuer, "the answer does not name its authorization server, as was promised")
        }
        (Some(_), None) => {}
    }
    let Some(code) = answer.get("code") else {
        let reason = ["error", "error_description"]
            .into_iter()
            .filter_map(|key| answer.get(key).cloned())
            .collect::<Vec<_>>()
            .join(": ");
        bail!("the authorization server refused ({})", text::clip(&text::one_line(&reason), 300));
    };
    let methods =
        metadata.additional_fields.get("token_endpoint_auth_methods_supported").and_then(|methods| methods.as_array());
    let allows = |method: &str| methods.is_some_and(|methods| methods.iter().any(|listed| listed == method));
    let grant = Grant {
        token_endpoint: metadata.token_endpoint.clone(),
        resource: asked.get("resource").cloned(),
        client_id,
        client_secret,
        posts_secret: allows("client_secret_post") && !allows("client_secret_basic"),
        scopes: kept.requested_scopes.clone(),
        ..Grant::default()
    };
    let fields = [
        ("grant_type", "authorization_code"),
        ("code", code),
        ("redirect_uri", &redirect),
        ("code_verifier", &kept.pkce_verifier),
    ];
    let grant = exchange(&client, grant, &fields).await?;
    let _lock = remote.tokens.lock()?;
    remote.tokens.write(Some(grant), None).context("cannot store the tokens")
}

/// What the server says to a request without a token.
async fn fresh_challenge(client: &reqwest::Client, remote: &Remote) -> Result<Option<String>> {
    let params =
        json!({"protocolVersion": wire::LATEST_REVISION, "capabilities": {}, "clientInfo": wire::implementation()});
    let initialize = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    let request =
        if remote.is_sse { client.get(remote.url.clone()) } else { client.post(remote.url.clone()).json(&initialize) };
    let request = request.headers(remote.headers.clone()).header("accept", "application/json, text/event-stream");
    let response = request
        .timeout(WAIT_FOR_SERVER)
        .send()
        .await
        .map_err(|error| anyhow!("cannot reach {}: {}", web::origin(&remote.url), web::cause(error)))?;
    Ok(response.headers().get("www-authenticate").and_then(|header| header.to_str().ok()).map(str::to_owned))
}

/// A configured client first, then a metadata document, then registration.
async fn identify(
    manager: &mut AuthorizationManager,
    metadata: &AuthorizationMetadata,
    settings: &OAuth,
    redirect: &str,
    scopes: &[String],
) -> Result<(String, Option<String>)> {
    let takes_documents = metadata.additional_fields.get("client_id_metadata_document_supported") == Some(&json!(true));
    if let Some(id) = settings.client_id.clone().or(settings.client_metadata_url.clone().filter(|_| takes_documents)) {
        return Ok((id, settings.client_secret.clone()));
    }
    let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
    let registered = manager.register_client(CLIENT_NAME, redirect, &scopes).await;
    let registered = registered.context(r#"cannot register as a client; give the entry "oauth": {"clientId": "…"}"#)?;
    Ok((registered.client_id, registered.client_secret))
}

async fn listen(settings: &OAuth) -> Result<(TcpListener, String)> {
    let configured =
        settings.redirect_uri.as_ref().map(|uri| Url::parse(uri)).transpose().context("oauth.redirectUri is no URL")?;
    let port = configured.as_ref().and_then(Url::port).or(settings.callback_port).unwrap_or(0);
    let listener = TcpListener::bind(("127.0.0.1", port))
        .await
        .with_context(|| format!("cannot listen on port {port} for the browser"))?;
    // Clients that take a `callbackPort` have it registered under this name.
    let host = if settings.callback_port.is_some() { "localhost" } else { "127.0.0.1" };
    let own = format!("http://{host}:{}/callback", listener.local_addr()?.port());
    Ok((listener, settings.redirect_uri.clone().unwrap_or(own)))
}

/// Waits for the browser. It also opens idle connections and asks for icons, and other pages may knock.
async fn callback(listener: TcpListener, state: &str) -> Result<Query> {
    let (found, mut answers) = mpsc::channel(1);
    loop {
        tokio::select! {
            accepted = listener.accept() => drop(tokio::spawn(greet_browser(accepted?.0, state.to_owned(), found.clone()))),
            Some(answer) = answers.recv() => return Ok(answer),
        }
    }
}

async fn greet_browser(mut stream: TcpStream, state: String, found: mpsc::Sender<Query>) -> std::io::Result<()> {
    let mut lines = BufReader::new((&mut stream).take(64 * 1024)).lines();
    let first = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|line| !line.is_empty()) {}
    let answer = query_of(first.split(' ').nth(1).unwrap_or_default());
    let is_ours = answer.get("state") == Some(&state);
    let (status, page) = if is_ours {
        ("200 OK", "You can close this page. The terminal shows the result.")
    } else {
        ("400 Bad Request", "This is not the login that was started.")
    };
    let head = format!(
        "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
        page.len()
    );
    let written = stream.write_all((head + page).as_bytes()).await;
    if is_ours {
        let _ = found.send(answer).await;
    }
    written
}

fn query_of(address: &str) -> Query {
    url::form_urlencoded::parse(address.split_once('?').unwrap_or_default().1.as_bytes()).into_owned().collect()
}
