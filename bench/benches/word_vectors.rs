//! Writes the table of word vectors that search by words uses, from the real embedding model.

use tool_guardian_bench::{contenders, word_vectors, workspace};

fn main() -> anyhow::Result<()> {
    let table = word_vectors::table(&contenders::embedding_model(&contenders::packaged_binary()?)?)?;
    Ok(std::fs::write(workspace("router/crates/core/src/search/word_vectors.bin"), table)?)
}
