//! Assertions on a message from the router. Their error is the message itself, which a report shows as what was seen.

use anyhow::{Result, ensure};
use tool_guardian_fixtures::harness::Received;

/// Fails unless `is_right` is true.
pub(super) fn expect(message: &Received, is_right: bool) -> Result<()> {
    ensure!(is_right, "{:.240}", message.line);
    Ok(())
}

/// Fails unless `answer` is a successful result that contains `part`.
pub(super) fn expect_result(answer: &Received, part: &str) -> Result<()> {
    expect(answer, !answer.is_error() && answer.line.contains(part))
}
