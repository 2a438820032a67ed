//! The `log` rung, for the output of a program.
//!
//! Lines are grouped by pattern. A line that fits no common pattern is kept, and so is a line that reports a failure,
//! with the lines around it. The first and last lines are kept too, and the rest are only counted. So the
//! 280 lines of a test run become:
//!
//! ```text
//! 280 lines, of which:
//! 259× like line 3: test tests::adds_basket_empty ... ok
//!
//! 1:
//! 2: running 260 tests
//! 3: test tests::adds_basket_empty ... ok
//! 4: test tests::adds_basket_large ... ok
//! [… 242 lines]
//! 247: test tests::rounds_refund_twice ... FAILED
//! [… 16 lines]
//! ```
//!
//! and so on to the end. The work has five steps:
//!
//! 1. `patterns` learns from a sample what the ordinary lines of this log look like.
//! 2. `scan` reads every line, counts it in its group, and notes it as a *finding* if it is rare or reports a failure.
//! 3. `ranking` puts the findings in order of importance, and `causes` scores the lines around the failures, which
//!    `severity` grades. `failed_tests` finds a line for each test that failed.
//! 4. This module adds lines to a `selection`, the most important first, until the room is used up.
//! 5. `counts` writes the heading, which says what the bulk of the log consists of.

mod causes;
mod counts;
mod failed_tests;
mod patterns;
mod ranking;
mod scan;
mod selection;
mod severity;

use rustc_hash::FxHashMap;
use tool_guardian_core::text::thousands;

use super::Criteria;
use crate::Rules;
use crate::focus::Focus;
use crate::lines::{self, Line};
use ranking::Ranked;
use scan::{Finding, MOST_VARIANTS, Scan};
use selection::Selection;
use severity::Severity;

/// A summary is about this long, unless failures and clearly unusual lines need more.
const USUAL_CHARS: usize = 2_600;
/// After the causes, this much more is added for failures elsewhere.
const CHARS_FOR_OTHER_REPORTS: usize = 800;
const MOST_HEADING_CHARS: usize = 700;
/// When a step has failed, the room is better spent on the cause.
const MOST_HEADING_CHARS_AFTER_FAILURE: usize = 250;
/// This much is kept for the warning that some failures are not shown.
const WARNING_CHARS: usize = 80;
const HEAD_LINES: usize = 4;
const TAIL_LINES: usize = 8;
const ORDINARY_LINE_CHARS: usize = 240;
const FINDING_LINE_CHARS: usize = 450;
const LEAST_TEST_CHARS: usize = 70;
/// This much is counted for a line's number and for the notes beside it.
const CHARS_AROUND_A_LINE: usize = 25;
const MOST_MENTIONED_LINES: usize = 8;
/// Searching a larger log for the call's arguments would double the time.
const LARGEST_SEARCHED_BYTES: usize = 4_000_000;

/// Where the text comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Output,
    /// The text of a failed call gets a shorter summary, and may be a single long line.
    Error,
}

