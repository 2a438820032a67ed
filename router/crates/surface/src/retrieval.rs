//! `retrieve_spill`, which reads a part of an archived original. No server is called, and no page is shortened again.

use std::fs::File;
use std::io::{self, ErrorKind, Read};

use tool_guardian_core::json::Object;
use tool_guardian_core::text;
use tool_guardian_engine::call::ToolResult;
use tool_guardian_engine::config::{Mode, Settings};
use tool_guardian_engine::store::archive::SpillId;
use tool_guardian_engine::store::call_log::CallRow;
use tool_guardian_engine::{select, tasks};
use tool_guardian_ladder::lines;
use tool_guardian_ladder::recovery::{PAGE_BYTES, grep, window};

use crate::ModelResult;
use crate::given::{self, first_text};
use crate::reply::{self, Reply};

/// This is under the 256 lines at which one client has cut results.
const USUAL_LINES: usize = 250;
const MOST_LINES: usize = 2_000;

struct PageRequest {
    grep: Option<String>,
    first_line: usize,
    most_lines: usize,
    most_bytes: usize,
}

struct Page {
    text: String,
    /// Where the text stands in the original, such as "lines 1-250 of 900".
    position: String,
    next_line: Option<usize>,
}

pub(crate) async fn retrieve(settings: &Settings, given: &Object<'_>, row: &mut CallRow) -> Result<ModelResult, Reply> {
    let original = open_original(settings, first_text(given, &["id", "spill_id", "result_ref"]), row)?;
    // Spaces belong to a pattern, so `grep` is not trimmed.
    let untrimmed_grep = given.string("grep").map(String::from).filter(|typed| !typed.is_empty());
    let request = PageRequest {
        grep: untrimmed_grep.or_else(|| first_text(given, &["grep", "pattern", "query"])),
        first_line: given::count(given, "start_line").unwrap_or(1),
        most_lines: given::count(given, "max_lines").unwrap_or(USUAL_LINES).min(MOST_LINES),
        most_bytes: page_bytes(settings),
    };
    let whole = match first_text(given, &["select", "jq", "filter"]) {
        Some(filter) => select::run(&filter, original).await.map_err(|error| {
            Reply::error(
                format!("select gave nothing: {error}"),
                "use retrieve_spill again with another filter, or with grep.",
            )
        })?,
        None => read(original).await?,
    };
    let page = tasks::sized(whole.len(), move || request.page_of(&whole)).await?;

    let mut closing = match page.next_line {
        Some(line) => format!("[{}. To go on, ask the same with start_line={line}]", page.position),
        None => format!("[{}]", page.position),
    };
    if settings.hints {
        closing += &format!("\n{}", reply::hint("answer from this if it is enough, or read on."));
    }
    let mut result = ModelResult::from(ToolResult::of_text(&page.text));
    result.push_text(&closing);
    Ok(result)
}

/// A low ceiling means a small window, so pages keep to it. In `extreme` it is meant only for the first delivery.
pub(crate) fn page_bytes(settings: &Settings) -> usize {
    let ceiling = settings.ladder.general.ceiling_chars;
    if settings.mode == Mode::Extreme { PAGE_BYTES } else { PAGE_BYTES.min(ceiling.saturating_sub(200)) }
}

pub(crate) fn open_original(settings: &Settings, typed: Option<String>, row: &mut CallRow) -> Result<File, Reply> {
    let Some(id) = typed.as_deref().and_then(SpillId::parse) else {
        return Err(Reply::error(
            "that is no id: one is sp_ and 12 hex digits.",
            "ask again with the id from the top of the shortened result.",
        ));
    };
    row.spill_id = id.as_str().to_owned();
    settings.archive.open(&id).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Reply::error(
            format!("{} is not in the archive: it has been pruned, or never was there.", id.as_str()),
            "check the id, or run the tool again if that is safe to repeat.",
        ),
        _ => unreadable(error),
    })
}

pub(crate) async fn read(mut original: File) -> Result<String, Reply> {
    let read = move || {
        let mut bytes = Vec::new();
        original.read_to_end(&mut bytes).map(|_| text::of_bytes(bytes))
    };
    tasks::blocking(read).await.map_err(unreadable)
}

fn unreadable(error: io::Error) -> Reply {
    Reply::error(format!("the archive cannot be read: {error}."), "tell the user this.")
}

impl PageRequest {
    fn page_of(&self, whole: &str) -> Result<Page, Reply> {
        if whole.is_empty() {
            return Ok(Page { text: "(nothing)".to_owned(), position: "0 lines".to_owned(), next_line: None });
        }
        match &self.grep {
            Some(typed) => self.matching_lines(whole, typed),
            None => self.window(whole),
        }
    }

    fn window(&self, whole: &str) -> Result<Page, Reply> {
        let Some(window) = window::of(whole, self.first_line, self.most_lines, self.most_bytes) else {
            let lines = text::counted(lines::of(whole).count(), "line");
            let problem = format!("start_line is past the end: there are only {lines}.");
            return Err(Reply::error(problem, "ask again with a smaller start_line."));
        };
        let next_line = (window.last_line < window.total_lines).then_some(window.last_line + 1);
        let ending = match next_line {
            None => ", the end",
            Some(_) if !window.text.ends_with('\n') => "; a very long line counts as several",
            Some(_) => "",
        };
        let position = format!("lines {}-{} of {}{ending}", self.first_line, window.last_line, window.total_lines);
        Ok(Page { text: window.text.to_owned(), position, next_line })
    }

    fn matching_lines(&self, whole: &str, typed: &str) -> Result<Page, Reply> {
        let Some(pattern) = grep::pattern(typed, whole) else {
            return Err(Reply::error("grep is too long.", "ask again with a few words."));
        };
        let matches = grep::search(whole, &pattern, self.first_line, self.most_lines, self.most_bytes);
        let text = if matches.shown == 0 { "No line matches.".to_owned() } else { matches.text };
        let position = format!("{} of {} shown", matches.shown, text::counted(matches.total, "matching line"));
        Ok(Page { text, position, next_line: matches.next_line })
    }
}
