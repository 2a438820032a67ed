//! Lists the headings of a document, or the definitions of source code, with their line numbers.

use rustc_hash::FxHashMap;
use tool_guardian_core::text::{self, thousands};

use crate::focus::Focus;
use crate::lines::{self, Line};
use crate::text_kind;

/// This much is kept for the title and for the count of the entries that are left out.
const TITLE_CHARS: usize = 40;
const ENTRY_CHARS: usize = 80;
/// A heading that occurs more often, such as "Examples", does not tell one section from another.
const MOST_REPEATS: usize = 2;

#[rustfmt::skip]
const DEFINITION_STARTS: [&str; 20] = [
    "fn ", "def ", "class ", "struct ", "enum ", "trait ", "impl", "mod ", "interface ", "func ", "function ", "type ",
    "module ", "namespace ", "Chapter ", "CHAPTER ", "\\chapter", "\\section", "\\subsection", "=== ",
];
/// These may stand before a definition. They are taken off in this order.
const MODIFIERS: [&str; 9] =
    ["pub ", "pub(crate) ", "pub ", "export ", "default ", "public ", "private ", "abstract ", "async "];

pub(super) struct Entry {
    /// A heading's level, or a definition's indentation.
    pub(super) depth: usize,
    pub(super) line: usize,
    pub(super) text: String,
}

pub(super) fn of_text(whole: &str, focus: &Focus, room: usize) -> String {
    write(entries(whole), focus, room)
}

/// If not all entries fit, the most deeply nested are left out, and the last level that is shown is thinned evenly.
pub(super) fn write(mut entries: Vec<Entry>, focus: &Focus, room: usize) -> String {
    let mut counts = FxHashMap::<String, usize>::default();
    for entry in &entries {
        *counts.entry(entry.text.clone()).or_default() += 1;
    }
    entries.retain(|entry| counts[&entry.text] <= MOST_REPEATS && entry.text.contains(char::is_alphanumeric));
    let mut wanted = focus.matching(entries.iter().map(|entry| &entry.text));
    wanted.truncate(10);
    // Counting with the bits reversed visits a range evenly, wherever it stops.
    let mut order: Vec<_> = (0..entries.len()).collect();
    order.sort_by_key(|position| (!wanted.contains(position), entries[*position].depth, position.reverse_bits()));

    let mut kept = Vec::new();
    let mut chars = 0;
    for Entry { line, text, .. } in order.into_iter().map(|position| &entries[position]) {
        let written = format!("\n{line}: {}", text::clip(text, ENTRY_CHARS));
        chars += written.chars().count();
        if chars > room.saturating_sub(TITLE_CHARS) {
            break;
        }
        kept.push((line, written));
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
fn entries(whole: &str) -> Vec<Entry> {
    let mut headings = Vec::new();
    let mut definitions = Vec::new();
    let mut is_in_fence = false;
    let mut previous: Option<Line> = None;
    for line in lines::of(whole) {
        let content = line.text.trim();
        if content.starts_with("```") {
            is_in_fence = !is_in_fence;
        } else if is_in_fence {
            // Code in a fence is only an example.
        } else if text_kind::is_heading(line.text) {
            let depth = line.text.bytes().take_while(|byte| *byte == b'#').count();
            headings.push(Entry { depth, line: line.number, text: without_link_targets(content) });
        } else if let Some(title) = previous.filter(|title| underlines(content, title.text.trim())) {
            let depth = if content.starts_with('=') { 1 } else { 2 };
            headings.push(Entry { depth, line: title.number, text: without_link_targets(title.text.trim()) });
        } else if is_definition(content) {
            let depth = line.text.len() - line.text.trim_start().len();
            definitions.push(Entry {
                depth,
                line: line.number,
                text: text::prefix(content, 2 * ENTRY_CHARS).to_owned(),
            });
        }
        previous = Some(line);
    }
    // In source code `# ` starts a comment, so where there are definitions it takes a `##` to show Markdown.
    let has_subheadings = headings.iter().any(|heading| heading.depth > 1);
    let is_markdown = headings.len() > definitions.len() && (definitions.is_empty() || has_subheadings);
    if is_markdown { headings } else { definitions }
}

fn underlines(rule: &str, title: &str) -> bool {
    let is_rule = rule.len() >= 4 && [b'=', b'-'].iter().any(|mark| rule.bytes().all(|byte| byte == *mark));
    is_rule && !title.is_empty() && rule.len().abs_diff(title.chars().count()) <= 2
}

/// Turns `## [Usage](#usage)[¶](#top)` into `## Usage`.
fn without_link_targets(heading: &str) -> String {
    let mut pieces = heading.split("](");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if let Some(opening) = plain.rfind('[') {
            let is_anchor = !plain[opening..].contains(char::is_alphanumeric);
            plain.replace_range(opening..if is_anchor { plain.len() } else { opening + 1 }, "");
        }
        plain += piece.split_once(')').map_or("", |(_, after)| after);
    }
    plain.trim().to_owned()
}

/// A chapter of a book and a section in LaTeX count too.
fn is_definition(content: &str) -> bool {
    let mut bare = content;
    for modifier in MODIFIERS {
        bare = bare.strip_prefix(modifier).unwrap_or(bare);
    }
    // A line of prose may start with "type" or "function" too.
    let is_prose =
        bare.split(' ').count() > 6 && !bare.contains(['(', '{', '=', ':']) && bare.starts_with(char::is_lowercase);
    !is_prose && DEFINITION_STARTS.iter().any(|start| bare.starts_with(start))
}
