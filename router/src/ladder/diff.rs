//! A unified diff: every change with less context, or else each file's counts and the first page.

use super::{Rules, page};
use crate::text::{self, thousands};

pub(super) fn summarise(diff: &str, rules: &Rules, room: usize) -> String {
    with_less_context(diff, rules.diff_context_lines, room)
        .unwrap_or_else(|| page::after(counts(diff, room * 3 / 4), diff, room))
}

fn with_less_context(diff: &str, context: usize, room: usize) -> Option<String> {
    let (mut kept, mut chars) = (String::new(), 0);
    let (mut is_in_hunk, mut follows_change) = (false, false);
    let mut lines = diff.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        let before = kept.len();
        if is_in_hunk && line.starts_with(' ') {
            let run: Vec<_> =
                [line].into_iter().chain(std::iter::from_fn(|| lines.next_if(|next| next.starts_with(' ')))).collect();
            let precedes_change = lines.peek().is_some_and(|next| is_change(next));
            let head = run.len().min(if follows_change { context } else { 0 });
            let tail = run.len().saturating_sub(if precedes_change { context } else { 0 }).max(head);
            let (omitted, mark) =
                (run[head..tail].concat(), format!("[… {} unchanged]\n", text::counted(tail - head, "line")));
            kept.extend([
                run[..head].concat(),
                if mark.len() < omitted.len() { mark } else { omitted },
                run[tail..].concat(),
            ]);
        } else {
            follows_change = is_change(line) || line.starts_with('\\');
            is_in_hunk = line.starts_with("@@") || is_in_hunk && follows_change;
            kept += line;
        }
        chars += kept[before..].chars().count();
        if chars > room {
            return None;
        }
    }
    Some(kept)
}

fn is_change(line: &str) -> bool {
    line.starts_with(['+', '-'])
}

struct File<'a> {
    name: &'a str,
    line: usize,
    added: usize,
    removed: usize,
}

fn counts(diff: &str, room: usize) -> String {
    let mut files: Vec<File> = Vec::new();
    let mut has_hunks = true;
    let mut lines = super::lines::of(diff).peekable();
    while let Some(line) = lines.next() {
        let new_name =
            line.text.starts_with("--- ").then(|| lines.next_if(|next| next.text.starts_with("+++ "))).flatten();
        let name = match (line.text.strip_prefix("diff --git "), new_name) {
            (Some(names), _) => names.rsplit_once(" b/").map(|(_, name)| name).or(Some(names)),
            // After git's own header, these two lines name the same file again.
            (None, Some(new)) if has_hunks => {
                [new.text, line.text].map(|text| &text[4..]).into_iter().find(|name| !name.starts_with("/dev/null"))
            }
            _ => None,
        };
        if let Some(name) = name {
            files.push(File {
                name: name.split('\t').next().unwrap_or(name).trim(),
                line: line.number,
                added: 0,
                removed: 0,
            });
        }
        has_hunks = name.is_none() && has_hunks || line.text.starts_with("@@");
        if let Some(file) = files.last_mut().filter(|_| has_hunks && new_name.is_none()) {
            file.added += usize::from(line.text.starts_with('+'));
            file.removed += usize::from(line.text.starts_with('-'));
        }
    }
    let sum = |count: fn(&File) -> usize| thousands(files.iter().map(count).sum());
    let entries =
        files.iter().map(|file| format!("{} +{} -{} (line {})", file.name, file.added, file.removed, file.line));
    let listed = text::list_within(entries, room.saturating_sub(80));
    format!(
        "{}, +{} -{}: {listed}",
        text::counted(files.len(), "file"),
        sum(|file| file.added),
        sum(|file| file.removed)
    )
}
