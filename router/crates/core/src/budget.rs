//! Bounds the work on one call's arguments.
//!
//! A small schema and small arguments can multiply into endless work, so their sizes say nothing. The work itself is
//! counted, in steps. Whatever takes memory takes steps too, so the one bound holds for both.

use std::cell::Cell;

const BYTES_PER_STEP: usize = 64;

/// The steps that are left. One takes some tens of nanoseconds, and at most some tens of bytes.
pub struct Budget(Cell<usize>);

/// The work was given up, with no verdict.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("the arguments or their schema are too large or too deeply nested to be checked")]
pub struct PastBound;

impl Budget {
    /// Returns a budget that is small enough to spend on the thread that serves all calls.
    pub fn small() -> Self {
        Self(Cell::new(4_000))
    }

    /// Returns the most that one call gets.
    pub fn full() -> Self {
        Self(Cell::new(4_000_000))
    }

    #[inline]
    pub(crate) fn spend(&self, steps: usize) -> Result<(), PastBound> {
        self.0.set(self.0.get().checked_sub(steps).ok_or(PastBound)?);
        Ok(())
    }

    /// Pays for reading or copying this many bytes.
    #[inline]
    pub(crate) fn spend_on_bytes(&self, bytes: usize) -> Result<(), PastBound> {
        self.spend(1 + bytes / BYTES_PER_STEP)
    }
}
