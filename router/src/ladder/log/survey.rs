//! One pass over a log that counts its kinds of line and notes each line that is rare or wrong, in bounded memory.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::model::{BLANK, Model, Reading};
use crate::ladder::lines::{self, Line};
use crate::ladder::words::{self, Word, hash};
use crate::ladder::{alarms, rarity};

/// A kind with no more lines than this is rare.
pub(super) const RARE_KIND: usize = 3;
const BATCH_LINES: usize = 40_000;
const MOST_KINDS: usize = 30_000;
const MOST_FINDINGS: usize = 20_000;
/// Once the findings are that many, a kind that has this many already gets no more.
const FINDINGS_PER_KIND: usize = 100;
/// Up to this many lines that differ only in their values are each worth showing.
pub(super) const MOST_VARIANTS: usize = 30;
const SHELL_MARKERS: [&str; 5] = ["[exit code", "[killed by signal", "[stderr", "[sandbox", "[timeout"];

pub(super) struct Survey<'a> {
    pub(super) model: Model,
    /// By template.
    pub(super) kinds: FxHashMap<u64, Kind<'a>>,
    pub(super) findings: Vec<Finding<'a>>,
    pub(super) last_lines: VecDeque<Line<'a>>,
}

pub(super) struct Kind<'a> {
    pub(super) first: Line<'a>,
    pub(super) count: usize,
    pub(super) bytes: usize,
    /// Its first two common words: kinds that share them are alike enough to be counted together.
    pub(super) family: [u64; 2],
    pub(super) is_alarm: bool,
    pub(super) findings: usize,
    rarity: f64,
}

/// Lines that are rare or wrong, and equal but for their values.
pub(super) struct Finding<'a> {
    pub(super) first: Line<'a>,
    pub(super) count: usize,
    /// Later lines that differ from the first in more than their time.
    pub(super) variants: Vec<Line<'a>>,
    pub(super) kind: u64,
    pub(super) is_alarm: bool,
    /// By the strongest sign alone, and by all signs together.
    pub(super) rarity: f64,
    pub(super) joint_rarity: f64,
}

impl<'a> Survey<'a> {
    pub(super) fn of(text: &'a str, tail_lines: usize) -> Self {
        let mut survey = Self {
            model: Model::learn(text),
            kinds: FxHashMap::default(),
            findings: Vec::new(),
            last_lines: VecDeque::new(),
        };
        let (mut words, mut reading, mut by_shape) = (Vec::new(), Reading::default(), FxHashMap::default());
        let (mut lines, threshold) = (lines::of(text).peekable(), rarity::threshold(survey.model.lines));
        while lines.peek().is_some() {
            let batch: Vec<_> = lines.by_ref().take(BATCH_LINES).collect();
            for (line, plain_kind) in batch.iter().copied().zip(plain_kinds(&survey.model, &batch)) {
                survey.last_lines.push_front(line);
                survey.last_lines.truncate(tail_lines);
                match plain_kind.and_then(|key| survey.kinds.get_mut(&key)) {
                    Some(kind) if kind.count >= RARE_KIND && kind.rarity > threshold => {
                        (kind.count, kind.bytes) = (kind.count + 1, kind.bytes + line.text.len());
                    }
                    _ => {
                        words::split(line.text, &mut words);
                        survey.model.read(&words, &mut reading);
                        survey.note(line, &words, &reading, &mut by_shape);
                    }
                }
            }
        }
        // The first lines of every kind were noted, in case it stayed rare.
        let kinds = &survey.kinds;
        survey.findings.retain(|finding| {
            let is_rare = kinds.get(&finding.kind).is_none_or(|kind| kind.count <= RARE_KIND)
                && !super::is_frame(finding.first.text);
            finding.is_alarm || finding.rarity <= threshold || is_rare
        });
        survey
    }

    /// Whether few lines are like this one.
    pub(super) fn is_unusual(&self, line: &str) -> bool {
        let few = (self.model.lines / 200).max(RARE_KIND);
        let of_family = |family| self.kinds.values().filter(|kind| kind.family == family).take(10 * few + 1).count();
        self.kind_of(line)
            .is_none_or(|kind| kind.count <= few && (kind.family[1] == BLANK || of_family(kind.family) <= 10 * few))
    }

    /// Whether it is one of many equal errors, which are shown once.
    pub(super) fn is_counted_error(&self, line: &str) -> bool {
        self.kind_of(line).is_some_and(|kind| kind.is_alarm && kind.count > MOST_VARIANTS * kind.findings)
    }

