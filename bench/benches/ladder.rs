//! Shortens public results with the packaged binary and with the peers.

use tool_guardian_bench::{is_wanted, ladder};

fn main() -> anyhow::Result<()> {
    if is_wanted("ladder")
        && let Some((report, is_complete)) = ladder::report()?
    {
        report.publish_if_complete(is_complete)?;
    }
    Ok(())
}
