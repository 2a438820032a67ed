//! Prints the tables that need no download, and writes them to `reports/`.

use tool_guardian_bench::{injection, is_wanted, tasks, tokens};

fn main() -> anyhow::Result<()> {
    if is_wanted("tokens") {
        tokens::report().publish()?;
    }
    if is_wanted("injection") {
        injection::report()?.publish()?;
    }
    if is_wanted("tasks") {
        tasks::publish(&tasks::report(env!("CARGO_BIN_EXE_bench-router").as_ref(), None)?)?;
    }
    Ok(())
}
