//! Writes the table of related words that search uses, from the real embedding model.

use tool_guardian_bench::{contenders, related_words, workspace};

fn main() -> anyhow::Result<()> {
    let table = related_words::table(&contenders::embedding_model(&contenders::release_binary()?)?)?;
    Ok(std::fs::write(workspace("router/crates/core/src/search/related_words.txt"), table)?)
}
