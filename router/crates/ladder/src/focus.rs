//! Tells from a call's arguments what the model is after, and which parts of the result mention it.
//!
//! A word of the arguments counts only where it singles something out. The name of a repository stands in every row of
//! its issues, and so says nothing about any of them.

use tool_guardian_core::json::Json;

use crate::words;

const MOST_TERMS: usize = 24;
/// A longer argument is content that the model sends, and no question.
const LONGEST_ARGUMENT_BYTES: usize = 600;
const LARGEST_ARGUMENTS_BYTES: usize = 64 * 1024;
const DEEPEST: usize = 6;
/// A term may stand in this many parts, or in a twentieth of all, and still single them out.
const FEW_PARTS: usize = 3;

#[rustfmt::skip]
const COMMON_WORDS: [&str; 36] = [
    "all", "and", "are", "asc", "can", "com", "desc", "does", "false", "for", "from", "get", "has", "how", "html",
    "http", "https", "json", "limit", "not", "org", "run", "select", "that", "the", "this", "true", "txt", "was",
    "what", "when", "where", "which", "why", "with", "www",
];

#[derive(Default)]
pub(crate) struct Focus {
    /// These are in lower case.
    terms: Vec<String>,
    /// The short strings among the arguments, as they were given.
    pub(crate) values: Vec<String>,
}

impl Focus {
    pub(crate) fn of(arguments: Option<Json>) -> Self {
        let mut focus = Self::default();
        if let Some(arguments) = arguments.filter(|arguments| arguments.byte_len() <= LARGEST_ARGUMENTS_BYTES) {
            focus.add_value("", arguments, 0);
        }
        focus
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// Returns whether the arguments have this name, such as that of a column.
    pub(crate) fn has_term(&self, name: &str) -> bool {
        self.terms.iter().any(|term| term.eq_ignore_ascii_case(name))
    }

    /// Returns the positions of the parts that the arguments single out, the best match first.
    pub(crate) fn matching<Part: AsRef<str>>(&self, parts: impl Iterator<Item = Part>) -> Vec<usize> {
        if self.is_empty() {
            return Vec::new();
        }
        let mut positions_by_term = vec![Vec::new(); self.terms.len()];
        let mut total = 0;
        for part in parts {
            let mut part = part.as_ref().to_lowercase();
            if part.contains(r"\_") {
                // Markdown escapes the underscores of a name.
                part = part.replace(r"\_", "_");
            }
            for (term, positions) in self.terms.iter().zip(&mut positions_by_term) {
                if starts_a_word(&part, term) {
                    positions.push(total);
                }
            }
            total += 1;
        }
        let mut scores = std::collections::BTreeMap::<usize, f64>::new();
        let most = FEW_PARTS.max(total / 20).min(total / 2);
        for positions in positions_by_term.iter().filter(|positions| positions.len() <= most) {
            for position in positions {
                *scores.entry(*position).or_default() += (total as f64 / positions.len() as f64).ln();
            }
        }
        let mut ranked: Vec<_> = scores.into_iter().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.into_iter().map(|(position, _)| position).collect()
    }

    /// Returns the byte at which `part` has the longest of the terms.
    pub(crate) fn place_in(&self, part: &str) -> Option<usize> {
        let part = part.to_ascii_lowercase();
        let places = self.terms.iter().filter_map(|term| Some((term.len(), part.find(term)?)));
        places.max().map(|(_, place)| place)
    }

    fn add_value(&mut self, key: &str, value: Json, depth: usize) {
        if let Some(text) = value.string().filter(|text| text.len() <= LONGEST_ARGUMENT_BYTES) {
            for phrase in text.split_whitespace() {
                self.add_phrase(phrase);
            }
            self.values.push(text.into_owned());
        } else if value.is_number() {
            // Any other number is more likely a limit or a page.
            if words::of_identifier(key).last().is_some_and(|word| word == "id" || word == "number") {
                self.add_term(value.as_str());
            }
        } else if depth < DEEPEST {
            for (key, member) in value.entries() {
                self.add_value(&key, member, depth + 1);
            }
            for item in value.items().into_iter().flatten() {
                self.add_value(key, item, depth + 1);
            }
        }
    }

    /// Of a path or a URL, only the end says what is wanted.
    fn add_phrase(&mut self, phrase: &str) {
        let end = phrase.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        for compound in end.split(|c: char| !c.is_alphanumeric() && !"_-.@".contains(c)) {
            let compound = compound.trim_matches(['_', '-', '.']);
            self.add_term(compound);
            for word in compound.split(['-', '.']).filter(|word| word.chars().all(char::is_alphabetic)) {
                self.add_term(word);
            }
        }
    }

    fn add_term(&mut self, word: &str) {
        let term = word.to_lowercase();
        let is_new = !self.terms.contains(&term) && !COMMON_WORDS.contains(&term.as_str());
        if term.len() >= 3 && is_new && self.terms.len() < MOST_TERMS {
            self.terms.push(term);
        }
    }
}

/// `refund` matches `refunds`, but `41` must not match `412`.
fn starts_a_word(text: &str, term: &str) -> bool {
    let ends_in_digit = term.ends_with(|c: char| c.is_ascii_digit());
    text.contains(term)
        && text.match_indices(term).any(|(at, _)| {
            let continues_a_number = ends_in_digit && text[at + term.len()..].starts_with(|c: char| c.is_ascii_digit());
            !text[..at].ends_with(|c: char| c.is_ascii_alphanumeric()) && !continues_a_number
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_word_that_few_parts_have_singles_them_out() {
        let focus =
            Focus::of(Json::parse(r#"{"repo":"acme/shop","query":"the Refund bug","order_id":412,"limit":100}"#));
        let mut parts = vec!["shop: the 100 prerefund 4120"; 20];
        parts[3] = "shop: refunds";
        parts[9] = "shop: a bug in the refund";
        parts[15] = "shop: order 412";
        assert_eq!(focus.matching(parts.iter()), [9, 15, 3]);
    }
}
