//! Notices a model that repeats one call and gets one result. It never refuses twice in a row.

use std::hash::{Hash, Hasher};

use crate::json::{self, Object};

pub(crate) const WARN_FROM: usize = 3;
const REFUSE_AT: usize = 5;

#[derive(Default)]
pub(super) struct LoopGuard {
    call: u64,
    result: u64,
    repeats: usize,
    results_seen: u64,
}

pub(super) struct Ticket {
    call: u64,
    results_seen: u64,
}

impl LoopGuard {
    /// `None` refuses the call, and starts the count again.
    pub(super) fn admit(&mut self, server: usize, tool: &str, arguments: &str) -> Option<Ticket> {
        let call = hash((server, tool, unordered_hash(arguments)));
        if call == self.call && self.repeats + 1 >= REFUSE_AT {
            self.forget();
            return None;
        }
        Some(Ticket { call, results_seen: self.results_seen })
    }

    /// How often in a row this call has now given this result.
    pub(super) fn record(&mut self, ticket: Ticket, result: u64) -> usize {
        // A call sent before the last result came back is parallel work: the model had not seen that result.
        let is_repeat = (ticket.call, result, ticket.results_seen) == (self.call, self.result, self.results_seen);
        *self = Self {
            call: ticket.call,
            result,
            repeats: if is_repeat { self.repeats + 1 } else { 1 },
            results_seen: self.results_seen + 1,
        };
        self.repeats
    }

    pub(super) fn forget(&mut self) {
        self.repeats = 0;
    }
}

/// Blind to the order of the arguments and to white space between tokens.
fn unordered_hash(arguments: &str) -> u64 {
    let member = |key: &str, raw: &str| {
        if raw.starts_with(['{', '[']) { hash((key, json::compact(raw).as_str())) } else { hash((key, raw)) }
    };
    Object::of_raw(arguments).unwrap_or_default().0.iter().fold(0, |sum, (key, raw)| sum.wrapping_add(member(key, raw)))
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = rustc_hash::FxHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 0 stands for a refusal.
    fn repeats(calls: &[(&str, u64)]) -> Vec<usize> {
        let mut guard = LoopGuard::default();
        calls
            .iter()
            .map(|(arguments, result)| guard.admit(0, "t", arguments).map_or(0, |ticket| guard.record(ticket, *result)))
            .collect()
    }

    #[test]
    fn the_fifth_is_refused_and_the_count_starts_again() {
        assert_eq!(repeats(&[("{}", 1); 11]), [1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1]);
    }

    #[test]
    fn another_result_or_call_ends_the_run_and_key_order_does_not() {
        let (ab, ba) = (r#"{"a":[1,2],"b":2}"#, r#"{"b":2, "a":[1, 2]}"#);
        assert_eq!(repeats(&[(ab, 1), (ba, 1), (ab, 2), (ab, 2), ("{}", 2), (ab, 2)]), [1, 2, 1, 2, 1, 1]);
    }

    #[test]
    fn parallel_calls_are_no_loop() {
        let mut guard = LoopGuard::default();
        let tickets: Vec<_> = (0..8).map(|_| guard.admit(0, "t", "{}").unwrap()).collect();
        assert!(tickets.into_iter().all(|ticket| guard.record(ticket, 1) == 1));
    }
}
