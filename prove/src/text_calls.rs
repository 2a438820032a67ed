//! Finds tool calls that a model wrote into its text. The router repairs them with the same parser.

pub use tool_guardian_core::text_calls::{TextCall, find};
