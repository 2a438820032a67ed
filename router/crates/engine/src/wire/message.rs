//! Reads and writes JSON-RPC messages. Ids, parameters, results and errors stay JSON text.

use tool_guardian_core::json::{self, Json, JsonBuf, Object};
use tool_guardian_core::{limits, text};

use super::id_scanner::IdScanner;
use super::{Outcome, RpcError};

const RPC_KEYS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];

#[derive(Debug, PartialEq)]
pub enum Incoming {
    One(Message),
    /// Revision 2025-03-26 allows several messages in an array.
    Batch(Vec<Message>),
}

#[derive(Debug, PartialEq)]
pub enum Message {
    Request {
        id: JsonBuf,
        method: String,
        params: JsonBuf,
    },
    Notification {
        method: String,
        params: JsonBuf,
    },
    Response {
        id: JsonBuf,
        outcome: Outcome,
    },
    /// A line that cannot be used. Its id, if one can be found, lets the request that it belongs to fail at once.
    Broken {
        id: Option<JsonBuf>,
        has_method: bool,
        fault: Fault,
    },
}

/// What is wrong with a message. Each text completes a sentence such as "The reply …".
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("is not valid JSON")]
    NotJson,
    #[error("is not a JSON-RPC request or response")]
    NotRpc,
    #[error("is over the limit of 128 MiB")]
    TooLarge,
    #[error("is a batch over the limit of 1,024 messages")]
    TooManyMessages,
}

impl Incoming {
    /// Reads an HTTP body, which may span lines. Its line ends become spaces, because in JSON they mean no more than
    /// that, and on a pipe they would end the message.
    pub fn parse_body(mut bytes: Vec<u8>) -> Self {
        for byte in &mut bytes {
            if matches!(byte, b'\n' | b'\r') {
                *byte = b' ';
            }
        }
        Self::parse(bytes)
    }

    pub fn parse(bytes: Vec<u8>) -> Self {
        let line = text::of_bytes(bytes);
        if line.trim_start().starts_with('[')
            && let Some(items) = Json::parse(&line).and_then(Json::items)
        {
            let items: Vec<_> = items.take(limits::BATCH_MESSAGES + 1).collect();
            if items.len() > limits::BATCH_MESSAGES {
                return Self::One(Message::Broken { id: None, has_method: false, fault: Fault::TooManyMessages });
            }
            let batch: Vec<_> = items.iter().map(|item| Message::parse(item.as_str().to_owned())).collect();
            if !batch.is_empty() {
                return Self::Batch(batch);
            }
        }
        Self::One(Message::parse(line))
    }

    pub fn message_count(&self) -> usize {
        match self {
            Self::One(_) => 1,
            Self::Batch(messages) => messages.len(),
        }
    }

    /// Returns whether this is one response, and so nothing that its sender has started by itself.
    pub fn is_response(&self) -> bool {
        matches!(self, Self::One(Message::Response { .. }))
    }
}

impl IntoIterator for Incoming {
    type Item = Message;
    type IntoIter = std::iter::Chain<std::option::IntoIter<Message>, std::vec::IntoIter<Message>>;

    fn into_iter(self) -> Self::IntoIter {
        match self {
            Self::One(message) => Some(message).into_iter().chain(Vec::new()),
            Self::Batch(messages) => None.into_iter().chain(messages),
        }
    }
}

