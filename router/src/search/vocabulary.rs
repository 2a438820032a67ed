//! The catalogue's terms, and which of them a word of a query may mean.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::{Excluded, Unbounded};

use super::thesaurus;
use super::words::{self, stem};

const SYNONYM_WEIGHT: f32 = 0.6;
/// For `config` and `configuration`, or `screen` and `takescreenshot`.
const PART_WEIGHT: f32 = 0.7;
const SHORTEST_PART: usize = 4;
const MOST_PARTS: usize = 16;

#[derive(Default)]
pub(super) struct Vocabulary {
    /// Words as they were written: typos are corrected against these, and each is stemmed only once.
    words: HashMap<String, usize>,
    stems: BTreeMap<String, usize>,
    /// The stems in names that are long enough to be several words run together.
    compounds: BTreeMap<String, usize>,
}

/// A term that a word may mean.
pub(super) struct Sense<'a> {
    pub(super) term: usize,
    pub(super) stem: &'a str,
    pub(super) weight: f32,
    /// It may add to a match, but is too doubtful to make one.
    pub(super) is_guess: bool,
}

impl Vocabulary {
    pub(super) fn len(&self) -> usize {
        self.stems.len()
    }

    pub(super) fn add(&mut self, word: &str, is_in_name: bool) -> usize {
        let term = self.words.get(word).copied().unwrap_or_else(|| {
            let next = self.stems.len();
            let term = *self.stems.entry(stem(word)).or_insert(next);
            self.words.insert(word.to_owned(), term);
            term
        });
        if is_in_name && word.len() >= 2 * SHORTEST_PART && !self.compounds.contains_key(word) {
            self.compounds.insert(word.to_owned(), term);
        }
        term
    }

    /// The word's own term comes first, if there is one. `uses` says in how many tools a term is.
    pub(super) fn senses(&self, word: &str, uses: impl Fn(usize) -> usize) -> Vec<Sense<'_>> {
        let own = stem(word);
        let known = |stem: &str, weight: f32| {
            self.stems.get_key_value(stem).map(|(stem, term)| Sense { term: *term, stem, weight, is_guess: false })
        };
        let mut senses = Vec::from_iter(known(&own, 1.0));
        let is_known = !senses.is_empty() || !thesaurus::synonyms(&own).is_empty();
        senses.extend(thesaurus::synonyms(&own).iter().filter_map(|synonym| known(synonym, SYNONYM_WEIGHT)));
        if own.len() >= SHORTEST_PART && own.bytes().all(|byte| byte.is_ascii_lowercase()) {
            senses.extend((SHORTEST_PART..own.len()).filter_map(|end| known(&own[..end], PART_WEIGHT)));
            let longer = self
                .stems
                .range::<str, _>((Excluded(own.as_str()), Unbounded))
                .take_while(|(stem, _)| stem.starts_with(&own));
            let around = self.compounds.iter().filter(|(compound, _)| compound.contains(&own) && stem(compound) != own);
            senses.extend(longer.chain(around).take(MOST_PARTS).map(|(stem, term)| Sense {
                term: *term,
                stem,
                weight: PART_WEIGHT,
                is_guess: false,
            }));
        }
        if !is_known {
            let near = words::one_edit_away(word).into_iter().filter_map(|edit| self.words.get_key_value(&edit));
            // One edit from a short word there is often another real word.
            let is_guess = word.len() < 7;
            let likeliest = near.max_by_key(|(_, term)| (uses(**term), **term));
            senses.extend(likeliest.map(|(stem, term)| Sense {
                term: *term,
                stem,
                weight: if is_guess { 0.25 } else { 0.9 },
                is_guess,
            }));
        }
        senses
    }
}
