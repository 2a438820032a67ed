//! Recovers the tool calls that a model wrote into its text instead of making them.
//!
//! `find` reads the calls, `intent` decides whether they were meant to be made, and `repair` fits them to the tools.
//! `withholding` keeps them from being shown while a reply streams.

mod find;
mod intent;
mod repair;
mod withholding;

pub use find::{TextCall, find};
pub use repair::{Rescued, RescuedCall, repaired, rescue};
pub use withholding::Withholding;
