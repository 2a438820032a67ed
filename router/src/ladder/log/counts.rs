//! The commonest kinds of line in a log, each with its count and its first line.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::survey::{Kind, Survey};
use crate::ladder::excerpt;
use crate::ladder::lines::Line;
use crate::text::{self, thousands};

const SHOWN: usize = 6;

pub(super) fn of_kinds(survey: &Survey, room: usize) -> String {
    let lines = survey.model.lines;
    // One error many times over has its count where it is shown.
    let kinds: Vec<_> = survey.kinds.values().filter(|kind| !(kind.is_alarm && kind.findings == 1)).collect();
    let counted: usize = kinds.iter().map(|kind| kind.count).sum();
    // The finest grouping in which a few groups cover most of the log.
    let groupings: [fn(&Kind) -> [u64; 2]; 2] = [|kind| [kind.first.number as u64, 0], |kind| kind.family];
    let covers_most =
        |groups: &Vec<(usize, Line)>| groups.iter().map(|(count, _)| count).sum::<usize>() * 10 >= counted * 7;
    let finest = groupings.into_iter().map(|key| largest_groups(&kinds, key)).find(covers_most);

    let (mut listed, mut left) = (String::new(), room.saturating_sub(40));
    let groups = finest.unwrap_or_else(|| largest_groups(&kinds, |kind| [kind.family[0], 0]));
    for (count, first) in groups.iter().filter(|(count, _)| *count >= (lines / 100).max(5)) {
        let example = text::clip(&text::one_line(&excerpt::of_line(first.text, 1_000)), 80).into_owned();
        let entry = format!("{}× like line {}: {example}\n", thousands(*count), first.number);
        let Some(rest) = left.checked_sub(entry.chars().count()) else { break };
        (listed, left) = (listed + &entry, rest);
    }
    if listed.is_empty() { listed } else { format!("{} lines, of which:\n{listed}\n", thousands(lines)) }
}

/// Each with its count and its first line.
fn largest_groups<'a>(kinds: &[&Kind<'a>], key: fn(&Kind) -> [u64; 2]) -> Vec<(usize, Line<'a>)> {
    let mut groups = FxHashMap::default();
    for kind in kinds {
        let (count, first) = groups.entry(key(kind)).or_insert((0, kind.first));
        *count += kind.count;
        if kind.first.number < first.number {
            *first = kind.first;
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|(count, first)| (Reverse(*count), first.number));
    groups.truncate(SHOWN);
    groups
}
