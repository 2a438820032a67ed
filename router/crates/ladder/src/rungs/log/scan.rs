//! Reads every line of a log once, counts it in its group, and notes the lines that may be worth showing.
//!
//! A *group* holds the lines that have one pattern. A *finding* holds lines that are rare or report a failure, and that
//! differ only in their values. So `disk 1 failed` and `disk 2 failed` are one finding, which a summary shows once with
//! its count. The numbers of groups and findings are bounded, so that a huge log does not take huge memory.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::patterns::{Pattern, Statistics, Token, WILDCARD};
use super::severity::{self, Severity, may_be_failure};
use crate::lines::{self, Line};
use crate::words::{self, Word, hash};
use crate::{rarity, stack_trace};

/// A group with no more lines than this is rare.
const RARE_GROUP_LINES: usize = 3;
/// Up to this many lines that differ only in their values are each worth showing.
pub(super) const MOST_VARIANTS: usize = 150;
/// A failure that comes more often than this is not shown again beside another.
const MANY_REPEATS: usize = 30;
const BATCH_LINES: usize = 40_000;
const MOST_GROUPS: usize = 30_000;

pub(super) struct Scan<'a> {
    statistics: Statistics,
    /// The key comes from [`group_key`].
    pub(super) groups: FxHashMap<u64, Group<'a>>,
    pub(super) findings: Vec<Finding<'a>>,
    /// The very last line comes first.
    pub(super) last_lines: VecDeque<Line<'a>>,
}

/// The first two common words of a pattern, with a wildcard for each that is missing. Groups that share them are
/// alike enough to be counted together.
pub(super) type FirstWords = [Token; 2];

pub(super) struct Group<'a> {
    pub(super) first: Line<'a>,
    pub(super) count: usize,
    bytes: usize,
    pub(super) first_words: FirstWords,
    pub(super) reports_failure: bool,
    /// How many findings were noted among its lines.
    pub(super) findings: usize,
    pattern_rarity: f64,
}

pub(super) struct Finding<'a> {
    pub(super) first: Line<'a>,
    pub(super) last: Line<'a>,
    pub(super) count: usize,
    /// The later lines that differ from the first in more than their time.
    pub(super) variants: Vec<Line<'a>>,
    /// The hashes of what those lines say.
    messages: Vec<u64>,
    /// The key of its group.
    pub(super) group: u64,
    pub(super) severity: Severity,
    /// The lowest of the rarities of its pattern, its words and its values. This decides whether it is rare.
    pub(super) rarity: f64,
    /// The product of those three. This decides its rank.
    pub(super) combined_rarity: f64,
}

/// How many lines have the pattern of one line.
#[derive(PartialEq)]
pub(super) enum Commonness {
    Rare,
    Routine,
    /// They are a large part of the log.
    Bulk,
}

/// What is needed only while the lines are read.
#[derive(Default)]
struct Scratch<'a> {
    words: Vec<Word<'a>>,
    pattern: Pattern,
    /// Gives the position in `Scan::findings` of the finding that a line belongs to.
    finding_positions: FxHashMap<u64, usize>,
}

impl<'a> Scan<'a> {
    pub(super) fn of(log: &'a str, tail_lines: usize) -> Self {
        let mut scan = Self {
            statistics: Statistics::learn(log),
            groups: FxHashMap::default(),
            findings: Vec::new(),
            last_lines: VecDeque::new(),
        };
        let threshold = rarity::threshold(scan.total_lines());
        let mut scratch = Scratch::default();
        let mut lines = lines::of(log).peekable();
        while lines.peek().is_some() {
            let batch: Vec<_> = lines.by_ref().take(BATCH_LINES).collect();
            let keys = keys_of_ordinary_lines(&scan.statistics, &batch);
            for (line, key) in batch.into_iter().zip(keys) {
                scan.last_lines.push_front(line);
                scan.last_lines.truncate(tail_lines);
                // Nearly every line is an ordinary one of a common group, and needs only to be counted.
                match key.and_then(|key| scan.groups.get_mut(&key)) {
                    Some(group) if group.count >= RARE_GROUP_LINES && group.pattern_rarity > threshold => {
                        group.add(line);
                    }
                    _ => scan.examine(line, &mut scratch),
                }
            }
        }
        scan.drop_ordinary_findings();
        scan
    }

