//! Cuts a reply into its events, each of which keeps its exact bytes unless its data is replaced.

use std::ops::Range;

use tool_guardian_core::json::Json;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Framing {
    /// The reply is one JSON value.
    Whole,
    /// Each line is a JSON value, as in Ollama's own streams.
    Lines,
    ServerSentEvents,
}

pub(super) struct Event {
    pub(super) bytes: Vec<u8>,
    /// The JSON value lies here.
    data: Range<usize>,
}

pub(super) struct Splitter {
    framing: Framing,
    pending: Vec<u8>,
    /// The last line of `pending` starts here, and has not ended.
    line_start: usize,
}

impl Framing {
    pub(super) fn of_content_type(content_type: &str) -> Option<Self> {
        match content_type.split(';').next()?.trim().to_ascii_lowercase().as_str() {
            "application/json" => Some(Self::Whole),
            "application/x-ndjson" => Some(Self::Lines),
            "text/event-stream" => Some(Self::ServerSentEvents),
            _ => None,
        }
    }

    pub(super) fn event(self, data: Json) -> Vec<u8> {
        let data = data.compact();
        match self {
            Self::Whole => data.into_string(),
            Self::Lines => format!("{data}\n"),
            Self::ServerSentEvents => format!("data: {data}\n\n"),
        }
        .into_bytes()
    }
}

impl Event {
    fn new(bytes: Vec<u8>, framing: Framing) -> Self {
        let mut data = 0..bytes.len();
        if framing == Framing::ServerSentEvents {
            let mut start = 0;
            data = 0..0;
            for line in bytes.split_inclusive(|byte| *byte == b'\n') {
                if line.starts_with(b"data:") {
                    data = start + "data:".len()..start + line.len();
                }
                start += line.len();
            }
        }
        let text = &bytes[data.clone()];
        let start = data.end - text.trim_ascii_start().len();
        Self { data: start..start + text.trim_ascii().len(), bytes }
    }

    /// Returns `None` for a comment, for `[DONE]`, and for anything else that is not JSON.
    pub(super) fn data(&self) -> Option<Json<'_>> {
        Json::parse(str::from_utf8(&self.bytes[self.data.clone()]).ok()?)
    }

    pub(super) fn is_done_mark(&self) -> bool {
        self.bytes[self.data.clone()] == *b"[DONE]"
    }

    pub(super) fn with_data(&self, data: Json) -> Vec<u8> {
        [&self.bytes[..self.data.start], data.as_str().as_bytes(), &self.bytes[self.data.end..]].concat()
    }
}

impl Splitter {
    pub(super) fn new(framing: Framing) -> Self {
        Self { framing, pending: Vec::new(), line_start: 0 }
    }

    /// Returns the events that these bytes complete.
    pub(super) fn push(&mut self, bytes: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.pending.extend_from_slice(piece);
            if !piece.ends_with(b"\n") {
                continue;
            }
            let is_blank = self.pending[self.line_start..].trim_ascii().is_empty();
            self.line_start = self.pending.len();
            if self.framing == Framing::Lines || self.framing == Framing::ServerSentEvents && is_blank {
                events.extend(self.take_rest());
            }
        }
        events
    }

    pub(super) fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    /// Returns what is left when the reply ends.
    pub(super) fn take_rest(&mut self) -> Option<Event> {
        self.line_start = 0;
        (!self.pending.is_empty()).then(|| Event::new(std::mem::take(&mut self.pending), self.framing))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_keep_their_bytes_however_the_reply_is_cut_up() {
        let stream = ": ping\n\nevent: a\r\ndata: {\"é\": 1.10}\r\n\r\ndata:[DONE]";
        for size in 1..stream.len() {
            let mut splitter = Splitter::new(Framing::ServerSentEvents);
            let mut events: Vec<_> = stream.as_bytes().chunks(size).flat_map(|piece| splitter.push(piece)).collect();
            events.extend(splitter.take_rest());
            assert_eq!(events.iter().flat_map(|event| event.bytes.clone()).collect::<Vec<_>>(), stream.as_bytes());
            assert_eq!(events[1].data().unwrap().as_str(), "{\"é\": 1.10}");
            assert_eq!(events[1].with_data(Json::NULL), b"event: a\r\ndata: null\r\n\r\n");
            assert!(events[0].data().is_none() && events[2].is_done_mark());
        }
    }
}
