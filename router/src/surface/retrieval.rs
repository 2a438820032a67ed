//! `retrieve_spill`, and the notice that leads to it. No server is called, and no page is shortened again.

use std::fs::File;
use std::io::{ErrorKind, Read};

use super::lookups::{first_count, first_text};
use super::reply::{self, Reply};
use super::{Style, Surface, Visit};
use crate::call::{Notice, ToolResult};
use crate::config::Mode;
use crate::json::Object;
use crate::recovery::{PAGE_BYTES, grep, select, window};
use crate::store::archive::SpillId;
use crate::store::call_log::CallRow;
use crate::tasks;
use crate::text::{self, thousands};

/// Under the 256 lines at which one client has cut results.
const USUAL_LINES: usize = 250;
const MOST_LINES: usize = 2_000;

pub(super) fn notice_in(style: Style) -> fn(&Notice) -> String {
    match style {
        Style::Router => |notice| worded(notice, "retrieve_spill has it all, id"),
        Style::Compact | Style::Native => |notice| worded(notice, "read_result has it all, result_ref"),
    }
}

fn worded(notice: &Notice, way: &str) -> String {
    let structured = notice.structured.map(|id| format!("; structuredContent: {}", id.as_str())).unwrap_or_default();
    let (from, to) = (thousands(notice.original_chars), thousands(notice.chars));
    format!("[Shortened from {from} to {to} chars. {way} {}{structured}]", notice.id.as_str())
}

/// A part of an original, and what is said after it.
struct Page {
    text: String,
    position: String,
    next_line: Option<usize>,
}

struct Request {
    grep: Option<String>,
    first_line: usize,
    most_lines: usize,
    most_bytes: usize,
}

impl Surface {
    pub(super) async fn retrieve(&self, arguments: &str, row: &mut CallRow) -> ToolResult {
        let Page { text, position, next_line } =
            match self.page(&Object::parse(arguments).unwrap_or_default(), row).await {
                Ok(page) => page,
                Err(reply) => return self.deliver(reply),
            };
        let go_on = next_line.map(|line| format!(". To go on, ask the same with start_line={line}"));
        let next_step =
            self.settings.hints.then(|| format!("\n{}", reply::hint("answer from this if it is enough, or read on.")));
        let mut result = ToolResult::of_text(&text, false);
        result.push_text(&format!("[{position}{}]{}", go_on.unwrap_or_default(), next_step.unwrap_or_default()));
        result
    }

    /// For the raw result of a tool of the host's own. `None` leaves it whole.
    pub(crate) async fn shorten_builtin(&self, tool: &str, raw: String, visit: &Visit) -> Option<String> {
        const HOST: &str = "dsh";
        // These give instructions and files, which must stay exact.
        let reads_files = ["skill", "str_replace_editor"].contains(&tool);
        let shortener =
            self.caller.shortener((HOST, tool), raw.len(), &self.settings.ladder, notice_in(Style::Router))?;
        let result = tasks::blocking(move || shortener.exact_if(reads_files).shorten(raw)).await;
        let record = result.shortened.as_ref()?;
        visit.log.shortened(&CallRow {
            server: HOST.to_owned(),
            target: tool.to_owned(),
            ok: !result.is_error,
            original_chars: result.original_chars,
            final_chars: result.chars,
            rule: record.rule,
            spill_id: record.id.as_str().to_owned(),
            ..CallRow::default()
        });
        Some(result.into_raw())
    }