    pub(super) fn total_lines(&self) -> usize {
        self.statistics.total_lines
    }

    /// Returns the size of the lines whose group is not rare.
    pub(super) fn repeated_bytes(&self) -> usize {
        self.groups.values().filter(|group| group.count > RARE_GROUP_LINES).map(|group| group.bytes).sum()
    }

    pub(super) fn has_finding_of_at_least(&self, severity: Severity) -> bool {
        self.findings.iter().any(|finding| finding.severity >= severity)
    }

    /// A pattern of wildcards alone is shared by lines that have nothing in common, so it counts as rare.
    pub(super) fn commonness(&self, line: &str) -> Commonness {
        let group = self.group_of(line).filter(|group| group.first_words[0] != WILDCARD);
        match group.map_or(0, |group| group.count) {
            count if count <= (self.total_lines() / 200).max(20) => Commonness::Rare,
            count if count <= self.total_lines() / 5 => Commonness::Routine,
            _ => Commonness::Bulk,
        }
    }

    /// Returns whether the line is one of many equal failures, which a summary shows only once.
    pub(super) fn is_often_repeated_failure(&self, line: &str) -> bool {
        self.group_of(line).is_some_and(|group| group.reports_failure && group.count > MANY_REPEATS * group.findings)
    }

    fn group_of(&self, line: &str) -> Option<&Group<'a>> {
        let words = words::of(line);
        let mut pattern = Pattern::default();
        self.statistics.fill_pattern(&words, &mut pattern);
        self.groups.get(&group_key(&pattern, may_be_failure(line, &words)))
    }

    /// Counts the line in its group, and adds it to the findings if it may be worth showing.
    fn examine(&mut self, line: Line<'a>, scratch: &mut Scratch<'a>) {
        let Scratch { words, pattern, finding_positions } = scratch;
        words::split_into(line.text, words);
        if words.is_empty() {
            return;
        }
        let statistics = &self.statistics;
        statistics.fill_pattern(words, pattern);
        let reports_failure = may_be_failure(line.text, words);
        let key = group_key(pattern, reports_failure);

        let new_group = || Group::new(line, pattern, reports_failure, statistics);
        let mut unstored_group;
        let group = if self.groups.len() < MOST_GROUPS || reports_failure || self.groups.contains_key(&key) {
            self.groups.entry(key).or_insert_with(new_group)
        } else {
            unstored_group = new_group();
            &mut unstored_group
        };
        group.add(line);

        let threshold = rarity::threshold(statistics.total_lines);
        let word_rarity = statistics.rarity_of_words(pattern);
        let value = statistics.rarest_value(words, pattern);
        let rarity = group.pattern_rarity.min(word_rarity).min(value.rarity);
        let stands_out = reports_failure || rarity <= threshold;
        // The first lines of every group are noted, because only the end of the log shows whether the group is rare.
        if !stands_out && group.count > RARE_GROUP_LINES {
            return;
        }

        // Lines with different rare values, such as a status of 404 and one of 500, are different findings.
        let rare_value = if value.rarity <= threshold { value.key } else { 0 };
        let finding_key = hash((key, words::shape(words), rare_value));
        if let Some(position) = finding_positions.get(&finding_key) {
            self.findings[*position].add(line);
        } else if has_room_for_finding(self.findings.len(), group.findings, stands_out) {
            group.findings += 1;
            finding_positions.insert(finding_key, self.findings.len());
            self.findings.push(Finding {
                first: line,
                last: line,
                count: 1,
                variants: Vec::new(),
                messages: Vec::new(),
                group: key,
                severity: if reports_failure { severity::of(line.text) } else { Severity::None },
                rarity,
                combined_rarity: group.pattern_rarity * word_rarity * value.rarity,
            });
        }
    }

    /// Drops the findings that were noted only in case their group stayed rare, where it did not. A line of a stack
    /// trace goes too, since it is shown with its error or not at all.
    fn drop_ordinary_findings(&mut self) {
        let threshold = rarity::threshold(self.total_lines());
        self.findings.retain(|finding| {
            if finding.reports_failure() || finding.rarity <= threshold {
                return true;
            }
            let is_group_rare = self.groups.get(&finding.group).is_none_or(|group| group.count <= RARE_GROUP_LINES);
            is_group_rare && !stack_trace::is_trace_line(finding.first.text)
        });
    }
}

