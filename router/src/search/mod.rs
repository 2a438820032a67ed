//! Ranks tools for a query: exact names first, then BM25F over an inverted index, blended with meaning if there is any.

mod index;
mod ranking;
mod thesaurus;
mod vocabulary;
mod words;

pub(crate) use index::Index;
pub(crate) use ranking::{Hit, Matches, Meaning, Query};
pub(crate) use words::spelt_out;
