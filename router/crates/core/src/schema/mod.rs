//! Reads a tool's JSON Schema in order to explain it to a model. The `validation` module checks arguments against it.

pub mod example;
pub mod header_arguments;
pub(crate) mod keys;
mod pattern;
pub mod plain;
pub mod signature;
mod view;

pub use keys::DeclaredKeys;
pub(crate) use view::{View, target_of};
