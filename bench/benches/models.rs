//! Runs `--prove` with real models, which takes hours. It goes on from where it was stopped.

use tool_guardian_bench::{contenders, models};

fn main() -> anyhow::Result<()> {
    let [python_router, _] = contenders::peers()?;
    models::report(&contenders::release_binary()?, &python_router)?.publish()
}
