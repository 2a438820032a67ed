//! Builds the inverted index of a catalogue, and gives each tool's BM25F score for the words of a query.
//!
//! A tool's *number* is its position among all the tools of the catalogue. A *term* is the number of a word stem.

use std::collections::{HashMap, HashSet};

use super::vocabulary::{TermMatch, Vocabulary};
use super::{Hit, thesaurus, words};
use crate::catalogue::names::normalise;
use crate::catalogue::{Catalogue, Located};
use crate::json::Json;
use crate::text;

const FIELDS: usize = 6;
/// These are in the order in which [`field_texts`] returns the fields.
const FIELD_WEIGHTS: [f32; FIELDS] = [3.0, 1.5, 1.0, 0.5, 0.3, 1.5];
/// This many fields at the start hold names.
const NAME_FIELDS: usize = 2;
/// BM25's k1 says how soon further occurrences of a word stop adding to a score.
const K1: f32 = 1.5;
/// BM25's b says how much less a word counts in a long field.
const B: f32 = 0.6;
const FILLER_WEIGHT: f32 = 0.3;
/// Only this much of an argument's description, and of its enum, is indexed.
const ARGUMENT_CHARS: usize = 200;

// A query can name a tool in three ways. Each is a bit of its exactness, and a higher bit beats all lower ones.
const NAMED_BY_WHOLE_QUERY: u8 = 4;
const NAMED_BUT_FOR_STOP_WORDS: u8 = 2;
const NAMED_BY_ONE_WORD: u8 = 1;

pub struct Index {
    pub(super) tools: Vec<Located>,
    vocabulary: Vocabulary,
    /// Lists, for each term, the tools that have it.
    postings: Vec<Vec<Posting>>,
    /// Gives the numbers of the tools that have a normalised name, either as `tool` or as `server.tool`.
    tools_by_name: HashMap<String, Vec<u32>>,
}

struct Posting {
    tool: u32,
    /// Says how prominent the term is in this tool, from 0 to 1.
    frequency: f32,
}

/// Counts how often one term occurs in each field of one tool.
struct Occurrences {
    tool: u32,
    by_field: [u8; FIELDS],
}

/// Both lists are indexed by the tools' numbers.
pub(super) struct WordScores {
    pub(super) scores: Vec<f32>,
    /// Says whether the tool has every keyword of the query itself, and not just a synonym or a part of it.
    pub(super) has_all_keywords: Vec<bool>,
    /// At least half of the query's keywords match nothing in the catalogue.
    pub(super) is_mostly_unknown: bool,
}

struct QueryWord<'a> {
    written: String,
    stem: String,
    /// The word is not a filler such as "help" or "something".
    is_keyword: bool,
    matches: Vec<TermMatch<'a>>,
}

impl Index {
    pub fn build(catalogue: &Catalogue) -> Self {
        let tools: Vec<_> = catalogue.tools().collect();
        let mut vocabulary = Vocabulary::default();
        let mut tools_by_name: HashMap<String, Vec<u32>> = HashMap::new();
        let mut occurrences_by_term: Vec<Vec<Occurrences>> = Vec::new();
        let mut field_lengths = vec![[0f32; FIELDS]; tools.len()];
        for (number, located) in (0u32..).zip(&tools) {
            for (field, text) in field_texts(catalogue, located).iter().enumerate() {
                words::for_each(text, |word| {
                    let term = vocabulary.add(word, field < NAME_FIELDS);
                    occurrences_by_term.resize_with(vocabulary.len(), Vec::new);
                    count_occurrence(&mut occurrences_by_term[term], number, field);
                    field_lengths[number as usize][field] += 1.0;
                });
            }
            for name in [&located.tool.name, &catalogue.full_name(located)] {
                tools_by_name.entry(normalise(name)).or_default().push(number);
            }
        }
        Self { tools, vocabulary, postings: postings(occurrences_by_term, &field_lengths), tools_by_name }
    }

