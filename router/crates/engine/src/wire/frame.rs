//! Cuts a byte stream into lines of bounded size, and those into messages.

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use super::id_scanner::IdScanner;
use super::message::{Fault, Incoming, Message};
use crate::tasks::{self, Turn};
use tool_guardian_core::limits;

/// A server's line becomes the reply to the client where it lies. This much room saves moving it when a hint is added.
const SPARE_BYTES: usize = 128;

pub struct MessageReader<R> {
    input: BufReader<R>,
    framer: Framer,
    turn: Turn,
}

impl<R: AsyncRead + Unpin> MessageReader<R> {
    pub fn new(input: R) -> Self {
        Self {
            input: BufReader::with_capacity(64 * 1024, input),
            framer: Framer::new(limits::MESSAGE_BYTES),
            turn: Turn::default(),
        }
    }

    /// Returns `None` once the input has ended or broken.
    pub async fn next(&mut self) -> Option<Incoming> {
        let frame = loop {
            self.turn.yield_if_over().await;
            let chunk = self.input.fill_buf().await.unwrap_or_default();
            if chunk.is_empty() {
                break self.framer.finish()?;
            }
            let (used, frame) = self.framer.push(chunk);
            self.input.consume(used);
            self.turn.count(used + Turn::BYTES_PER_MESSAGE);
            if let Some(frame) = frame {
                break frame;
            }
        };
        let incoming = match frame {
            Frame::Line(bytes) => tasks::sized(bytes.len(), || Incoming::parse(bytes)).await,
            Frame::Oversized(message) => Incoming::One(message),
        };
        self.turn.count((incoming.message_count() - 1) * Turn::BYTES_PER_MESSAGE);
        Some(incoming)
    }
}

/// Reads a whole stream as if it arrived `chunk` bytes at a time, with lines of at most `limit` bytes. It is for fuzzing.
pub fn read_in_chunks(stream: &[u8], chunk: usize, limit: usize) -> Vec<Incoming> {
    let (mut framer, mut frames) = (Framer::new(limit), Vec::new());
    for mut rest in stream.chunks(chunk) {
        while !rest.is_empty() {
            let (used, frame) = framer.push(rest);
            frames.extend(frame);
            rest = &rest[used..];
        }
    }
    let read = |frame| match frame {
        Frame::Line(bytes) => Incoming::parse(bytes),
        Frame::Oversized(message) => Incoming::One(message),
    };
    frames.into_iter().chain(framer.finish()).map(read).collect()
}

#[derive(Debug, PartialEq)]
enum Frame {
    Line(Vec<u8>),
    Oversized(Message),
}

struct Framer {
    limit: usize,
    line: Vec<u8>,
    /// This is set once the line has passed the limit. From then on it is scanned and dropped.
    overflow: Option<IdScanner>,
}

impl Framer {
    fn new(limit: usize) -> Self {
        Self { limit, line: Vec::new(), overflow: None }
    }

    /// Takes bytes up to the first line end. Returns how many, and the frame that they completed.
    fn push(&mut self, chunk: &[u8]) -> (usize, Option<Frame>) {
        let end = memchr::memchr(b'\n', chunk);
        let part = &chunk[..end.unwrap_or(chunk.len())];
        if self.overflow.is_some() || self.line.len() + part.len() > self.limit {
            let scanner = self.overflow.get_or_insert_default();
            scanner.feed(&std::mem::take(&mut self.line));
            scanner.feed(part);
        } else {
            self.line.reserve(part.len() + SPARE_BYTES);
            self.line.extend_from_slice(part);
        }
        match end {
            Some(end) => (end + 1, self.finish()),
            None => (chunk.len(), None),
        }
    }

    fn finish(&mut self) -> Option<Frame> {
        if let Some(scanner) = self.overflow.take() {
            return Some(Frame::Oversized(Message::broken(scanner, Fault::TooLarge)));
        }
        let line = std::mem::take(&mut self.line);
        (!line.trim_ascii().is_empty()).then_some(Frame::Line(line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    fn frames(stream: &[u8], chunk_size: usize, limit: usize) -> Vec<Frame> {
        let mut framer = Framer::new(limit);
        let mut frames = Vec::new();
        for mut chunk in stream.chunks(chunk_size) {
            while !chunk.is_empty() {
                let (used, frame) = framer.push(chunk);
                frames.extend(frame);
                chunk = &chunk[used..];
            }
        }
        frames.extend(framer.finish());
        frames
    }

    #[test]
    fn an_oversized_line_keeps_its_id_and_costs_only_itself() {
        let stream = format!("{{\"result\":\"{}\",\"id\":9}}\n\r\n{{}}", "x".repeat(500));
        let refused = Message::Broken { id: Some(9.into()), has_method: false, fault: Fault::TooLarge };
        assert_eq!(frames(stream.as_bytes(), 7, 100), [Frame::Oversized(refused), Frame::Line(b"{}".to_vec())]);
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn frames_do_not_depend_on_chunk_sizes(stream in r#"([{}\[\]",:\\ 1é\n]|"id"|"result"){0,200}"#, size in 1usize..40) {
            prop_assert_eq!(frames(stream.as_bytes(), size, 30), frames(stream.as_bytes(), 4096, 30));
        }

        #[test]
        fn every_line_comes_out_whole(lines in prop::collection::vec("[!-~é語]{1,50}", 0..20), size in 1usize..40) {
            let expected: Vec<_> = lines.iter().map(|line| Frame::Line(line.clone().into_bytes())).collect();
            prop_assert_eq!(frames(lines.join("\n").as_bytes(), size, 1000), expected);
        }
    }
}
