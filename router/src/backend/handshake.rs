//! What the router asks a server for itself: its tools, and whether it is alive. Errors are sentences for the user.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};

use super::Connection;
use crate::catalogue::Listing;
use crate::json::{self, Object};
use crate::tasks::lock;
use crate::wire::message::describe_error;
use crate::wire::peer::NoReply;
use crate::{limits, tasks, text};

/// Pages in a row that bring no new tool, before a server with endless cursors is given up on.
const MOST_IDLE_PAGES: usize = 100;
const PING_TIMEOUT: Duration = Duration::from_millis(2500);
const PINGS: usize = 2;
const STEP: Duration = Duration::from_millis(10);

pub(super) const REFUSED: &str = "It refused";

pub(super) async fn list_tools(connection: &Connection) -> Result<Listing, String> {
    let terms = connection.terms.get().ok_or("It has not introduced itself.")?;
    let mut listing = Listing::new(terms.instructions.clone());
    listing.traits = terms.traits;
    let (mut cursor, mut seen, mut idle_pages) = (None::<String>, HashSet::new(), 0);
    loop {
        let params = cursor.as_ref().map_or_else(|| json!({}), |cursor| json!({"cursor": cursor}));
        let page = match ask(connection, "tools/list", connection.own_params(params.to_string())).await {
            Ok(page) => page,
            // Older servers mean "the end" by an empty cursor, and a server may have only resources or prompts.
            Err(cause) if cursor.as_deref() == Some("") || !terms.declares_tools && cause.contains("(code -32601)") => {
                return Ok(listing);
            }
            Err(cause) => return Err(cause),
        };
        let before = listing.tools().len();
        (listing, cursor) = tasks::sized(page.len(), move || add_page(listing, &page)).await?;
        idle_pages = if listing.tools().len() > before { 0 } else { idle_pages + 1 };
        if cursor.as_ref().is_none_or(|cursor| !seen.insert(cursor.clone())) || idle_pages >= MOST_IDLE_PAGES {
            return Ok(listing);
        }
    }
}

fn add_page(mut listing: Listing, page: &str) -> Result<(Listing, Option<String>), String> {
    let page = Object::parse(page).unwrap_or_default();
    // Go writes an empty list as `null`.
    let definitions =
        page.get("tools").and_then(|tools| if tools == "null" { Some(Vec::new()) } else { json::items(tools) });
    listing.extend(&definitions.ok_or("Its answer to tools/list has no list of tools.")?);
    if listing.tools().len() > limits::TOOLS {
        return Err(too_many_tools());
    }
    Ok((listing, page.string("nextCursor").map(String::from)))
}

pub(super) fn too_many_tools() -> String {
    "Its tools would take the router past its limit of 100,000 tools.".to_owned()
}

/// A server that asks for roots as it starts refuses paths until it has taken them in.
pub(super) async fn let_roots_settle(connection: &Connection) {
    wait_until(|| lock(&connection.activity).questions.is_empty()).await;
    if lock(&connection.activity).last_answer.is_some() {
        sleep(10 * STEP).await;
    }
}

/// After a `list_changed`.
pub(super) async fn let_roots_be_fetched(connection: &Connection) {
    let before = lock(&connection.activity).last_answer;
    wait_until(|| lock(&connection.activity).last_answer != before).await;
    sleep(10 * STEP).await;
}

/// For a second at most.
async fn wait_until(is_so: impl Fn() -> bool) {
    for _ in (0..100).take_while(|_| !is_so()) {
        sleep(STEP).await;
    }
}

pub(super) fn messages_received(connection: &Connection) -> u64 {
    lock(&connection.activity).messages
}

/// Any message counts as an answer, an error too. One missed ping is no verdict.
pub(super) async fn is_alive(connection: &Connection) -> bool {
    let before = messages_received(connection);
    let method = if connection.is_stateless() { "server/discover" } else { "ping" };
    for _ in 0..PINGS {
        let _ = timeout(PING_TIMEOUT, connection.peer.ask(method, &connection.own_params("{}".to_owned()))).await;
        if messages_received(connection) > before || connection.audience.is_congested() {
            return true;
        }
    }
    false
}

pub(super) async fn ask(connection: &Connection, method: &str, params: String) -> Result<String, String> {
    let mut request = connection.peer.request(method, |_| params);
    if method == "initialize" {
        request.forbid_cancelling();
    }
    match request.reply().await {
        Ok(Ok(result)) => Ok(result),
        Ok(Err(error)) => {
            Err(format!("{REFUSED} {method}: {}", text::clip(&text::one_line(&describe_error(&error)), 600)))
        }
        Err(NoReply::Unreadable(fault)) => Err(format!("Its answer to {method} {fault}.")),
        Err(NoReply::Lost { cause, .. }) => Err(cause),
        Err(NoReply::Gone) => Err(format!("It ended before it answered {method}.")),
    }
}
