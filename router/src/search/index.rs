//! The inverted index, and each tool's BM25F score for the words of a query.

use std::collections::{HashMap, HashSet};

use super::vocabulary::{Sense, Vocabulary};
use super::{Hit, thesaurus, words};
use crate::catalogue::names::normalise;
use crate::catalogue::{Catalogue, Located};
use crate::json::Object;
use crate::text;

/// Tool name, server name, description, argument names, their descriptions, and the server's configured description
/// and hints.
const FIELD_WEIGHTS: [f32; FIELDS] = [3.0, 1.5, 1.0, 0.5, 0.3, 1.5];
const FIELDS: usize = 6;
const NAME_FIELDS: usize = 2;
const K1: f32 = 1.5;
const B: f32 = 0.6;
const PADDING_WEIGHT: f32 = 0.3;
const ARGUMENT_CHARS: usize = 200;

pub(crate) struct Index {
    pub(super) tools: Vec<Located>,
    vocabulary: Vocabulary,
    /// For each term: the tool's number, and the term's saturated frequency there.
    postings: Vec<Vec<(u32, f32)>>,
    /// Normalised `tool` and `server.tool` names.
    names: HashMap<String, Vec<u32>>,
}

pub(super) struct WordScores {
    pub(super) scores: Vec<f32>,
    /// Whether each tool has every word of the query as it was written.
    pub(super) has_all: Vec<bool>,
    pub(super) is_mostly_unknown: bool,
}

impl Index {
    pub(crate) fn build(catalogue: &Catalogue) -> Self {
        let tools: Vec<_> = catalogue.tools().collect();
        let mut vocabulary = Vocabulary::default();
        let mut names: HashMap<String, Vec<u32>> = HashMap::new();
        let mut counts: Vec<Vec<(u32, [u8; FIELDS])>> = Vec::new();
        let mut lengths = vec![[0f32; FIELDS]; tools.len()];
        for (number, located) in (0u32..).zip(&tools) {
            for (field, text) in fields(catalogue, located).iter().enumerate() {
                words::for_each(text, |word| {
                    let term = vocabulary.add(word, field < NAME_FIELDS);
                    counts.resize_with(vocabulary.len(), Vec::new);
                    if counts[term].last().is_none_or(|(last, _)| *last != number) {
                        counts[term].push((number, [0; FIELDS]));
                    }
                    if let Some((_, count)) = counts[term].last_mut() {
                        count[field] = count[field].saturating_add(1);
                    }
                    lengths[number as usize][field] += 1.0;
                });
            }
            for name in [&located.tool.name, &catalogue.full_name(located)] {
                names.entry(normalise(name)).or_default().push(number);
            }
        }
        Self { postings: weigh(counts, &lengths), tools, vocabulary, names }
    }

    /// A word counts once for a tool, in whichever of its senses fits best.
    pub(super) fn word_scores(&self, query: &str) -> WordScores {
        let (mut scores, mut literal) = (vec![0f32; self.tools.len()], vec![0; self.tools.len()]);
        let (mut best, all) = (scores.clone(), self.senses(query));
        let (mut telling, mut known) = (0, 0);
        for (word, senses) in &all {
            let stem = words::stem(word);
            let is_telling = !thesaurus::is_padding(&stem);
            telling += usize::from(is_telling);
            known += usize::from(is_telling && senses.iter().any(|sense| !sense.is_guess));
            for sense in senses {
                let is_literal = u16::from(is_telling && sense.stem == stem);
                for (number, frequency) in &self.postings[sense.term] {
                    best[*number as usize] = best[*number as usize].max(sense.weight * frequency);
                    literal[*number as usize] += is_literal;
                }
            }
            scores.iter_mut().zip(&mut best).for_each(|(score, best)| *score += std::mem::take(best));
        }
        if known == 0 && telling > 0 {
            scores.fill(0.0);
        }
        let has_all = literal.into_iter().map(|count| telling > 0 && usize::from(count) >= telling).collect();
        WordScores { scores, has_all, is_mostly_unknown: 2 * known <= telling && telling > 0 }
    }

    pub(super) fn exactness(&self, query: &str) -> Vec<u8> {
        let mut levels = vec![0; self.tools.len()];
        for (name, level) in exact_names(query) {
            self.names.get(&name).into_iter().flatten().for_each(|number| levels[*number as usize] |= level);
        }
        levels
    }

