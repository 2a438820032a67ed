//! Tool calls that a model wrote into its text instead of making them.

mod find;
mod repair;

pub use find::{TextCall, find};
pub use repair::repaired;
