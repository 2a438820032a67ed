//! Scores the lines around a log's failures by how likely each is to say why the program failed.
//!
//! The cause seldom has a word for failure itself. It stands just before the line with which the failing step ends, or
//! next to a line that reports an error. So each such line is a *source* that gives its neighbours a score, which falls
//! with their distance. Scores add up, so a place with many failures goes before a lone one.
//!
//! The numbers were chosen on the tuning halves of the public logs in `reports/ladder.md`.

use rustc_hash::FxHashMap;

use super::scan::{Commonness, Finding, Scan};
use super::severity::Severity;
use crate::lines::Line;
use crate::{failure_words, output_signs, stack_trace, terminal, words};

const MOST_SOURCES: usize = 200;
const MOST_NEIGHBOURS: usize = 250;
const MOST_STEP_ENDS: usize = 4;
/// A line with a lower score is not shown, even if there is room.
const LEAST_SCORE: f64 = 0.05;
/// A long line is cut, so it counts as no longer than this.
const LONGEST_COUNTED_CHARS: usize = 200;

const BEFORE_FAILURE: Spread = Spread { share: 0.7, half_chars: 300.0 };
const AFTER_FAILURE: Spread = Spread { share: 1.0, half_chars: 400.0 };
const BEFORE_END: Spread = Spread { share: 1.0, half_chars: 1_000.0 };
const AROUND_RARE_LINE: Spread = Spread { share: 0.6, half_chars: 100.0 };
const NOWHERE: Spread = Spread { share: 0.0, half_chars: 1.0 };

/// How a source's score spreads in one direction.
#[derive(Clone, Copy)]
struct Spread {
    /// The nearest line gets this share of it.
    share: f64,
    /// After this many characters, half as much is left.
    half_chars: f64,
}

struct Source<'a> {
    line: Line<'a>,
    score: f64,
    before: Spread,
    after: Spread,
}

/// Returns the lines that are worth showing with their scores, the likeliest cause first.
pub(super) fn rank<'a>(log: &'a str, scan: &Scan<'a>, important: &[&Finding<'a>]) -> Vec<(Line<'a>, f64)> {
    let ends = step_ends(scan);
    let rare = important.iter().filter(|finding| !finding.reports_failure());
    let of_rare = |finding: &&Finding<'a>| Source {
        line: finding.first,
        score: 0.1,
        before: AROUND_RARE_LINE,
        after: AROUND_RARE_LINE,
    };
    let sources =
        failures(log, scan, important, &ends).into_iter().chain(endings(scan, &ends)).chain(rare.map(of_rare));

    // Each line has a score of its own, and one from its neighbours.
    let mut scores = FxHashMap::<usize, (Line, f64, f64)>::default();
    for source in sources {
        scores.entry(source.line.number).or_insert((source.line, 0.0, 0.0)).1 += source.score;
        let mut spread = |neighbours: &mut dyn Iterator<Item = Line<'a>>, spread: Spread| {
            let mut score = source.score * spread.share;
            for line in neighbours.take(MOST_NEIGHBOURS) {
                if score < LEAST_SCORE / 2.0 {
                    break;
                }
                scores.entry(line.number).or_insert((line, 0.0, 0.0)).2 += score;
                score *= 0.5_f64.powf(distance_across(line) / spread.half_chars);
            }
        };
        spread(&mut source.line.preceding(log), source.before);
        spread(&mut source.line.following(log), source.after);
    }
    let total =
        |(line, own, from_neighbours): (Line<'a>, f64, f64)| (line, own + from_neighbours * interest(line, scan));
    let mut ranked: Vec<_> = scores.into_values().map(total).filter(|(_, score)| *score >= LEAST_SCORE).collect();
    ranked.sort_by(|(a, a_score), (b, b_score)| b_score.total_cmp(a_score).then(a.number.cmp(&b.number)));
    ranked
}

/// An indented line, a frame or a line of a diff continues a message, so it leads less far away than a new one does.
fn distance_across(line: Line) -> f64 {
    let visible = terminal::visible(line.text);
    let continues = visible.starts_with([' ', '\t', '+', '-', '@', '#']) || stack_trace::is_trace_line(&visible);
    visible.len().min(LONGEST_COUNTED_CHARS) as f64 * if continues { 0.4 } else { 1.0 }
}

