//! A log: its head and tail, each error with what explains it, its rare lines, and counts of the rest.

mod counts;
mod model;
mod ranking;
mod sheet;
mod survey;

use super::Rules;
use super::lines::{self, Line};
use crate::text::thousands;
use sheet::Sheet;
use survey::{Finding, MOST_VARIANTS, RARE_KIND, Survey};

/// What a summary comes to, unless errors and lines that clearly stand out need more.
const USUAL_CHARS: usize = 2_600;
const HEAD_LINES: usize = 4;
const TAIL_LINES: usize = 8;
const PLAIN_WIDTH: usize = 200;
const FINDING_WIDTH: usize = 600;
/// Lines of explanation that every error gets before any gets the rest.
const FIRST_EXPLANATION: usize = 5;
const WHOLE_EXPLANATION: usize = 30;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Output,
    /// The text of a failed call, which may be one long line.
    Error,
}

pub(super) fn summarise(text: &str, rules: &Rules, room: usize, purpose: Purpose) -> String {
    let tail_lines = rules.shell_tail_lines.unwrap_or(TAIL_LINES);
    let survey = Survey::of(text, tail_lines.min(room));
    let repeated_bytes: usize =
        survey.kinds.values().filter(|kind| kind.count > RARE_KIND).map(|kind| kind.bytes).sum();
    // Where little repeats and most of it fits, it is better shown than counted.
    let fills_room = purpose == Purpose::Output && repeated_bytes * 2 < text.len() && text.len() < 2 * room;
    let usual = match purpose {
        Purpose::Error => rules.error_summary_chars * 3 / 4,
        Purpose::Output if fills_room => room,
        Purpose::Output => USUAL_CHARS.min(room * 2 / 3),
    };
    let counts = counts::of_kinds(&survey, (room / 4).min(700));
    let room = room.saturating_sub(counts.chars().count() + 80);
    let usual = usual.saturating_sub(counts.chars().count()).min(room);

    let mut chooser = Chooser { text, survey: &survey, sheet: Sheet::new() };
    let findings = ranking::ranked(&survey);
    let (strong, weak): (Vec<_>, Vec<_>) = findings.iter().partition(|(_, is_strong)| *is_strong);
    let [strong, weak] =
        [strong, weak].map(|group| group.into_iter().map(|(finding, _)| finding).collect::<Vec<&Finding>>());
    let ends = [lines::of(text).next(), survey.last_lines.front().copied()];
    for line in ends.iter().flatten() {
        let own = findings.iter().find(|(finding, _)| finding.first.number == line.number);
        let width = if purpose == Purpose::Error {
            (usual / survey.model.lines.min(3)).max(PLAIN_WIDTH)
        } else {
            FINDING_WIDTH
        };
        chooser.sheet.add(
            line,
            width.min(room / 4),
            &own.map(|(finding, _)| repeats(finding)).unwrap_or_default(),
            room,
        );
    }
    // Lines that stand out without a word for failure are a guess, and get less room than errors do.
    let limit = |finding: &Finding| if finding.is_alarm { room * 9 / 10 } else { (room / 2).max(usual) };
    strong.iter().for_each(|finding| chooser.show(finding, limit(finding)));
    strong.iter().for_each(|finding| chooser.explain(finding, FIRST_EXPLANATION, limit(finding)));
    strong.iter().for_each(|finding| chooser.show_variants(finding, limit(finding)));
    let whole_limit = |finding: &Finding| if purpose == Purpose::Error { usual } else { limit(finding) };
    strong.iter().for_each(|finding| chooser.explain(finding, WHOLE_EXPLANATION, whole_limit(finding)));

    let limit = room.min(chooser.sheet.chars + usual / 6);
    weak.iter().take(3).for_each(|finding| chooser.show(finding, limit));
    let edge_limit = |configured: Option<usize>, sheet: &Sheet| {
        configured.map_or(usual.clamp(sheet.chars + usual / 12, sheet.chars + usual / 3).min(room), |_| room)
    };
    let limit = edge_limit(rules.shell_tail_lines, &chooser.sheet);
    let is_news = |line: &Line| !survey.is_counted_error(line.text);
    chooser.show_run(survey.last_lines.iter().copied().filter(is_news), limit);
    let limit = edge_limit(rules.shell_head_lines, &chooser.sheet);
    chooser.show_run(lines::of(text).take(rules.shell_head_lines.unwrap_or(HEAD_LINES)).filter(is_news), limit);
    weak.iter().for_each(|finding| chooser.show(finding, usual));
    if fills_room {
        chooser.show_run(lines::of(text), room);
    }

    let unshown = findings.iter().filter(|(finding, _)| finding.is_alarm && !chooser.sheet.has(&finding.first));
    let warning = match unshown.map(|(finding, _)| finding.count).sum() {
        0 => String::new(),
        unshown => format!("[{} more lines with a word for failure are not shown]\n", thousands(unshown)),
    };
    [counts, warning, chooser.sheet.write(survey.model.lines)].concat()
}

