//! What the router asks a server for itself: its tools, and whether it is alive.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::json;
use tokio::time::timeout;
use tool_guardian_core::catalogue::Listing;
use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_core::{limits, text};

use super::handshake::ServerInfo;
use super::{Connection, ServerError, ServerErrorKind};
use crate::tasks::{self, lock};
use crate::wire::RpcError;
use crate::wire::peer::NoReply;

/// A server with endless cursors is given up on after this many pages in a row that bring no new tool.
const MOST_FRUITLESS_PAGES: usize = 100;
const LONGEST_TTL: Duration = Duration::from_secs(365 * 86_400);
const PING_TIMEOUT: Duration = Duration::from_millis(2500);
const PINGS: usize = 2;

/// Returns the listing, and its `ttlMs`.
pub(super) async fn list_tools(
    connection: &Connection,
    info: &ServerInfo,
) -> Result<(Listing, Option<Duration>), ServerError> {
    const NO_SUCH_METHOD: ServerErrorKind = ServerErrorKind::RpcRefusal { code: Some(RpcError::METHOD_NOT_FOUND) };
    let mut listing = Listing::new(info.instructions.clone());
    listing.traits = info.traits;
    let mut cursor = None::<String>;
    let mut seen_cursors = HashSet::new();
    let mut fruitless_pages = 0;
    let mut bytes = 0;
    let mut stated_ttl = None::<Duration>;
    loop {
        let params = cursor.as_ref().map_or_else(|| json!({}), |cursor| json!({"cursor": cursor}));
        let page = match ask(connection, "tools/list", connection.own_params(params.into()).as_json()).await {
            Ok(page) => page,
            // Older servers mean "the end" by an empty cursor.
            Err(_) if cursor.as_deref() == Some("") => break,
            // A server may have only resources or prompts.
            Err(error) if error.kind == NO_SUCH_METHOD && !info.declares_tools => break,
            Err(error) => return Err(error),
        };
        let count_before = listing.tools().len();
        bytes += page.byte_len();
        if bytes > limits::MESSAGE_BYTES {
            return Err(ServerError::too_large_listing());
        }
        let ttl;
        (listing, cursor, ttl) = tasks::sized(page.byte_len(), move || add_page(listing, page.as_json())).await?;
        stated_ttl = stated_ttl.into_iter().chain(ttl).min();
        fruitless_pages = if listing.tools().len() > count_before { 0 } else { fruitless_pages + 1 };
        let has_new_cursor = cursor.as_ref().is_some_and(|cursor| seen_cursors.insert(cursor.clone()));
        if !has_new_cursor || fruitless_pages >= MOST_FRUITLESS_PAGES {
            break;
        }
    }
    Ok((listing, stated_ttl))
}

/// Returns the longer listing, the cursor of the next page, and the page's `ttlMs`.
fn add_page(mut listing: Listing, page: Json) -> Result<(Listing, Option<String>, Option<Duration>), ServerError> {
    let page = page.members();
    // Go writes an empty list as `null`.
    let Some(tools) = page.get("tools").filter(|tools| tools.is_array() || tools.is_null()) else {
        return Err(ServerError::new(ServerErrorKind::BadReply, "Its answer to tools/list has no list of tools."));
    };
    listing.extend(tools.items().into_iter().flatten().take(limits::TOOLS + 1));
    if listing.tools().len() > limits::TOOLS {
        return Err(ServerError::too_many_tools());
    }
    let ttl = page.get("ttlMs").and_then(|ms| ms.as_str().parse::<f64>().ok());
    let ttl = ttl.map(|ms| Duration::from_millis(ms as u64).min(LONGEST_TTL));
    Ok((listing, page.string("nextCursor").map(String::from), ttl))
}

pub(super) fn messages_received(connection: &Connection) -> u64 {
    lock(&connection.activity).messages_received
}

/// Any message counts as an answer, an error too. One missed ping proves nothing, so there are two.
pub(super) async fn is_alive(connection: &Connection) -> bool {
    let before = messages_received(connection);
    let method = if connection.is_stateless() { "server/discover" } else { "ping" };
    let params = connection.own_params(JsonBuf::empty_object());
    for _ in 0..PINGS {
        let _ = timeout(PING_TIMEOUT, connection.peer.ask(method, params.as_json())).await;
        // While the client is not keeping up, the server's output is left unread. And a server may be silent
        // because it waits for a user.
        let waits_for_user = lock(&connection.activity).questions_of_calls().next().is_some();
        if messages_received(connection) > before || connection.clients.is_congested() || waits_for_user {
            return true;
        }
    }
    false
}

/// Sends a request of the router's own. Any answer but a result is an error.
pub(super) async fn ask(connection: &Connection, method: &str, params: Json<'_>) -> Result<JsonBuf, ServerError> {
    let mut request = connection.peer.request(method, params);
    if method == "initialize" {
        request.forbid_cancelling();
    }
    match request.reply().await {
        Ok(Ok(result)) => Ok(result),
        Ok(Err(error)) => {
            let reason = text::one_line(&error.to_string());
            let message = format!("It refused {method}: {}", text::clip(&reason, 600));
            Err(ServerError::new(ServerErrorKind::RpcRefusal { code: error.code() }, message))
        }
        Err(NoReply::Failed(error)) => Err(match error.kind {
            ServerErrorKind::Unreadable(fault) => error.reworded(|_| format!("Its answer to {method} {fault}.")),
            _ => error,
        }),
        Err(NoReply::Gone | NoReply::Expired) => {
            Err(ServerError::new(ServerErrorKind::Ended, format_args!("It ended before it answered {method}.")))
        }
    }
}