pub(super) fn summarise(text: &str, criteria: &Criteria, room: usize, source: Source) -> String {
    let rules = criteria.rules;
    let tail_lines = rules.shell_tail_lines.unwrap_or(TAIL_LINES).min(room);
    let scan = Scan::of(text, tail_lines);
    let findings = ranking::rank(&scan);
    let has_failed_step = scan.has_finding_of_at_least(Severity::FailedStep);
    let heading = counts::heading(
        &scan,
        (room / 4).min(if has_failed_step { MOST_HEADING_CHARS_AFTER_FAILURE } else { MOST_HEADING_CHARS }),
    );

    // If little repeats and at least half of the log fits, showing its lines tells more than counting them.
    let fills_room = source == Source::Output && scan.repeated_bytes() * 2 < text.len() && text.len() < 2 * room;
    let usual = match source {
        Source::Error => rules.error_summary_chars * 3 / 4,
        Source::Output if fills_room => room,
        Source::Output => USUAL_CHARS.min(room * 2 / 3),
    };
    let room = room.saturating_sub(heading.chars().count() + WARNING_CHARS);
    let usual = usual.saturating_sub(heading.chars().count()).min(room);

    let mut summary = Summary { text, source, scan: &scan, room, usual, selection: Selection::new() };
    summary.add_first_and_last_line();
    let (failures, rare): (Vec<_>, Vec<_>) = findings.important.iter().partition(|finding| finding.reports_failure());
    let tests = failed_tests::lines(&scan);
    let for_tests: usize =
        tests.iter().map(|line| line.text.len().min(2 * LEAST_TEST_CHARS) + CHARS_AROUND_A_LINE).sum();
    let left_by_tests = room.saturating_sub(for_tests).clamp(room / 5, room * 3 / 4);
    let has_report = scan.has_finding_of_at_least(Severity::Report);
    summary.add_causes(&findings.important, if source == Source::Output && has_report { left_by_tests } else { usual });
    summary.add_mentioned(&criteria.focus);
    summary.add_rare(&rare);
    summary.add_failed_tests(&tests);
    summary.add_other_reports(&failures);
    summary.add_minor(&failures, usual);
    // A few minor findings go before the head and the tail, and the others get what those leave.
    let first_minor = &findings.minor[..findings.minor.len().min(3)];
    summary.add_minor(first_minor, room.min(summary.selection.chars().min(2 * usual) + usual / 6));
    summary.add_tail_and_head(rules);
    summary.add_minor(&findings.minor, usual);
    if fills_room {
        summary.add_lines(lines::of(text), room);
    }
    let warning = warning_of_hidden_failures(&findings, &summary.selection);
    [heading, warning, summary.selection.into_text(scan.total_lines())].concat()
}

/// A summary that is being put together.
///
/// Each step has a `limit`: it adds lines only while the whole selection stays within that many characters. Less
/// important steps come later and have lower limits.
struct Summary<'a> {
    text: &'a str,
    source: Source,
    scan: &'a Scan<'a>,
    /// The selection may never be longer than this.
    room: usize,
    /// Lines of little importance are added only up to about this size.
    usual: usize,
    selection: Selection,
}