impl Message {
    fn parse(line: String) -> Self {
        let Some(object) = Json::parse(&line).filter(|value| value.is_object()) else {
            return Self::parse_damaged(&line);
        };
        // A line may have millions of members, so only those of JSON-RPC are kept.
        let mut members = Object::default();
        let mut has_other_keys = false;
        for (key, value) in object.entries() {
            match RPC_KEYS.iter().find(|known| **known == key) {
                Some(known) => members.set(known, value),
                None => has_other_keys = true,
            }
        }
        let id = members.get("id");
        let span_of = |value: Json| value.span_in(&line);

        // The method decides first: a request from the other side may reuse an id that we are waiting for.
        if let Some(method) = members.string("method").map(String::from) {
            if id.is_some_and(|id| !is_id(id)) {
                return Self::Broken { id: None, has_method: true, fault: Fault::NotRpc };
            }
            let id = id.map(Json::to_buf);
            let params = match members.get("params").map(span_of) {
                Some(span) => JsonBuf::cut_from(line, span),
                None => JsonBuf::empty_object(),
            };
            return match id {
                Some(id) => Self::Request { id, method, params },
                None => Self::Notification { method, params },
            };
        }
        // A structured log line may have an `id`, and an `error` or a `result`, of its own.
        let says_jsonrpc = members.get("jsonrpc").is_some();
        let id = id.filter(|_| says_jsonrpc || !has_other_keys);
        let error = members.get("error").filter(|error| error.is_object() || says_jsonrpc && !error.is_null());
        // Since revision 2025-11-25, an error that cannot name its request leaves the id out.
        let id = id.or((says_jsonrpc && error.is_some()).then_some(Json::NULL));
        match (id.map(Json::to_buf), error.map(span_of), members.get("result").map(span_of)) {
            (Some(id), Some(error), _) => Self::Response { id, outcome: Err(RpcError(JsonBuf::cut_from(line, error))) },
            (Some(id), None, Some(result)) => Self::Response { id, outcome: Ok(JsonBuf::cut_from(line, result)) },
            (id, ..) => Self::Broken {
                id: id.filter(|id| says_jsonrpc && is_id(id.as_json())),
                has_method: members.get("method").is_some(),
                fault: Fault::NotRpc,
            },
        }
    }

    fn parse_damaged(line: &str) -> Self {
        const NOISE: Message = Message::Broken { id: None, has_method: false, fault: Fault::NotJson };
        if Json::parse(line).is_some() {
            return Self::Broken { id: None, has_method: false, fault: Fault::NotRpc };
        }
        // A byte order mark, or output printed without a line end, may stand before a whole message.
        let (before, rest) = line.split_at(line.find('{').unwrap_or_default());
        let before = before.trim_start_matches('\u{feff}').trim();
        if rest.len() < line.len() && Json::parse(rest).is_some() {
            let message = Self::parse(rest.to_owned());
            // An MCP reply always holds an object. Anything else after text is more likely a log of the traffic.
            let is_reply = match &message {
                Self::Response { outcome: Ok(value) | Err(RpcError(value)), .. } => {
                    value.as_json().is_object() && rest.contains("\"jsonrpc\"")
                }
                _ => false,
            };
            return if before.is_empty() || is_reply { message } else { NOISE };
        }
        // Logs often quote a message cut short. A batch is the only message that starts with anything else.
        if !before.is_empty() && before != "[" {
            return NOISE;
        }
        let mut scanner = IdScanner::default();
        scanner.feed(line.as_bytes());
        Self::broken(scanner, Fault::NotJson)
    }

    pub(super) fn broken(scanner: IdScanner, fault: Fault) -> Self {
        let id = if scanner.is_rpc { scanner.id } else { None };
        Self::Broken { id, has_method: scanner.has_method, fault }
    }
}

pub(super) fn is_id(value: Json) -> bool {
    value.is_string() || value.is_number()
}

