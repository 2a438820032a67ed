//! Measures search in the packaged binary, with the real model.

use std::path::PathBuf;

use tool_guardian_bench::contenders;
use tool_guardian_bench::search::{self, SETS_VARIABLE, Set};

fn main() -> anyhow::Result<()> {
    let sets = Set::all(std::env::var_os(SETS_VARIABLE).map(PathBuf::from).as_deref())?;
    search::report(&contenders::packaged_binary()?, &sets)?.publish_if_complete(search::has_every_public_set(&sets))
}
