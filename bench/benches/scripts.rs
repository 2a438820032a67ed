//! Measures filters, passed results and scripts in the packaged binary, with stubs and with real servers.

use tool_guardian_bench::{contenders, scripts};

fn main() -> anyhow::Result<()> {
    scripts::report(&contenders::packaged_binary()?)?.publish()
}
