//! Measures how unusual a value is among the other values of a column, or of one place in a log's lines.
//!
//! A value's *rarity* is the share of all values that occur no more often than it does, so **lower is rarer**. One
//! `failed` among 399 `ok` has a rarity of 1/400. Each of 400 different names has a rarity of 1, because a value that
//! occurs once is nothing special where all of them do.

use rustc_hash::FxHashMap;

/// The rarity of a value that is not unusual at all.
pub(crate) const ORDINARY: f64 = 1.0;
/// With more different values than this, they are taken for names or measurements and not for a fixed set of codes.
pub(crate) const MANY_VALUES: usize = 16;

/// Returns the rarity up to which a value counts as unusual, among `total` lines or rows.
pub(crate) fn threshold(total: usize) -> f64 {
    (2.5 / total as f64).clamp(0.01, 0.1)
}

/// Counts how often each value occurs. A value is given by its hash.
#[derive(Default)]
pub(crate) struct Counts {
    by_value: FxHashMap<u64, usize>,
    total: usize,
}

impl Counts {
    /// This bounds the memory. Further values are taken to occur once each.
    const MOST_VALUES: usize = 1_024;

    pub(crate) fn add(&mut self, value: u64) {
        self.total += 1;
        if self.by_value.len() < Self::MOST_VALUES || self.by_value.contains_key(&value) {
            *self.by_value.entry(value).or_default() += 1;
        }
    }

    pub(crate) fn distinct(&self) -> usize {
        self.by_value.len()
    }

    pub(crate) fn total(&self) -> usize {
        self.total
    }

    pub(crate) fn of(&self, value: u64) -> usize {
        self.by_value.get(&value).copied().unwrap_or(0)
    }

    pub(crate) fn rarities(&self) -> Rarities {
        let mut counts: Vec<_> = self.by_value.values().copied().collect();
        counts.sort_unstable();
        // Entry n is the sum of the n smallest counts, plus the values that were not counted one by one.
        let mut sum = self.total - counts.iter().sum::<usize>();
        let mut running_sums = vec![sum];
        for count in &counts {
            sum += count;
            running_sums.push(sum);
        }
        let occurring_at_most = |count: usize| running_sums[counts.partition_point(|other| *other <= count)] as f64;
        let total = self.total.max(1) as f64;

        let mut by_value = FxHashMap::default();
        for (&value, &count) in &self.by_value {
            // Among many values, some are bound to be the least used. Only one that is nearly alone is unusual then.
            let is_chance = counts.len() > MANY_VALUES && count > 3;
            by_value.insert(value, if is_chance { ORDINARY } else { occurring_at_most(count) / total });
        }
        Rarities { by_value, of_uncounted: ((occurring_at_most(1) + 1.0) / total).min(ORDINARY) }
    }
}

/// The rarity of each value, worked out once all have been counted.
#[derive(Default)]
pub(crate) struct Rarities {
    by_value: FxHashMap<u64, f64>,
    of_uncounted: f64,
}

impl Rarities {
    pub(crate) fn of(&self, value: u64) -> f64 {
        self.by_value.get(&value).copied().unwrap_or(self.of_uncounted)
    }
}

/// The range from the 5th to the 95th percentile of some numbers.
#[derive(Clone, Copy)]
pub(crate) struct UsualRange {
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl UsualRange {
    /// Returns `None` for fewer than 20 numbers.
    pub(crate) fn of(numbers: &mut [f64]) -> Option<Self> {
        let margin = numbers.len() / 20;
        if margin == 0 {
            return None;
        }
        numbers.sort_unstable_by(f64::total_cmp);
        Some(Self { low: numbers[margin], high: numbers[numbers.len() - 1 - margin] })
    }

    /// Returns how far outside the range a number lies, in multiples of the range's width.
    pub(crate) fn distance(&self, number: f64) -> f64 {
        let outside = (self.low - number).max(number - self.high);
        if outside > 0.0 { outside / (self.high - self.low) } else { 0.0 }
    }
}
