//! Finds the few passages of a text that best fit a query of plain words.
//!
//! If the text holds the query as a phrase, the passages are around that. Otherwise they are around the query's rarest
//! word, and those with more of its other words come first.

use std::cmp::Reverse;
use std::ops::Range;

use regex::Regex;
use tool_guardian_core::text;

use super::{grep, pattern};

const USUAL_SNIPPETS: usize = 3;
/// A snippet with its first line is no longer than this.
const SNIPPET_CHARS: usize = BYTES_BEFORE_MATCH + BYTES_FROM_MATCH + 60;
const MOST_WORDS: usize = 8;
/// Only this many matches are compared, which bounds the time.
const MOST_MATCHES: usize = 5_000;
const BYTES_BEFORE_MATCH: usize = 250;
const BYTES_FROM_MATCH: usize = 450;

/// Returns the passages with their line numbers, or `None` if no word of the query occurs.
pub fn best(whole: &str, query: &str, most_chars: Option<usize>) -> Option<String> {
    let most_snippets = most_chars.map_or(USUAL_SNIPPETS, |chars| (chars / SNIPPET_CHARS).max(1));
    let terms = match pattern_if_present(query, whole) {
        Some(phrase) => vec![phrase],
        None => query.split_whitespace().take(MOST_WORDS).filter_map(|word| pattern_if_present(word, whole)).collect(),
    };
    let rarest = terms.iter().min_by_key(|term| term.find_iter(whole).take(MOST_MATCHES).count())?;
    let terms_in = |passage: &str| terms.iter().filter(|term| term.is_match(passage)).count();

    let mut matches: Vec<_> = grep::matching_lines(whole, rarest).take(MOST_MATCHES).collect();
    matches.sort_by_cached_key(|(line, at)| Reverse((terms_in(line.text), terms_in(&whole[passage_at(whole, *at)]))));

    let mut shown: Vec<Range<usize>> = Vec::new();
    let mut snippets = Vec::new();
    for (line, at) in matches {
        if snippets.len() == most_snippets {
            break;
        }
        if !shown.iter().any(|passage| passage.contains(&at)) {
            let passage = passage_at(whole, at);
            let content = &whole[passage.clone()];
            snippets.push(format!("[around line {}, from cursor {}]\n{content}", line.number, passage.start));
            shown.push(passage);
        }
    }
    let total = rarest.find_iter(whole).count();
    Some(format!("Found in {}.\n{}", text::counted(total, "place"), snippets.join("\n")))
}

/// Returns a pattern that matches `term` in any case, or `None` if `whole` does not hold it.
fn pattern_if_present(term: &str, whole: &str) -> Option<Regex> {
    pattern::of_text(term, whole).filter(|pattern| pattern.is_match(whole))
}

fn passage_at(whole: &str, match_start: usize) -> Range<usize> {
    let start = whole.floor_char_boundary(match_start.saturating_sub(BYTES_BEFORE_MATCH));
    start..whole.floor_char_boundary(match_start + BYTES_FROM_MATCH)
}
