//! Sorts a log's findings, the rarest first, and divides them into important and minor ones.
//!
//! A failure is important unless the log has a great many like it. A line that is merely rare is important only if it
//! is among the few rarest. The first three findings of every group go before the further ones of any group.

use rustc_hash::{FxHashMap, FxHashSet};

use super::patterns::WILDCARD;
use super::scan::{Finding, FirstWords, Scan};
use super::severity::Severity;
use crate::rarity;

/// A group with more findings than this is one message about many things, so a few examples can stand for it.
const MOST_DISTINCT_FAILURES: usize = 60;
const EXAMPLES_PER_GROUP: usize = 3;
/// The further down the list a line without a failure word is, the likelier it is harmless.
const MOST_IMPORTANT_WITHOUT_FAILURE: usize = 6;

#[derive(Default)]
pub(super) struct Ranked<'a> {
    /// These are shown even if they make the summary longer than usual.
    pub(super) important: Vec<&'a Finding<'a>>,
    /// These are shown if there is room to spare.
    pub(super) minor: Vec<&'a Finding<'a>>,
}

pub(super) fn rank<'a>(scan: &'a Scan) -> Ranked<'a> {
    let total_lines = scan.total_lines();
    // A finding is never rarer than its own repeats make it.
    let share_of_repeats = |finding: &Finding| finding.count.saturating_sub(1) as f64 / total_lines as f64;
    let sort_key = |finding: &Finding| finding.combined_rarity.max(share_of_repeats(finding));
    let mut findings: Vec<_> = scan.findings.iter().collect();
    findings.sort_by(|a, b| sort_key(a).total_cmp(&sort_key(b)));

    let common_starts = common_starts(scan);
    let mut seen_starts = FxHashSet::default();
    let mut seen_by_group = FxHashMap::<u64, usize>::default();
    let mut important_without_failure = 0;
    let mut examples = Ranked::default();
    let mut further = Ranked::default();
    for finding in findings {
        let seen = seen_by_group.entry(finding.group).or_default();
        *seen += 1;
        let is_example = *seen <= EXAMPLES_PER_GROUP;
        let rarity = finding.rarity.max(share_of_repeats(finding));
        let is_rare_example = is_example && rarity <= rarity::threshold(total_lines);

        let group = scan.groups.get(&finding.group);
        let start = group.map_or([WILDCARD; 2], |group| group.first_words);
        let is_first_with_start = seen_starts.insert(start);
        let is_important = if finding.reports_failure() {
            // Hundreds of lines such as "registered the error page" have a failure word and report no failure.
            let is_routine =
                !is_first_with_start && common_starts.contains(&start) && finding.severity == Severity::Mention;
            let is_one_of_few = group.is_none_or(|group| group.findings <= MOST_DISTINCT_FAILURES);
            is_rare_example || (!is_routine && (is_example || is_one_of_few))
        } else if is_rare_example && important_without_failure < MOST_IMPORTANT_WITHOUT_FAILURE {
            important_without_failure += 1;
            true
        } else {
            false
        };

        let ranked = if is_example { &mut examples } else { &mut further };
        if is_important {
            ranked.important.push(finding);
        } else {
            ranked.minor.push(finding);
        }
    }
    Ranked {
        important: [examples.important, further.important].concat(),
        minor: [examples.minor, further.minor].concat(),
    }
}

/// Returns the pairs of words with which many of the log's lines start.
fn common_starts(scan: &Scan) -> FxHashSet<FirstWords> {
    let mut lines_by_start = FxHashMap::<FirstWords, usize>::default();
    for group in scan.groups.values() {
        *lines_by_start.entry(group.first_words).or_default() += group.count;
    }
    let many = MOST_DISTINCT_FAILURES.max(scan.total_lines() / 50);
    lines_by_start.into_iter().filter(|(_, lines)| *lines > many).map(|(start, _)| start).collect()
}
