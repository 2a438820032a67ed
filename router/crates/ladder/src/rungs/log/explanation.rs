//! Finds the lines next to a finding that explain it, such as a stack trace or a compiler's note.

use super::scan::{Finding, Scan};
use crate::lines::Line;
use crate::stack_trace::is_trace_line;

const MOST_LINES_BEFORE: usize = 6;
/// This many rare lines after a failure are taken for its message even if they are not indented.
const MOST_UNINDENTED_LINES: usize = 2;

/// Returns up to `most` lines that follow the finding and belong to it. A single blank line does not end them.
pub(super) fn lines_after<'a>(finding: &Finding, log: &'a str, scan: &Scan, most: usize) -> Vec<Line<'a>> {
    let mut lines = Vec::new();
    let mut previous = finding.first.text;
    for line in finding.first.following(log).take(most) {
        let belongs = if is_blank(line.text) {
            !is_blank(previous)
        } else if is_trace_line(line.text) {
            true
        } else if line.text.starts_with([' ', '\t']) {
            let is_source_of_python_frame = previous.trim_start().starts_with("File \"");
            is_source_of_python_frame || scan.is_unusual(line.text)
        } else {
            let may_continue_message = !is_blank(previous) && lines.len() < MOST_UNINDENTED_LINES;
            finding.reports_failure && may_continue_message && scan.is_unusual(line.text)
        };
        if !belongs {
            break;
        }
        lines.push(line);
        previous = line.text;
    }
    lines.pop_if(|line| is_blank(line.text));
    lines
}

/// Returns the lines that lead up to the finding, nearest first. Python prints its stack trace before the error.
pub(super) fn lines_before<'a>(finding: &Finding, log: &'a str, scan: &Scan, most: usize) -> Vec<Line<'a>> {
    let belongs = |line: &Line| is_trace_line(line.text) || (line.text.starts_with("  ") && scan.is_unusual(line.text));
    finding.first.preceding(log).take(most.min(MOST_LINES_BEFORE)).take_while(belongs).collect()
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}
