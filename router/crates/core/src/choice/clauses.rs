//! Splits a request into its steps. One search for a whole task would find many tools for its wordiest step, and none
//! for the others.

use std::sync::LazyLock;

use regex::Regex;

use crate::search::{keyword_stems, literals};

/// Of a longer request, this many clauses are taken from each end.
const CLAUSES_AT_EACH_END: usize = 6;
/// In "read and edit the file", `read` is no step by itself.
const FEWEST_KEYWORDS: usize = 2;

static BOUNDARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)[.!?;:,](\s|$)|[\n。！？；，]|\s(and|then|or|but|also|after|before|\+|&)\s")
        .expect("a fixed pattern")
});

/// Returns the whole request, followed by its clauses if it has several.
pub fn queries(words: &str) -> Vec<&str> {
    let mut clauses = clauses(words);
    if clauses.len() > 2 * CLAUSES_AT_EACH_END {
        clauses.drain(CLAUSES_AT_EACH_END..clauses.len() - CLAUSES_AT_EACH_END);
    }
    clauses.retain(|clause| *clause != words.trim());
    clauses.insert(0, words);
    clauses
}

fn clauses(words: &str) -> Vec<&str> {
    let literals = literals::find(words);
    let boundaries = BOUNDARY.find_iter(words).map(|boundary| boundary.range());
    let outside_data = boundaries.filter(|at| literals.iter().all(|literal| !literal.span.contains(&at.start)));
    let mut clauses = Vec::new();
    let mut start = 0;
    for boundary in outside_data.chain(std::iter::once(words.len()..words.len())) {
        let clause = &words[start..boundary.start];
        if keyword_stems(clause).len() >= if boundary.end == words.len() { 1 } else { FEWEST_KEYWORDS } {
            clauses.push(clause.trim());
            start = boundary.end;
        }
    }
    clauses
}

#[cfg(test)]
mod tests {
    use super::queries;

    #[test]
    fn each_step_is_a_query_and_data_is_never_split() {
        let request = "Read and edit /a/b.txt, then post 'Done. Thanks, all' to the channel. Take a screenshot";
        assert_eq!(
            queries(request),
            [request, "Read and edit /a/b.txt", "then post 'Done. Thanks, all' to the channel", "Take a screenshot"]
        );
        assert_eq!(queries("open an issue"), ["open an issue"]);
        assert_eq!(queries(&"Open the page. ".repeat(100)).len(), 13);
    }
}
