//! Prints the tables that need no other program, and writes them to `reports/`.

use tool_guardian_bench::{injection, ladder, search, tokens};

fn main() -> anyhow::Result<()> {
    tokens::report().publish()?;
    ladder::report().publish()?;
    injection::report()?.publish()?;
    match std::env::var_os(search::SETS_VARIABLE) {
        Some(folder) => search::report(folder.as_ref())?.publish()?,
        None => println!("reports/search.md is left as it is, because {} is not set.", search::SETS_VARIABLE),
    }
    Ok(())
}
