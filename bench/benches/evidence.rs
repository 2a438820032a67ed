//! Runs the suites and the real clients. Name `conformance` or `clients` after `--` for that report alone.

use tool_guardian_bench::evidence::Runner;
use tool_guardian_bench::{contenders, is_wanted};

fn main() -> anyhow::Result<()> {
    let runner = Runner::new()?;
    if is_wanted("conformance") {
        runner.conformance(&contenders::peers()?)?.publish()?;
    }
    if is_wanted("clients") {
        runner.clients()?.publish()?;
    }
    Ok(())
}
