//! From what a model sent to what the tool accepts, or to the reasons why nothing can be sent.

mod edit;
pub(crate) mod envelope;
mod lenient;
mod problems;
mod repair;

pub(crate) use lenient::parse_object;
pub(crate) use problems::Problems;
pub(crate) use repair::check;

/// Why no arguments could be read at all.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("args is not a JSON object{}", .0.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default())]
    NotAnObject(Option<String>),
    #[error("args is nested deeper than the limit of 128 levels")]
    TooDeep,
    #[error("args gives one value twice, once under a dotted key")]
    Conflict,
}
