//! Learns from a sample what the ordinary lines of one log look like, and measures how far a line differs from them.
//!
//! A line's *pattern* keeps the words that are common in this log, and has a wildcard for every other word and for
//! every value. So `GET /users/7 200 in 12ms` may have the pattern `GET * * in *`. There are three ways for a line to
//! be rare, and each has its measure here:
//!
//! - Its pattern goes on in a way that few others do, as `test * ... FAILED` does among many `test * ... ok`.
//! - It has more unfamiliar words than most lines have.
//! - One of its values is unusual in its place, such as a status of 500 among 200s, or a very long wait.

use rustc_hash::FxHashMap;

use super::severity;
use crate::lines;
use crate::rarity::{Counts, MANY_VALUES, ORDINARY, Rarities, UsualRange};
use crate::words::{self, Word, hash};

const SAMPLE_LINES: usize = 8_000;
/// Only this many words of a line are looked at.
const MOST_WORDS: usize = 48;
/// A word that the sample has no more often than this is unfamiliar.
const UNFAMILIAR_COUNT: usize = 2;
/// A number is unusual if it lies more than this many widths outside the usual range.
const UNUSUAL_DISTANCE: f64 = 6.0;

/// A pattern is made of tokens. A token is the hash of a common word, or one of the two constants below.
pub(super) type Token = u64;
pub(super) const WILDCARD: Token = 0;
/// This stands before the first word of a line and after its last.
const LINE_EDGE: Token = 1;

/// Identifies a place in a pattern by the last common word before it and the number of wildcards since. Unlike a
/// position, that stays the same when an earlier part of the line has more words or fewer.
type Place = u64;

/// One line's pattern. The same value is filled again for each line, to spare allocations.
#[derive(Default)]
pub(super) struct Pattern {
    pub(super) tokens: Vec<Token>,
    unfamiliar_words: usize,
    /// If this is false, the line surely reports no failure.
    pub(super) may_have_failure_word: bool,
}

/// What the lines of one log are usually like.
pub(super) struct Statistics {
    pub(super) total_lines: usize,
    vocabulary: Vocabulary,
    /// The rarity of each token at each place, when patterns are read from the left.
    tokens_forwards: FxHashMap<Place, Rarities>,
    /// The same when they are read from the right.
    tokens_backwards: FxHashMap<Place, Rarities>,
    /// Entry n is the share of lines with n or more unfamiliar words.
    share_with_unfamiliar: [f64; MOST_WORDS + 1],
    values: FxHashMap<Place, UsualValues>,
}

/// What is usual for the values at one place.
enum UsualValues {
    /// A few different values recur, as status codes do.
    Codes(Rarities),
    Numbers(UsualRange),
}

/// The most unusual value of a line.
pub(super) struct RarestValue {
    pub(super) rarity: f64,
    /// This is equal for lines that have the same rare code, or an extreme number in the same place.
    pub(super) key: u64,
}

impl Statistics {
    pub(super) fn learn(log: &str) -> Self {
        let total_lines = lines::of(log).count();
        let sample = sample(log, total_lines);
        let vocabulary = Vocabulary::of(&sample);

        let mut forwards = FxHashMap::<Place, Counts>::default();
        let mut backwards = FxHashMap::<Place, Counts>::default();
        let mut share_with_unfamiliar = [0.0; MOST_WORDS + 1];
        let mut values = FxHashMap::<Place, SampledValues>::default();
        let mut pattern = Pattern::default();
        for words in &sample {
            vocabulary.fill_pattern(words, &mut pattern);
            for (place, token) in pattern.forwards() {
                forwards.entry(place).or_default().add(token);
            }
            for (place, token) in pattern.backwards() {
                backwards.entry(place).or_default().add(token);
            }
            for share in &mut share_with_unfamiliar[..=pattern.unfamiliar_words] {
                *share += 1.0 / sample.len() as f64;
            }
            for (place, value) in pattern.values(words) {
                values.entry(place).or_default().add(value);
            }
        }
        Self {
            total_lines,
            vocabulary,
            tokens_forwards: rarities_by_place(forwards),
            tokens_backwards: rarities_by_place(backwards),
            share_with_unfamiliar,
            values: values.into_iter().filter_map(|(place, values)| Some((place, values.into_usual()?))).collect(),
        }
    }

    /// Replaces the content of `pattern` with the pattern of the line that has these words.
    pub(super) fn fill_pattern(&self, words: &[Word], pattern: &mut Pattern) {
        self.vocabulary.fill_pattern(words, pattern);
    }

    /// Returns the rarity of the token that is least expected in its place.
    pub(super) fn rarity_of_pattern(&self, pattern: &Pattern) -> f64 {
        let forwards = rarest_token(pattern.forwards(), &self.tokens_forwards);
        let backwards = rarest_token(pattern.backwards(), &self.tokens_backwards);
        forwards.min(backwards)
    }

    /// Returns the share of lines that have at least as many unfamiliar words.
    pub(super) fn rarity_of_words(&self, pattern: &Pattern) -> f64 {
        self.share_with_unfamiliar[pattern.unfamiliar_words].max(self.share_of_one_line())
    }

    pub(super) fn rarest_value(&self, words: &[Word], pattern: &Pattern) -> RarestValue {
        let mut rarest = RarestValue { rarity: ORDINARY, key: 0 };
        for (place, value) in pattern.values(words) {
            let candidate = match self.values.get(&place) {
                Some(UsualValues::Codes(rarities)) => {
                    RarestValue { rarity: rarities.of(hash(value)), key: hash(value) }
                }
                Some(UsualValues::Numbers(range)) => {
                    RarestValue { rarity: self.rarity_of_number(value, range), key: place }
                }
                None => continue,
            };
            if candidate.rarity < rarest.rarity {
                rarest = candidate;
            }
        }
        rarest
    }