    fn kind_of(&self, line: &str) -> Option<&Kind<'a>> {
        let (words, mut reading) = (words::of(line), Reading::default());
        self.model.read(&words, &mut reading);
        self.kinds.get(&hash((&reading.template, is_alarm(line, &words))))
    }

    fn note(&mut self, line: Line<'a>, words: &[Word], reading: &Reading, by_shape: &mut FxHashMap<u64, usize>) {
        if words.is_empty() {
            return;
        }
        let is_alarm = is_alarm(line.text, words);
        let key = hash((&reading.template, is_alarm));
        let new_kind = || Kind {
            first: line,
            count: 0,
            bytes: 0,
            family: [0, 1]
                .map(|nth| reading.template.iter().copied().filter(|word| *word != BLANK).nth(nth).unwrap_or(BLANK)),
            is_alarm,
            findings: 0,
            rarity: self.model.rarity_of_template(reading),
        };
        let mut uncounted;
        let kind = if self.kinds.len() < MOST_KINDS || is_alarm || self.kinds.contains_key(&key) {
            self.kinds.entry(key).or_insert_with(new_kind)
        } else {
            uncounted = new_kind();
            &mut uncounted
        };
        kind.count += 1;
        kind.bytes += line.text.len();

        let threshold = rarity::threshold(self.model.lines);
        let (of_words, (of_values, odd_value)) =
            (self.model.rarity_of_words(reading), self.model.rarity_of_values(words, reading));
        let rarity = kind.rarity.min(of_words).min(of_values);
        let stands_out = is_alarm || rarity <= threshold;
        if !stands_out && kind.count > RARE_KIND {
            return;
        }
        let shape = hash((key, words::shape(words), if of_values <= threshold { odd_value } else { 0 }));
        if let Some(finding) = by_shape.get(&shape).map(|at| &mut self.findings[*at]) {
            finding.count += 1;
            let is_new = || {
                [&finding.first]
                    .into_iter()
                    .chain(&finding.variants)
                    .all(|seen| untimed(seen.text) != untimed(line.text))
            };
            if finding.count <= MOST_VARIANTS && is_new() {
                finding.variants.push(line);
            }
        } else if match self.findings.len() / MOST_FINDINGS {
            0 => stands_out || self.findings.len() < MOST_FINDINGS / 2,
            1 => stands_out && kind.findings < FINDINGS_PER_KIND,
            _ => false,
        } {
            kind.findings += 1;
            by_shape.insert(shape, self.findings.len());
            let joint_rarity = kind.rarity * of_words * of_values;
            self.findings.push(Finding {
                first: line,
                count: 1,
                variants: Vec::new(),
                kind: key,
                is_alarm,
                rarity,
                joint_rarity,
            });
        }
    }
}

/// For each line with nothing remarkable in its own words and values, its kind. This is most of the work, and
/// depends on no other line, so a full batch is shared with a second thread.
fn plain_kinds(model: &Model, batch: &[Line]) -> Vec<Option<u64>> {
    let threshold = rarity::threshold(model.lines);
    let of_part = |part: &[Line]| {
        let (mut words, mut reading, mut kinds) = (Vec::new(), Reading::default(), Vec::new());
        for line in part {
            words::split(line.text, &mut words);
            model.read(&words, &mut reading);
            let rarity = model.rarity_of_words(&reading).min(model.rarity_of_values(&words, &reading).0);
            kinds.push((rarity > threshold && !is_alarm(line.text, &words)).then(|| hash((&reading.template, false))));
        }
        kinds
    };
    if batch.len() < BATCH_LINES {
        return of_part(batch);
    }
    let (first, second) = batch.split_at(BATCH_LINES / 2);
    std::thread::scope(|scope| {
        let helper = scope.spawn(|| of_part(second));
        [of_part(first), helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))].concat()
    })
}

fn is_alarm(line: &str, words: &[Word]) -> bool {
    alarms::among(line, words).next().is_some()
        || line.starts_with("E  ")
        || line.starts_with('[') && SHELL_MARKERS.iter().any(|marker| line.starts_with(marker))
}

/// From the first word after the values, such as a time, with which a line starts.
fn untimed(line: &str) -> &str {
    let words = words::of(line);
    let time = words.iter().take(4).rposition(|word| word.is_value && word.text.matches(':').count() >= 2);
    let first =
        words[time.unwrap_or(0)..].iter().find(|word| !word.is_value || word.text.starts_with(char::is_alphabetic));
    line[first.map_or(0, |word| word.start)..].trim_end()
}
