//! Measures how small results get, and whether what was planted in them can still be seen.

use std::ops::Range;
use std::time::Instant;

use serde_json::Value;
use tool_guardian_core::text::thousands;
use tool_guardian_fixtures::captured;
use tool_guardian_fixtures::generated::Planted;
use tool_guardian_fixtures::generated::logs::{self, FAILURES, NEAR_TWIN, STYLES};
use tool_guardian_fixtures::generated::tables::{self, FORMATS, Format, ODDITIES};
use tool_guardian_ladder::{Circumstances, Rules, Shortened};

use crate::report::{Report, median, milliseconds, percent, rounded};
use crate::row;

/// The notice above a shortened text is no longer than this.
const NOTICE_CHARS: usize = 100;
pub const TIME_COLUMN: &str = "Median ms";
const SEEDS_PER_CASE: usize = 3;
/// This many styles of log are about half of the work.
const FIRST_STYLES: usize = 6;

const METHOD: &str = "\
Written by `cargo bench`, with the default settings. Sizes are in characters; \"after\" includes 100 for the notice. An
answer is visible if its text is in the first delivery; for a row, that is its id. Times are the ladder's alone.

The generated results come from `fixtures/src/generated`, with three seeds for each failure or oddity; the seed chooses
the place. A log's failures are two with an English word for failure, three in other languages, three with no such word,
and one that differs from an ordinary line in a single word or number. A row is odd by a status in either of two
languages, a huge or negative amount, a long wait, an empty field, an unusual note, or a wrong type. The generators were
written with the ladder, so other data may do worse.

The captured results are in `fixtures/results`. Each is checked for its own failures, and the logs among them again with
each of the eight failures planted at some line.";

/// Holds the measurements behind one row of the report.
#[derive(Default)]
struct Tally {
    label: String,
    chars_before: Vec<f64>,
    chars_after: Vec<f64>,
    milliseconds: Vec<f64>,
    answers: usize,
    visible: usize,
}

impl Tally {
    fn new(label: &str) -> Self {
        Self { label: label.to_owned(), ..Self::default() }
    }

    fn add(&mut self, text: &str, answers: &[&str]) {
        let started = Instant::now();
        let shortened = shorten(text, false);
        self.milliseconds.push(milliseconds(started.elapsed()));
        let (delivered, notice) = shortened.as_ref().map_or((text, 0), |short| (&short.text, NOTICE_CHARS));
        self.chars_before.push(text.chars().count() as f64);
        self.chars_after.push((delivered.chars().count() + notice) as f64);
        self.answers += answers.len();
        self.visible += answers.iter().filter(|answer| delivered.contains(**answer)).count();
    }

    fn of(label: &str, cases: impl Iterator<Item = Planted>) -> Self {
        let mut tally = Self::new(label);
        for case in cases {
            tally.add(&case.text, &[&case.answer]);
        }
        tally
    }

    fn largest(&self) -> usize {
        self.chars_after.iter().map(|chars| *chars as usize).max().unwrap_or(0)
    }

    fn row(&self) -> Vec<Value> {
        let before = median(&self.chars_before) as usize;
        let after = median(&self.chars_after) as usize;
        let time = rounded(median(&self.milliseconds), 2);
        row![self.label, before, after, self.largest(), self.answers, self.visible, time]
    }
}

