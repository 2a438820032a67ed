//! The few places in a text that best fit a query of plain words.

use std::cmp::Reverse;

use regex::{Regex, RegexBuilder};

use super::grep;
use crate::text;

const MOST_SNIPPETS: usize = 3;
const MOST_WORDS: usize = 8;
const MOST_PLACES: usize = 5_000;
/// Bytes before a match, and after its start.
const AROUND: (usize, usize) = (250, 450);

/// Where the whole query stands, or else where most of its words stand around the rarest. `None` if none does.
pub(crate) fn best(whole: &str, query: &str) -> Option<String> {
    let plain = |text: &str| {
        RegexBuilder::new(&regex::escape(text))
            .case_insensitive(true)
            .build()
            .ok()
            .filter(|regex| regex.is_match(whole))
    };
    let words: Vec<Regex> = plain(query)
        .map_or_else(|| query.split_whitespace().take(MOST_WORDS).filter_map(plain).collect(), |phrase| vec![phrase]);
    let rarest = words.iter().min_by_key(|word| word.find_iter(whole).take(MOST_PLACES).count())?;
    let around =
        |at: usize| whole.floor_char_boundary(at.saturating_sub(AROUND.0))..whole.floor_char_boundary(at + AROUND.1);

    let mut places: Vec<_> = grep::matching_lines(whole, rarest).take(MOST_PLACES).collect();
    let total = rarest.find_iter(whole).count();
    places.sort_by_cached_key(|(line, at)| {
        let count = |text: &str| words.iter().filter(|word| word.is_match(text)).count();
        Reverse((count(line.text), count(&whole[around(*at)])))
    });
    let (mut shown, mut snippets) = (Vec::<std::ops::Range<usize>>::new(), Vec::new());
    for (line, at) in places {
        if snippets.len() < MOST_SNIPPETS && !shown.iter().any(|range| range.contains(&at)) {
            snippets.push(format!(
                "[around line {}, from cursor {}]\n{}",
                line.number,
                around(at).start,
                &whole[around(at)]
            ));
            shown.push(around(at));
        }
    }
    Some(format!("Found in {}.\n{}", text::counted(total, "place"), snippets.join("\n")))
}