    async fn page(&self, given: &Object<'_>, row: &mut CallRow) -> Result<Page, Reply> {
        let original = self.open_original(first_text(given, &["id", "spill_id", "result_ref"]), row)?;
        let filter = first_text(given, &["select", "jq", "filter"]);
        let request = Request {
            // Spaces belong to a pattern.
            grep: given
                .string("grep")
                .map(String::from)
                .filter(|typed| !typed.is_empty())
                .or_else(|| first_text(given, &["grep", "pattern", "query"])),
            first_line: first_count(given, "start_line").unwrap_or(1),
            most_lines: first_count(given, "max_lines").unwrap_or(USUAL_LINES).min(MOST_LINES),
            most_bytes: self.page_bytes(),
        };
        let whole = match filter {
            Some(filter) => select::run(&filter, original).await.map_err(|cause| {
                Reply::error(
                    format!("select gave nothing: {cause}"),
                    "use retrieve_spill again with another filter, or with grep.",
                )
            })?,
            None => read(original).await?,
        };
        tasks::sized(whole.len(), move || request.page_of(&whole)).await
    }

    /// A low ceiling speaks of a small window; in `extreme` it is only for the first delivery.
    pub(super) fn page_bytes(&self) -> usize {
        let ceiling = self.settings.ladder.general.ceiling_chars;
        if self.settings.mode == Mode::Extreme { PAGE_BYTES } else { PAGE_BYTES.min(ceiling.saturating_sub(200)) }
    }

    pub(super) fn open_original(&self, typed: Option<String>, row: &mut CallRow) -> Result<File, Reply> {
        let id = typed.as_deref().and_then(SpillId::parse).ok_or_else(|| {
            Reply::error(
                "that is no id: one is sp_ and 12 hex digits.".to_owned(),
                "ask again with the id from the top of the shortened result.",
            )
        })?;
        row.spill_id = id.as_str().to_owned();
        self.settings.archive.open(&id).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Reply::error(
                format!("{} is not in the archive: it has been pruned, or never was there.", id.as_str()),
                "check the id, or run the tool again if that is safe to repeat.",
            ),
            _ => unreadable(&error),
        })
    }
}

pub(super) async fn read(mut original: File) -> Result<String, Reply> {
    let read = move || {
        let mut bytes = Vec::new();
        original.read_to_end(&mut bytes).map(|_| text::of_bytes(bytes))
    };
    tasks::blocking(read).await.map_err(|error| unreadable(&error))
}

fn unreadable(error: &std::io::Error) -> Reply {
    Reply::error(format!("the archive cannot be read: {error}."), "tell the user this.")
}

impl Request {
    fn page_of(&self, whole: &str) -> Result<Page, Reply> {
        if whole.is_empty() {
            return Ok(Page { text: "(nothing)".to_owned(), position: "0 lines".to_owned(), next_line: None });
        }
        if let Some(typed) = &self.grep {
            return self.matches(whole, typed);
        }
        let window = window::of(whole, self.first_line, self.most_lines, self.most_bytes).ok_or_else(|| {
            let lines = text::counted(crate::ladder::lines::of(whole).count(), "line");
            Reply::error(
                format!("start_line is past the end: there are only {lines}."),
                "ask again with a smaller start_line.",
            )
        })?;
        let next_line = (window.last_line < window.total_lines).then_some(window.last_line + 1);
        let ending = match next_line {
            None => ", the end",
            Some(_) if !window.text.ends_with('\n') => "; a very long line counts as several",
            Some(_) => "",
        };
        let position = format!("lines {}-{} of {}{ending}", self.first_line, window.last_line, window.total_lines);
        Ok(Page { text: window.text.to_owned(), position, next_line })
    }

    fn matches(&self, whole: &str, typed: &str) -> Result<Page, Reply> {
        let pattern = grep::pattern(typed, whole)
            .ok_or_else(|| Reply::error("grep is too long.".to_owned(), "ask again with a few words."))?;
        let matches = grep::search(whole, &pattern, self.first_line, self.most_lines, self.most_bytes);
        let text = if matches.shown == 0 { "No line matches.".to_owned() } else { matches.text };
        let position = format!("{} of {} shown", matches.shown, text::counted(matches.total, "matching line"));
        Ok(Page { text, position, next_line: matches.next_line })
    }
}
