//! The measurements behind `reports/`. Each module makes one report; `cargo bench` publishes them.

pub mod catalogues;
mod chat;
pub mod checkouts;
pub mod contenders;
mod context;
pub mod evidence;
pub mod injection;
mod interface;
mod key_figures;
pub mod ladder;
mod livemcp;
pub mod models;
pub mod proxy;
pub mod readme;
pub mod replay;
pub mod report;
pub mod scripts;
pub mod search;
pub mod servers;
pub mod speed;
pub mod tasks;
pub mod tokens;
pub mod word_vectors;

use std::path::{Path, PathBuf};

/// Returns a path from the top of the workspace.
pub fn workspace(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(relative)
}

/// Returns whether the command line names this report, or none.
pub fn is_wanted(report: &str) -> bool {
    let named: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    named.is_empty() || named.iter().any(|name| name == report)
}
