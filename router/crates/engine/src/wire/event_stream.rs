//! Cuts a byte stream into server-sent events, by the rules of the HTML standard. A line that makes no sense is passed
//! over, as the official SDKs do.

use std::time::Duration;

use tool_guardian_core::json::Json;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const LONGEST_ID: usize = 4_096;

#[derive(Debug, PartialEq)]
pub struct Event {
    /// This is `message` if the event has no name.
    pub name: String,
    pub data: Vec<u8>,
}

/// What is needed to resume a stream where it broke off.
#[derive(Debug, Default, PartialEq)]
pub struct StreamPosition {
    pub last_event_id: Option<String>,
    /// The pause that the server has asked for.
    pub retry: Option<Duration>,
}

#[derive(Default)]
pub struct EventParser {
    line: Vec<u8>,
    /// Whether the last line ended with a carriage return, after which a line feed ends no further line.
    follows_carriage_return: bool,
    name: Vec<u8>,
    data: Vec<u8>,
    /// An id counts only once its event is complete, or a resumed stream would skip that event.
    id: Option<Vec<u8>>,
}

impl EventParser {
    /// Takes bytes up to the first line end. Returns how many, and the event that they completed if it has data.
    pub fn push(&mut self, chunk: &[u8], position: &mut StreamPosition) -> (usize, Option<Event>) {
        if std::mem::take(&mut self.follows_carriage_return) && chunk.starts_with(b"\n") {
            return (1, None);
        }
        let Some(end) = memchr::memchr2(b'\n', b'\r', chunk) else {
            self.line.extend_from_slice(chunk);
            return (chunk.len(), None);
        };
        self.line.extend_from_slice(&chunk[..end]);
        self.follows_carriage_return = chunk[end] == b'\r';
        (end + 1, self.end_line(position))
    }

    /// Returns the last event of a stream that has ended without the blank line, if its data is whole JSON.
    pub fn finish(&mut self) -> Option<Event> {
        let mut unused = StreamPosition::default();
        let event = self.end_line(&mut unused).or_else(|| self.end_event(&mut unused))?;
        str::from_utf8(&event.data).ok().and_then(Json::parse).is_some_and(Json::is_object).then_some(event)
    }

    /// Returns the size of the event so far.
    pub fn held_bytes(&self) -> usize {
        self.line.len() + self.data.len()
    }

    fn end_line(&mut self, position: &mut StreamPosition) -> Option<Event> {
        let whole = std::mem::take(&mut self.line);
        let line = whole.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&whole);
        if line.is_empty() {
            return self.end_event(position);
        }
        let (field, value) = memchr::memchr(b':', line).map_or((line, &[][..]), |at| (&line[..at], &line[at + 1..]));
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            b"data" => {
                self.data.extend_from_slice(value);
                self.data.push(b'\n');
            }
            b"event" => self.name = value.trim_ascii().iter().take(LONGEST_ID).copied().collect(),
            b"id" if value.len() <= LONGEST_ID && !value.contains(&0) => self.id = Some(value.to_vec()),
            b"retry" => {
                let milliseconds = str::from_utf8(value).ok().and_then(|digits| digits.parse().ok());
                position.retry = milliseconds.map(Duration::from_millis).or(position.retry);
            }
            _ => {}
        }
        None
    }

    fn end_event(&mut self, position: &mut StreamPosition) -> Option<Event> {
        if let Some(id) = self.id.take() {
            position.last_event_id = (!id.is_empty()).then(|| String::from_utf8_lossy(&id).into_owned());
        }
        let (name, mut data) = (std::mem::take(&mut self.name), std::mem::take(&mut self.data));
        data.pop();
        let name = if name.is_empty() { "message".into() } else { String::from_utf8_lossy(&name) };
        (!data.trim_ascii().is_empty()).then(|| Event { name: name.into_owned(), data })
    }
}

/// Reads a whole stream as if it arrived `chunk` bytes at a time. It is for tests and fuzzing.
pub fn read_in_chunks(stream: &[u8], chunk: usize) -> (Vec<Event>, StreamPosition) {
    let (mut parser, mut position, mut events) = (EventParser::default(), StreamPosition::default(), Vec::new());
    for mut rest in stream.chunks(chunk) {
        while !rest.is_empty() {
            let (used, event) = parser.push(rest, &mut position);
            events.extend(event);
            rest = &rest[used..];
        }
    }
    events.extend(parser.finish());
    (events, position)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_lines_and_line_ends_change_no_event() {
        for stream in [
            "data: {}\n\n",
            "\u{feff}data:{}\r\n\r\n",
            "x-trace: 1\rping\r\rretry: soon\revent:\rdata: {}\r\r",
            "event: other\nevent: message\n: a comment\nid: 1\nid: 2\ndata: {}\n\n",
            "event: ping\n\nid: 1\ndata:\n\ndata: {}",
        ] {
            for chunk in [1, 2, 100] {
                let expected = Event { name: "message".to_owned(), data: b"{}".to_vec() };
                assert_eq!(read_in_chunks(stream.as_bytes(), chunk).0, [expected], "{stream:?}");
            }
        }
    }

    #[test]
    fn an_event_that_is_cut_off_is_dropped_and_not_counted_as_seen() {
        let (events, position) = read_in_chunks(b"id: 1\nretry: 20\ndata: a\ndata: b\n\nid: 2\ndata: {\"a\":", 5);
        assert_eq!(events, [Event { name: "message".to_owned(), data: b"a\nb".to_vec() }]);
        assert_eq!(
            position,
            StreamPosition { last_event_id: Some("1".to_owned()), retry: Some(Duration::from_millis(20)) }
        );
    }
}
