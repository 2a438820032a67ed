//! Decides whether the line without a label between two records is the title of the next, or the end of the last.

use crate::words;

pub(super) enum Titles {
    /// Each record starts at the line before its first label.
    Present,
    Absent,
    /// To guess could put a record's values under another's title.
    Unclear,
}

/// `first_labels` are the bytes at which the first labelled lines of the first records start.
pub(super) fn of(text: &str, first_labels: &[usize], is_labelled: impl Fn(&str) -> bool) -> Titles {
    let candidate = |at: usize| line_before(text, at).filter(|(_, line)| !is_labelled(line) && !line.starts_with("  "));
    let Some((_, first)) = first_labels.first().and_then(|at| candidate(*at)) else { return Titles::Absent };
    let candidates: Vec<_> = first_labels.iter().filter_map(|at| Some((candidate(*at)?, *at))).collect();
    let is_most = |count: usize| count * 10 > first_labels.len() * 8;
    if !is_most(candidates.len()) {
        return Titles::Absent;
    }
    let start_of = |line: &str| words::of(line).first().map(|word| words::shape(&[*word]));
    let alike = candidates.iter().filter(|((_, line), _)| start_of(line) == start_of(first)).count();
    let is_set_apart = |((start, line), label): &&((usize, &str), usize)| {
        start + line.len() == *label && text[..*start].lines().next_back().is_none_or(is_boundary)
    };
    let ends_with_label = line_before(text, text.len()).is_some_and(|(_, last)| is_labelled(last));
    if is_most(alike) || is_most(candidates.iter().filter(is_set_apart).count()) || ends_with_label {
        Titles::Present
    } else if first.trim_end().ends_with(':') {
        Titles::Absent
    } else {
        Titles::Unclear
    }
}

/// Returns the nearest line before `at` that is neither blank nor a rule, with its start.
pub(super) fn line_before(text: &str, at: usize) -> Option<(usize, &str)> {
    let mut start = at;
    let mut lines = text[..at].split_inclusive('\n').rev().take(4).inspect(|line| start -= line.len());
    let line = lines.find(|line| !is_boundary(line))?;
    Some((start, line))
}

fn is_boundary(line: &str) -> bool {
    !line.contains(char::is_alphanumeric)
}
