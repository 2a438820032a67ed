//! Lines for the person who runs the router: standard error, and the file that `TOOL_GUARDIAN_LOG` names.
//!
//! No argument value, result body or secret may be passed in.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::sync::OnceLock;

static COPY: OnceLock<File> = OnceLock::new();

pub(crate) fn copy_to(file: File) {
    let _ = COPY.set(file);
}

/// A closed or full destination is ignored: diagnostics must not stop the router.
pub(crate) fn note(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("tool-guardian: {message}\n").as_bytes());
    if let Some(mut file) = COPY.get() {
        let _ = file.write_all(format!("{} {message}\n", timestamp()).as_bytes());
    }
}

pub(crate) fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

/// Local time to the second, the form used in every file of the data folder.
pub(crate) fn timestamp() -> String {
    chrono::Local::now().format("%Y-%m-%dT%H:%M:%S").to_string()
}
