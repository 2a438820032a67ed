//! Reads a tool's JSON Schema in order to explain it to a model. The `jsonschema` crate does the validation.

pub mod example;
pub mod header_arguments;
mod pattern;
pub mod signature;
mod view;

pub use view::View;
