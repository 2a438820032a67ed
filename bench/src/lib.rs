//! The measurements behind `reports/`. Each module makes one report; `cargo bench` publishes them.

pub mod catalogues;
pub mod contenders;
pub mod injection;
pub mod ladder;
pub mod readme;
pub mod report;
pub mod search;
pub mod speed;
pub mod tokens;

use std::path::{Path, PathBuf};

/// A path from the top of the workspace.
pub fn workspace(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(relative)
}
