//! Lines for the person who runs the router: standard error, and the file that `TOOL_GUARDIAN_LOG` names.
//!
//! No argument value, result body or secret may be passed in.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;

static COPY: OnceLock<File> = OnceLock::new();

/// Only the first file counts.
pub(crate) fn copy_to(path: Option<&Path>) {
    let Some(path) = path else { return };
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    match folder.and_then(|()| options.create(true).append(true).open(path)) {
        Ok(file) => drop(COPY.set(file)),
        Err(error) => warn(format_args!("cannot write the log {}: {error}", path.display())),
    }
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
