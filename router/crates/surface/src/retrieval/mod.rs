//! `retrieve_spill` and `read_result`, which read a part of an archived original. No server is called, and no page is
//! shortened again.

pub(crate) mod at_call;
mod chunk;
mod page;
mod request;

use std::fs::File;
use std::io::{self, ErrorKind};

use serde_json::json;
use tool_guardian_core::json::Object;
use tool_guardian_core::text;
use tool_guardian_engine::call::ToolResult;
use tool_guardian_engine::config::Settings;
use tool_guardian_engine::store::archive::{self, SpillId};
use tool_guardian_engine::store::call_log::CallRow;
use tool_guardian_engine::{select, tasks};
use tool_guardian_ladder::recovery::snippets;

use crate::ModelResult;
use crate::definitions::RouterTool;
use crate::reply::{self, Reply};
use request::Request;

const LONGEST_QUERY: usize = 256;

pub(crate) async fn retrieve(settings: &Settings, given: &Object<'_>, row: &mut CallRow) -> Result<ModelResult, Reply> {
    let id = request::id(given)?;
    let request = Request::of(RouterTool::Retrieve, given, settings)?;
    let original = open_original(settings, &id, row)?;
    let whole = selected(original, &request).await?;
    let warning = request.warning.clone();
    let (text, mut closing) = page_with_closing(whole, request).await?;
    if let Some(warning) = warning {
        closing = format!("WARNING: {warning} That field had no effect.\n{closing}");
    }
    if settings.hints {
        closing += &format!("\n{}", reply::hint("answer from this if it is enough, or read on."));
    }
    Ok(in_two_blocks(&text, &closing))
}

/// Programs read its replies, so no hint is added to one that succeeds.
pub(crate) async fn read_result(
    settings: &Settings,
    given: &Object<'_>,
    row: &mut CallRow,
) -> Result<ModelResult, Reply> {
    let id = request::id(given)?;
    let mut request = Request::of(RouterTool::Read, given, settings)?;
    let original = open_original(settings, &id, row)?;
    if let Some(query) = request.query.take() {
        let most_chars = request.max_chars.map(|chars| chars.min(request::MOST_CHARS));
        let whole = selected(original, &request).await?;
        let found =
            tasks::sized(whole.len(), move || snippets::best(&whole, text::prefix(&query, LONGEST_QUERY), most_chars))
                .await;
        return Ok(ToolResult::of_text(found.as_deref().unwrap_or("Nothing in the result matches.")).into());
    }
    if request.is_by_lines() {
        let whole = selected(original, &request).await?;
        let (text, closing) = page_with_closing(whole, request).await?;
        return Ok(in_two_blocks(&text, &closing));
    }
    let start = request.cursor.map_or(Some(0), |cursor| cursor.parse().ok());
    let Some(chunk) = tasks::blocking(move || chunk::at(original, start?, request.limits.size).ok().flatten()).await
    else {
        return Err(Reply::error(
            "that cursor is no place in this result. A cursor counts bytes; for a line, use start_line.",
            "ask again with the last next_cursor, or with none.",
        ));
    };
    Ok(in_two_blocks(&chunk.text, &json!({"next_cursor": chunk.next_cursor}).to_string()))
}

async fn page_with_closing(whole: String, request: Request) -> Result<(String, String), Reply> {
    tasks::sized(whole.len(), move || {
        let page = page::of(&whole, &request)?;
        let closing = page.closing(&request);
        Ok((page.text, closing))
    })
    .await
}

fn in_two_blocks(text: &str, closing: &str) -> ModelResult {
    let mut result = ModelResult::from(ToolResult::of_text(text));
    result.push_text(closing);
    result
}

/// Returns the output of the request's filter, or the whole original if it has none.
async fn selected(original: File, request: &Request) -> Result<String, Reply> {
    let Some(filter) = &request.select else { return read(original).await };
    let next_step = match request.tool {
        RouterTool::Read => "use read_result again with another filter, or with query.",
        _ => "use retrieve_spill again with another filter, or with grep.",
    };
    select::run(filter, original)
        .await
        .map_err(|error| Reply::error(format!("select gave nothing: {error}"), next_step))
}

pub(crate) fn open_original(settings: &Settings, id: &SpillId, row: &mut CallRow) -> Result<File, Reply> {
    row.spill_id = id.as_str().to_owned();
    settings.archive.open_for_use(id).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Reply::error(
            format!("{} is not in the archive: it has been pruned, or never was there.", id.as_str()),
            "check the id, or run the tool again if that is safe to repeat.",
        ),
        _ => unreadable(error),
    })
}

pub(crate) async fn read(original: File) -> Result<String, Reply> {
    tasks::blocking(move || archive::read_text(original)).await.map_err(unreadable)
}

fn unreadable(error: io::Error) -> Reply {
    Reply::error(format!("the archive cannot be read: {error}."), "tell the user this.")
}
