//! Makes one page of a text by its lines, and words the line that says where the page stands and how to go on.

use tool_guardian_core::text::{self, thousands};
use tool_guardian_ladder::lines;
use tool_guardian_ladder::recovery::{PAGE_BYTES, Size, grep, pattern, window};

use super::request::{MOST_CHARS, Request};
use crate::reply::Reply;

pub(super) struct Page {
    pub(super) text: String,
    /// Which lines it has.
    pub(super) position: String,
    pub(super) rest: Rest,
}

/// What a page had no room for.
#[derive(Clone, Copy)]
pub(super) enum Rest {
    Nothing,
    OfTheLine,
    FromLine(usize),
}

pub(super) fn of(whole: &str, request: &Request) -> Result<Page, Reply> {
    if whole.is_empty() {
        return Ok(Page { text: "(nothing)".to_owned(), position: "0 lines".to_owned(), rest: Rest::Nothing });
    }
    match &request.grep {
        Some(typed) => matching_lines(whole, typed, request),
        None => window(whole, request),
    }
}

fn window(whole: &str, request: &Request) -> Result<Page, Reply> {
    let first_line = request.start_line.unwrap_or(1);
    let Some(window) = window::of(whole, first_line, request.limits) else {
        let lines = text::counted(lines::of(whole).count(), "line");
        let problem = format!("start_line is past the end: there are only {lines}.");
        return Err(Reply::error(problem, "ask again with a smaller start_line."));
    };
    if let Some(chars) =
        request.max_chars.filter(|chars| *chars < lines::PIECE_BYTES && window.text.chars().count() > *chars)
    {
        let position = format!("line {first_line} is cut");
        return Ok(Page { text: text::prefix(window.text, chars).to_owned(), position, rest: Rest::OfTheLine });
    }
    let next_line = (window.last_line < window.total_lines).then_some(window.last_line + 1);
    let ending = match next_line {
        None => ", the end",
        Some(_) if !window.text.ends_with('\n') => "; a very long line counts as several",
        Some(_) => "",
    };
    let position = format!("lines {first_line}-{} of {}{ending}", window.last_line, window.total_lines);
    Ok(Page { text: window.text.to_owned(), position, rest: next_line.map_or(Rest::Nothing, Rest::FromLine) })
}

fn matching_lines(whole: &str, typed: &str, request: &Request) -> Result<Page, Reply> {
    let Some(pattern) = pattern::of_regex(typed, whole) else {
        return Err(Reply::error("grep is too long.", "ask again with a few words."));
    };
    let matches = grep::search(whole, &pattern, request.context, request.start_line.unwrap_or(1), request.limits);
    let text = if matches.shown == 0 { "No line matches.".to_owned() } else { matches.text };
    let total = text::counted(matches.total, if matches.has_records { "matching record" } else { "matching line" });
    let rest = matches.next_line.map_or(Rest::Nothing, Rest::FromLine);
    Ok(Page { text, position: format!("{} of {total} shown", matches.shown), rest })
}

impl Page {
    pub(super) fn closing(&self, request: &Request) -> String {
        let position = &self.position;
        let line = match self.rest {
            Rest::Nothing => return format!("[{position}]"),
            Rest::OfTheLine => {
                return format!("[{position}. To see all of it, ask the same with max_chars={}]", lines::LONGEST);
            }
            Rest::FromLine(line) => line,
        };
        let limit = thousands(MOST_CHARS);
        // Where pages are smaller than usual, the window is small, and larger ones are not advertised.
        let larger = match (request.max_chars, request.limits.size) {
            (Some(chars), _) if chars > MOST_CHARS => format!(" max_chars is limited to {limit}."),
            (None, Size::Bytes(PAGE_BYTES)) => format!(" max_chars, up to {limit}, gives more at once."),
            _ => String::new(),
        };
        format!("[{position}.{larger} To go on, ask the same with start_line={line}]")
    }
}