    /// For a person: each word that counted, with what it was taken for and its score.
    pub(crate) fn matched_words(&self, query: &str, hit: &Hit) -> Vec<String> {
        let score = |sense: &Sense| {
            let posting = self.postings[sense.term].iter().find(|(number, _)| *number as usize == hit.number);
            posting.map_or(0.0, |(_, frequency)| sense.weight * frequency)
        };
        let matched = |(word, senses): (String, Vec<Sense>)| {
            let best = senses.iter().filter(|sense| score(sense) > 0.0).max_by(|a, b| score(a).total_cmp(&score(b)))?;
            let taken = if best.stem == words::stem(&word) { String::new() } else { format!(" as {}", best.stem) };
            Some(format!("{word}{taken} {:.2}", score(best)))
        };
        self.senses(query).into_iter().filter_map(matched).collect()
    }

    /// Each distinct word. A sense's weight holds its rarity, but never more than the word's own.
    fn senses(&self, query: &str) -> Vec<(String, Vec<Sense<'_>>)> {
        let rarity = |term: usize| {
            let uses = self.postings[term].len() as f32;
            (1.0 + (self.tools.len() as f32 - uses + 0.5) / (uses + 0.5)).ln()
        };
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        words::for_each(query, |word| {
            let stem = words::stem(word);
            let share = if thesaurus::is_padding(&stem) { PADDING_WEIGHT } else { 1.0 };
            let mut senses = self.vocabulary.senses(word, |term| self.postings[term].len());
            let most = senses.first().filter(|own| own.stem == stem).map_or(f32::INFINITY, |own| rarity(own.term));
            senses.iter_mut().for_each(|sense| sense.weight *= share * rarity(sense.term).min(most));
            all.extend(seen.insert(stem).then(|| (word.to_owned(), senses)));
        });
        all
    }
}

fn fields(catalogue: &Catalogue, located: &Located) -> [String; FIELDS] {
    let (server, tool) = (&catalogue.servers[located.server], &located.tool);
    let properties = tool.raw_schema().and_then(Object::parse).and_then(|schema| schema.object("properties"));
    let properties = properties.unwrap_or_default();
    let arguments = properties.keys().collect::<Vec<_>>().join(" ");
    let explained = |(_, raw): &(_, &str)| {
        let property = Object::of_raw(raw).unwrap_or_default();
        let description = property.string("description").unwrap_or_default();
        [&description, property.get("enum").unwrap_or_default()]
            .map(|part| text::prefix(part, ARGUMENT_CHARS))
            .join(" ")
    };
    let about_arguments = properties.0.iter().map(explained).collect::<Vec<_>>().join(" ");
    let about_server = server.hints.iter().chain(&server.description).map(String::as_str).collect::<Vec<_>>().join(" ");
    [tool.name.clone(), server.name.clone(), tool.description.clone(), arguments, about_arguments, about_server]
}

fn weigh(counts: Vec<Vec<(u32, [u8; FIELDS])>>, lengths: &[[f32; FIELDS]]) -> Vec<Vec<(u32, f32)>> {
    // Over the tools that have the field: hints on one server among many are not "long".
    let average: [f32; FIELDS] = std::array::from_fn(|field| {
        let present = lengths.iter().map(|length| length[field]).filter(|length| *length > 0.0);
        (present.clone().sum::<f32>() / present.count().max(1) as f32).max(1.0)
    });
    let weigh_term = |postings: Vec<(u32, [u8; FIELDS])>| {
        let weigh_posting = |(number, count): (u32, [u8; FIELDS])| {
            let length_norm = |field: usize| 1.0 - B + B * lengths[number as usize][field] / average[field];
            let frequency: f32 =
                (0..FIELDS).map(|field| FIELD_WEIGHTS[field] * f32::from(count[field]) / length_norm(field)).sum();
            (number, frequency / (K1 + frequency))
        };
        postings.into_iter().map(weigh_posting).collect()
    };
    counts.into_iter().map(weigh_term).collect()
}

/// The whole query as a name; then, for less, the query without its stop words, and each word of it that
/// is written like an identifier.
fn exact_names(query: &str) -> impl Iterator<Item = (String, u8)> {
    let words = query.split(|c: char| c.is_whitespace() || ",;()?!".contains(c));
    let identifiers = words.filter(|word| {
        word.trim_end_matches(['.', ':']).chars().skip(1).any(|c| "_-./:".contains(c) || c.is_uppercase())
            && word.contains(char::is_lowercase)
    });
    let mut telling_words = Vec::new();
    words::for_each(query, |word| telling_words.push(word.to_owned()));
    [(normalise(query), 4), (telling_words.join("_"), 2)]
        .into_iter()
        .chain(identifiers.map(|word| (normalise(word), 1)))
}
