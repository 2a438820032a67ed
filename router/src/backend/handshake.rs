//! What the router asks a server for itself: `initialize`, `tools/list` and `ping`. Errors are sentences for the user.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{Connection, Offers};
use crate::catalogue::Listing;
use crate::json::{self, Object};
use crate::wire::message::describe_error;
use crate::wire::peer::NoReply;
use crate::{limits, tasks, text, wire};

/// Pages in a row that bring no new tool, before a server with endless cursors is given up on.
const MOST_IDLE_PAGES: usize = 100;
const PING_TIMEOUT: Duration = Duration::from_millis(2500);
const PINGS: usize = 2;

/// What a server said of itself.
pub(super) struct Greeting {
    instructions: Option<String>,
    declares_tools: bool,
}

pub(super) async fn initialize(connection: &Connection, offers: &Offers) -> Result<Greeting, String> {
    let params = format!(
        r#"{{"protocolVersion":"{}","capabilities":{},"clientInfo":{}}}"#,
        wire::LATEST_REVISION,
        offers.to_raw(),
        wire::implementation()
    );
    // Whatever revision it answers with, listing and calling tools work alike.
    let result = ask(connection, "initialize", &params).await?;
    let result = Object::parse(&result).ok_or("Its answer to initialize is not an object.")?;
    connection.peer.notify("notifications/initialized", "{}");
    Ok(Greeting {
        instructions: result.string("instructions").map(String::from),
        declares_tools: result.object("capabilities").is_some_and(|capabilities| capabilities.get("tools").is_some()),
    })
}

pub(super) async fn list_tools(connection: &Connection, greeting: &Greeting) -> Result<Listing, String> {
    let mut listing = Listing::new(greeting.instructions.clone());
    let (mut cursor, mut seen, mut idle_pages) = (None::<String>, HashSet::new(), 0);
    loop {
        let params = cursor.as_ref().map_or_else(|| json!({}), |cursor| json!({"cursor": cursor}));
        let page = match ask(connection, "tools/list", &params.to_string()).await {
            Ok(page) => page,
            // Older servers mean "the end" by an empty cursor, and a server may have only resources or prompts.
            Err(cause)
                if cursor.as_deref() == Some("") || !greeting.declares_tools && cause.contains("(code -32601)") =>
            {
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
    const STEP: Duration = Duration::from_millis(10);
    let answered = async {
        while connection.has_open_question() {
            sleep(STEP).await;
        }
    };
    let _ = timeout(100 * STEP, answered).await;
    if connection.has_had_an_answer() {
        sleep(10 * STEP).await;
    }
}

/// Any message counts as an answer, an error too. One missed ping is no verdict.
pub(super) async fn is_alive(connection: &Connection) -> bool {
    let before = connection.messages_received();
    for _ in 0..PINGS {
        let _ = timeout(PING_TIMEOUT, connection.peer.ask("ping", "{}")).await;
        if connection.messages_received() > before || connection.host.peer.outbox.is_congested() {
            return true;
        }
    }
    false
}

async fn ask(connection: &Connection, method: &str, params: &str) -> Result<String, String> {
    let mut request = connection.peer.request(method, |_| params.to_owned());
    if method == "initialize" {
        request.forbid_cancelling();
    }
    match request.reply().await {
        Ok(Ok(result)) => Ok(result),
        Ok(Err(error)) => {
            Err(format!("It refused {method}: {}", text::clip(&text::one_line(&describe_error(&error)), 600)))
        }
        Err(NoReply::Unreadable(fault)) => Err(format!("Its answer to {method} {fault}.")),
        Err(NoReply::Gone) => Err(format!("It ended before it answered {method}.")),
    }
}
