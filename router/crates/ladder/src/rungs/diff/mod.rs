//! The `diff` rung, for a unified diff.
//!
//! It keeps every changed line, with less `context`. If that is still too long, it lists each file with its numbers of
//! added and removed lines. The room that is left goes to the changes of the files that the call's arguments mention,
//! and then evenly to the others, source code first. Lock files and other generated files are only listed.

mod changed_files;
mod context;

use tool_guardian_core::text::{self, thousands};

use super::page::{self, start::first_page};
use super::{Criteria, shares};
use crate::conversion::records::after_commit_label;
use crate::lines;
use changed_files::{ChangedFile, Sort};

/// This much is kept for the totals that stand before the list of files.
const TOTALS_CHARS: usize = 80;
/// This much is counted for the words around a file's name and for the note that ends its changes.
const NOTE_CHARS: usize = 60;
/// Fewer files are shown rather than less than this of each.
const LEAST_SHARE: usize = 500;
const MOST_MESSAGE_CHARS: usize = 600;

pub(super) fn summarise(diff: &str, criteria: &Criteria, room: usize) -> String {
    if let Some(shorter) = context::reduce(diff, criteria.rules.diff_context_lines, room) {
        return shorter;
    }
    let files = changed_files::of(diff);
    let mut summary = [preamble(diff, &files, room / 6), list_files(&files, room * 3 / 4)].concat();
    let left = room.saturating_sub(summary.chars().count());

    let mut mentioned = criteria.focus.matching(files.iter().map(|file| file.name));
    mentioned.extend(criteria.focus.matching(files.iter().map(|file| file.hunks)));
    mentioned.truncate(3);
    let (mut wanted, mut others) = (Vec::new(), Vec::new());
    let has_only_generated = files.iter().all(|file| file.sort() == Sort::Generated);
    for (position, file) in files.iter().enumerate().filter(|(_, file)| !file.hunks.is_empty()) {
        if mentioned.contains(&position) {
            wanted.push(file);
        } else if file.sort() != Sort::Generated || has_only_generated {
            others.push(file);
        }
    }
    // Among files of one sort, an edit tells more than a new or a deleted file, and a large one more than a small one.
    others.sort_by_key(|file| (file.sort(), std::cmp::Reverse(file.added.min(file.removed))));
    let bytes: usize = wanted.iter().chain(&others).map(|file| file.hunks.len()).sum();
    let size = page::preview_size(bytes / 2, room).min(left);
    let of_wanted = changes(&wanted, criteria, if others.is_empty() { left } else { left * 2 / 3 });
    let size = size.min(left.saturating_sub(of_wanted.chars().count()));
    summary.extend([of_wanted, changes(&others, criteria, size)]);
    summary
}

/// Returns the message before the first file, or a line for each commit if there are several.
fn preamble(diff: &str, files: &[ChangedFile], room: usize) -> String {
    let commits: Vec<_> = lines::of(diff).filter_map(|line| Some((line, after_commit_label(line.text)?))).collect();
    if commits.len() > 1 {
        let entries = commits.iter().map(|(commit, hash)| {
            let subject = commit.following(diff).take(10).find(|line| line.text.starts_with("    "));
            let subject = text::clip(subject.map_or("", |line| line.text.trim()), 60);
            format!("{} {subject} (line {})", text::prefix(hash.trim_end(), 10), commit.number)
        });
        return format!("{}: {}\n", text::counted(commits.len(), "commit"), text::list_within(entries, room));
    }
    let first_line = files.first().map_or(1, |file| file.line);
    let end = lines::of(diff).nth(first_line - 1).map_or(0, |line| line.start);
    let message = crate::excerpt::start(diff[..end].trim(), room.min(MOST_MESSAGE_CHARS));
    if message.is_empty() { message } else { message + "\n" }
}

/// Returns a list such as `2 files, +41 -1: a.rs +40 -1 (line 1), b.rs +1 -0 (line 47)`.
fn list_files(files: &[ChangedFile], room: usize) -> String {
    let added = thousands(files.iter().map(|file| file.added).sum());
    let removed = thousands(files.iter().map(|file| file.removed).sum());
    let entry = |file: &ChangedFile| format!("{} +{} -{} (line {})", file.name, file.added, file.removed, file.line);
    let mut listed: Vec<_> = files.iter().collect();
    if files.iter().map(|file| entry(file).len() + 2).sum::<usize>() > room {
        listed.sort_by_key(|file| file.sort());
    }
    let listed = text::list_within(listed.into_iter().map(entry), room.saturating_sub(TOTALS_CHARS));
    format!("{}, +{added} -{removed}: {listed}", text::counted(files.len(), "file"))
}

/// Shows the changes of as many of the first files as can each get a useful share.
fn changes(files: &[&ChangedFile], criteria: &Criteria, room: usize) -> String {
    let mut chosen = Vec::new();
    let (mut fixed, mut least) = (0, 0);
    for file in files {
        let examined = first_page(file.hunks, 4 * room);
        let reduced = context::reduce(examined, criteria.rules.diff_context_lines, usize::MAX).unwrap_or_default();
        least += reduced.chars().count().min(LEAST_SHARE);
        if fixed + file.name.len() + NOTE_CHARS + least > room {
            break;
        }
        fixed += file.name.len() + NOTE_CHARS;
        chosen.push((file, reduced));
    }
    let share = shares::largest(chosen.iter().map(|(_, reduced)| reduced.chars().count()), room - fixed);
    let mut written = String::new();
    for (file, reduced) in chosen {
        let start = first_page(&reduced, share);
        written += &format!("\n{} (line {}):\n{}", file.name, file.line, start.trim_end_matches('\n'));
        if start.len() < reduced.len() {
            let shown = start.lines().filter(|line| line.starts_with(['+', '-'])).count();
            let more = (file.added + file.removed).saturating_sub(shown);
            written += &format!("\n[… {} more changed lines]", thousands(more));
        }
    }
    written
}
