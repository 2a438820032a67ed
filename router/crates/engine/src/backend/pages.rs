//! Fetches all pages of a server's list of resources or prompts.

use std::collections::HashSet;

use serde_json::json;
use tool_guardian_core::json::{Json, JsonBuf};

use crate::wire::{Outcome, RpcError};

const MOST_PAGES: usize = 1_000;

/// `ask` takes the parameters for one page. Returns `None` if the server refuses, or the list is over `most_bytes`.
pub(crate) async fn all_pages<Answer: Future<Output = Outcome>>(
    most_bytes: usize,
    ask: impl Fn(JsonBuf) -> Answer,
) -> Option<Vec<JsonBuf>> {
    let mut pages = Vec::new();
    let mut params = json!({});
    let mut seen_cursors = HashSet::new();
    let mut bytes = 0;
    while pages.len() < MOST_PAGES {
        let page = match ask(params.clone().into()).await {
            Ok(page) => page,
            // Older servers mean "the end" by an empty cursor, and many have resources but no templates.
            Err(error) if params["cursor"] == "" || error.code() == Some(RpcError::METHOD_NOT_FOUND) => break,
            Err(_) => return None,
        };
        bytes += page.byte_len();
        if bytes > most_bytes {
            return None;
        }
        let cursor = page.as_json().get("nextCursor").and_then(Json::string).map(String::from);
        pages.push(page);
        match cursor {
            Some(cursor) if seen_cursors.insert(cursor.clone()) => params = json!({"cursor": cursor}),
            _ => break,
        }
    }
    Some(pages)
}
