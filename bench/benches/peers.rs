//! Measures the release binary beside the Python tool-guardian, and writes `reports/speed.md`.

use tool_guardian_bench::{contenders, speed};

fn main() -> anyhow::Result<()> {
    speed::report(&contenders::prepare()?)?.publish()
}
