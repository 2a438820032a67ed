//! Ranks tools for a query.
//!
//! A tool that the query names comes first. The others are ranked by the words that they share with the query, using
//! BM25F, which is BM25 with a weight for each field of a document. If the caller has embeddings, that score is blended
//! with how close each tool is to the query in meaning.
//!
//! `words` splits text, and `literals` finds the data in a query. `vocabulary`, `thesaurus` and `word_vectors` say which
//! indexed terms a word of the query may stand for. `index` holds the terms of every tool, `scoring` scores the tools by
//! them, and `ranking` picks the best.

mod index;
pub(crate) mod literals;
mod ranking;
mod scoring;
mod thesaurus;
mod vocabulary;
mod word_vectors;
mod words;

pub use index::Index;
pub use ranking::{Hit, Matches, Meaning, Query};
pub(crate) use thesaurus::is_common_word;
pub(crate) use word_vectors::is_english;
pub use word_vectors::word_record;
pub use words::{keyword_stems, spelt_out};
