//! Failures and odd rows that are planted in generated results, with three seeds for each.

use tool_guardian_fixtures::generated::Planted;
use tool_guardian_fixtures::generated::logs::{NEAR_TWIN, STYLES};
use tool_guardian_fixtures::generated::tables::{FORMATS, ODDITIES};

use super::*;

fn with_seeds<T: Copy>(cases: impl IntoIterator<Item = T>, first_seed: u64) -> impl Iterator<Item = (T, u64)> {
    cases.into_iter().flat_map(|case| [case; 3]).zip(first_seed..)
}

#[track_caller]
fn assert_visible(planted: &Planted, most_chars: usize) {
    let shortened = shorten(&planted.text, &Rules::default(), NOTICE).unwrap().text;
    assert_shows(&shortened, &[&planted.answer]);
    assert!(shortened.chars().count() + NOTICE.notice_chars <= most_chars, "{shortened}");
}

fn check_logs(parity: usize) {
    for (number, style) in STYLES.into_iter().enumerate().skip(parity).step_by(2) {
        for (failure, seed) in with_seeds(FAILURES.map(Some).into_iter().chain([NEAR_TWIN]), 1_000 * number as u64) {
            assert_visible(&logs::log(style, 3_000, failure, seed), 6_000);
        }
    }
}

#[test]
fn half_of_the_styles_of_log_show_their_failure() {
    check_logs(0);
}

#[test]
fn the_other_styles_of_log_show_their_failure() {
    check_logs(1);
}

#[test]
fn every_format_of_table_shows_its_odd_row() {
    for (format, number) in FORMATS.into_iter().zip(0..) {
        let (rows, most_chars) =
            if matches!(format, Format::Csv | Format::Tsv) { (1_500, 1_000) } else { (400, 1_500) };
        for (oddity, seed) in with_seeds(ODDITIES, 1_000 * number) {
            assert_visible(&tables::table(format, rows, oddity, seed), most_chars);
        }
    }
}

#[test]
fn a_failure_that_is_planted_in_a_real_log_is_shown() {
    let is_log = |text: &str| shorten(text, &Rules::default(), NOTICE).unwrap().rule == "log";
    for sample in tool_guardian_fixtures::captured::ALL.iter().filter(|sample| is_log(sample.text)) {
        for (failure, ninth) in FAILURES.into_iter().zip(1..) {
            let mut lines: Vec<_> = sample.text.lines().collect();
            lines.insert(lines.len() * ninth / 9, failure);
            assert_visible(&Planted { text: lines.join("\n"), answer: failure.to_owned() }, 16_000);
        }
    }
}
