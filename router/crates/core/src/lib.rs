//! The parts of Tool Guardian that do no I/O: JSON text, tool catalogues, search, argument repair and policy rules.
//!
//! This crate is no public API. It changes with the `tool-guardian` command, in any release.

pub mod arguments;
pub mod breach;
pub mod budget;
pub mod catalogue;
pub mod choice;
pub mod json;
pub mod limits;
pub mod masking;
pub mod policy;
pub mod schema;
pub mod search;
pub mod shape;
pub mod string_literal;
#[cfg(test)]
mod testing;
pub mod text;
pub mod text_calls;
pub mod tokens;
mod validation;
