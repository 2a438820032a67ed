//! Numbers the word stems of a catalogue, and finds those that a word of a query may stand for.
//!
//! A word matches its own stem. With a lower weight it also matches its synonyms, the stems that it is a part of or
//! begins with, the word that it is most likely a typo for, and the words that are related to it.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::{Excluded, Unbounded};

use rustc_hash::FxHashMap;

use super::thesaurus;
use super::word_vectors::{self, WordVector};
use super::words::{self, stem};

const SYNONYM_WEIGHT: f32 = 0.6;
/// This applies between `config` and `configuration`, or between `screen` and `takescreenshot`.
const PART_WEIGHT: f32 = 0.7;
const TYPO_WEIGHT: f32 = 0.9;
const GUESSED_TYPO_WEIGHT: f32 = 0.25;
/// This is for a close relative. A more distant one counts less.
const RELATIVE_WEIGHT: f32 = 0.65;
/// Relatives matter less for a word that the catalogue has itself, or as a synonym.
const RELATIVE_OF_KNOWN_WORD: f32 = 0.5;
const TOPIC_WEIGHT: f32 = 1.1;
const MOST_RELATIVES: usize = 16;
const LEAST_SIMILARITY: f32 = 0.17;
/// A relative this similar can make a match by itself. A word in a name says more about a tool, and so needs less.
const CLOSE: f32 = 0.42;
const CLOSE_TO_A_NAME: f32 = 0.32;
const SHORTEST_PART: usize = 4;
const MOST_LONGER_TERMS: usize = 16;
/// A shorter word is often one edit away from another real word, so taking it for a typo is only a guess.
const SHORTEST_SURE_TYPO: usize = 7;

/// Each map gives a term, which is the number of a stem.
#[derive(Default)]
pub(super) struct Vocabulary {
    /// The words are kept as written. Typos are corrected against these, and each is stemmed only once.
    words: HashMap<String, usize>,
    stems: BTreeMap<String, usize>,
    /// These words occur in names, and are long enough to be several words run together.
    compounds: BTreeMap<String, usize>,
    terms_in_names: FxHashMap<usize, Name>,
    /// These two lists are in the same order. Only the stems of common English words are in them.
    vectors: Vec<WordVector>,
    stems_of_vectors: Vec<(String, usize)>,
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Name {
    OfTool,
    OfServer,
}

/// A word of a query may stand for this term.
pub(super) struct TermMatch<'a> {
    pub(super) term: usize,
    /// The term was found through this stem or word.
    pub(super) stem: &'a str,
    pub(super) weight: f32,
    pub(super) certainty: Certainty,
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Certainty {
    /// It may add to a tool's score, but is too doubtful to make a query match anything by itself.
    Guess,
    /// It is about the same thing. A query with only such matches has hits, and a warning that they may not fit.
    Related,
    Sure,
}

impl Vocabulary {
    pub(super) fn len(&self) -> usize {
        self.stems.len()
    }

    /// Returns the word's term, which is a new one if its stem is new. `name` says which name the word stands in, if any.
    pub(super) fn add(&mut self, word: &str, name: Option<Name>) -> usize {
        let term = match self.words.get(word) {
            Some(term) => *term,
            None => {
                let term = self.add_stem(stem(word));
                self.words.insert(word.to_owned(), term);
                term
            }
        };
        if let Some(name) = name {
            let known = self.terms_in_names.entry(term).or_insert(name);
            *known = name.max(*known);
        }
        if name.is_some() && word.len() >= 2 * SHORTEST_PART && !self.compounds.contains_key(word) {
            self.compounds.insert(word.to_owned(), term);
        }
        term
    }

    fn add_stem(&mut self, stem: String) -> usize {
        let unused_term = self.stems.len();
        *self.stems.entry(stem).or_insert_with_key(|stem| {
            if let Some(vector) = WordVector::of(stem) {
                self.vectors.push(vector);
                self.stems_of_vectors.push((stem.clone(), unused_term));
            }
            unused_term
        })
    }