impl Summary<'_> {
    fn add_first_and_last_line(&mut self) {
        let first = lines::of(self.text).next();
        let last = self.scan.last_lines.front().copied();
        for line in [first, last].into_iter().flatten() {
            let width = match self.source {
                Source::Output => FINDING_LINE_CHARS,
                // An error of one or two lines has all that it says in them.
                Source::Error => (self.usual / self.scan.total_lines().min(3)).max(ORDINARY_LINE_CHARS),
            };
            let finding = self.scan.findings.iter().find(|finding| finding.first.number == line.number);
            let note = finding.map(repeat_note).unwrap_or_default();
            self.selection.add(&line, width.min(self.room / 4), &note, self.room);
        }
    }

    fn add_causes(&mut self, important: &[&Finding], most: usize) {
        let findings: FxHashMap<_, _> =
            self.scan.findings.iter().map(|finding| (finding.first.number, finding)).collect();
        for (line, score) in causes::rank(self.text, self.scan, important) {
            let limit = causes::limit_for(score).min(most);
            match findings.get(&line.number).filter(|finding| finding.reports_failure()) {
                Some(finding) => self.add_finding(finding, limit),
                None if self.scan.is_often_repeated_failure(line.text) => {}
                None => self.selection.add(&line, ORDINARY_LINE_CHARS, "", limit),
            }
            self.selection.close_blank_gaps(&line, self.text);
        }
    }

    /// Adds the lines that the call's arguments single out.
    fn add_mentioned(&mut self, focus: &Focus) {
        if focus.is_empty() || self.text.len() > LARGEST_SEARCHED_BYTES {
            return;
        }
        let lines: Vec<_> = lines::of(self.text).collect();
        let best = focus.matching(lines.iter().map(|line| line.text)).into_iter().take(MOST_MENTIONED_LINES);
        self.add_lines(best.map(|position| lines[position]), self.room.min(self.selection.chars() + self.usual / 2));
    }

    /// Names every failed test, even if that takes all the room. If it must, it cuts their lines to do so.
    fn add_failed_tests(&mut self, tests: &[Line]) {
        let limit = self.room * 19 / 20;
        let missing: Vec<_> = tests.iter().filter(|line| !self.selection.has(line)).collect();
        let share = limit.saturating_sub(self.selection.chars()) / missing.len().max(1);
        let width = share.saturating_sub(CHARS_AROUND_A_LINE).clamp(LEAST_TEST_CHARS, ORDINARY_LINE_CHARS);
        for line in missing {
            self.selection.add_start(line, width, limit);
        }
    }

    /// Adds failures that are announced far from the likely causes.
    fn add_other_reports(&mut self, failures: &[&Finding]) {
        let limit = self.room.min(self.selection.chars() + CHARS_FOR_OTHER_REPORTS);
        let reports = failures.iter().filter(|finding| finding.severity >= Severity::Report);
        for finding in
            reports.filter(|finding| finding.count > MOST_VARIANTS || !severity::names_failed_test(finding.first.text))
        {
            self.add_finding(finding, limit);
        }
    }

    /// A line that is merely rare may be harmless, so it gets little room beside failures.
    fn add_rare(&mut self, rare: &[&Finding]) {
        // Where nearly everything repeats, a line that does not is no boilerplate.
        let is_regular = self.scan.repeated_bytes() * 100 >= self.text.len() * 95;
        let least = if is_regular { self.selection.chars() + FINDING_LINE_CHARS } else { 0 };
        let limit = (self.usual * 2).max(least).min(self.room);
        self.add_minor(rare, limit);
        for finding in rare.iter().filter(|finding| finding.count <= 5) {
            self.add_lines(finding.variants.iter().copied(), limit);
        }
    }

    fn add_minor(&mut self, findings: &[&Finding], limit: usize) {
        for finding in findings {
            self.add_finding(finding, limit);
        }
    }

    fn add_tail_and_head(&mut self, rules: &Rules) {
        let scan = self.scan;
        let is_worth_showing = |line: &Line| !scan.is_often_repeated_failure(line.text);

        let tail = scan.last_lines.iter().copied();
        self.add_lines(tail.filter(is_worth_showing), self.limit_for_an_end(rules.shell_tail_lines));
        let head = lines::of(self.text).take(rules.shell_head_lines.unwrap_or(HEAD_LINES));
        self.add_lines(head.filter(is_worth_showing), self.limit_for_an_end(rules.shell_head_lines));
    }

    /// Lines that the user asked for may take all the room. Otherwise an end gets from 1/12 to 1/3 of the usual size.
    fn limit_for_an_end(&self, configured_lines: Option<usize>) -> usize {
        if configured_lines.is_some() {
            return self.room;
        }
        let used = self.selection.chars();
        self.usual.clamp(used + self.usual / 12, used + self.usual / 3).min(self.room)
    }

    fn add_finding(&mut self, finding: &Finding, limit: usize) {
        self.selection.add(&finding.first, FINDING_LINE_CHARS, &repeat_note(finding), limit);
    }

    /// Stops at the first line that does not fit.
    fn add_lines<'t>(&mut self, lines: impl IntoIterator<Item = Line<'t>>, limit: usize) {
        for line in lines {
            self.selection.add(&line, ORDINARY_LINE_CHARS, "", limit);
            if !self.selection.has(&line) {
                break;
            }
        }
    }
}

fn repeat_note(finding: &Finding) -> String {
    if finding.count > 1 { format!(" [{} like this]", thousands(finding.count)) } else { String::new() }
}

fn warning_of_hidden_failures(findings: &Ranked, selection: &Selection) -> String {
    let all = findings.important.iter().chain(&findings.minor);
    let hidden = all.filter(|finding| finding.reports_failure() && !selection.has(&finding.first));
    let unseen = |finding: &&Finding| finding.count - finding.lines().filter(|line| selection.has(line)).count();
    match hidden.map(unseen).sum() {
        0 => String::new(),
        lines => format!("[{} more lines with a word for failure are not shown]\n", thousands(lines)),
    }
}
