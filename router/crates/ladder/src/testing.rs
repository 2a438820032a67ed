//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};

/// Property tests see the same cases on every run.
pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(0x7001), failure_persistence: None, ..Config::default() }
}
