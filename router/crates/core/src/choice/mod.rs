//! Chooses, from all the tools that a client offers, the few that a model is shown.
//!
//! `user_words` finds what the user wrote in a message, and `clauses` splits that into searches. A [`Toolbox`] runs
//! them, and knows each tool's short definition from `brief`. A [`Shortlist`] then grows as a conversation is read from
//! its start. Nothing else goes into it, so the same messages always give the same list.

mod brief;
mod clauses;
mod essential;
mod servers;
mod shortlist;
#[cfg(test)]
mod tests;
mod toolbox;
mod user_words;

pub use brief::Definition;
pub use clauses::queries;
pub use essential::essential;
pub use servers::servers_and_tools;
pub use shortlist::Shortlist;
pub use toolbox::{Listed, Offered, Ranking, Toolbox};
pub use user_words::user_words;

/// This many tokens of definitions are chosen unless the user sets another number.
pub const DEFAULT_BUDGET: usize = 1_200;
