//! Runs `--prove` with real models, which takes hours. It goes on from where it was stopped.
//! Name `granite-4.0-350m` or `smollm3-3b` after `--` to run that model alone, and keep the other's figures.

use tool_guardian_bench::{contenders, models};

fn main() -> anyhow::Result<()> {
    let [python_router, _] = contenders::peers()?;
    models::report(&contenders::release_binary()?, &python_router)?.publish()
}