    /// A word of the query counts once for a tool, through whichever of its matches scores highest there.
    pub(super) fn word_scores(&self, query: &str) -> WordScores {
        let query_words = self.query_words(query);
        let mut scores = vec![0f32; self.tools.len()];
        let mut best_for_word = vec![0f32; self.tools.len()];
        let mut keywords_found = vec![0u16; self.tools.len()];
        for word in &query_words {
            for matched in &word.matches {
                let is_keyword_itself = word.is_keyword && matched.stem == word.stem;
                for posting in &self.postings[matched.term] {
                    let tool = posting.tool as usize;
                    best_for_word[tool] = best_for_word[tool].max(matched.weight * posting.frequency);
                    if is_keyword_itself {
                        keywords_found[tool] += 1;
                    }
                }
            }
            for (score, best) in scores.iter_mut().zip(&mut best_for_word) {
                *score += *best;
                *best = 0.0;
            }
        }

        let keywords: Vec<_> = query_words.iter().filter(|word| word.is_keyword).collect();
        let known = keywords.iter().filter(|word| word.matches.iter().any(|matched| !matched.is_guess)).count();
        let has_keywords = !keywords.is_empty();
        // Fillers and guessed spellings alone must not make a tool match.
        if has_keywords && known == 0 {
            scores.fill(0.0);
        }
        let is_all = |found: u16| has_keywords && usize::from(found) >= keywords.len();
        WordScores {
            scores,
            has_all_keywords: keywords_found.into_iter().map(is_all).collect(),
            is_mostly_unknown: has_keywords && 2 * known <= keywords.len(),
        }
    }

    /// Returns, for each tool, how plainly the query names it. That is 0 if it does not.
    pub(super) fn exactness(&self, query: &str) -> Vec<u8> {
        let mut exactness = vec![0; self.tools.len()];
        for (name, bit) in possible_names(query) {
            let Some(numbers) = self.tools_by_name.get(&name) else { continue };
            for number in numbers {
                exactness[*number as usize] |= bit;
            }
        }
        exactness
    }

    /// Explains a hit to a person. It returns each word that counted with its score, such as `erase as delet 1.20`.
    pub fn matched_words(&self, query: &str, hit: &Hit) -> Vec<String> {
        let score_of = |matched: &TermMatch| {
            let posting = self.postings[matched.term].iter().find(|posting| posting.tool as usize == hit.number);
            posting.map_or(0.0, |posting| matched.weight * posting.frequency)
        };
        let mut explained = Vec::new();
        for word in self.query_words(query) {
            let scored = word.matches.iter().map(|matched| (matched.stem, score_of(matched)));
            if let Some((stem, score)) = scored.max_by(|(_, a), (_, b)| a.total_cmp(b))
                && score > 0.0
            {
                let taken_as = if stem == word.stem { String::new() } else { format!(" as {stem}") };
                explained.push(format!("{}{taken_as} {score:.2}", word.written));
            }
        }
        explained
    }

    /// Returns each different word of the query. The weight of each of its matches includes how rare that term is.
    fn query_words(&self, query: &str) -> Vec<QueryWord<'_>> {
        let mut query_words = Vec::new();
        let mut seen_stems = HashSet::new();
        words::for_each(query, |word| {
            let stem = words::stem(word);
            if !seen_stems.insert(stem.clone()) {
                return;
            }
            let is_keyword = !thesaurus::is_filler(&stem);
            let word_weight = if is_keyword { 1.0 } else { FILLER_WEIGHT };
            let mut matches = self.vocabulary.matches(word, |term| self.postings[term].len());
            // A rare synonym must not outweigh the word that was actually written.
            let highest_rarity = match matches.first() {
                Some(own) if own.stem == stem => self.rarity(own.term),
                _ => f32::INFINITY,
            };
            for matched in &mut matches {
                matched.weight *= word_weight * self.rarity(matched.term).min(highest_rarity);
            }
            query_words.push(QueryWord { written: word.to_owned(), stem, is_keyword, matches });
        });
        query_words
    }

    /// Returns BM25's inverse document frequency, which is higher for a term that fewer tools have.
    fn rarity(&self, term: usize) -> f32 {
        let tools_with_term = self.postings[term].len() as f32;
        (1.0 + (self.tools.len() as f32 - tools_with_term + 0.5) / (tools_with_term + 0.5)).ln()
    }
}

