//! Gives each tool's BM25F score for the words of a query.

use std::collections::HashSet;

use super::vocabulary::{Certainty, TermMatch};
use super::{Hit, Index, literals, thesaurus, words};

/// This is for a filler such as "help", and for a word inside a path or a quotation.
const MINOR_WORD_WEIGHT: f32 = 0.3;
/// A word counts for a tool through its best match there. Its other matches add up to this share of that.
const FURTHER_MATCHES: f32 = 0.2;
/// A word that is merely related says no more than a term that about one tool in thirty has.
const HIGHEST_RELATED_RARITY: f32 = 3.5;
/// A tool that has only related words is a match if it scores this share of the best tool's score.
const LEAST_SHARE_BY_RELATION: f32 = 0.3;

/// Both lists are indexed by the tools' numbers.
pub(super) struct WordScores {
    pub(super) scores: Vec<f32>,
    /// Says whether the tool has every keyword of the query itself, and not just a synonym or a part of it.
    pub(super) has_all_keywords: Vec<bool>,
    /// At least half of the query's keywords match nothing in the catalogue for sure.
    pub(super) is_mostly_unknown: bool,
}

struct QueryWord<'a> {
    written: String,
    stem: String,
    /// The word is neither a filler nor data.
    is_keyword: bool,
    matches: Vec<TermMatch<'a>>,
}

/// What one word of the query scores in one tool.
#[derive(Clone, Copy, Default)]
struct WordScore {
    best: f32,
    sum: f32,
}

impl Index {
    pub(super) fn word_scores(&self, query: &str) -> WordScores {
        let query_words = self.query_words(query);
        let mut scores = vec![0f32; self.tools.len()];
        let mut of_word = vec![WordScore::default(); self.tools.len()];
        let mut keywords_found = vec![0u16; self.tools.len()];
        let mut has_sure_match = vec![false; self.tools.len()];
        for word in query_words.iter().filter(|word| !word.matches.is_empty()) {
            for matched in &word.matches {
                let is_keyword_itself = word.is_keyword && matched.stem == word.stem;
                for posting in &self.postings[matched.term] {
                    let tool = posting.tool as usize;
                    of_word[tool].add(matched.weight * posting.frequency);
                    keywords_found[tool] += u16::from(is_keyword_itself);
                    has_sure_match[tool] |= matched.certainty == Certainty::Sure;
                }
            }
            for (score, of_word) in scores.iter_mut().zip(&mut of_word) {
                *score += std::mem::take(of_word).total();
            }
        }
        let least = LEAST_SHARE_BY_RELATION * scores.iter().copied().fold(0.0, f32::max);
        for (score, has_sure_match) in scores.iter_mut().zip(has_sure_match) {
            if !has_sure_match && *score < least {
                *score = 0.0;
            }
        }

        let keywords: Vec<_> = query_words.iter().filter(|word| word.is_keyword).collect();
        let count = |least: Certainty| {
            keywords.iter().filter(|word| word.matches.iter().any(|matched| matched.certainty >= least)).count()
        };
        let has_keywords = !keywords.is_empty();
        // Fillers and guesses alone must not make a tool match.
        if has_keywords && count(Certainty::Related) == 0 {
            scores.fill(0.0);
        }
        let is_all = |found: u16| has_keywords && usize::from(found) >= keywords.len();
        WordScores {
            scores,
            has_all_keywords: keywords_found.into_iter().map(is_all).collect(),
            is_mostly_unknown: has_keywords && 2 * count(Certainty::Sure) <= keywords.len(),
        }
    }

    /// Explains a hit to a person. It returns each word that counted with its score, such as `erase as delet 1.20`.
    pub fn matched_words(&self, query: &str, hit: &Hit) -> Vec<String> {
        let score_of = |matched: &TermMatch| {
            let posting = self.postings[matched.term].iter().find(|posting| posting.tool as usize == hit.number);
            posting.map_or(0.0, |posting| matched.weight * posting.frequency)
        };
        let mut explained = Vec::new();
        for word in self.query_words(query) {
            let scored = || word.matches.iter().map(|matched| (matched.stem, score_of(matched)));
            if let Some((stem, best)) = scored().max_by(|(_, a), (_, b)| a.total_cmp(b))
                && best > 0.0
            {
                let score = WordScore { best, sum: scored().map(|(_, score)| score).sum() }.total();
                let taken_as = if stem == word.stem { String::new() } else { format!(" as {stem}") };
                explained.push(format!("{}{taken_as} {score:.2}", word.written));
            }
        }
        explained
    }

    /// Returns each different word of the query. The weight of each of its matches includes how rare that term is.
    fn query_words(&self, query: &str) -> Vec<QueryWord<'_>> {
        let literals = literals::find(query);
        let mut said = query.to_owned();
        for literal in literals.iter().rev() {
            said.replace_range(literal.span.clone(), &format!(" {} ", literal.kind.join(" ")));
        }
        let mut query_words = Vec::new();
        let mut seen_stems = HashSet::new();
        words::for_each(&said, |word| {
            let stem = words::stem(word);
            if seen_stems.insert(stem.clone()) {
                let matches = self.vocabulary.matches(word, |term| self.postings[term].len());
                let is_keyword = !thesaurus::is_filler(&stem);
                query_words.push(QueryWord { written: word.to_owned(), stem, is_keyword, matches });
            }
        });
        for literal in literals {
            words::for_each(&query[literal.span], |word| {
                let stem = words::stem(word);
                if seen_stems.insert(stem.clone()) {
                    let matches = Vec::from_iter(self.vocabulary.find_stem(&stem, 1.0));
                    query_words.push(QueryWord { written: word.to_owned(), stem, is_keyword: false, matches });
                }
            });
        }
        for word in &mut query_words {
            self.weigh(word);
        }
        query_words
    }

    fn weigh(&self, word: &mut QueryWord) {
        let word_weight = if word.is_keyword { 1.0 } else { MINOR_WORD_WEIGHT };
        // A rare synonym must not outweigh the word that was actually written.
        let own_rarity = match word.matches.first() {
            Some(own) if own.stem == word.stem => self.rarity(own.term),
            _ => f32::INFINITY,
        };
        for matched in &mut word.matches {
            let is_sure = matched.certainty == Certainty::Sure;
            let highest_rarity = if is_sure { own_rarity } else { own_rarity.min(HIGHEST_RELATED_RARITY) };
            matched.weight *= word_weight * self.rarity(matched.term).min(highest_rarity);
        }
    }
}

impl WordScore {
    fn add(&mut self, score: f32) {
        self.best = self.best.max(score);
        self.sum += score;
    }

    fn total(self) -> f32 {
        self.best + FURTHER_MATCHES * (self.sum - self.best).min(self.best)
    }
}
