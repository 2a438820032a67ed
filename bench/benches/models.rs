//! Runs `--prove` with real models, which takes hours. It goes on from where it was stopped.
//! Name models, suites or arms after `--`, such as `smollm3-3b full proxy`, to run those alone and keep the other figures.

use tool_guardian_bench::{contenders, models};

fn main() -> anyhow::Result<()> {
    let named: Vec<_> = std::env::args().skip(1).collect();
    models::report(&contenders::packaged_binary()?, &named)?.publish()
}
