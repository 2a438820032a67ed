//! Builds the inverted index of a catalogue, and finds the tools that a query names.
//!
//! A tool's *number* is its position among all the tools of the catalogue. A *term* is the number of a word stem.

use std::collections::HashMap;

use super::vocabulary::{Name, Vocabulary};
use super::words;
use crate::catalogue::names::normalise;
use crate::catalogue::{Catalogue, Located};
use crate::json::Json;
use crate::text;

const FIELDS: usize = 6;
/// These are in the order in which [`field_texts`] returns the fields.
const FIELD_WEIGHTS: [f32; FIELDS] = [3.0, 2.0, 1.0, 0.5, 0.3, 1.5];
/// The first fields hold names.
const NAME_FIELDS: [Name; 2] = [Name::OfTool, Name::OfServer];
/// BM25's k1 says how soon further occurrences of a word stop adding to a score.
const K1: f32 = 1.5;
/// BM25's b says how much less a word counts in a long field.
const B: f32 = 0.6;
/// Only this much of an argument's description, and of its enum, is indexed.
const ARGUMENT_CHARS: usize = 200;

// A query can name a tool in three ways. Each is a bit of its exactness, and a higher bit beats all lower ones.
const NAMED_BY_WHOLE_QUERY: u8 = 4;
const NAMED_BUT_FOR_STOP_WORDS: u8 = 2;
const NAMED_BY_ONE_WORD: u8 = 1;

pub struct Index {
    pub(super) tools: Vec<Located>,
    pub(super) vocabulary: Vocabulary,
    /// Lists, for each term, the tools that have it.
    pub(super) postings: Vec<Vec<Posting>>,
    /// Gives the numbers of the tools that have a normalised name, either as `tool` or as `server.tool`.
    tools_by_name: HashMap<String, Vec<u32>>,
}

pub(super) struct Posting {
    pub(super) tool: u32,
    /// Says how prominent the term is in this tool, from 0 to 1.
    pub(super) frequency: f32,
}

/// Counts how often one term occurs in each field of one tool.
struct Occurrences {
    tool: u32,
    by_field: [u8; FIELDS],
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
                    let term = vocabulary.add(word, NAME_FIELDS.get(field).copied());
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

    /// Returns BM25's inverse document frequency, which is higher for a term that fewer tools have.
    pub(super) fn rarity(&self, term: usize) -> f32 {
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
    let description =
        tool.search_hint().map_or_else(|| tool.description.clone(), |hint| format!("{} {hint}", tool.description));
    [tool.name.clone(), server.name.clone(), description, argument_names, about_arguments, about_server]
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
