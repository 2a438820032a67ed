//! Replays public runs of real models through the packaged binary and the peers.

use tool_guardian_bench::{contenders, replay};

fn main() -> anyhow::Result<()> {
    let (report, is_complete) = replay::report(&contenders::packaged_binary()?, &contenders::peers()?)?;
    report.publish_if_complete(is_complete)
}
