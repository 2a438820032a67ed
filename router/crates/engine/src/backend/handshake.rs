//! Finds out which revision a server speaks, and opens the conversation in it.
//!
//! The specification has `server/discover` go first, which is called the probe here. Some older servers ignore it, and
//! some exit or hang on it.

use std::future::pending;
use std::pin::pin;
use std::sync::OnceLock;
use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};
use tool_guardian_core::catalogue::Traits;
use tool_guardian_core::json::{Json, JsonBuf, Object};

use super::connection::own_meta;
use super::{Connection, ServerError, ServerErrorKind, requests};
use crate::clients::ClientCapabilities;
use crate::wire::peer::NoReply;
use crate::wire::{self, RpcError, stateless};

/// A server that has read both the probe and `initialize`, and is silent for this long, has hung on the probe.
const HUNG_AFTER: Duration = Duration::from_secs(2);

/// What the handshake has settled.
pub(super) struct ServerInfo {
    /// Whether the server speaks revision 2026-07-28.
    pub(super) is_stateless: bool,
    pub(super) traits: Traits,
    /// What the server was told that it may ask for.
    pub(super) client_capabilities: ClientCapabilities,
    pub(super) instructions: Option<String>,
    pub(super) declares_tools: bool,
    pub(super) announces_changes: bool,
    pub(super) announces_tool_changes: bool,
    pub(super) runs_tasks: bool,
}

/// How to probe over one transport.
pub(super) struct Probe<F> {
    /// This ends when the server has read what was sent. A slow start is no reason to hurry.
    pub(super) has_been_read: F,
    /// The time from then until `initialize` goes out as well.
    pub(super) patience: Duration,
    /// Whether `has_been_read` is known for a fact, so that silence after it means a hang.
    pub(super) can_detect_hang: bool,
}

/// With no `probe`, `initialize` goes first.
pub(super) async fn run(
    connection: &Connection,
    capabilities: &ClientCapabilities,
    probe: Option<Probe<impl Future>>,
) -> Result<ServerInfo, ServerError> {
    // A newer server that wants a login refuses `initialize` too, and that refusal would hide the cause.
    let login_required = OnceLock::new();
    let discovery = discover(connection, capabilities, &login_required);
    let info = match probe {
        Some(probe) => probe_first(connection, capabilities, probe, discovery).await,
        None => initialize_first(connection, capabilities, discovery).await,
    };
    info.map_err(|error| login_required.into_inner().unwrap_or(error))
}

async fn initialize_first(
    connection: &Connection,
    capabilities: &ClientCapabilities,
    discovery: impl Future<Output = Option<ServerInfo>>,
) -> Result<ServerInfo, ServerError> {
    match initialize(connection, capabilities).await {
        // The server may have moved to the newer revision since it was last seen.
        Err(error) if matches!(error.kind, ServerErrorKind::RpcRefusal { .. }) || error.http_status == Some(400) => {
            unless_hung(discovery).await.ok_or(error)
        }
        info => info,
    }
}

async fn probe_first(
    connection: &Connection,
    capabilities: &ClientCapabilities,
    probe: Probe<impl Future>,
    discovery: impl Future<Output = Option<ServerInfo>>,
) -> Result<ServerInfo, ServerError> {
    let mut discovery = pin!(discovery);
    let patience_ended = async {
        probe.has_been_read.await;
        sleep(probe.patience).await;
    };
    tokio::select! {
        biased;
        info = &mut discovery => return match info {
            Some(info) => Ok(info),
            None => initialize(connection, capabilities).await,
        },
        () = patience_ended => {}
    }
    let hang = async {
        let received = requests::messages_received(connection);
        sleep(HUNG_AFTER).await;
        if !probe.can_detect_hang || requests::messages_received(connection) > received {
            pending::<()>().await;
        }
    };
    // A server that speaks both revisions may hold to either now, and its answer to `initialize` says which.
    tokio::select! {
        () = hang => Err(ServerError::new(ServerErrorKind::Unresponsive, "It answered nothing after server/discover.")),
        info = initialize(connection, capabilities) => match info {
            Ok(info) => Ok(info),
            Err(error) => unless_hung(discovery).await.ok_or(error),
        },
    }
}

