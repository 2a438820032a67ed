//! Finds the places at which a step replaces or splits a text.

use std::ops::Range;

use fancy_regex::{Expr, Regex, RegexBuilder};

use super::{damaged, unsupported};
use crate::EmbedError;
use crate::json::Field;

// A few bytes of a pattern can compile to megabytes, so these limits bound the memory that a file can claim.
const MAX_STEPS: usize = 256;
const MAX_SOURCE_BYTES: usize = 2048;
const MAX_AUTOMATON_BYTES: usize = 512 << 10;

pub(super) enum Pattern {
    Character(char),
    /// It matches each single character for which the function is true.
    Class(fn(char) -> bool),
    Regex(Box<Regex>),
}

pub(super) struct Span {
    pub(super) range: Range<usize>,
    pub(super) is_match: bool,
}

impl Pattern {
    pub(super) fn parse(pattern: Field) -> Result<Self, EmbedError> {
        match pattern.optional("String") {
            Some(literal) => Self::regex(&regex_syntax::escape(literal.text()?)),
            None => Self::regex(pattern.get("Regex").text()?),
        }
    }

    pub(super) fn regex(source: &str) -> Result<Self, EmbedError> {
        // Each call is compiled as a copy of the group that it names, so nested calls grow without bound.
        if Expr::parse_tree(source).is_ok_and(|tree| tree.contains_subroutines) {
            return Err(unsupported(format!("a subroutine call in the pattern {source:?}")));
        }
        match RegexBuilder::new(source).delegate_size_limit(MAX_AUTOMATON_BYTES).build() {
            Ok(regex) => Ok(Self::Regex(Box::new(regex))),
            Err(error) => Err(unsupported(format!("the pattern {source:?} ({error})"))),
        }
    }

    /// Returns all of `text` in order, as the matches and the stretches between them. An empty text has no spans.
    pub(super) fn spans(&self, text: &str) -> Result<Vec<Span>, EmbedError> {
        let mut spans = Vec::new();
        let mut end = 0;
        for range in self.matches(text)? {
            if end < range.start {
                spans.push(Span { range: end..range.start, is_match: false });
            }
            end = range.end;
            spans.push(Span { range, is_match: true });
        }
        if end < text.len() {
            spans.push(Span { range: end..text.len(), is_match: false });
        }
        Ok(spans)
    }

    fn matches(&self, text: &str) -> Result<Vec<Range<usize>>, EmbedError> {
        match self {
            Self::Character(wanted) => Ok(matching_characters(text, &|character| character == *wanted)),
            Self::Class(is_member) => Ok(matching_characters(text, is_member)),
            Self::Regex(_) if text.is_empty() => Ok(Vec::new()),
            Self::Regex(regex) => {
                let mut ranges = Vec::new();
                for found in regex.find_iter(text) {
                    let found = found.map_err(|error| damaged(format!("one of its patterns fails ({error})")))?;
                    ranges.push(found.range());
                }
                Ok(ranges)
            }
        }
    }
}

/// Checks that the patterns of one stage's steps are few and short enough to compile.
pub(super) fn check_amount(steps: &[Field]) -> Result<(), EmbedError> {
    if steps.len() > MAX_STEPS {
        return Err(unsupported(format!("more than {MAX_STEPS} steps in one stage")));
    }
    let sources = steps.iter().filter_map(|step| step.get("pattern").get("Regex").value.as_str());
    if sources.map(str::len).sum::<usize>() > MAX_SOURCE_BYTES {
        return Err(unsupported(format!("more than {MAX_SOURCE_BYTES} bytes of regular expressions in one stage")));
    }
    Ok(())
}

fn matching_characters(text: &str, is_match: &dyn Fn(char) -> bool) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for (start, character) in text.char_indices() {
        if is_match(character) {
            ranges.push(start..start + character.len_utf8());
        }
    }
    ranges
}
