//! Counts what is usual in each column of a table, and then says how far a row deviates from that.

use std::cmp::{Ordering, Reverse};

use rustc_hash::FxHashMap;
use tool_guardian_core::text::{self, thousands};

use super::features::{Feature, Features};
use super::table::{self, Cell, Table};
use crate::rarity::{Counts, MANY_VALUES, ORDINARY, Rarities, UsualRange};
use crate::words::{self, hash};

const MOST_COLUMNS: usize = 200;
/// If a column has no more different values than this, the heading lists them with their counts.
const FEW_VALUES: usize = 12;
const SAMPLE_NUMBERS: usize = 4_096;
/// A value in the heading is cut to this length.
const LABEL_CHARS: usize = 32;
/// If a larger share of the rows has a failure word in one column, as in a list of errors, it singles out none of them.
const LARGEST_FAILURE_SHARE: f64 = 0.25;

pub(super) struct Columns {
    pub(super) rows: usize,
    /// The columns are in the order in which they first appear.
    pub(super) all: Vec<Column>,
    positions_by_name: FxHashMap<String, usize>,
}

#[derive(Default)]
pub(super) struct Column {
    pub(super) name: String,
    /// The size of all its values together.
    pub(super) bytes: usize,
    /// This and `rarities` are in the order of [`Feature::ALL`].
    counts: [Counts; Feature::ALL.len()],
    rarities: [Rarities; Feature::ALL.len()],
    /// The hash and the label of each of the first few different values.
    first_values: Vec<(u64, String)>,
    failures: usize,
    numbers: Numbers,
    usual_range: Option<UsualRange>,
}

/// One way in which a row differs from the others.
#[derive(Clone, Copy)]
pub(super) struct Deviation {
    pub(super) rarity: f64,
    /// The column's position in [`Columns::all`].
    pub(super) column: usize,
    /// This is equal for rows that deviate in the same way.
    pub(super) reason: u64,
    pub(super) reports_failure: bool,
}

impl Deviation {
    /// Orders failures before all else, and then the rarer before the commoner.
    pub(super) fn strongest_first(&self, other: &Self) -> Ordering {
        other.reports_failure.cmp(&self.reports_failure).then(self.rarity.total_cmp(&other.rarity))
    }
}

impl Columns {
    pub(super) fn of(table: &Table) -> Self {
        let mut columns = Self { rows: 0, all: Vec::new(), positions_by_name: FxHashMap::default() };
        table.for_each_row(|_, _, cells| {
            columns.rows += 1;
            for cell in cells {
                if let Some(position) = columns.find_or_add(&cell.column) {
                    columns.all[position].add(cell.value);
                }
            }
        });
        for column in &mut columns.all {
            column.finish_counting();
        }
        columns
    }

    /// Returns the column's position, or `None` if it is new and there are too many already.
    fn find_or_add(&mut self, name: &str) -> Option<usize> {
        if let Some(position) = self.positions_by_name.get(name) {
            return Some(*position);
        }
        let position = self.all.len();
        if position == MOST_COLUMNS {
            return None;
        }
        self.positions_by_name.insert(name.to_owned(), position);
        self.all.push(Column { name: name.to_owned(), ..Column::default() });
        Some(position)
    }

    /// Returns what is most unusual about a row: a value, a key that few rows have, or a key that few rows lack.
    pub(super) fn strongest_deviation(&self, cells: &[Cell]) -> Option<Deviation> {
        let mut deviations = Vec::new();
        let mut is_present = [false; MOST_COLUMNS];
        for cell in cells {
            if let Some(&position) = self.positions_by_name.get(&*cell.column) {
                is_present[position] = true;
                deviations.push(self.deviation_of_value(position, cell.value));
            }
        }
        for (position, column) in self.all.iter().enumerate() {
            if !is_present[position] {
                let rarity = self.share(self.rows.saturating_sub(column.present()));
                deviations.push(Deviation { rarity, column: position, reason: hash(position), reports_failure: false });
            }
        }
        deviations.into_iter().min_by(Deviation::strongest_first)
    }

    fn deviation_of_value(&self, position: usize, value: &str) -> Deviation {
        let column = &self.all[position];
        let features = Features::of(value);
        let (mut rarity, mut reason) = column.rarest_feature(&features);
        // Any value is rare in a column that few rows have.
        rarity = rarity.min(self.share(column.present()));
        // A failure is worth seeing even where it is not very rare.
        let reports_failure = features.reports_failure && self.share(column.failures) <= LARGEST_FAILURE_SHARE;
        if reports_failure {
            rarity = rarity.min(self.share(column.failures));
            reason = features.get(Feature::Shape);
        }
        Deviation { rarity, column: position, reason: hash((position, reason)), reports_failure }
    }

    fn share(&self, rows: usize) -> f64 {
        rows as f64 / self.rows as f64
    }
}

impl Column {
    /// Returns how many rows have this column.
    pub(super) fn present(&self) -> usize {
        self.counts(Feature::WholeValue).total()
    }

