//! What the ordinary lines of one log look like, learnt from a bounded sample of them.
//!
//! A line's template keeps the words that are common in this log and blanks the rest. A line is surprising if its
//! template takes a turn that others seldom take, if it has more unfamiliar words than others do,
//! or if one of its values
//! is out of place.

use rustc_hash::FxHashMap;

use crate::ladder::lines;
use crate::ladder::rarity::{Bulk, MANY_VALUES, ORDINARY, Rarity, Tally};
use crate::ladder::words::{self, Word, hash};

const SAMPLE_LINES: usize = 8_000;
const MOST_WORDS: usize = 48;
/// A blank in a template, and the edge of a line.
pub(super) const BLANK: u64 = 0;
const EDGE: u64 = 1;

pub(super) struct Model {
    pub(super) lines: usize,
    vocabulary: FxHashMap<u64, usize>,
    common_from: usize,
    /// By what precedes, and by what follows.
    turns: [FxHashMap<u64, Rarity>; 2],
    /// The share of lines with at least so many unfamiliar words.
    unfamiliar: [f64; MOST_WORDS + 1],
    slots: FxHashMap<u64, Slot>,
}

/// A place in a template that holds values.
struct Slot {
    codes: Option<Rarity>,
    quantities: Option<Bulk>,
}

/// One line as the model sees it. It is reused from line to line.
#[derive(Default)]
pub(super) struct Reading {
    pub(super) template: Vec<u64>,
    unfamiliar: usize,
}

impl Model {
    pub(super) fn learn(text: &str) -> Self {
        let total = lines::of(text).count();
        // Scattered, because a log's own period could fall in step with every nth line.
        let is_sampled = |number: usize| (hash(number) >> 16) as usize % total < SAMPLE_LINES;
        let sampled = lines::of(text).filter(|line| is_sampled(line.number)).map(|line| {
            let mut words = words::of(line.text);
            words.truncate(MOST_WORDS);
            words.shrink_to_fit();
            words
        });
        let sample: Vec<_> = sampled.collect();
        let mut model = Self {
            lines: total,
            vocabulary: FxHashMap::default(),
            common_from: (sample.len() / 100).max(4),
            turns: Default::default(),
            unfamiliar: [0.0; MOST_WORDS + 1],
            slots: FxHashMap::default(),
        };
        for word in sample.iter().flatten().filter(|word| !word.is_value) {
            *model.vocabulary.entry(hash(word.text)).or_default() += 1;
        }
        model.learn_habits(&sample);
        model
    }

    fn learn_habits(&mut self, sample: &[Vec<Word>]) {
        let mut turns: [FxHashMap<u64, Tally>; 2] = Default::default();
        let mut slots: FxHashMap<u64, (Tally, Vec<f64>)> = FxHashMap::default();
        let mut reading = Reading::default();
        for words in sample {
            self.read(words, &mut reading);
            self.unfamiliar[..=reading.unfamiliar].iter_mut().for_each(|share| *share += 1.0 / sample.len() as f64);
            for (direction, place, next) in turns_of(&reading.template) {
                turns[direction].entry(place).or_default().add(next);
            }
            for (place, value) in values_of(words, &reading.template) {
                let (codes, quantities) = slots.entry(place).or_default();
                codes.add(hash(value));
                quantities.extend(quantity(value));
            }
        }
        self.turns = turns.map(|tallies| tallies.iter().map(|(place, tally)| (*place, tally.rarity())).collect());
        for (place, (codes, mut quantities)) in slots {
            let are_quantities = quantities.len() * 10 >= codes.total() * 9;
            let codes = (codes.distinct() <= MANY_VALUES).then(|| codes.rarity());
            let quantities = Bulk::of(&mut quantities).filter(|_| are_quantities && codes.is_none());
            self.slots.insert(place, Slot { codes, quantities });
        }
    }

    pub(super) fn read(&self, words: &[Word], reading: &mut Reading) {
        reading.template.clear();
        reading.unfamiliar = 0;
        for word in words.iter().take(MOST_WORDS) {
            let key = if word.is_value { BLANK } else { hash(word.text) };
            let count = (!word.is_value).then(|| self.vocabulary.get(&key).copied().unwrap_or(0));
            reading.unfamiliar += usize::from(count.is_some_and(|count| count <= 2));
            reading.template.push(if count >= Some(self.common_from) { key } else { BLANK });
        }
    }

    /// The same for all lines of one template.
    pub(super) fn rarity_of_template(&self, reading: &Reading) -> f64 {
        let rarity =
            |(direction, place, next): (usize, u64, u64)| self.turns[direction].get(&place).map(|turns| turns.of(next));
        turns_of(&reading.template).filter_map(rarity).fold(ORDINARY, f64::min)
    }

    pub(super) fn rarity_of_words(&self, reading: &Reading) -> f64 {
        self.unfamiliar[reading.unfamiliar].max(1.0 / self.lines as f64)
    }

    /// With a key for the value that is out of place, such as a status 500 among 200s, or a very long wait.
    pub(super) fn rarity_of_values(&self, words: &[Word], reading: &Reading) -> (f64, u64) {
        const FAR: f64 = 6.0;
        let mut rarest = (ORDINARY, 0);
        for (place, value) in values_of(words, &reading.template) {
            let judged = match self.slots.get(&place) {
                Some(Slot { codes: Some(codes), .. }) => (codes.of(hash(value)), hash(value)),
                Some(Slot { quantities: Some(bulk), .. }) => {
                    match quantity(value).map(|number| bulk.distance(number)) {
                        Some(distance) if distance > FAR => ((0.05 / distance).max(1.0 / self.lines as f64), place),
                        _ => continue,
                    }
                }
                _ => continue,
            };
            if judged.0 < rarest.0 {
                rarest = judged;
            }
        }
        rarest
    }
}

/// Each item with its place: the last common word before it, and how many blanks came since.
fn placed(template: impl Iterator<Item = u64>) -> impl Iterator<Item = (u64, u64)> {
    template.scan((EDGE, 0u64), |(word, blanks), item| {
        let place = word.wrapping_add(*blanks);
        (*word, *blanks) = if item == BLANK { (*word, (*blanks + 1).min(8)) } else { (item, 0) };
        Some((place, item))
    })
}

/// Direction, place, and what comes next there.
fn turns_of(template: &[u64]) -> impl Iterator<Item = (usize, u64, u64)> {
    let forward = placed(template.iter().copied().chain([EDGE])).map(|(place, next)| (0, place, next));
    forward.chain(placed(template.iter().copied().rev().chain([EDGE])).map(|(place, next)| (1, place, next)))
}

fn values_of<'a>(words: &[Word<'a>], template: &[u64]) -> impl Iterator<Item = (u64, &'a str)> {
    let placed = placed(template.iter().copied()).zip(words);
    placed.filter(|(_, word)| word.is_value).map(|((place, _), word)| (place, word.text))
}

/// A number, perhaps with a short unit.
fn quantity(value: &str) -> Option<f64> {
    let number = value.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '%');
    let is_plain = value.len() - number.len() <= 3 && number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    is_plain.then(|| number.parse().ok()).flatten()
}
