//! Ranks tools for a query: exact names first, then BM25F over an inverted index.

mod index;
mod words;

pub(crate) use index::Index;