    fn rarity_of_number(&self, value: &str, usual: &UsualRange) -> f64 {
        let distance = parse_number(value).map_or(0.0, |number| usual.distance(number));
        // One number in twenty lies beyond each end of the range, and the farther out it is, the rarer it counts.
        if distance > UNUSUAL_DISTANCE { (0.05 / distance).max(self.share_of_one_line()) } else { ORDINARY }
    }

    fn share_of_one_line(&self) -> f64 {
        1.0 / self.total_lines as f64
    }
}

/// Returns the words of about `SAMPLE_LINES` lines. They are picked as if at random, because in a log that repeats with
/// a fixed period, every nth line could be the same one.
fn sample(log: &str, total_lines: usize) -> Vec<Vec<Word<'_>>> {
    let mut sample = Vec::new();
    for line in lines::of(log) {
        if words::pseudo_random(line.number, total_lines) < SAMPLE_LINES {
            let mut words = words::of(line.text);
            words.truncate(MOST_WORDS);
            words.shrink_to_fit();
            sample.push(words);
        }
    }
    sample
}

fn rarities_by_place(counts: FxHashMap<Place, Counts>) -> FxHashMap<Place, Rarities> {
    counts.into_iter().map(|(place, counts)| (place, counts.rarities())).collect()
}

fn rarest_token(tokens: impl Iterator<Item = (Place, Token)>, usual: &FxHashMap<Place, Rarities>) -> f64 {
    tokens.filter_map(|(place, token)| Some(usual.get(&place)?.of(token))).fold(ORDINARY, f64::min)
}

/// How often the sample has each word that is not a value.
struct Vocabulary {
    known: FxHashMap<Token, KnownWord>,
    /// A word with this count or a higher one is common, and so stays in a pattern.
    common_count: usize,
}

struct KnownWord {
    count: usize,
    /// This is worked out once, because it would take a fifth of a scan to do so for each line.
    may_start_failure: bool,
}

impl Vocabulary {
    fn of(sample: &[Vec<Word>]) -> Self {
        let mut known = FxHashMap::default();
        for word in sample.iter().flatten().filter(|word| !word.is_value) {
            let new = || KnownWord { count: 0, may_start_failure: severity::may_start_failure(word.text) };
            known.entry(hash(word.text)).or_insert_with(new).count += 1;
        }
        Self { known, common_count: (sample.len() / 100).max(4) }
    }

    fn fill_pattern(&self, words: &[Word], pattern: &mut Pattern) {
        pattern.tokens.clear();
        pattern.unfamiliar_words = 0;
        pattern.may_have_failure_word = words.len() > MOST_WORDS;
        for word in words.iter().take(MOST_WORDS) {
            if word.is_value {
                pattern.tokens.push(WILDCARD);
                continue;
            }
            let token = hash(word.text);
            let known = self.known.get(&token);
            let count = known.map_or(0, |known| known.count);
            pattern.may_have_failure_word |= known.is_none_or(|known| known.may_start_failure);
            if count <= UNFAMILIAR_COUNT {
                pattern.unfamiliar_words += 1;
            }
            pattern.tokens.push(if count >= self.common_count { token } else { WILDCARD });
        }
    }
}

impl Pattern {
    fn forwards(&self) -> impl Iterator<Item = (Place, Token)> {
        with_places(self.tokens.iter().copied().chain([LINE_EDGE]))
    }

    fn backwards(&self) -> impl Iterator<Item = (Place, Token)> {
        with_places(self.tokens.iter().copied().rev().chain([LINE_EDGE]))
    }

    /// Returns each value among `words`, from which this pattern was made, with its place.
    fn values<'a>(&self, words: &[Word<'a>]) -> impl Iterator<Item = (Place, &'a str)> {
        let places = with_places(self.tokens.iter().copied()).map(|(place, _)| place);
        places.zip(words).filter(|(_, word)| word.is_value).map(|(place, word)| (place, word.text))
    }
}

fn with_places(tokens: impl Iterator<Item = Token>) -> impl Iterator<Item = (Place, Token)> {
    const MOST_WILDCARDS_COUNTED: u64 = 8;
    let mut last_word = LINE_EDGE;
    let mut wildcards_since = 0;
    tokens.map(move |token| {
        let place = last_word.wrapping_add(wildcards_since);
        if token == WILDCARD {
            wildcards_since = (wildcards_since + 1).min(MOST_WILDCARDS_COUNTED);
        } else {
            last_word = token;
            wildcards_since = 0;
        }
        (place, token)
    })
}

/// The values that the sample has at one place.
#[derive(Default)]
struct SampledValues {
    counts: Counts,
    numbers: Vec<f64>,
}

impl SampledValues {
    fn add(&mut self, value: &str) {
        self.counts.add(hash(value));
        if let Some(number) = parse_number(value) {
            self.numbers.push(number);
        }
    }

    /// Returns `None` for values such as ids and times, of which none is more unusual than another.
    fn into_usual(mut self) -> Option<UsualValues> {
        if self.counts.distinct() <= MANY_VALUES {
            Some(UsualValues::Codes(self.counts.rarities()))
        } else if self.numbers.len() * 10 >= self.counts.total() * 9 {
            UsualRange::of(&mut self.numbers).map(UsualValues::Numbers)
        } else {
            None
        }
    }
}

/// Reads a number that may have a short unit, such as `12.5ms` or `80%`.
fn parse_number(value: &str) -> Option<f64> {
    let number = value.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '%');
    let unit_length = value.len() - number.len();
    if unit_length > 3 || !number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return None;
    }
    number.parse().ok()
}