fn field_texts(catalogue: &Catalogue, located: &Located) -> [String; FIELDS] {
    let server = &catalogue.servers[located.server];
    let tool = &located.tool;
    let properties = tool.schema_json().and_then(|schema| schema.get("properties")?.object()).unwrap_or_default();
    let argument_names = properties.keys().collect::<Vec<_>>().join(" ");
    let about_arguments = properties.iter().map(|(_, property)| about_argument(property)).collect::<Vec<_>>().join(" ");
    let about_server = server.hints.iter().chain(&server.description).map(String::as_str).collect::<Vec<_>>().join(" ");
    [tool.name.clone(), server.name.clone(), tool.description.clone(), argument_names, about_arguments, about_server]
}

fn about_argument(property: Json) -> String {
    let property = property.members();
    let description = property.string("description").unwrap_or_default();
    let choices = property.get("enum").map_or("", Json::as_str);
    format!("{} {}", text::prefix(&description, ARGUMENT_CHARS), text::prefix(choices, ARGUMENT_CHARS))
}

/// Tools are indexed in order, so only the last entry can belong to this one.
fn count_occurrence(occurrences: &mut Vec<Occurrences>, tool: u32, field: usize) {
    match occurrences.last_mut() {
        Some(last) if last.tool == tool => last.by_field[field] = last.by_field[field].saturating_add(1),
        _ => {
            let mut by_field = [0; FIELDS];
            by_field[field] = 1;
            occurrences.push(Occurrences { tool, by_field });
        }
    }
}

/// Applies the part of BM25F that does not depend on the query.
fn postings(occurrences_by_term: Vec<Vec<Occurrences>>, field_lengths: &[[f32; FIELDS]]) -> Vec<Vec<Posting>> {
    let average_lengths: [f32; FIELDS] = std::array::from_fn(|field| average_length(field_lengths, field));
    let posting = |Occurrences { tool, by_field }| {
        let mut weighted_count = 0.0;
        for (field, count) in by_field.into_iter().enumerate() {
            let length_penalty = 1.0 - B + B * field_lengths[tool as usize][field] / average_lengths[field];
            weighted_count += FIELD_WEIGHTS[field] * f32::from(count) / length_penalty;
        }
        Posting { tool, frequency: weighted_count / (K1 + weighted_count) }
    };
    occurrences_by_term.into_iter().map(|occurrences| occurrences.into_iter().map(posting).collect()).collect()
}

/// Only the tools that have the field count. Otherwise the hints of one server among many would seem very long.
fn average_length(field_lengths: &[[f32; FIELDS]], field: usize) -> f32 {
    let lengths: Vec<_> = field_lengths.iter().map(|lengths| lengths[field]).filter(|length| *length > 0.0).collect();
    (lengths.iter().sum::<f32>() / lengths.len().max(1) as f32).max(1.0)
}

/// Returns each normalised tool name that the query may be giving, with the bit of exactness that it would earn.
fn possible_names(query: &str) -> Vec<(String, u8)> {
    let mut without_stop_words = Vec::new();
    words::for_each(query, |word| without_stop_words.push(word.to_owned()));
    let mut names =
        vec![(normalise(query), NAMED_BY_WHOLE_QUERY), (without_stop_words.join("_"), NAMED_BUT_FOR_STOP_WORDS)];
    for word in query.split(|c: char| c.is_whitespace() || ",;()?!".contains(c)) {
        if looks_like_identifier(word) {
            names.push((normalise(word), NAMED_BY_ONE_WORD));
        }
    }
    names
}

/// `read_file` and `readFile` look like identifiers, but `Read`, `README` and `read.` do not.
fn looks_like_identifier(word: &str) -> bool {
    let mut after_first = word.trim_end_matches(['.', ':']).chars().skip(1);
    after_first.any(|c| "_-./:".contains(c) || c.is_uppercase()) && word.contains(char::is_lowercase)
}
