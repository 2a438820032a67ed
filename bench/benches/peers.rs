//! Measures the packaged binary beside the peers. Name `speed` or `tasks` after `--` for that report alone.

use tool_guardian_bench::{contenders, is_wanted, speed, tasks};

fn main() -> anyhow::Result<()> {
    let ours = contenders::packaged_binary()?;
    let peers = contenders::peers()?;
    if is_wanted("speed") {
        speed::report(&ours, &peers, env!("CARGO_BIN_EXE_bench-relay").as_ref())?.publish()?;
    }
    if is_wanted("tasks") {
        tasks::publish(&tasks::report(&ours, Some(&peers))?)?;
    }
    Ok(())
}
