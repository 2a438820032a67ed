//! Decides which of a result's labels a shortened text shows. This module does no I/O.

use std::sync::LazyLock;

use regex::Regex;

/// Only this much of a line is compared.
const LINE_CHARS: usize = 100;

static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z|\s").expect("the pattern is valid")
});

pub(super) enum Labels {
    /// Each is the [`bare`] start of a line of a log.
    Lines(Vec<String>),
    Values(Vec<String>),
}

impl Labels {
    /// Takes each different line that is not blank, and that the log really has.
    pub(super) fn of_lines<'a>(lines: impl Iterator<Item = &'a str>, log: &str) -> Self {
        let log = bare(log);
        let mut starts: Vec<_> = lines.map(|line| bare(line).chars().take(LINE_CHARS).collect::<String>()).collect();
        starts.sort();
        starts.dedup();
        starts.retain(|start| !start.is_empty() && log.contains(start));
        Self::Lines(starts)
    }

    pub(super) fn is_empty(&self) -> bool {
        let (Self::Lines(labels) | Self::Values(labels)) = self;
        labels.is_empty()
    }
}

/// Returns the share of the labels that `shown` has.
pub(super) fn of(labels: &Labels, shown: &str) -> f64 {
    let (labels, shown) = match labels {
        Labels::Lines(lines) => (lines, bare(shown)),
        Labels::Values(values) => (values, shown.to_owned()),
    };
    labels.iter().filter(|label| shown.contains(*label)).count() as f64 / labels.len() as f64
}

/// Returns the text without colour codes, CI time stamps and white space.
fn bare(text: &str) -> String {
    NOISE.replace_all(text, "").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_counts_by_its_bare_start_and_not_by_a_part_of_that() {
        let long = "x".repeat(150);
        let log = format!("2025-01-02T03:04:05.1234567Z \x1b[31mno  such file\x1b[0m\n\n{long}\ncut short\nhidden");
        let labels = Labels::of_lines(log.lines().chain(["not in the log"]), &log);
        assert_eq!(of(&labels, &format!("1: no such file\n3: {}…\n4: cut sh…", &long[..100])), 0.5);
    }
}
