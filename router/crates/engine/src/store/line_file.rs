//! A file that lines are appended to, and that may turn out to be a pipe or a terminal.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::files;
use crate::background_writer::BackgroundWriter;

pub(crate) enum LineFile {
    /// Writing to an ordinary file waits for no reader, so the line is there when `write` returns.
    Ordinary(File),
    Stream(BackgroundWriter),
}

impl LineFile {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = files::open_for_append(path)?;
        if file.metadata()?.is_file() {
            Ok(Self::Ordinary(file))
        } else {
            Ok(Self::Stream(BackgroundWriter::start(path.display().to_string(), file)))
        }
    }

    /// Each line is one `write` to a file opened for appending, so the lines of several routers never mix.
    pub(crate) fn write(&self, line: &[u8]) -> io::Result<()> {
        match self {
            Self::Ordinary(file) => (&*file).write_all(line),
            Self::Stream(writer) => {
                writer.write(line.to_vec());
                Ok(())
            }
        }
    }

    /// Returns whether the last line has no end, as a crash or a full disk leaves it.
    pub(super) fn ends_inside_a_line(&mut self) -> bool {
        let Self::Ordinary(file) = self else { return false };
        let mut last = [0];
        file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last)).is_ok() && last != *b"\n"
    }
}
