//! What is usual in each column of a table, and so what stands out.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::table::{Cell, Table};
use crate::ladder::alarms;
use crate::ladder::rarity::{Bulk, MANY_VALUES, ORDINARY, Rarity, Tally};
use crate::ladder::words::{self, hash};
use crate::text::{self, thousands};

const MOST_COLUMNS: usize = 200;
/// A column with no more values than this has them counted.
const FEW_VALUES: usize = 12;
const SAMPLE_NUMBERS: usize = 4_096;
/// A value is judged by its start.
const JUDGED_CHARS: usize = 400;

pub(super) struct Columns {
    pub(super) rows: usize,
    pub(super) all: Vec<Column>,
    by_name: FxHashMap<String, usize>,
}

#[derive(Default)]
pub(super) struct Column {
    pub(super) name: String,
    /// By the value, its words with their numbers masked, its type, its first and last word, and its punctuation.
    tallies: [Tally; 6],
    rarities: Vec<Rarity>,
    first_values: Vec<(u64, String)>,
    alarms: usize,
    pub(super) bytes: usize,
    numbers: Vec<f64>,
    number_count: usize,
    extremes: Option<[(f64, String); 2]>,
    bulk: Option<Bulk>,
}

/// Why a row stands out.
#[derive(Clone, Copy)]
pub(super) struct Oddity {
    pub(super) rarity: f64,
    pub(super) column: usize,
    /// Equal for rows that are odd in the same way.
    pub(super) reason: u64,
    pub(super) is_alarm: bool,
}

/// What is looked at in one value.
struct Traits {
    keys: [u64; 6],
    number: Option<f64>,
    is_alarm: bool,
}

impl Columns {
    pub(super) fn of(table: &Table) -> Self {
        let mut columns = Self { rows: 0, all: Vec::new(), by_name: FxHashMap::default() };
        table.for_each_row(|_, _, cells| {
            columns.rows += 1;
            for (name, value) in cells {
                if !columns.by_name.contains_key(&**name) && columns.all.len() < MOST_COLUMNS {
                    columns.by_name.insert(name.to_string(), columns.all.len());
                    columns.all.push(Column { name: name.to_string(), ..Column::default() });
                }
                columns.by_name.get(&**name).into_iter().for_each(|at| columns.all[*at].add(value));
            }
        });
        for column in &mut columns.all {
            column.rarities = column.tallies.iter().map(Tally::rarity).collect();
            column.bulk = Bulk::of(&mut column.numbers)
                .filter(|bulk| bulk.high > bulk.low && column.number_count * 2 > column.tallies[0].total());
        }
        columns
    }

    /// The most surprising thing about a row: a value, a key that few rows have, or one that few lack.
    pub(super) fn oddity(&self, cells: &[Cell]) -> Option<Oddity> {
        let mut is_present = [false; MOST_COLUMNS];
        let share = |count: usize| count as f64 / self.rows as f64;
        let mut oddities = Vec::new();
        for (at, value) in cells.iter().filter_map(|(name, value)| Some((*self.by_name.get(&**name)?, value))) {
            is_present[at] = true;
            let (column, traits) = (&self.all[at], Traits::of(value));
            let (rarity, reason) = column.rarity_of(&traits);
            // A failure is worth seeing even where it is not very rare.
            let is_alarm = traits.is_alarm && share(column.alarms) <= 0.25;
            let rarity = if is_alarm { rarity.min(share(column.alarms)) } else { rarity }.min(share(column.present()));
            oddities.push(Oddity {
                rarity,
                column: at,
                reason: hash((at, if is_alarm { traits.keys[1] } else { reason })),
                is_alarm,
            });
        }
        let absent = self.all.iter().enumerate().filter(|(at, _)| !is_present[*at]);
        oddities.extend(absent.map(|(at, column)| Oddity {
            rarity: share(self.rows.saturating_sub(column.present())),
            column: at,
            reason: hash(at),
            is_alarm: false,
        }));
        oddities.into_iter().min_by(|a, b| b.is_alarm.cmp(&a.is_alarm).then(a.rarity.total_cmp(&b.rarity)))
    }
}

impl Column {
    pub(super) fn present(&self) -> usize {
        self.tallies[0].total()
    }

    pub(super) fn distinct(&self) -> usize {
        self.tallies[0].distinct()
    }

    fn add(&mut self, value: &str) {
        let traits = Traits::of(value);
        if self.first_values.len() < FEW_VALUES && self.tallies[0].count(traits.keys[0]) == 0 {
            self.first_values.push((traits.keys[0], text::clip(&plain(text::prefix(value, 100)), 32).into_owned()));
        }
        self.tallies.iter_mut().zip(traits.keys).for_each(|(tally, key)| tally.add(key));
        self.alarms += usize::from(traits.is_alarm);
        self.bytes += value.len();
        let Some(number) = traits.number else { return };
        self.number_count += 1;
        // Reservoir sampling, with a hash for its dice.
        match self.numbers.len() {
            ..SAMPLE_NUMBERS => self.numbers.push(number),
            _ => self
                .numbers
                .get_mut((hash(self.number_count) >> 16) as usize % self.number_count)
                .into_iter()
                .for_each(|kept| *kept = number),
        }
        let labelled = || (number, text::clip(value.trim_matches('"'), 32).into_owned());
        let [least, most] = self.extremes.get_or_insert_with(|| [labelled(), labelled()]);
        if number < least.0 {
            *least = labelled();
        } else if number > most.0 {
            *most = labelled();
        }
    }

