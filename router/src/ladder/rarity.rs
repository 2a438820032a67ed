//! How surprising something is among its like.
//!
//! The measure is the share of all observations that are at least as rare. So one `failed` among 399 `ok` scores 1/400,
//! while each of 400 different names scores 1: where everything is rare, nothing is surprising.

use rustc_hash::FxHashMap;

/// What is not surprising at all.
pub(super) const ORDINARY: f64 = 1.0;
pub(super) const MANY_VALUES: usize = 16;

#[derive(Default)]
pub(super) struct Tally {
    counts: FxHashMap<u64, usize>,
    total: usize,
}

pub(super) struct Rarity {
    shares: FxHashMap<u64, f64>,
    unseen: f64,
}

impl Tally {
    /// Keys past this many are taken to occur once each.
    const MOST_KEYS: usize = 1_024;

    pub(super) fn add(&mut self, key: u64) {
        self.total += 1;
        if self.counts.len() < Self::MOST_KEYS || self.counts.contains_key(&key) {
            *self.counts.entry(key).or_default() += 1;
        }
    }

    pub(super) fn distinct(&self) -> usize {
        self.counts.len()
    }

    pub(super) fn total(&self) -> usize {
        self.total
    }

    pub(super) fn count(&self, key: u64) -> usize {
        self.counts.get(&key).copied().unwrap_or(0)
    }

    pub(super) fn rarity(&self) -> Rarity {
        let mut counts: Vec<_> = self.counts.values().copied().collect();
        counts.sort_unstable();
        let untracked = self.total - counts.iter().sum::<usize>();
        let mut running = vec![untracked];
        counts.iter().for_each(|count| running.push(running[running.len() - 1] + count));
        let at_most = |count: usize| running[counts.partition_point(|other| *other <= count)] as f64;
        let total = self.total.max(1) as f64;
        // Of many values some are always the least used. Only one that is nearly alone means anything then.
        let share =
            |count: usize| if counts.len() > MANY_VALUES && count > 3 { ORDINARY } else { at_most(count) / total };
        Rarity {
            shares: self.counts.iter().map(|(key, count)| (*key, share(*count))).collect(),
            unseen: ((at_most(1) + 1.0) / total).min(ORDINARY),
        }
    }
}

impl Rarity {
    pub(super) fn of(&self, key: u64) -> f64 {
        self.shares.get(&key).copied().unwrap_or(self.unseen)
    }
}

/// Where the middle nine tenths of some numbers lie.
#[derive(Clone, Copy)]
pub(super) struct Bulk {
    pub(super) low: f64,
    pub(super) high: f64,
}

impl Bulk {
    pub(super) fn of(numbers: &mut [f64]) -> Option<Self> {
        numbers.sort_unstable_by(f64::total_cmp);
        let margin = numbers.len() / 20;
        (margin > 0).then(|| Self { low: numbers[margin], high: numbers[numbers.len() - 1 - margin] })
    }

    /// How many times the bulk's own width a number lies outside it.
    pub(super) fn distance(&self, number: f64) -> f64 {
        let outside = (self.low - number).max(number - self.high);
        if outside > 0.0 { outside / (self.high - self.low) } else { 0.0 }
    }
}

/// A share up to this counts as standing out, among so many.
pub(super) fn threshold(among: usize) -> f64 {
    (2.5 / among as f64).clamp(0.01, 0.1)
}
