//! Finds the id of a message that cannot be parsed or kept, so that its request fails at once instead of timing out.

use tool_guardian_core::json::{Json, JsonBuf};

const LONGEST_TOKEN: usize = 256;

/// Follows only strings and nesting, in constant memory, over any number of chunks.
#[derive(Debug, Default)]
pub(super) struct IdScanner {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The top-level key or value being read.
    token: Vec<u8>,
    reading_id: bool,
    pub(super) id: Option<JsonBuf>,
    pub(super) has_method: bool,
    /// Whether it has a member that only a JSON-RPC message would have.
    pub(super) is_rpc: bool,
}

impl IdScanner {
    pub(super) fn feed(&mut self, mut bytes: &[u8]) {
        while let Some((&byte, rest)) = bytes.split_first() {
            bytes = rest;
            if !self.in_string {
                self.outside_string(byte);
                continue;
            }
            self.keep(byte);
            self.in_string = byte != b'"' || self.escaped;
            self.escaped = byte == b'\\' && !self.escaped;
            if self.in_string && !self.escaped && (self.depth > 1 || self.token.len() > LONGEST_TOKEN) {
                bytes = &bytes[memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len())..];
            }
        }
    }

    fn outside_string(&mut self, byte: u8) {
        match (byte, self.depth) {
            (b'{', _) | (b'[', 1..) => self.depth += 1,
            (_, 0) => {}
            (b':', 1) => {
                let key = std::mem::take(&mut self.token);
                self.reading_id = key == b"\"id\"";
                self.has_method |= key == b"\"method\"";
                self.is_rpc |= matches!(&key[..], b"\"jsonrpc\"" | b"\"result\"");
            }
            (b',' | b'}', 1) => {
                let token = String::from_utf8_lossy(&self.token);
                if self.reading_id
                    && let Some(id) = Json::parse(&token).filter(|value| super::message::is_id(*value))
                {
                    self.id = Some(id.to_buf());
                }
                self.token.clear();
                self.reading_id = false;
                if byte == b'}' {
                    self.depth = 0;
                }
            }
            (b'}' | b']', 2..) => self.depth -= 1,
            _ if byte.is_ascii_whitespace() => {}
            _ => {
                self.in_string = byte == b'"';
                self.keep(byte);
            }
        }
    }

    fn keep(&mut self, byte: u8) {
        if self.depth == 1 && self.token.len() <= LONGEST_TOKEN {
            self.token.push(byte);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id_of(line: &str) -> Option<String> {
        let mut scanner = IdScanner::default();
        line.as_bytes().chunks(3).for_each(|chunk| scanner.feed(chunk));
        scanner.id.map(JsonBuf::into_string)
    }

    #[test]
    fn only_the_top_level_id_counts_wherever_it_stands() {
        assert_eq!(id_of(r#"{"result":{"id":1,"x":NaN,"s":"\"id\":2,}"},"id": 7}"#).unwrap(), "7");
        assert_eq!(id_of(r#"{"id":"a,\"b","result":{"cut"#).unwrap(), r#""a,\"b""#);
        assert_eq!(id_of(r#"{"result":{"id":1}}"#), None);
        assert_eq!(id_of(r#"{"id":oops,"result":1}"#), None);
    }
}
