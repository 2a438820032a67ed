//! The `diff` rung, for a unified diff.
//!
//! It keeps every changed line, and replaces unchanged lines that are far from a change with their count. If that is
//! still too long, it lists each file with its numbers of added and removed lines, and then gives the first page.

use tool_guardian_core::text::{self, thousands};

use super::page;
use crate::{Rules, lines};

/// This much is kept for the totals that stand before the list of files.
const TOTALS_CHARS: usize = 80;

pub(super) fn summarise(diff: &str, rules: &Rules, room: usize) -> String {
    if let Some(shorter) = with_less_context(diff, rules.diff_context_lines, room) {
        return shorter;
    }
    page::with_preface(list_files(diff, room * 3 / 4), diff, room)
}

/// Keeps `context` unchanged lines on each side of a change. Returns `None` as soon as the output passes `room`.
fn with_less_context(diff: &str, context: usize, room: usize) -> Option<String> {
    let mut kept = String::new();
    let mut chars = 0;
    let mut is_in_hunk = false;
    let mut follows_change = false;
    let mut lines = diff.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        let entry_start = kept.len();
        if is_in_hunk && is_unchanged(line) {
            let mut unchanged = vec![line];
            while let Some(next) = lines.next_if(|next| is_unchanged(next)) {
                unchanged.push(next);
            }
            let precedes_change = lines.peek().is_some_and(|next| is_change(next));
            let keep_first = if follows_change { context } else { 0 };
            let keep_last = if precedes_change { context } else { 0 };
            kept += &without_middle(&unchanged, keep_first, keep_last);
        } else {
            // "\ No newline at end of file" belongs to the change above it.
            follows_change = is_change(line) || line.starts_with('\\');
            is_in_hunk = line.starts_with("@@") || (is_in_hunk && follows_change);
            kept += line;
        }
        chars += kept[entry_start..].chars().count();
        if chars > room {
            return None;
        }
    }
    Some(kept)
}

/// Replaces the lines in the middle with their count, unless the count would be the longer of the two.
fn without_middle(unchanged: &[&str], keep_first: usize, keep_last: usize) -> String {
    let (first, rest) = unchanged.split_at(keep_first.min(unchanged.len()));
    let (middle, last) = rest.split_at(rest.len().saturating_sub(keep_last));
    let note = format!("[… {} unchanged]\n", text::counted(middle.len(), "line"));
    let middle_bytes: usize = middle.iter().map(|line| line.len()).sum();
    if note.len() < middle_bytes { first.concat() + &note + &last.concat() } else { unchanged.concat() }
}

fn is_change(line: &str) -> bool {
    line.starts_with(['+', '-'])
}

fn is_unchanged(line: &str) -> bool {
    line.starts_with(' ')
}

/// Returns a list such as `2 files, +41 -1: a.rs +40 -1 (line 1), b.rs +1 -0 (line 47)`.
fn list_files(diff: &str, room: usize) -> String {
    let files = changed_files(diff);
    let added = thousands(files.iter().map(|file| file.added).sum());
    let removed = thousands(files.iter().map(|file| file.removed).sum());
    let entries =
        files.iter().map(|file| format!("{} +{} -{} (line {})", file.name, file.added, file.removed, file.line));
    let listed = text::list_within(entries, room.saturating_sub(TOTALS_CHARS));
    format!("{}, +{added} -{removed}: {listed}", text::counted(files.len(), "file"))
}

struct ChangedFile<'a> {
    name: &'a str,
    /// The line of the diff at which this file's part begins.
    line: usize,
    added: usize,
    removed: usize,
}

impl<'a> ChangedFile<'a> {
    fn new(name: &'a str, line: usize) -> Self {
        // `diff -u` writes a tab and a time after the name.
        let name = name.split_once('\t').map_or(name, |(name, _time)| name);
        Self { name: name.trim(), line, added: 0, removed: 0 }
    }
}

fn changed_files(diff: &str) -> Vec<ChangedFile<'_>> {
    let mut files = Vec::new();
    // A file's header runs from the line that names it to its first hunk.
    let mut is_in_header = false;
    let mut lines = lines::of(diff).peekable();
    while let Some(line) = lines.next() {
        if let Some(names) = line.text.strip_prefix("diff --git ") {
            let name = names.rsplit_once(" b/").map_or(names, |(_old, new)| new);
            files.push(ChangedFile::new(name, line.number));
            is_in_header = true;
        } else if let Some(old_name) = line.text.strip_prefix("--- ")
            && let Some(next) = lines.next_if(|next| next.text.starts_with("+++ "))
        {
            let new_name = &next.text["+++ ".len()..];
            // After `diff --git`, these two lines name the same file again.
            if !is_in_header
                && let Some(name) = [new_name, old_name].into_iter().find(|name| !name.starts_with("/dev/null"))
            {
                files.push(ChangedFile::new(name, line.number));
                is_in_header = true;
            }
        } else if line.text.starts_with("@@") {
            is_in_header = false;
        } else if !is_in_header && let Some(file) = files.last_mut() {
            if line.text.starts_with('+') {
                file.added += 1;
            } else if line.text.starts_with('-') {
                file.removed += 1;
            }
        }
    }
    files
}
