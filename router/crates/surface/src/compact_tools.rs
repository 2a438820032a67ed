//! `find_tool` and `read_result`. Programs read their replies, so no hint is added to one that succeeds.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use serde_json::json;
use tool_guardian_core::arguments::CLIENT_KEYS;
use tool_guardian_core::catalogue::{Catalogue, Located};
use tool_guardian_core::json::{JsonBuf, Object};
use tool_guardian_core::search::Query;
use tool_guardian_core::text;
use tool_guardian_engine::call::ToolResult;
use tool_guardian_engine::config::Settings;
use tool_guardian_engine::status::ServerStatus;
use tool_guardian_engine::store::call_log::CallRow;
use tool_guardian_engine::{Engine, tasks};
use tool_guardian_ladder::recovery::snippets;

use crate::given::first_text;
use crate::reply::{self, Reply};
use crate::{ModelResult, direct, retrieval};

const MOST_MATCHES: usize = 3;
const LONGEST_QUERY: usize = 256;

pub(crate) async fn find_tool(engine: &Engine, given: &Object<'_>) -> Result<ModelResult, Reply> {
    let wrong = |problem: &str| Reply::error(problem, "use find_tool again, with only a query of a few words.");
    if given.keys().any(|key| key != "query" && !CLIENT_KEYS.contains(&key)) {
        return Err(wrong("find_tool has an unknown field: it takes only query."));
    }
    let Some(query) = given.string("query").filter(|query| !query.trim().is_empty()) else {
        return Err(wrong("query must be some text."));
    };
    if query.chars().count() > LONGEST_QUERY {
        return Err(wrong(&format!("query is longer than {LONGEST_QUERY} characters.")));
    }
    engine.servers().wait_until_current(None).await;
    let (indexed, matches) = engine.search().rank(Query { text: &query, server: None, limit: MOST_MATCHES }).await;

    let found: Vec<_> = matches.best.iter().map(|hit| as_match(&indexed.catalogue, &hit.located)).collect();
    let mut reply = JsonBuf::empty_object();
    reply.set("matches", JsonBuf::array(found.iter().map(JsonBuf::as_json)).as_json());
    let unavailable: Vec<_> = engine.status().servers.iter().filter_map(as_unavailable).collect();
    if !unavailable.is_empty() {
        reply.set("unavailable", JsonBuf::from(json!(unavailable)).as_json());
    }
    if found.is_empty() {
        let note = format!("No tool matches. {}", reply::alternatives(&indexed.catalogue, None));
        reply.set("note", JsonBuf::from(json!(note)).as_json());
    }
    Ok(ToolResult::of_text(reply.as_str()).into())
}

fn as_match(catalogue: &Catalogue, located: &Located) -> JsonBuf {
    let tool = &located.tool;
    let mut found = JsonBuf::from(
        json!({"tool_ref": catalogue.full_name(located), "name": tool.name, "description": tool.description}),
    );
    found.set("inputSchema", direct::input_schema(tool).as_json().compact().as_json());
    found
}

fn as_unavailable(server: &ServerStatus) -> Option<serde_json::Value> {
    Some(json!({"server": server.name, "status": server.state.label(), "reason": reply::server_warning(server)?}))
}

pub(crate) async fn read_result(
    settings: &Settings,
    given: &Object<'_>,
    row: &mut CallRow,
) -> Result<ModelResult, Reply> {
    let query = first_text(given, &["query"]);
    let cursor = first_text(given, &["cursor"]);
    if query.is_some() && cursor.is_some() {
        return Err(Reply::error("query and cursor cannot be used together.", "ask again with only one of them."));
    }
    let original = retrieval::open_original(settings, first_text(given, &["result_ref", "id"]), row)?;
    if let Some(query) = query {
        let whole = retrieval::read(original).await?;
        let found =
            tasks::sized(whole.len(), move || snippets::best(&whole, text::prefix(&query, LONGEST_QUERY))).await;
        return Ok(ToolResult::of_text(found.as_deref().unwrap_or("Nothing in the result matches.")).into());
    }
    let start = cursor.map_or(Some(0), |cursor| cursor.parse().ok());
    let most_bytes = retrieval::page_bytes(settings);
    let Some(chunk) = tasks::blocking(move || chunk_at(original, start?, most_bytes).ok().flatten()).await else {
        return Err(Reply::error(
            "that cursor is no place in this result.",
            "ask again with the last next_cursor, or with none.",
        ));
    };
    let mut result = ModelResult::from(ToolResult::of_text(&chunk.text));
    result.push_text(&json!({"next_cursor": chunk.next_cursor}).to_string());
    Ok(result)
}

struct Chunk {
    text: String,
    next_cursor: Option<u64>,
}

/// A cursor is a byte offset. Returns `None` if it is past the end or inside a character.
fn chunk_at(mut original: File, start: u64, most_bytes: usize) -> io::Result<Option<Chunk>> {
    let size = original.metadata()?.len();
    let mut bytes = Vec::new();
    original.seek(SeekFrom::Start(start))?;
    original.take(most_bytes as u64).read_to_end(&mut bytes)?;
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    if text.is_empty() {
        return Ok(None);
    }
    let end = start + text.len() as u64;
    Ok(Some(Chunk { text: text.to_owned(), next_cursor: (end < size).then_some(end) }))
}
