//! The `log` rung, for the output of a program.
//!
//! Lines are grouped by pattern. A line that fits no common pattern is kept, and so is a line that reports a failure,
//! with the stack trace that goes with it. The first and last lines are kept too, and the rest are only counted. So the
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
//! 3. `ranking` puts the findings in order of importance.
//! 4. This module adds lines to a `selection`, the most important first, until the room is used up. `explanation`
//!    finds the lines that go with a finding.
//! 5. `counts` writes the heading, which says what the bulk of the log consists of.

mod counts;
mod explanation;
mod patterns;
mod ranking;
mod scan;
mod selection;

use tool_guardian_core::text::thousands;

use crate::Rules;
use crate::lines::{self, Line};
use ranking::Ranked;
use scan::{Finding, MOST_VARIANTS, Scan};
use selection::Selection;

/// A summary is about this long, unless failures and clearly unusual lines need more.
const USUAL_CHARS: usize = 2_600;
const MOST_HEADING_CHARS: usize = 700;
/// This much is kept for the warning that some failures are not shown.
const WARNING_CHARS: usize = 80;
const HEAD_LINES: usize = 4;
const TAIL_LINES: usize = 8;
const ORDINARY_LINE_CHARS: usize = 200;
const FINDING_LINE_CHARS: usize = 600;
/// Every important finding gets this many lines of explanation before any gets more.
const SHORT_EXPLANATION_LINES: usize = 5;
const FULL_EXPLANATION_LINES: usize = 30;

/// Where the text comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Output,
    /// The text of a failed call gets a shorter summary, and may be a single long line.
    Error,
}

pub(super) fn summarise(text: &str, rules: &Rules, room: usize, source: Source) -> String {
    let tail_lines = rules.shell_tail_lines.unwrap_or(TAIL_LINES).min(room);
    let scan = Scan::of(text, tail_lines);
    let findings = ranking::rank(&scan);
    let heading = counts::heading(&scan, (room / 4).min(MOST_HEADING_CHARS));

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
    summary.add_important(&findings.important);
    // A few minor findings go before the head and the tail, and the others get what those leave.
    let first_minor = &findings.minor[..findings.minor.len().min(3)];
    summary.add_minor(first_minor, room.min(summary.selection.chars() + usual / 6));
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

    /// Goes through the findings in rounds, so that one long stack trace cannot crowd out another failure.
    fn add_important(&mut self, findings: &[&Finding]) {
        for finding in findings {
            self.add_finding(finding, self.limit_for(finding));
        }
        for finding in findings {
            self.add_explanation(finding, SHORT_EXPLANATION_LINES, self.limit_for(finding));
        }
        for finding in findings {
            self.add_variants(finding, self.limit_for(finding));
        }
        for finding in findings {
            let limit = if self.source == Source::Error { self.usual } else { self.limit_for(finding) };
            self.add_explanation(finding, FULL_EXPLANATION_LINES, limit);
        }
    }

    /// A line that is merely rare may be harmless, so it gets less room than one that reports a failure.
    fn limit_for(&self, finding: &Finding) -> usize {
        if finding.reports_failure { self.room * 9 / 10 } else { (self.room / 2).max(self.usual) }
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

    /// Adds the other lines of a finding that has only a few, such as the name of each failed test.
    fn add_variants(&mut self, finding: &Finding, limit: usize) {
        let most = if finding.reports_failure { MOST_VARIANTS } else { 5 };
        if finding.count <= most && self.selection.has(&finding.first) {
            self.add_lines(finding.variants.iter().copied(), limit);
        }
    }

    fn add_explanation(&mut self, finding: &Finding, most_lines: usize, limit: usize) {
        if self.selection.has(&finding.first) && self.selection.chars() < limit {
            self.add_lines(explanation::lines_after(finding, self.text, self.scan, most_lines), limit);
            self.add_lines(explanation::lines_before(finding, self.text, self.scan, most_lines), limit);
        }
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
    let hidden = all.filter(|finding| finding.reports_failure && !selection.has(&finding.first));
    match hidden.map(|finding| finding.count).sum() {
        0 => String::new(),
        lines => format!("[{} more lines with a word for failure are not shown]\n", thousands(lines)),
    }
}
