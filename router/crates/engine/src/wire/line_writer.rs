//! Writes one line at a time to a stream, and remembers how far it has got.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::AsyncWrite;

pub(super) struct LineWriter {
    output: Box<dyn AsyncWrite + Send + Unpin>,
    /// This is empty once the line is written and flushed.
    line: Vec<u8>,
    written: usize,
}

impl LineWriter {
    pub(super) fn new(output: impl AsyncWrite + Send + Unpin + 'static) -> Self {
        Self { output: Box::new(output), line: Vec::new(), written: 0 }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.line.is_empty()
    }

    /// The writer must be idle.
    pub(super) fn begin(&mut self, text: String) {
        self.line = text.into_bytes();
        self.line.push(b'\n');
        self.written = 0;
    }

    /// After an error the line stays unfinished, so whoever tries next meets the error too.
    pub(super) fn poll_finish(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        if self.is_idle() {
            return Poll::Ready(Ok(()));
        }
        while self.written < self.line.len() {
            match ready!(Pin::new(&mut self.output).poll_write(context, &self.line[self.written..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.written += count,
            }
        }
        ready!(Pin::new(&mut self.output).poll_flush(context))?;
        self.line = Vec::new();
        Poll::Ready(Ok(()))
    }
}
