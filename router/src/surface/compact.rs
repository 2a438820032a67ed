//! `find_tool` and `read_result`. Programs read their replies, so no hint is added to one that succeeds.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use serde_json::json;

use super::lookups::first_text;
use super::reply::{Reply, trouble};
use super::{Surface, direct, retrieval};
use crate::arguments::envelope::HOST_KEYS;
use crate::call::ToolResult;
use crate::json::{self, Object};
use crate::recovery::snippets;
use crate::search::{Hit, Matches, Query};
use crate::store::call_log::CallRow;
use crate::{tasks, text};

const MOST_MATCHES: usize = 3;
const LONGEST_QUERY: usize = 256;

impl Surface {
    pub(super) async fn find(&self, arguments: &str) -> Result<ToolResult, Reply> {
        let given = Object::parse(arguments).unwrap_or_default();
        let again =
            |problem: &str| Reply::error(problem.to_owned(), "use find_tool again, with only a query of a few words.");
        if given.keys().any(|key| key != "query" && !HOST_KEYS.contains(&key)) {
            return Err(again("find_tool has an unknown field: it takes only query."));
        }
        let query = given
            .string("query")
            .filter(|query| !query.trim().is_empty())
            .ok_or_else(|| again("query must be some text."))?;
        if query.chars().count() > LONGEST_QUERY {
            return Err(again(&format!("query is longer than {LONGEST_QUERY} characters.")));
        }
        self.fleet.settle(None).await;
        let (catalogue, Matches { best, .. }) =
            self.ranked(Query { text: &query, server: None, limit: MOST_MATCHES }).await;
        let as_match = |Hit { located, .. }: &Hit| {
            let [tool_ref, name, description] =
                [&catalogue.full_name(located), &located.tool.name, &located.tool.description]
                    .map(|text| json::quote(text));
            let schema = json::compact(&direct::input_schema(located));
            format!(r#"{{"tool_ref":{tool_ref},"name":{name},"description":{description},"inputSchema":{schema}}}"#)
        };
        let mut reply = format!(r#"{{"matches":[{}]"#, best.iter().map(as_match).collect::<Vec<_>>().join(","));

        let troubled = catalogue.servers.iter().enumerate().filter_map(|(position, server)| {
            let status = self.fleet.status(position);
            Some(json!({"server": server.name, "status": status.label(), "reason": trouble(&server.name, &status, server.listing.is_some())?}))
        });
        let troubled: Vec<_> = troubled.collect();
        reply.extend((!troubled.is_empty()).then(|| format!(r#","unavailable":{}"#, json!(troubled))));
        reply.extend(best.is_empty().then(|| {
            format!(r#","note":{}"#, json!(format!("No tool matches. {}", self.alternatives(&catalogue, None))))
        }));
        Ok(ToolResult::of_text(&(reply + "}"), false))
    }

    pub(super) async fn read_result(&self, arguments: &str, row: &mut CallRow) -> Result<ToolResult, Reply> {
        let given = Object::parse(arguments).unwrap_or_default();
        let (query, cursor) = (first_text(&given, &["query"]), first_text(&given, &["cursor"]));
        if query.is_some() && cursor.is_some() {
            return Err(Reply::error(
                "query and cursor cannot be used together.".to_owned(),
                "ask again with only one of them.",
            ));
        }
        let original = self.open_original(first_text(&given, &["result_ref", "id"]), row)?;
        if let Some(query) = query {
            let whole = retrieval::read(original).await?;
            let found =
                tasks::sized(whole.len(), move || snippets::best(&whole, text::prefix(&query, LONGEST_QUERY))).await;
            return Ok(ToolResult::of_text(
                &found.unwrap_or_else(|| "Nothing in the result matches.".to_owned()),
                false,
            ));
        }
        let (start, most_bytes) = (cursor.map_or(Some(0), |cursor| cursor.parse().ok()), self.page_bytes());
        let chunk = tasks::blocking(move || chunk_at(original, start?, most_bytes).ok().flatten()).await;
        let (chunk, next_cursor) = chunk.ok_or_else(|| {
            Reply::error(
                "that cursor is no place in this result.".to_owned(),
                "ask again with the last next_cursor, or with none.",
            )
        })?;
        let mut result = ToolResult::of_text(&chunk, false);
        result.push_text(&json!({"next_cursor": next_cursor}).to_string());
        Ok(result)
    }
}

/// A cursor is a byte offset. `None` if it is past the end or inside a character.
fn chunk_at(mut original: File, start: u64, most_bytes: usize) -> io::Result<Option<(String, Option<u64>)>> {
    let (size, mut bytes) = (original.metadata()?.len(), Vec::new());
    original.seek(SeekFrom::Start(start))?;
    original.take(most_bytes as u64).read_to_end(&mut bytes)?;
    let chunk = bytes.utf8_chunks().next().map(|chunk| chunk.valid()).filter(|chunk| !chunk.is_empty());
    Ok(chunk.map(|chunk| (chunk.to_owned(), Some(start + chunk.len() as u64).filter(|next| *next < size))))
}