/// Returns how much of the score from its neighbours a line keeps.
fn interest(line: Line, scan: &Scan) -> f64 {
    let visible = terminal::visible(line.text);
    if visible.trim().is_empty() || failure_words::has_passed(&words::of(&visible)) {
        0.0
    } else if stack_trace::is_trace_line(&visible) || output_signs::points_at_source(&visible) {
        // A trace and a linter's complaints are many like lines, and each counts.
        1.0
    } else {
        match scan.commonness(line.text) {
            Commonness::Rare => 1.0,
            Commonness::Routine => 0.12,
            Commonness::Bulk => 0.01,
        }
    }
}

/// A failure counts less if the log has many like it, if it is far from the end of its step, and if that step is over.
fn failures<'a>(log: &'a str, scan: &Scan<'a>, important: &[&Finding<'a>], ends: &[Line]) -> Vec<Source<'a>> {
    const EXAMPLES: usize = 5;
    const HALF_NEARNESS_BYTES: f64 = 20_000.0;
    let mut sources = Vec::new();
    let reports = scan.findings.iter().filter(|finding| finding.severity >= Severity::Report);
    let mentions = important.iter().copied().filter(|finding| finding.severity == Severity::Mention);
    for finding in reports.chain(mentions) {
        let group = scan.groups.get(&finding.group);
        let alike = group.map_or(1, |group| group.count).max(finding.count);
        let weight = if finding.severity == Severity::Mention { 0.2 } else { 1.0 } / (alike as f64).powf(0.3);
        for line in finding.lines().take(EXAMPLES).chain((finding.count > EXAMPLES).then_some(finding.last)) {
            // One of many like failures is shown in full.
            let is_example =
                finding.severity > Severity::Mention && group.is_some_and(|group| group.first.number == line.number);
            let weight = if is_example { 1.0 } else { weight };
            let end = ends.iter().map(|end| end.start).find(|end| *end >= line.start);
            let nearness = match end.or(ends.is_empty().then_some(log.len())) {
                Some(end) => 0.5 + 0.5 / (1.0 + (end - line.start) as f64 / HALF_NEARNESS_BYTES),
                None => 0.15,
            };
            // Many lines that merely mention a failure must not add up to an important place.
            let is_routine = finding.severity == Severity::Mention && scan.commonness(line.text) != Commonness::Rare;
            let (before, after) = if is_routine { (NOWHERE, NOWHERE) } else { (BEFORE_FAILURE, AFTER_FAILURE) };
            sources.push(Source { line, score: weight * nearness, before, after });
        }
    }
    sources.sort_by(|a, b| b.score.total_cmp(&a.score));
    sources.truncate(MOST_SOURCES);
    sources
}

/// The first step that fails matters most. If no line ends a step, the end of the log serves.
fn endings<'a>(scan: &Scan<'a>, ends: &[Line<'a>]) -> Vec<Source<'a>> {
    let source = |line: &Line<'a>, score: f64| Source { line: *line, score, before: BEFORE_END, after: NOWHERE };
    let Some((first, later)) = ends.split_first() else {
        let has_failed = scan.has_finding_of_at_least(Severity::Report);
        return scan
            .last_lines
            .front()
            .map(|last| source(last, if has_failed { 0.6 } else { 0.15 }))
            .into_iter()
            .collect();
    };
    std::iter::once(source(first, 1.0)).chain(later.iter().map(|line| source(line, 0.5))).collect()
}

/// Returns the lines with which the first few failing steps end, and the last.
fn step_ends<'a>(scan: &Scan<'a>) -> Vec<Line<'a>> {
    let findings = scan.findings.iter().filter(|finding| finding.severity == Severity::FailedStep);
    let mut ends: Vec<_> = findings.flat_map(|finding| finding.lines().chain([finding.last])).collect();
    ends.sort_by_key(|line| line.number);
    ends.dedup_by_key(|line| line.number);
    if ends.len() > MOST_STEP_ENDS {
        ends.drain(MOST_STEP_ENDS - 1..ends.len() - 1);
    }
    ends
}

/// Returns the size up to which a summary may grow for a line with this score. So a long report of a failure is shown
/// whole, and a short one is not padded with doubtful lines.
pub(super) fn limit_for(score: f64) -> usize {
    const FOR_ANY_LINE: f64 = 4_300.0;
    const FOR_EACH_DOUBLING: f64 = 1_750.0;
    const DOUBTFUL_SCORE: f64 = 0.25;
    (FOR_ANY_LINE + FOR_EACH_DOUBLING * (score / DOUBTFUL_SCORE).log2().max(0.0)) as usize
}