    /// Returns how many different values it has.
    pub(super) fn distinct(&self) -> usize {
        self.counts(Feature::WholeValue).distinct()
    }

    /// Returns the column's entry in the heading: `status (ok ×399, failed ×1)`, `id (1 to 400)`, or only its name.
    pub(super) fn description(&self, total_rows: usize) -> String {
        let mut facts = Vec::new();
        if self.distinct() <= FEW_VALUES && self.distinct() * 2 <= self.present() {
            let counts = self.counts(Feature::WholeValue);
            let mut values: Vec<_> =
                self.first_values.iter().map(|(value, label)| (counts.of(*value), label)).collect();
            values.sort_by_key(|(count, _)| Reverse(*count));
            facts.extend(values.iter().map(|(count, label)| format!("{label} ×{}", thousands(*count))));
        } else if self.is_numeric()
            && let (Some(least), Some(greatest)) = (&self.numbers.least, &self.numbers.greatest)
        {
            facts.push(format!("{} to {}", least.label, greatest.label));
        }
        if self.present() < total_rows {
            facts.push(format!("in {}", text::counted(self.present(), "row")));
        }
        let name = text::clip(&text::one_line(&self.name), 60).into_owned();
        if facts.is_empty() { name } else { format!("{name} ({})", facts.join(", ")) }
    }

    fn counts(&self, feature: Feature) -> &Counts {
        &self.counts[feature as usize]
    }

    fn is_numeric(&self) -> bool {
        self.numbers.count * 2 > self.present()
    }

    fn add(&mut self, value: &str) {
        let features = Features::of(value);
        let value_hash = features.get(Feature::WholeValue);
        if self.first_values.len() < FEW_VALUES && self.counts(Feature::WholeValue).of(value_hash) == 0 {
            let label = table::display(text::prefix(value, 100));
            self.first_values.push((value_hash, text::clip(&label, LABEL_CHARS).into_owned()));
        }
        for feature in Feature::ALL {
            self.counts[feature as usize].add(features.get(feature));
        }
        if features.reports_failure {
            self.failures += 1;
        }
        if let Some(number) = features.number {
            self.numbers.add(number, value);
        }
        self.bytes += value.len();
    }

    fn finish_counting(&mut self) {
        self.rarities = self.counts.each_ref().map(Counts::rarities);
        if self.is_numeric() {
            self.usual_range = UsualRange::of(&mut self.numbers.sample).filter(|range| range.high > range.low);
        }
    }

    /// Returns the lowest rarity among a value's features, and that feature's hash. For an extreme number the hash is 0.
    fn rarest_feature(&self, features: &Features) -> (f64, u64) {
        let mut rarest = (self.rarity_of_number(features.number), 0);
        for feature in Feature::ALL {
            if self.is_informative(feature) {
                let rarity = self.rarities[feature as usize].of(features.get(feature));
                if rarity < rarest.0 {
                    rarest = (rarity, features.get(feature));
                }
            }
        }
        rarest
    }

    fn rarity_of_number(&self, number: Option<f64>) -> f64 {
        let (Some(number), Some(range)) = (number, self.usual_range) else { return ORDINARY };
        let distance = range.distance(number);
        if distance > 1.0 { 0.02 / distance } else { ORDINARY }
    }

    /// Returns whether being rare in this feature means anything in this column.
    fn is_informative(&self, feature: Feature) -> bool {
        match feature {
            // A measurement is judged by its size, and not by how often that exact number occurs.
            Feature::WholeValue => !(self.is_numeric() && self.distinct() > FEW_VALUES),
            Feature::Shape | Feature::Type => true,
            // Among many different names, a rare first or last word is chance.
            Feature::FirstWord | Feature::LastWord | Feature::Punctuation => {
                self.counts(feature).distinct() <= MANY_VALUES
            }
        }
    }
}

/// The numbers among a column's values.
#[derive(Default)]
struct Numbers {
    count: usize,
    sample: Vec<f64>,
    least: Option<Extreme>,
    greatest: Option<Extreme>,
}

struct Extreme {
    number: f64,
    /// The number as the table writes it.
    label: String,
}

impl Numbers {
    fn add(&mut self, number: f64, written: &str) {
        self.count += 1;
        // This is reservoir sampling, which gives every number the same chance to be in the sample.
        if self.sample.len() < SAMPLE_NUMBERS {
            self.sample.push(number);
        } else if let Some(replaced) = self.sample.get_mut(words::pseudo_random(self.count, self.count)) {
            *replaced = number;
        }
        let extreme = || Extreme { number, label: text::clip(written.trim_matches('"'), LABEL_CHARS).into_owned() };
        if self.least.as_ref().is_none_or(|least| number < least.number) {
            self.least = Some(extreme());
        }
        if self.greatest.as_ref().is_none_or(|greatest| number > greatest.number) {
            self.greatest = Some(extreme());
        }
    }
}
