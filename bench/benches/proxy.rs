//! Measures the proxy in the packaged binary: which tools it forwards, and how long it takes.

use std::path::PathBuf;

use tool_guardian_bench::search::{self, SETS_VARIABLE, Set};
use tool_guardian_bench::{contenders, proxy};

fn main() -> anyhow::Result<()> {
    let sets = Set::all(std::env::var_os(SETS_VARIABLE).map(PathBuf::from).as_deref())?;
    proxy::report(&contenders::packaged_binary()?, &sets)?.publish_if_complete(search::has_every_public_set(&sets))
}