    /// Returns what the word may stand for, with its own term first if it has one. `tools_with` says how many tools
    /// have a term.
    pub(super) fn matches(&self, word: &str, tools_with: impl Fn(usize) -> usize) -> Vec<TermMatch<'_>> {
        let own_stem = stem(word);
        let own = self.find_stem(&own_stem, 1.0);
        let synonyms = thesaurus::synonyms(&own_stem);
        let may_be_typo = own.is_none() && synonyms.is_empty();

        let mut matches = Vec::from_iter(own);
        matches.extend(synonyms.iter().filter_map(|synonym| self.find_stem(synonym, SYNONYM_WEIGHT)));
        let relative_weight = RELATIVE_WEIGHT * if matches.is_empty() { 1.0 } else { RELATIVE_OF_KNOWN_WORD };
        matches.extend(self.partial_matches(&own_stem));
        if may_be_typo {
            matches.extend(self.correction(word, tools_with));
        }
        for relative in self.relatives(&own_stem, relative_weight) {
            if matches.iter().all(|matched| matched.term != relative.term) {
                matches.push(relative);
            }
        }
        matches
    }

    /// Returns the terms that are related to a stem in meaning, the nearest first.
    fn relatives(&self, own: &str, highest_weight: f32) -> impl Iterator<Item = TermMatch<'_>> {
        let near = WordVector::of(own).map(|own| word_vectors::near(&own, &self.vectors, LEAST_SIMILARITY));
        near.unwrap_or_default().into_iter().take(MOST_RELATIVES).map(move |(place, similarity)| {
            let (stem, term) = &self.stems_of_vectors[place];
            let name = self.terms_in_names.get(term);
            let is_close = similarity >= if name.is_some() { CLOSE_TO_A_NAME } else { CLOSE };
            // Related words share a topic, and a server's name is the topic of all its tools.
            let highest_weight = if is_close && name == Some(&Name::OfServer) { TOPIC_WEIGHT } else { highest_weight };
            let certainty = if is_close { Certainty::Related } else { Certainty::Guess };
            TermMatch { term: *term, stem, weight: highest_weight * (similarity / CLOSE).min(1.0).powi(2), certainty }
        })
    }

    pub(super) fn find_stem(&self, stem: &str, weight: f32) -> Option<TermMatch<'_>> {
        let (stem, term) = self.stems.get_key_value(stem)?;
        Some(TermMatch { term: *term, stem, weight, certainty: Certainty::Sure })
    }

    /// Returns the stems that `own` begins with, those that begin with it, and the compounds that contain it.
    fn partial_matches(&self, own: &str) -> Vec<TermMatch<'_>> {
        if own.len() < SHORTEST_PART || !own.bytes().all(|byte| byte.is_ascii_lowercase()) {
            return Vec::new();
        }
        let mut matches: Vec<_> =
            (SHORTEST_PART..own.len()).filter_map(|end| self.find_stem(&own[..end], PART_WEIGHT)).collect();
        let sorted_after = self.stems.range::<str, _>((Excluded(own), Unbounded));
        let beginning_with = sorted_after.take_while(|(stem, _)| stem.starts_with(own));
        let containing = self.compounds.iter().filter(|(compound, _)| compound.contains(own) && stem(compound) != own);
        for (stem, term) in beginning_with.chain(containing).take(MOST_LONGER_TERMS) {
            matches.push(TermMatch { term: *term, stem, weight: PART_WEIGHT, certainty: Certainty::Sure });
        }
        matches
    }

    /// Returns the word that the most tools have, among those that are one edit away.
    fn correction(&self, word: &str, tools_with: impl Fn(usize) -> usize) -> Option<TermMatch<'_>> {
        let known = words::one_edit_away(word).into_iter().filter_map(|edit| self.words.get_key_value(&edit));
        let (corrected, term) = known.max_by_key(|(_, term)| (tools_with(**term), **term))?;
        let is_guess = word.len() < SHORTEST_SURE_TYPO;
        let (weight, certainty) =
            if is_guess { (GUESSED_TYPO_WEIGHT, Certainty::Guess) } else { (TYPO_WEIGHT, Certainty::Sure) };
        Some(TermMatch { term: *term, stem: corrected, weight, certainty })
    }
}
