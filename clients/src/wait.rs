//! Waits for something that another process does.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

/// Polls until `condition` is true. After `timeout` it fails with `complaint`, which says what is wrong by then.
pub(crate) fn wait_until(timeout: Duration, complaint: &str, mut condition: impl FnMut() -> bool) -> Result<()> {
    let deadline = Instant::now() + timeout;
    while !condition() {
        if Instant::now() > deadline {
            bail!("after {timeout:?}, {complaint}");
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}
