//! Remembers the calls that were refused with the promise that they will be sent if they are made again.

use std::collections::VecDeque;

/// Past this many, the oldest is forgotten, and would be refused once more.
const MOST_REMEMBERED: usize = 4_096;

/// The calls are kept as hashes.
#[derive(Default)]
pub(crate) struct RefusedOnce(VecDeque<u64>);

impl RefusedOnce {
    pub(super) fn has(&self, call: u64) -> bool {
        self.0.contains(&call)
    }

    pub(super) fn add(&mut self, call: u64) {
        if self.0.len() == MOST_REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back(call);
    }
}
