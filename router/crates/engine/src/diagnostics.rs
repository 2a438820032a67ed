//! Lines for the person who runs the router. They go to standard error, and to the file that `TOOL_GUARDIAN_LOG` names.
//!
//! No argument value, result body or secret may be passed in.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use tool_guardian_core::text;

use crate::background_writer::{self, BackgroundWriter};
use crate::store::line_file::LineFile;

/// At the end of the process, the waiting lines are given up if none is read for this long.
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

/// This is set while the router serves. A command writes directly, so that its two outputs stay in order.
static BACKGROUND_STDERR: OnceLock<BackgroundWriter> = OnceLock::new();
static LOG_FILE: OnceLock<LineFile> = OnceLock::new();

pub fn note(message: impl Display) {
    let message = text::visible(&message.to_string());
    write_to_stderr(format!("tool-guardian: {message}\n").into_bytes());
    if let Some(file) = LOG_FILE.get() {
        let _ = file.write(format!("{} {message}\n", timestamp()).as_bytes());
    }
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

pub fn error(message: impl Display) {
    note(format_args!("error: {message}"));
}

/// From now on no line waits for a reader, since a client need not read its server's standard error.
pub fn never_block() {
    BACKGROUND_STDERR.get_or_init(|| BackgroundWriter::start("standard error".to_owned(), std::io::stderr()));
    std::panic::set_hook(Box::new(|panic| error(panic)));
}

/// Writes the lines that are still waiting, if anything reads them. Call it before the process ends.
pub fn flush() {
    background_writer::flush_all(FLUSH_PATIENCE);
}

/// Copies all later lines to a file. Only the first file counts.
pub fn copy_to(path: &Path) {
    match LineFile::open(path) {
        Ok(file) => {
            LOG_FILE.get_or_init(|| file);
        }
        Err(error) => warn(format_args!("cannot write the log {}: {error}", path.display())),
    }
}

/// Returns the local time to the second, in the form that every file of the data folder uses.
pub fn timestamp() -> String {
    chrono::Local::now().format("%Y-%m-%dT%H:%M:%S").to_string()
}

/// A closed or full destination is ignored, because diagnostics must not stop the router.
pub(crate) fn write_to_stderr(line: Vec<u8>) {
    match BACKGROUND_STDERR.get() {
        Some(writer) => writer.write(line),
        None => {
            let _ = std::io::stderr().write_all(&line);
        }
    }
}