impl<'a> Group<'a> {
    fn new(first: Line<'a>, pattern: &Pattern, reports_failure: bool, statistics: &Statistics) -> Self {
        let mut common_words = pattern.tokens.iter().copied().filter(|token| *token != WILDCARD);
        let first_words = [common_words.next().unwrap_or(WILDCARD), common_words.next().unwrap_or(WILDCARD)];
        let pattern_rarity = statistics.rarity_of_pattern(pattern);
        Self { first, count: 0, bytes: 0, first_words, reports_failure, findings: 0, pattern_rarity }
    }

    fn add(&mut self, line: Line) {
        self.count += 1;
        self.bytes += line.text.len();
    }
}

impl<'a> Finding<'a> {
    pub(super) fn reports_failure(&self) -> bool {
        self.severity > Severity::None
    }

    /// Returns the first line and those that say something else.
    pub(super) fn lines(&self) -> impl Iterator<Item = Line<'a>> {
        std::iter::once(self.first).chain(self.variants.iter().copied())
    }

    fn add(&mut self, line: Line<'a>) {
        self.count += 1;
        self.last = line;
        if self.count > MOST_VARIANTS {
            return;
        }
        if self.messages.is_empty() {
            self.messages.push(hash(without_time(self.first.text)));
        }
        let message = hash(without_time(line.text));
        if !self.messages.contains(&message) {
            self.messages.push(message);
            self.variants.push(line);
        }
    }
}

/// The more findings there are, the more it takes to add one. A failure late in a noisy log then still finds room.
fn has_room_for_finding(findings: usize, findings_in_group: usize, stands_out: bool) -> bool {
    match findings {
        0..10_000 => true,
        10_000..20_000 => stands_out,
        20_000..40_000 => stands_out && findings_in_group < 100,
        _ => false,
    }
}

/// A failure word may be rare and so be missing from the pattern. It still puts its line in another group.
fn group_key(pattern: &Pattern, reports_failure: bool) -> u64 {
    hash((&pattern.tokens, reports_failure))
}

/// Returns each line's group key, or `None` for a line that reports a failure or has rare words or values.
///
/// This is most of the work of a scan, and no line depends on another, so a full batch is shared with a second thread.
fn keys_of_ordinary_lines(statistics: &Statistics, batch: &[Line]) -> Vec<Option<u64>> {
    if batch.len() < BATCH_LINES {
        return keys_on_this_thread(statistics, batch);
    }
    let (first_half, second_half) = batch.split_at(BATCH_LINES / 2);
    std::thread::scope(|scope| {
        let second_thread = scope.spawn(|| keys_on_this_thread(statistics, second_half));
        let mut keys = keys_on_this_thread(statistics, first_half);
        keys.extend(second_thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        keys
    })
}

fn keys_on_this_thread(statistics: &Statistics, lines: &[Line]) -> Vec<Option<u64>> {
    let threshold = rarity::threshold(statistics.total_lines);
    let mut words = Vec::new();
    let mut pattern = Pattern::default();
    let mut keys = Vec::with_capacity(lines.len());
    for line in lines {
        words::split_into(line.text, &mut words);
        statistics.fill_pattern(&words, &mut pattern);
        let rarity = statistics.rarity_of_words(&pattern).min(statistics.rarest_value(&words, &pattern).rarity);
        let is_ordinary = rarity > threshold && !(pattern.may_have_failure_word && may_be_failure(line.text, &words));
        keys.push(is_ordinary.then(|| group_key(&pattern, false)));
    }
    keys
}

/// Returns the line without the date, the time and any other numbers with which it starts.
fn without_time(line: &str) -> &str {
    let words = words::of(line);
    let is_time = |word: &Word| word.is_value && word.text.matches(':').count() >= 2;
    let time_position = words.iter().take(4).rposition(is_time).unwrap_or(0);
    let starts_message = |word: &&Word| !word.is_value || word.text.starts_with(char::is_alphabetic);
    let start = words[time_position..].iter().find(starts_message).map_or(0, |word| word.start);
    line[start..].trim_end()
}