pub fn report() -> Report {
    // A test makes this report without optimisation, so two cores share the work about evenly.
    let (mut generated, rest_of_generated, as_captured, with_planted) = std::thread::scope(|scope| {
        let rest = scope.spawn(|| generated_logs(FIRST_STYLES..STYLES.len()).into_iter().chain(generated_tables()));
        let first = generated_logs(0..FIRST_STYLES);
        let (as_captured, with_planted) = (captured_results(), captured_logs_with_failures());
        (first, rest.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), as_captured, with_planted)
    });
    generated.extend(rest_of_generated);

    let mut report = Report::new("ladder", "Shortened results", METHOD);
    let columns = ["Result", "Median before", "Median after", "Largest after", "Answers", "Visible", TIME_COLUMN];
    report.table("Generated", &columns, generated.iter().map(Tally::row).collect());
    report.table("Captured", &columns, as_captured.iter().map(Tally::row).collect());
    report.table("Captured, with a planted failure", &columns, with_planted.iter().map(Tally::row).collect());

    let planted = || generated.iter().chain(&with_planted);
    let answers = planted().map(|tally| tally.answers).sum();
    let visible = planted().map(|tally| tally.visible).sum();
    let figure = format!("{visible} of {answers} ({}%)", percent(visible, answers));
    report.headline("Planted error lines and odd rows that are visible in a shortened result", figure);

    let build_log = &generated[0];
    let before = thousands(median(&build_log.chars_before) as usize);
    let figure = format!("{before} characters become at most {}", thousands(build_log.largest()));
    report.headline("A build log of 3,000 lines with one failure", figure);
    report
}

fn generated_logs(styles: Range<usize>) -> Vec<Tally> {
    let mut tallies = Vec::new();
    for number in styles {
        let style = STYLES[number];
        let failures = FAILURES.map(Some).into_iter().chain([NEAR_TWIN]);
        let cases = seeded(failures, number).map(|(failure, seed)| logs::log(style, 3_000, failure, seed));
        tallies.push(Tally::of(&format!("{style:?} log, 3,000 lines"), cases));
    }
    tallies
}

fn generated_tables() -> Vec<Tally> {
    let mut tallies = Vec::new();
    for (number, format) in FORMATS.into_iter().enumerate() {
        let (rows, label) = match format {
            Format::Array => (400, "JSON array"),
            Format::Nested => (400, "JSON, nested"),
            Format::Lines => (400, "JSON Lines"),
            Format::Csv => (1_500, "CSV"),
            Format::Tsv => (1_500, "TSV"),
        };
        let cases = seeded(ODDITIES, number).map(|(oddity, seed)| tables::table(format, rows, oddity, seed));
        tallies.push(Tally::of(&format!("{label}, {} rows", thousands(rows)), cases));
    }
    tallies
}

/// Returns each case several times, each time with a new seed. Every row of a table has its own range of seeds.
fn seeded<T: Copy>(cases: impl IntoIterator<Item = T>, row_number: usize) -> impl Iterator<Item = (T, u64)> {
    let first_seed = 1_000 * row_number as u64;
    cases.into_iter().flat_map(|case| std::iter::repeat_n(case, SEEDS_PER_CASE)).zip(first_seed..)
}

fn captured_results() -> Vec<Tally> {
    let mut tallies = Vec::new();
    for sample in captured::ALL.iter() {
        let mut tally = Tally::new(sample.name);
        tally.add(sample.text, sample.answers);
        tallies.push(tally);
    }
    tallies
}

fn captured_logs_with_failures() -> Vec<Tally> {
    let logs = captured::ALL.iter().filter(|sample| sample.name != "git-diff");
    logs.map(|sample| Tally::of(sample.name, with_each_failure(sample.text))).collect()
}

/// Returns a copy of the text for each of the eight failures. Each is planted a ninth further down than the last.
fn with_each_failure(text: &str) -> impl Iterator<Item = Planted> {
    FAILURES.into_iter().zip(1..).map(move |(failure, ninth)| {
        let mut lines: Vec<_> = text.lines().collect();
        lines.insert(lines.len() * ninth / 9, failure);
        Planted { text: lines.join("\n"), answer: failure.to_owned() }
    })
}

/// Shortens a text by the default rules. The result leaves room for the notice, and does not hold it.
pub(crate) fn shorten(text: &str, is_error: bool) -> Option<Shortened> {
    tool_guardian_ladder::shorten(
        text,
        &Rules::default(),
        Circumstances { is_error, notice_chars: NOTICE_CHARS, ..Circumstances::default() },
    )
}
