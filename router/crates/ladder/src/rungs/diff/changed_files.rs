//! Splits a diff into the parts for each file, and judges how likely a reader is to want each.

use crate::conversion::records::after_commit_label;
use crate::lines::{self, Line};

/// A tool writes these files, so nobody reviews their changes.
#[rustfmt::skip]
const GENERATED_ENDINGS: [&str; 12] = [
    ".lock", "-lock.json", "-lock.yaml", ".sum", ".min.js", ".min.css", ".map", ".snap", ".svg", ".pb.go", "_pb2.py",
    ".ipynb",
];
const GENERATED_FOLDERS: [&str; 6] = ["dist", "vendor", "node_modules", "generated", "third_party", "__snapshots__"];
const PROSE_AND_DATA_ENDINGS: [&str; 8] = [".md", ".rst", ".txt", ".json", ".csv", ".yml", ".yaml", ".po"];

pub(super) struct ChangedFile<'a> {
    pub(super) name: &'a str,
    /// The line of the diff at which this file's part begins.
    pub(super) line: usize,
    /// Its hunks, without the header.
    pub(super) hunks: &'a str,
    pub(super) added: usize,
    pub(super) removed: usize,
}

/// The sorts of file, the most wanted first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sort {
    Source,
    Test,
    ProseOrData,
    Generated,
}

impl<'a> ChangedFile<'a> {
    fn new(name: &'a str, line: usize) -> Self {
        // `diff -u` writes a tab and a time after the name.
        let name = name.split_once('\t').map_or(name, |(name, _time)| name);
        Self { name: name.trim(), line, hunks: "", added: 0, removed: 0 }
    }

    pub(super) fn sort(&self) -> Sort {
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| self.name.ends_with(ending));
        let is_minified = self.hunks.len() > 1_000 * (self.added + self.removed + 1);
        if ends_in(&GENERATED_ENDINGS)
            || is_minified
            || self.name.split('/').any(|part| GENERATED_FOLDERS.contains(&part))
        {
            Sort::Generated
        } else if ends_in(&PROSE_AND_DATA_ENDINGS) {
            Sort::ProseOrData
        } else if self.name.contains("test") {
            Sort::Test
        } else {
            Sort::Source
        }
    }
}

pub(super) fn of(diff: &str) -> Vec<ChangedFile<'_>> {
    let mut files = Vec::new();
    // This is `None` in a file's header and in the message of a commit.
    let mut first_hunk: Option<Line> = None;
    let mut is_in_git_header = false;
    let mut lines = lines::of(diff).peekable();
    while let Some(line) = lines.next() {
        if let Some(names) = line.text.strip_prefix("diff --git ") {
            let name = names.rsplit_once(" b/").map_or(names, |(_old, new)| new);
            files.push(ChangedFile::new(name, line.number));
            (first_hunk, is_in_git_header) = (None, true);
        } else if let Some(old_name) = line.text.strip_prefix("--- ")
            && let Some(next) = lines.next_if(|next| next.text.starts_with("+++ "))
        {
            let new_name = &next.text["+++ ".len()..];
            // After `diff --git`, these two lines name the same file again.
            if !is_in_git_header
                && let Some(name) = [new_name, old_name].into_iter().find(|name| !name.starts_with("/dev/null"))
            {
                files.push(ChangedFile::new(name, line.number));
            }
            first_hunk = None;
        } else if after_commit_label(line.text).is_some() {
            first_hunk = None;
        } else if let Some(first) = first_hunk.or(line.text.starts_with("@@").then_some(line)) {
            if files.is_empty() {
                files.push(ChangedFile::new("(no name)", line.number));
            }
            (first_hunk, is_in_git_header) = (Some(first), false);
            if let Some(file) = files.last_mut() {
                file.hunks = &diff[first.start..line.end()];
                file.added += usize::from(line.text.starts_with('+'));
                file.removed += usize::from(line.text.starts_with('-') && line.text != "-- \n");
            }
        }
    }
    files
}