struct Chooser<'a> {
    text: &'a str,
    survey: &'a Survey<'a>,
    sheet: Sheet,
}

impl Chooser<'_> {
    fn show(&mut self, finding: &Finding, limit: usize) {
        self.sheet.add(&finding.first, FINDING_WIDTH, &repeats(finding), limit);
    }

    fn show_variants(&mut self, finding: &Finding, limit: usize) {
        let most = if finding.is_alarm { MOST_VARIANTS } else { 5 };
        if finding.count <= most && self.sheet.has(&finding.first) {
            self.show_run(finding.variants.iter().copied(), limit);
        }
    }

    fn show_run<'t>(&mut self, mut run: impl Iterator<Item = Line<'t>>, limit: usize) {
        run.all(|line| self.sheet.add(&line, PLAIN_WIDTH, "", limit));
    }

    /// Adds the stack trace or the compiler's note that goes with a finding.
    fn explain(&mut self, finding: &Finding, most: usize, limit: usize) {
        if !self.sheet.has(&finding.first) || self.sheet.chars >= limit {
            return;
        }
        let (mut after, mut previous) = (Vec::new(), finding.first.text);
        for line in finding.first.following(self.text).take(most) {
            let is_indented = line.text.starts_with([' ', '\t']);
            let is_unusual = || (is_indented || after.len() < 2) && self.survey.is_unusual(line.text);
            let belongs = match (previous.trim().is_empty(), line.text.trim().is_empty()) {
                (was_blank, true) => !was_blank,
                _ if is_frame(line.text) => true,
                // A Python frame has its source on the next line.
                _ if is_indented && previous.trim_start().starts_with("File \"") => true,
                (was_blank, false) => (is_indented || finding.is_alarm && !was_blank) && is_unusual(),
            };
            if !belongs {
                break;
            }
            after.push(line);
            previous = line.text;
        }
        after.pop_if(|line| line.text.trim().is_empty());
        self.show_run(after.into_iter(), limit);

        let leads_up =
            |line: &Line| is_frame(line.text) || line.text.starts_with("  ") && self.survey.is_unusual(line.text);
        let before: Vec<_> = finding.first.preceding(self.text).take(most.min(6)).take_while(leads_up).collect();
        self.show_run(before.into_iter(), limit);
    }
}

fn repeats(finding: &Finding) -> String {
    if finding.count > 1 { format!(" [{} like this]", thousands(finding.count)) } else { String::new() }
}

/// A line of a stack trace, or of a compiler's or test runner's note.
pub(super) fn is_frame(line: &str) -> bool {
    const STARTS: [&str; 12] =
        ["File \"", "--> ", "| ", "= note", "= help", "note: ", "help: ", "Caused by", "... ", "^", "E  ", ">  "];
    let plain = line.contains('\x1b').then(|| anstream::adapter::strip_str(line).to_string());
    let line = plain.as_deref().unwrap_or(line);
    let body = line.trim();
    let is_indented = line.starts_with([' ', '\t']);
    let after_number = body.trim_start_matches(|c: char| c.is_ascii_digit());
    STARTS.iter().any(|start| body.starts_with(start))
        || is_indented && (body == "|" || body.starts_with("at ") || body.starts_with("from ") && body.contains(":in "))
        || after_number.len() < body.len()
            && (after_number.starts_with(" |") || is_indented && after_number.starts_with(": "))
        || body.contains(": note: ")
}
