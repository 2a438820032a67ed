//! The `files` rung, for one result that holds several files. Each is named, and they share the room.

use tool_guardian_core::text::{self, thousands};

use super::page::start::first_page;
use super::shares;
use crate::conversion::LONGEST_MARGIN_BYTES;
use crate::focus::Focus;
use crate::lines::{self, Line};

/// What stands before and after a file's name in the line above its text.
#[rustfmt::skip]
const FRAMES: [(&str, &str); 9] = [
    ("==> ", " <=="), ("=== ", " ==="), ("--- ", " ---"), ("File: ", ""), ("FILE: ", ""), ("## File: ", ""),
    ("// File: ", ""), ("# File: ", ""), ("<file path=\"", "\">"),
];
/// This much is counted for the note that ends a file which was cut.
const NOTE_CHARS: usize = 60;
/// A smaller start of each file tells nothing, so then the files are only listed.
const LEAST_SHARE: usize = 80;

pub(super) struct File<'a> {
    name: &'a str,
    header: Line<'a>,
    /// What follows the header.
    text: &'a str,
}

/// Returns `None` unless the text consists of at least two files.
pub(super) fn split<'a>(whole: &'a str, focus: &Focus) -> Option<Vec<File<'a>>> {
    let mut files: Vec<File> = Vec::new();
    let mut previous = "---";
    for line in lines::of(whole) {
        if files.is_empty() && line.start > LONGEST_MARGIN_BYTES {
            return None;
        }
        let content = line.text.trim_end();
        if let Some(name) = name_in(content, previous == "---", focus) {
            if let Some(last) = files.last_mut() {
                last.text = &whole[last.header.end()..line.start];
            }
            files.push(File { name, header: line, text: &whole[line.end()..] });
        }
        previous = content;
    }
    (files.len() >= 2).then_some(files)
}

/// The filesystem server writes `PATH:` or `PATH: Error - …`, with a rule between files.
fn name_in<'a>(line: &'a str, follows_rule: bool, focus: &Focus) -> Option<&'a str> {
    let is_path = |name: &str| {
        let has_extension = name.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic));
        name.len() < 300 && (name.contains('/') || has_extension) && !name.contains(' ')
    };
    let was_asked_for = |name: &str| name.contains(['.', '/']) && focus.values.iter().any(|value| value == name);
    let framed = FRAMES.iter().find_map(|(before, after)| line.strip_prefix(before)?.strip_suffix(after));
    if let Some(name) = framed {
        return (is_path(name) || was_asked_for(name) || line.starts_with("==> ")).then_some(name);
    }
    let name = line.strip_suffix(':').or_else(|| Some(line.split_once(": Error").filter(|_| follows_rule)?.0))?;
    (was_asked_for(name) || follows_rule && (is_path(name) || name.starts_with('/'))).then_some(name)
}

pub(super) fn summarise(whole: &str, files: &[File], room: usize) -> String {
    let before = files.first().map_or("", |first| &whole[..first.header.start]);
    let title = format!("{before}{}:\n", text::counted(files.len(), "file"));
    let header = |file: &File| format!("{}: {}\n", file.header.number, text::clip(file.header.text.trim_end(), 400));
    let fixed: usize = files.iter().map(|file| header(file).chars().count() + NOTE_CHARS).sum();
    let left = room.saturating_sub(title.chars().count() + fixed);
    let share = shares::largest(files.iter().map(|file| file.text.chars().count()), left);
    if share < LEAST_SHARE {
        return list(files, room);
    }
    let mut summary = title;
    for file in files {
        let start = first_page(file.text, share);
        summary.extend([
            header(file).as_str(),
            start,
            if start.is_empty() || start.ends_with('\n') { "" } else { "\n" },
        ]);
        if start.len() < file.text.len() {
            let next_line = file.header.following(whole).find(|line| line.end() > file.header.end() + start.len());
            let rest = thousands(file.text[start.len()..].chars().count());
            summary += &format!("[… {rest} more chars, from line {}]\n", next_line.map_or(0, |line| line.number));
        }
    }
    summary.trim_end().to_owned()
}

pub(super) fn list(files: &[File], room: usize) -> String {
    let entries = files.iter().map(|file| format!("{} (line {})", file.name, file.header.number));
    format!("{}: {}", text::counted(files.len(), "file"), text::list_within(entries, room.saturating_sub(40)))
}
