//! Reads a tool's JSON Schema in order to explain it. Validation itself is the `jsonschema` crate's.

pub(crate) mod example;
mod pattern;
pub(crate) mod signature;
mod view;

pub(crate) use view::View;