/// Builds the whole line in one buffer, with room for its line end.
pub(super) fn request(id: u64, method: &str, params: &Object) -> JsonBuf {
    const FRAME_BYTES: usize = 64;
    let params_bytes: usize = params.iter().map(|(key, value)| key.len() + value.byte_len() + 4).sum();
    let mut line = String::with_capacity(FRAME_BYTES + method.len() + params_bytes);
    line.extend([r#"{"jsonrpc":"2.0","id":"#, itoa::Buffer::new().format(id), r#","method":"#]);
    json::push_quoted(&mut line, method);
    line.push_str(r#","params":{"#);
    params.write_members(&mut line);
    line.push_str("}}");
    JsonBuf::assembled(line)
}

pub fn notification(method: &str, params: Json) -> JsonBuf {
    JsonBuf::assembled(format!(r#"{{"jsonrpc":"2.0","method":{},"params":{params}}}"#, json::quote(method)))
}

/// Builds the message around the payload where it lies, because that may be large.
pub fn response(id: Json, outcome: Outcome) -> JsonBuf {
    let (key, payload) = match outcome {
        Ok(result) => (r#","result":"#, result),
        Err(RpcError(error)) => (r#","error":"#, error),
    };
    let head = [r#"{"jsonrpc":"2.0","id":"#, id.as_str(), key].concat();
    let mut line = payload.into_string();
    line.reserve_exact(head.len() + "}\n".len());
    line.insert_str(0, &head);
    line.push('}');
    JsonBuf::assembled(line)
}

/// Returns a string that a request must have.
pub fn required_string(params: &Object, key: &str) -> Result<String, RpcError> {
    params.string(key).map(String::from).ok_or_else(|| missing_param(key))
}

pub fn missing_param(key: &str) -> RpcError {
    RpcError::invalid_params(format_args!("The request needs a {key}."))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn parse(line: &str) -> Message {
        Message::parse(line.to_owned())
    }

    #[test]
    fn a_method_makes_a_request_whatever_the_id() {
        let request = Message::Request { id: 1.into(), method: "ping".into(), params: JsonBuf::empty_object() };
        assert_eq!(parse(r#"{"id":1,"method":"ping"}"#), request);
        assert_eq!(parse("\u{feff}{\"id\":1,\"method\":\"ping\"}\r"), request);
    }

    #[test]
    fn a_reply_is_found_behind_output_that_had_no_line_end() {
        let reply = Message::Response { id: 2.into(), outcome: Ok(JsonBuf::empty_object()) };
        assert_eq!(parse(r#"loading...{"jsonrpc":"2.0","id":2,"result":{}}"#), reply);
    }

    #[test]
    fn an_id_of_ours_may_come_back_as_text_or_as_a_float() {
        let own = |id: &str| super::super::peer::own_id(Json::parse(id).unwrap());
        assert_eq!(["5", r#""5""#, "5.0", "5.5"].map(own), [Some(5), Some(5), Some(5), None]);
    }

    #[test]
    fn log_lines_do_not_pass_for_replies() {
        for line in [
            r#"{"level":"info","id":2}"#,
            r#"{"level":"warn","id":2,"error":"disk"}"#,
            r#"{"level":"info","id":2,"result":"ok"}"#,
            r#"{"level":"warn","id":2,"error":{"message":"retrying"}}"#,
            r#"send {"jsonrpc":"2.0","id":2,"result":{"con..."#,
            r#"upstream said: {"jsonrpc":"2.0","id":2,"result":"0x10"}"#,
            r#"got {"jsonrpc":"2.0","id":2,"method":"tools/call"}"#,
        ] {
            assert!(matches!(parse(line), Message::Broken { id: None, .. }), "{line}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn any_bytes_give_an_id_that_can_be_sent_back(
            text in r#"([{}\[\]",:\\ 1é-]|"id":|"method":|"result":|"jsonrpc":){0,30}"#, noise in any::<Vec<u8>>()
        ) {
            for bytes in [text.into_bytes(), noise] {
                if let Incoming::One(Message::Request { id, .. } | Message::Broken { id: Some(id), .. }) = Incoming::parse(bytes) {
                    prop_assert!(Json::parse(id.as_str()).is_some_and(is_id));
                }
            }
        }

        #[test]
        fn a_payload_survives_the_round_trip(text in any::<String>(), number in r"-?[1-9][0-9]{0,30}(\.[0-9]{1,5})?") {
            let payload = JsonBuf::assembled(format!("{{\"b\": {number} ,\"a\":{}}}", json::quote(&text)));
            let id = json::quote("x");
            let line = response(id.as_json(), Ok(payload.clone()));
            prop_assert_eq!(parse(line.as_str()), Message::Response { id, outcome: Ok(payload) });
        }
    }
}