async fn unless_hung(discovery: impl Future<Output = Option<ServerInfo>>) -> Option<ServerInfo> {
    timeout(HUNG_AFTER, discovery).await.ok()?
}

/// Returns `None` unless the server speaks revision 2026-07-28.
async fn discover(
    connection: &Connection,
    capabilities: &ClientCapabilities,
    login_required: &OnceLock<ServerError>,
) -> Option<ServerInfo> {
    let params = Object::from_iter([("_meta", own_meta(capabilities).as_json())]).to_json();
    for _ in 0..2 {
        let mut request = connection.peer.request("server/discover", params.as_json());
        request.forbid_cancelling();
        match request.reply().await {
            Ok(Ok(result)) if lists_our_revision(result.as_json().get("supportedVersions")) => {
                return Some(server_info(&result.as_json().members(), capabilities, true));
            }
            Ok(Err(error)) if invites_another_try(&error) => {}
            Err(NoReply::Failed(error)) if error.kind == ServerErrorKind::LoginRequired => {
                login_required.get_or_init(|| error);
                break;
            }
            _ => break,
        }
    }
    None
}

/// A server may refuse our revision and, in the same error, name it as supported.
fn invites_another_try(error: &RpcError) -> bool {
    error.code() == Some(RpcError::UNSUPPORTED_VERSION)
        && lists_our_revision(error.data().and_then(|data| data.get("supported")))
}

fn lists_our_revision(revisions: Option<Json>) -> bool {
    let mut revisions = revisions.and_then(Json::items).into_iter().flatten().filter_map(Json::string);
    revisions.any(|revision| revision == stateless::REVISION)
}

async fn initialize(connection: &Connection, capabilities: &ClientCapabilities) -> Result<ServerInfo, ServerError> {
    let mut revision = wire::LATEST_REVISION;
    // Whatever revision the server answers with, listing and calling work alike.
    let result = loop {
        let mut params = JsonBuf::from(json!({"protocolVersion": revision}));
        params.set("capabilities", capabilities.to_json().as_json());
        params.set("clientInfo", JsonBuf::from(wire::implementation()).as_json());
        match requests::ask(connection, "initialize", params.as_json()).await {
            Ok(result) => break result,
            Err(refusal) => revision = older_revision_named_in(&refusal, revision).ok_or(refusal)?,
        }
    };
    let Some(result) = result.as_json().object() else {
        return Err(ServerError::new(ServerErrorKind::BadReply, "Its answer to initialize is not an object."));
    };
    connection.peer.notify("notifications/initialized", Json::EMPTY_OBJECT);
    Ok(server_info(&result, capabilities, false))
}

/// A server should answer with a revision of its own. Some refuse instead, and name theirs in the error's data or text.
fn older_revision_named_in(refusal: &ServerError, refused: &str) -> Option<&'static str> {
    wire::REVISIONS.into_iter().rev().find(|revision| *revision < refused && refusal.message().contains(revision))
}

fn server_info(result: &Object, client_capabilities: &ClientCapabilities, is_stateless: bool) -> ServerInfo {
    let capabilities = result.object("capabilities").unwrap_or_default();
    let has = |name| capabilities.get(name).is_some_and(Json::is_object);
    let says = |name, flag| capabilities.object(name).is_some_and(|capability| capability.is_true(flag));
    ServerInfo {
        is_stateless,
        traits: Traits {
            needs_handshake: !is_stateless,
            resources: has("resources"),
            subscriptions: says("resources", "subscribe"),
            prompts: has("prompts"),
            completions: has("completions"),
            logs: has("logging"),
        },
        client_capabilities: client_capabilities.clone(),
        instructions: result.string("instructions").map(String::from),
        declares_tools: has("tools"),
        announces_changes: ["tools", "prompts", "resources"].into_iter().any(|name| says(name, "listChanged")),
        announces_tool_changes: says("tools", "listChanged"),
        runs_tasks: has("tasks"),
    }
}
