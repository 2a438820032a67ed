//! For a text that cannot be summarised: an outline where it has one, and an exact first page.

use super::structure::Structure;
use super::{alarms, excerpt, genre, lines, tree, words};
use crate::text::{self, thousands};

const CLOSING_CHARS: usize = 100;

#[rustfmt::skip]
const DEFINITIONS: [&str; 17] = [
    "fn ", "def ", "class ", "struct ", "enum ", "trait ", "impl", "mod ", "interface ", "func ", "function ", "type ",
    "module ", "namespace ", "- heading ", "Chapter ", "CHAPTER ",
];
const MODIFIERS: [&str; 9] =
    ["pub(crate) ", "pub(super) ", "pub ", "export ", "default ", "public ", "private ", "abstract ", "async "];

pub(super) fn first(whole: &str, structure: Option<&Structure>, room: usize) -> String {
    let outline = match structure {
        Some(Structure::Json { value, .. }) => format!("Outline: {}", tree::outline(value, 160, room / 4)),
        _ => [outline(whole, room / 4), failures(whole, room / 8)].join("\n").trim().to_owned(),
    };
    after(outline, whole, room)
}

/// `preface`, then as much of the start of `whole` as the room leaves.
pub(super) fn after(preface: String, whole: &str, room: usize) -> String {
    let preface = if preface.is_empty() { preface } else { preface + "\nThe start, exactly:\n" };
    let page = excerpt::first_page(whole, room.saturating_sub(preface.chars().count() + CLOSING_CHARS));
    let next = lines::of(whole).find(|line| line.end() > page.len()).map_or(1, |line| line.number);
    let (chars, total) = (thousands(whole[page.len()..].chars().count()), thousands(lines::of(whole).count()));
    let line_end = if page.ends_with('\n') { "" } else { "\n" };
    format!("{preface}{page}{line_end}[… {chars} more chars, from line {next} of {total}]")
}

/// In case the text is output after all: the lines that open by announcing a failure, if they are few.
fn failures(whole: &str, room: usize) -> String {
    const MOST: usize = 8;
    let announces = |line: &lines::Line| {
        let start = text::prefix(line.text, 60);
        let is_loud = |word: &words::Word| {
            !word.text.contains(char::is_lowercase)
                || word.start == 0 && start[word.text.len()..].starts_with([':', '['])
        };
        alarms::among(start, &words::of(start)).any(is_loud)
    };
    let found: Vec<_> = lines::of(whole).filter(announces).take(MOST + 1).collect();
    let listed: String = found
        .iter()
        .map(|line| format!("\n{}: {}", line.number, excerpt::start(line.text.trim(), room / 2 / found.len())))
        .collect();
    if (1..=MOST).contains(&found.len()) && listed.chars().count() < room {
        format!("Lines that report a failure:{listed}")
    } else {
        String::new()
    }
}

/// Headings, or definitions. The shallowest have the first claim on the room.
fn outline(whole: &str, room: usize) -> String {
    let (mut headings, mut definitions, mut is_fenced) = (Vec::new(), Vec::new(), false);
    for line in lines::of(whole) {
        let code = line.text.trim_start();
        let bare = MODIFIERS.iter().fold(code, |rest, modifier| rest.strip_prefix(modifier).unwrap_or(rest));
        is_fenced ^= code.starts_with("```");
        if genre::is_heading(line.text) && !is_fenced {
            headings.push((line.text.bytes().take_while(|byte| *byte == b'#').count(), line));
        } else if DEFINITIONS.iter().any(|start| bare.starts_with(start))
            || code.starts_with("uid=") && code.contains(" heading ")
        {
            // Code in a fence belongs to a document, but a snapshot comes in one too.
            definitions
                .extend((!is_fenced || code.contains("heading ")).then_some((line.text.len() - code.len(), line)));
        }
    }
    // In source code, `# ` starts a comment.
    let is_markdown =
        headings.len() > definitions.len() && (definitions.is_empty() || headings.iter().any(|(level, _)| *level > 1));
    let mut entries = if is_markdown { headings } else { definitions };
    let total = entries.len();
    entries.sort_by_key(|(depth, line)| (*depth, line.number));
    let mut left = room.saturating_sub(40);
    let within_room = entries.into_iter().map_while(|(_, line)| {
        let entry = format!("\n{}: {}", line.number, text::clip(line.text.trim(), 80));
        left = left.checked_sub(entry.chars().count())?;
        Some((line.number, entry))
    });
    let mut kept: Vec<_> = within_room.collect();
    kept.sort();
    let listed: String = kept.iter().map(|(_, entry)| entry.as_str()).collect();
    match total - kept.len() {
        _ if kept.len() < 2 => String::new(),
        0 => format!("Outline:{listed}"),
        more => format!("Outline:{listed}\n[… {} more entries]", thousands(more)),
    }
}
