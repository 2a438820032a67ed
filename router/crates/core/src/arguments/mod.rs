//! Turns what a model sent into arguments that the tool accepts, or into the reasons why nothing can be sent.
//!
//! [`Envelope`] separates the names of the server and the tool from the arguments. [`check`] then validates those and
//! repairs the mistakes that have only one meaning. What it cannot repair it reports as [`Problems`].

mod checking;
mod edit;
mod envelope;
mod fixed;
mod lenient;
mod own_tools;
mod problems;
mod readings;
pub mod references;
mod repair;
mod result_filter;
mod schema_shape;
mod unwrap;

pub use checking::{Checked, check};
pub use envelope::Envelope;
pub use fixed::{FixedArguments, FixedForTool, Overridden};
pub use lenient::parse_object;
pub use own_tools::repaired_for_own_tool;
pub use problems::Problems;
pub use unwrap::{CLIENT_KEYS, REMARK_KEYS};

/// Says why no arguments could be read at all.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("args is not a JSON object{}", .0.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default())]
    NotAnObject(Option<String>),
    #[error("args is nested deeper than the limit of 128 levels")]
    TooDeep,
    #[error("args has two readings: {0} differs from what the call gives for the same in another place")]
    Conflict(String),
}

impl Unreadable {
    fn conflict(key: &str) -> Self {
        Self::Conflict(crate::text::one_line(&crate::text::clip(key, 80)))
    }
}
