//! How small results get, and whether what was planted in them can still be seen.

use std::time::Instant;

use tool_guardian_core::text::thousands;
use tool_guardian_fixtures::captured;
use tool_guardian_fixtures::generated::Planted;
use tool_guardian_fixtures::generated::logs::{self, FAILURES, NEAR_TWIN, STYLES};
use tool_guardian_fixtures::generated::tables::{self, FORMATS, Format, ODDITIES};
use tool_guardian_ladder::{Circumstances, Rules, Shortened};

use crate::report::{Report, median, milliseconds, percent, rounded};
use crate::row;

/// The notice above a shortened text is no longer than this.
pub(crate) const NOTICE_CHARS: usize = 100;
pub const TIME_COLUMN: &str = "Median ms";
const SEEDS_PER_CASE: u64 = 3;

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

#[derive(Default)]
struct Tally {
    before: Vec<f64>,
    after: Vec<f64>,
    times: Vec<f64>,
    answers: usize,
    visible: usize,
}

impl Tally {
    fn add(&mut self, text: &str, answers: &[&str]) {
        let started = Instant::now();
        let shortened = shorten(text, false);
        self.times.push(milliseconds(started.elapsed()));
        let (delivered, notice) = shortened.as_ref().map_or((text, 0), |short| (&short.text, NOTICE_CHARS));
        self.before.push(text.chars().count() as f64);
        self.after.push((delivered.chars().count() + notice) as f64);
        self.answers += answers.len();
        self.visible += answers.iter().filter(|answer| delivered.contains(**answer)).count();
    }

    fn of(cases: impl Iterator<Item = Planted>) -> Self {
        let mut tally = Self::default();
        for case in cases {
            tally.add(&case.text, &[&case.answer]);
        }
        tally
    }

    fn largest(&self) -> usize {
        self.after.iter().map(|chars| *chars as usize).max().unwrap_or(0)
    }
}

/// Returns each case several times, with a seed of its own.
fn seeded<T: Copy>(cases: impl IntoIterator<Item = T>, first_seed: usize) -> impl Iterator<Item = (T, u64)> {
    cases.into_iter().flat_map(|case| (0..SEEDS_PER_CASE).map(move |_| case)).zip(1_000 * first_seed as u64..)
}

pub fn report() -> Report {
    let log_tallies = STYLES.into_iter().enumerate().map(|(number, style)| {
        let cases = seeded(FAILURES.map(Some).into_iter().chain([NEAR_TWIN]), number);
        (
            format!("{style:?} log, 3,000 lines"),
            Tally::of(cases.map(|(failure, seed)| logs::log(style, 3_000, failure, seed))),
        )
    });
    let table_tallies = FORMATS.into_iter().enumerate().map(|(number, format)| {
        let (rows, label) = match format {
            Format::Array => (400, "JSON array"),
            Format::Nested => (400, "JSON, nested"),
            Format::Lines => (400, "JSON Lines"),
            Format::Csv => (1_500, "CSV"),
            Format::Tsv => (1_500, "TSV"),
        };
        let cases = seeded(ODDITIES, number).map(|(oddity, seed)| tables::table(format, rows, oddity, seed));
        (format!("{label}, {} rows", thousands(rows)), Tally::of(cases))
    });
    let generated: Vec<_> = log_tallies.chain(table_tallies).collect();
    let as_captured = captured::ALL.iter().map(|sample| {
        let mut tally = Tally::default();
        tally.add(sample.text, sample.answers);
        (sample.name.to_owned(), tally)
    });
    let as_captured: Vec<_> = as_captured.collect();
    let captured_logs = captured::ALL.iter().filter(|sample| sample.name != "git-diff");
    let with_planted: Vec<_> =
        captured_logs.map(|sample| (sample.name.to_owned(), Tally::of(plantings(sample.text)))).collect();

    let mut report = Report::new("ladder", "Shortened results", METHOD);
    let columns = ["Result", "Median before", "Median after", "Largest after", "Answers", "Visible", TIME_COLUMN];
    let row = |(label, tally): &(String, Tally)| {
        let [before, after, time] = [&tally.before, &tally.after, &tally.times].map(|samples| median(samples));
        row![label, before as usize, after as usize, tally.largest(), tally.answers, tally.visible, rounded(time, 2)]
    };
    report.table("Generated", &columns, generated.iter().map(row).collect());
    report.table("Captured", &columns, as_captured.iter().map(row).collect());
    report.table("Captured, with a planted failure", &columns, with_planted.iter().map(row).collect());

    let planted = || generated.iter().chain(&with_planted).map(|(_, tally)| tally);
    let (answers, visible) = (planted().map(|tally| tally.answers).sum(), planted().map(|tally| tally.visible).sum());
    let figure = format!("{visible} of {answers} ({}%)", percent(visible, answers));
    report.headline("Planted error lines and odd rows that are visible in a shortened result", figure);
    let (_, build) = &generated[0];
    let figure = format!(
        "{} characters become at most {}",
        thousands(median(&build.before) as usize),
        thousands(build.largest())
    );
    report.headline("A build log of 3,000 lines with one failure", figure);
    report
}

fn plantings(text: &str) -> impl Iterator<Item = Planted> {
    FAILURES.into_iter().zip(1..).map(move |(failure, ninth)| {
        let mut lines: Vec<_> = text.lines().collect();
        lines.insert(lines.len() * ninth / 9, failure);
        Planted { text: lines.join("\n"), answer: failure.to_owned() }
    })
}

/// Shortens a text by the default rules. The result leaves room for the notice, and does not hold it.
pub(crate) fn shorten(text: &str, is_error: bool) -> Option<Shortened> {
    tool_guardian_ladder::shorten(text, &Rules::default(), Circumstances { is_error, notice_chars: NOTICE_CHARS })
}
