//! Finds one line for each test that failed, so that a summary can name them all.

use rustc_hash::FxHashSet;

use super::scan::{MOST_VARIANTS, Scan};
use super::severity::{self, Severity};
use crate::lines::Line;
use crate::{terminal, words};

const MOST_TESTS: usize = 400;

/// Returns the lines in the order of the log. A runner often names a test twice, and then the later line is taken,
/// because a closing summary gives the reason too.
pub(super) fn lines<'a>(scan: &Scan<'a>) -> Vec<Line<'a>> {
    let reports = scan.findings.iter().filter(|finding| finding.severity >= Severity::Report);
    // More lines of one form than that are the same fault over and over, and their count says enough.
    let tests =
        reports.filter(|finding| finding.count <= MOST_VARIANTS && severity::names_failed_test(finding.first.text));
    let mut lines: Vec<_> = tests.flat_map(|finding| finding.lines()).take(10 * MOST_TESTS).collect();
    lines.sort_by_key(|line| std::cmp::Reverse(line.number));
    let mut names = FxHashSet::default();
    lines.retain(|line| qualified_name(line.text).is_none_or(|name| names.insert(name)));
    lines.reverse();
    lines.truncate(MOST_TESTS);
    lines
}

/// Returns a name such as `tests/test_a.py::test_b[1]`.
fn qualified_name(line: &str) -> Option<u64> {
    terminal::visible(line)
        .split(" - ")
        .next()?
        .split(" FAILED")
        .next()?
        .split_once("::")
        .map(|(start, end)| words::hash((start.rsplit(' ').next(), end.trim_end())))
}
