//! The `page` rung, for a text that is over the ceiling and cannot be summarised, such as prose or source code.
//!
//! It gives the start of the text unchanged, and says at which line the rest begins. Above that stands an outline of
//! the whole text, with line numbers, so that the model can ask for the part that it needs.

use tool_guardian_core::text::{self, thousands};

use super::data;
use crate::lines::{self, Line};
use crate::structure::Structure;
use crate::words::{self, Word};
use crate::{excerpt, failure_words, text_kind};

/// This much is kept for the last line, which says where the page ends.
const CLOSING_CHARS: usize = 100;
/// This much is kept for the outline's title and for the count of the entries that it leaves out.
const OUTLINE_TITLE_CHARS: usize = 40;
const OUTLINE_ENTRY_CHARS: usize = 80;
const JSON_FIELD_CHARS: usize = 160;
const MOST_FAILURE_LINES: usize = 8;

#[rustfmt::skip]
const DEFINITION_STARTS: [&str; 17] = [
    "fn ", "def ", "class ", "struct ", "enum ", "trait ", "impl", "mod ", "interface ", "func ", "function ", "type ",
    "module ", "namespace ", "- heading ", "Chapter ", "CHAPTER ",
];
/// These may stand before a definition. They are taken off in this order.
const MODIFIERS: [&str; 9] =
    ["pub ", "pub(crate) ", "pub ", "export ", "default ", "public ", "private ", "abstract ", "async "];

pub(super) fn with_outline(whole: &str, structure: Option<&Structure>, room: usize) -> String {
    let preface = match structure {
        Some(Structure::Json { value, .. }) => {
            format!("Outline: {}", data::outline(*value, JSON_FIELD_CHARS, room / 4))
        }
        _ => format!("{}\n{}", outline(whole, room / 4), failure_lines(whole, room / 8)).trim().to_owned(),
    };
    with_preface(preface, whole, room)
}

/// Returns `preface`, followed by as much of the start of `whole` as there is room for.
pub(super) fn with_preface(mut preface: String, whole: &str, room: usize) -> String {
    if !preface.is_empty() {
        preface += "\nThe start, exactly:\n";
    }
    let page = first_page(whole, room.saturating_sub(preface.chars().count() + CLOSING_CHARS));
    let line_end = if page.ends_with('\n') { "" } else { "\n" };
    let chars_left = thousands(whole[page.len()..].chars().count());
    let next_line = lines::of(whole).find(|line| line.end() > page.len()).map_or(1, |line| line.number);
    let total_lines = thousands(lines::of(whole).count());
    format!("{preface}{page}{line_end}[… {chars_left} more chars, from line {next_line} of {total_lines}]")
}

/// Returns the whole lines that fit in `room`. If they would fill no more than half of it, a line is cut instead.
fn first_page(whole: &str, room: usize) -> &str {
    let longest = text::prefix(whole, room);
    let last_line_end = lines::of(whole).map(|line| line.end()).take_while(|end| *end <= longest.len()).last();
    match last_line_end {
        Some(end) if end > longest.len() / 2 => &whole[..end],
        _ => longest,
    }
}

/// Lists the lines that announce a failure, if there are only a few. The text may be a log that was not recognised.
fn failure_lines(whole: &str, room: usize) -> String {
    let failures = lines::of(whole).filter(|line| announces_failure(line.text));
    let failures: Vec<_> = failures.take(MOST_FAILURE_LINES + 1).collect();
    if failures.is_empty() || failures.len() > MOST_FAILURE_LINES {
        return String::new();
    }
    let mut listed = String::new();
    for line in &failures {
        listed += &format!("\n{}: {}", line.number, excerpt::start(line.text.trim(), room / 2 / failures.len()));
    }
    if listed.chars().count() < room { format!("Lines that report a failure:{listed}") } else { String::new() }
}

/// Prose often mentions errors, so only `ERROR` near the start or an opening `error:` counts here.
fn announces_failure(line: &str) -> bool {
    let start = text::prefix(line, 60);
    let is_announcement = |word: &Word| {
        let is_upper_case = !word.text.contains(char::is_lowercase);
        is_upper_case || (word.start == 0 && start[word.end()..].starts_with([':', '[']))
    };
    failure_words::among(start, &words::of(start)).any(is_announcement)
}

struct OutlineEntry<'a> {
    /// A heading's level, or a definition's indentation.
    depth: usize,
    line: Line<'a>,
}

/// Lists the text's headings or definitions. If not all of them fit, the most deeply nested are left out.
fn outline(whole: &str, room: usize) -> String {
    let mut entries = outline_entries(whole);
    entries.sort_by_key(|entry| (entry.depth, entry.line.number));
    let mut kept = Vec::new();
    let mut chars = 0;
    for OutlineEntry { line, .. } in &entries {
        let written = format!("\n{}: {}", line.number, text::clip(line.text.trim(), OUTLINE_ENTRY_CHARS));
        chars += written.chars().count();
        if chars > room.saturating_sub(OUTLINE_TITLE_CHARS) {
            break;
        }
        kept.push((line.number, written));
    }
    if kept.len() < 2 {
        return String::new();
    }
    kept.sort();
    let listed: String = kept.iter().map(|(_, written)| written.as_str()).collect();
    match entries.len() - kept.len() {
        0 => format!("Outline:{listed}"),
        more => format!("Outline:{listed}\n[… {} more entries]", thousands(more)),
    }
}

/// Returns the headings of a Markdown text, and the definitions of any other.
fn outline_entries(whole: &str) -> Vec<OutlineEntry<'_>> {
    let mut headings = Vec::new();
    let mut definitions = Vec::new();
    let mut is_in_fence = false;
    for line in lines::of(whole) {
        let content = line.text.trim_start();
        if content.starts_with("```") {
            is_in_fence = !is_in_fence;
        }
        // Code in a fence is only an example. But browser tools put their page snapshots in a fence too.
        let can_define = !is_in_fence || content.contains("heading ");
        if !is_in_fence && text_kind::is_heading(line.text) {
            let level = line.text.bytes().take_while(|byte| *byte == b'#').count();
            headings.push(OutlineEntry { depth: level, line });
        } else if can_define && is_definition(content) {
            definitions.push(OutlineEntry { depth: line.text.len() - content.len(), line });
        }
    }
    // In source code `# ` starts a comment, so where there are definitions it takes a `##` to show Markdown.
    let has_subheadings = headings.iter().any(|heading| heading.depth > 1);
    let is_markdown = headings.len() > definitions.len() && (definitions.is_empty() || has_subheadings);
    if is_markdown { headings } else { definitions }
}

/// A chapter of a book and a heading in a page snapshot count too.
fn is_definition(content: &str) -> bool {
    let mut bare = content;
    for modifier in MODIFIERS {
        bare = bare.strip_prefix(modifier).unwrap_or(bare);
    }
    let is_devtools_heading = content.starts_with("uid=") && content.contains(" heading ");
    is_devtools_heading || DEFINITION_STARTS.iter().any(|start| bare.starts_with(start))
}
