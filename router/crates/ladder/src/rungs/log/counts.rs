//! Writes the heading of a log's summary: the commonest sorts of line, each with its count and an example.

use std::cmp::Reverse;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use tool_guardian_core::text::{self, thousands};

use super::scan::{Group, Scan};
use crate::excerpt;
use crate::lines::Line;

const MOST_ENTRIES: usize = 6;
const EXAMPLE_CHARS: usize = 80;
/// This much is kept for the first line, which gives the total.
const TOTAL_CHARS: usize = 40;

/// The lines of one group, or of several groups that start alike.
struct Entry<'a> {
    count: usize,
    first: Line<'a>,
}

/// Returns an empty text if no sort of line is common.
pub(super) fn heading(scan: &Scan, room: usize) -> String {
    let fewest_lines = (scan.total_lines() / 100).max(5);
    let mut listed = String::new();
    for Entry { count, first } in commonest(scan) {
        if count < fewest_lines {
            break;
        }
        let example = text::one_line(&excerpt::of_line(first.text, 1_000));
        let entry =
            format!("{}× like line {}: {}\n", thousands(count), first.number, text::clip(&example, EXAMPLE_CHARS));
        if listed.chars().count() + entry.chars().count() > room.saturating_sub(TOTAL_CHARS) {
            break;
        }
        listed += &entry;
    }
    if listed.is_empty() { listed } else { format!("{} lines, of which:\n{listed}\n", thousands(scan.total_lines())) }
}

/// Returns the largest groups if they cover 70% of the log. Otherwise it merges the groups that share their first two
/// words and, if that is not enough, those that share their first word.
fn commonest<'a>(scan: &Scan<'a>) -> Vec<Entry<'a>> {
    // A failure that repeats has its count beside it in the summary, so it is not counted here too.
    let is_one_failure = |group: &Group| group.reports_failure && group.findings == 1;
    let groups: Vec<_> = scan.groups.values().filter(|group| !is_one_failure(group)).collect();
    let total: usize = groups.iter().map(|group| group.count).sum();
    let cover_most = |entries: &[Entry]| entries.iter().map(|entry| entry.count).sum::<usize>() * 10 >= total * 7;

    let unmerged = largest_merged_by(&groups, |group| group.first.number);
    if cover_most(&unmerged) {
        return unmerged;
    }
    let by_two_words = largest_merged_by(&groups, |group| group.first_words);
    if cover_most(&by_two_words) {
        return by_two_words;
    }
    largest_merged_by(&groups, |group| group.first_words[0])
}

/// Merges the groups that have the same key, and returns the largest results, largest first.
fn largest_merged_by<'a, Key: Eq + Hash>(groups: &[&Group<'a>], key: fn(&Group) -> Key) -> Vec<Entry<'a>> {
    let mut merged = FxHashMap::default();
    for group in groups {
        let entry = merged.entry(key(group)).or_insert(Entry { count: 0, first: group.first });
        entry.count += group.count;
        if group.first.number < entry.first.number {
            entry.first = group.first;
        }
    }
    let mut entries: Vec<_> = merged.into_values().collect();
    entries.sort_by_key(|entry| (Reverse(entry.count), entry.first.number));
    entries.truncate(MOST_ENTRIES);
    entries
}