    fn rarity_of(&self, traits: &Traits) -> (f64, u64) {
        let is_quantity = self.number_count * 2 > self.present() && self.distinct() > FEW_VALUES;
        // Among many names, a rare first or last word is chance.
        let is_telling =
            |at: &usize| if *at == 0 { !is_quantity } else { *at < 3 || self.tallies[*at].distinct() <= MANY_VALUES };
        let by_key = (0..traits.keys.len())
            .filter(is_telling)
            .map(|at| (self.rarities[at].of(traits.keys[at]), traits.keys[at]));
        let distance = self.bulk.zip(traits.number).map_or(0.0, |(bulk, number)| bulk.distance(number));
        let by_distance = (if distance > 1.0 { 0.02 / distance } else { ORDINARY }, 0);
        by_key.fold(by_distance, |rarest, next| if next.0 < rarest.0 { next } else { rarest })
    }

    /// `status (ok 399, failed 1)`, `id (1 to 400)`, or only the name.
    pub(super) fn summary(&self, rows: usize) -> String {
        let mut facts = Vec::new();
        if self.distinct() <= FEW_VALUES && self.distinct() * 2 <= self.present() {
            let mut counts: Vec<_> =
                self.first_values.iter().map(|(key, value)| (self.tallies[0].count(*key), value)).collect();
            counts.sort_by_key(|(count, _)| Reverse(*count));
            facts.extend(counts.iter().map(|(count, value)| format!("{value} ×{}", thousands(*count))));
        } else if let Some([(_, least), (_, most)]) =
            self.extremes.as_ref().filter(|_| self.number_count * 2 > self.present())
        {
            facts.push(format!("{least} to {most}"));
        }
        facts.extend((self.present() < rows).then(|| format!("in {}", text::counted(self.present(), "row"))));
        let name = text::clip(&text::one_line(&self.name), 60).into_owned();
        if facts.is_empty() { name } else { format!("{name} ({})", facts.join(", ")) }
    }
}

impl Traits {
    fn of(value: &str) -> Self {
        let start = text::prefix(value, JUDGED_CHARS);
        let bare = start.trim_matches('"');
        let number =
            bare.starts_with(|first: char| first == '-' || first.is_ascii_digit()).then(|| bare.parse::<f64>().ok());
        // An exponent is more likely part of a hex id.
        let number = number.flatten().filter(|number| {
            number.is_finite()
                && (bare.len() == value.len() && bare.contains(['.', '-', '+']) || !bare.contains(['e', 'E']))
        });
        let words = if number.is_some() { Vec::new() } else { words::of(start) };
        let is_quoted = bare.len() < start.len();
        let kind = match (bare.bytes().next(), number) {
            (None, _) => "empty",
            (_, Some(..0.0)) => "negative",
            (_, Some(_)) if !is_quoted => "number",
            _ if ["null", "NULL", "None", "NaN", "N/A", "n/a"].contains(&bare) => "nothing",
            (Some(b'[' | b'{'), _) if !is_quoted => "nested",
            // A hex id is all digits now and then.
            _ if !is_quoted && bare.bytes().all(|byte| byte.is_ascii_hexdigit()) => "number",
            _ => "text",
        };
        let masked = if number.is_some() { hash(("number", 0)) } else { words::shape(&words) };
        let masked = if matches!(words[..], [word] if word.is_value && word.text.bytes().all(|byte| byte.is_ascii_hexdigit()))
        {
            hash(("number", 0))
        } else {
            masked
        };
        let is_alarm = alarms::among(start, &words).next().is_some();
        // Of a date, the year.
        let year = bare.get(..5).filter(|year| year.ends_with('-') && bare.get(7..8) == Some("-"));
        let [first, last] = [words.first(), words.last()]
            .map(|word| hash(word.filter(|word| !word.is_value).map_or("", |word| word.text)));
        let marks = bare
            .bytes()
            .filter(|byte| number.is_none() && b"@/:-".contains(byte))
            .fold(0u64, |marks, byte| marks | 1 << (byte % 64));
        Self {
            keys: [hash(value), masked, hash((kind, is_quoted)), year.map_or(first, hash), last, marks],
            number,
            is_alarm,
        }
    }
}

/// A value on one line, without the quotes of a JSON string.
pub(super) fn plain(value: &str) -> String {
    match text::one_line(crate::json::string(value).as_deref().unwrap_or(value)) {
        text if text.is_empty() => "\"\"".to_owned(),
        text => text,
    }
}
