//! Lets a command write to its output file itself, and replaces a long text there when the command has ended.
//!
//! Nothing stands between the two while it runs. So whoever watches the file sees each line at once, a kill loses
//! nothing, and a process that the command leaves running keeps its output.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::process::{Command, ExitStatus};

use super::process::{self, RunError};
use super::shortener::{Ending, PIECE_BYTES, Shortener};
use super::stream;

pub(crate) fn run(command: Command, shortener: &Shortener) -> Result<ExitStatus, RunError> {
    let file = stream::file_of(io::stdout()).and_then(|file| Ok((file.metadata()?, file)));
    let Some((metadata, file)) = file.ok().filter(|(metadata, _)| metadata.is_file()) else {
        return process::become_command(command);
    };
    let status = process::start(command)?.wait()?;
    // After any fault, the file is as the command left it.
    let _ = replace(file, metadata.len(), shortener, process::ending(&status));
    Ok(status)
}

/// The command's output begins at `start`.
fn replace(mut file: File, start: u64, shortener: &Shortener, ending: Ending) -> io::Result<()> {
    let length = file.metadata()?.len().saturating_sub(start);
    if !shortener.can_archive(length) {
        return Ok(());
    }
    let mut reader = open_for_reading(&file)?;
    reader.seek(SeekFrom::Start(start))?;
    let Some(mut text) = summarise(&mut reader, length, shortener, ending)? else { return Ok(()) };
    // A process that still runs may have written more meanwhile.
    reader.take(PIECE_BYTES as u64).read_to_end(&mut text)?;
    file.set_len(start)?;
    file.seek(SeekFrom::Start(start))?;
    file.write_all(&text)
}

/// Returns `None` if the output stays as it is.
fn summarise(reader: &mut File, length: u64, shortener: &Shortener, ending: Ending) -> io::Result<Option<Vec<u8>>> {
    let mut summaries = Vec::new();
    let mut piece = Vec::new();
    for offset in (0..length).step_by(PIECE_BYTES) {
        piece.clear();
        reader.take((length - offset).min(PIECE_BYTES as u64)).read_to_end(&mut piece)?;
        match shortener.logged_summary(&piece, ending) {
            Some(summary) => summaries.extend(summary.into_bytes()),
            None if offset > 0 && piece.len() < PIECE_BYTES => summaries.extend_from_slice(&piece),
            None => return Ok(None),
        }
    }
    Ok((length > 0).then_some(summaries))
}

/// The stream itself is open only for writing.
#[cfg(target_vendor = "apple")]
fn open_for_reading(file: &File) -> io::Result<File> {
    use std::os::unix::ffi::OsStrExt;
    File::open(std::ffi::OsStr::from_bytes(rustix::fs::getpath(file)?.as_bytes()))
}

#[cfg(not(target_vendor = "apple"))]
fn open_for_reading(_: &File) -> io::Result<File> {
    File::open("/proc/self/fd/1")
}
