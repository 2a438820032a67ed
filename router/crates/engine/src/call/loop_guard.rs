//! Notices a model that repeats one call and gets one result. It refuses each call at most once.

use std::hash::{Hash, Hasher};

use tool_guardian_core::json::Json;

use super::RefusedOnce;

/// A call is refused after it has given the same result this often in a row.
pub const REFUSED_AFTER_REPEATS: usize = 4;

/// Calls and results are kept as hashes.
#[derive(Default)]
pub(super) struct LoopGuard {
    last_call: u64,
    last_result: u64,
    repeats: usize,
    results_seen: u64,
    refused: RefusedOnce,
}

/// A call that is on its way.
pub(super) struct AdmittedCall {
    call: u64,
    results_seen: u64,
}

#[derive(Debug)]
pub(super) struct Looping;

impl LoopGuard {
    /// `call` is from [`hash_of_call`]. A refusal starts the count again.
    pub(super) fn admit(&mut self, call: u64) -> Result<AdmittedCall, Looping> {
        if call == self.last_call && self.repeats >= REFUSED_AFTER_REPEATS && !self.refused.has(call) {
            self.refused.add(call);
            self.start_over();
            return Err(Looping);
        }
        Ok(AdmittedCall { call, results_seen: self.results_seen })
    }

    /// Returns how often in a row this call has now given this result.
    pub(super) fn record(&mut self, admitted: AdmittedCall, result: u64) -> usize {
        // A call sent before the last result came back is parallel work, since the model had not seen that result.
        let saw_last_result = admitted.results_seen == self.results_seen;
        let is_repeat = saw_last_result && admitted.call == self.last_call && result == self.last_result;
        self.last_call = admitted.call;
        self.last_result = result;
        self.repeats = if is_repeat { self.repeats + 1 } else { 1 };
        self.results_seen += 1;
        self.repeats
    }

    pub(super) fn start_over(&mut self) {
        self.repeats = 0;
    }
}

/// The order of the arguments and the white space between tokens do not change this hash.
pub(super) fn hash_of_call(target: impl Hash, arguments: Json) -> u64 {
    let hashes = arguments.entries().map(|(key, value)| {
        if value.is_object() || value.is_array() { hash((key, value.compact())) } else { hash((key, value)) }
    });
    hash((target, hashes.fold(0, u64::wrapping_add)))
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
    fn repeats(calls: &[(&'static str, u64)]) -> Vec<usize> {
        let mut guard = LoopGuard::default();
        calls
            .iter()
            .map(|(arguments, result)| {
                guard.admit(hash_of_call("t", Json::literal(arguments))).map_or(0, |call| guard.record(call, *result))
            })
            .collect()
    }

    #[test]
    fn the_fifth_is_refused_and_a_call_that_is_insisted_on_never_again() {
        assert_eq!(repeats(&[("{}", 1); 11]), [1, 2, 3, 4, 0, 1, 2, 3, 4, 5, 6]);
    }

    #[test]
    fn another_result_or_call_ends_the_run_and_key_order_does_not() {
        let (ab, ba) = (r#"{"a":[1,2],"b":2}"#, r#"{"b":2, "a":[1, 2]}"#);
        assert_eq!(repeats(&[(ab, 1), (ba, 1), (ab, 2), (ab, 2), ("{}", 2), (ab, 2)]), [1, 2, 1, 2, 1, 1]);
    }

    #[test]
    fn parallel_calls_are_no_loop() {
        let mut guard = LoopGuard::default();
        let calls: Vec<_> = (0..8).map(|_| guard.admit(7).unwrap()).collect();
        assert!(calls.into_iter().all(|call| guard.record(call, 1) == 1));
    }
}
