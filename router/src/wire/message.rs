//! JSON-RPC messages. Ids, parameters, results and errors are raw JSON text.

use super::salvage::Salvage;
use crate::json::{self, Object};

pub(crate) const PARSE_ERROR: i32 = -32700;
pub(crate) const INVALID_REQUEST: i32 = -32600;
pub(crate) const METHOD_NOT_FOUND: i32 = -32601;
pub(crate) const INVALID_PARAMS: i32 = -32602;
pub(crate) const INTERNAL_ERROR: i32 = -32603;

/// A raw `result`, or a raw `error` object.
pub(crate) type Outcome = Result<String, String>;

#[derive(Debug, PartialEq)]
pub(crate) enum Incoming {
    One(Message),
    /// Revision 2025-03-26 allows several messages in an array.
    Batch(Vec<Message>),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Message {
    Request { id: String, method: String, params: String },
    Notification { method: String, params: String },
    Response { id: String, outcome: Outcome },
    Broken { id: Option<String>, has_method: bool, fault: Fault },
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("is not valid JSON")]
    NotJson,
    #[error("is not a JSON-RPC request or response")]
    NotRpc,
    #[error("is over the limit of 128 MiB")]
    TooLarge,
}

impl Incoming {
    /// An HTTP body may span lines. In JSON a line end is only white space, and further on it would end the message.
    pub(crate) fn parse_body(mut bytes: Vec<u8>) -> Self {
        bytes.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
        Self::parse(bytes)
    }

    pub(crate) fn parse(bytes: Vec<u8>) -> Self {
        let line = crate::text::of_bytes(bytes);
        match line.trim_start().starts_with('[').then(|| json::items(&line)).flatten() {
            Some(items) if !items.is_empty() => {
                Self::Batch(items.into_iter().map(|item| Message::parse(item.to_owned())).collect())
            }
            _ => Self::One(Message::parse(line)),
        }
    }
}

impl Message {
    fn parse(line: String) -> Self {
        let Some(members) = Object::parse(&line) else { return Self::parse_damaged(&line) };
        let raw_id = members.get("id");
        let id = raw_id.filter(|id| is_id(id)).map(str::to_owned);
        let span = |key| members.get(key).map(|raw| json::span(&line, raw));

        // The method decides first: a request from the other side may reuse an id that we are waiting for.
        if let Some(method) = members.string("method").map(String::from) {
            if raw_id.is_some() && id.is_none() {
                return Self::Broken { id, has_method: true, fault: Fault::NotRpc };
            }
            let params = span("params").map_or_else(|| "{}".to_owned(), |range| json::carve(line, range));
            return match id {
                Some(id) => Self::Request { id, method, params },
                None => Self::Notification { method, params },
            };
        }
        let error = span("error").filter(|range| &line[range.clone()] != "null");
        let is_rpc = members.get("jsonrpc").is_some();
        let has_method = members.get("method").is_some();
        match (raw_id.map(str::to_owned), error, span("result")) {
            (Some(id), Some(error), _) if is_rpc || line[error.clone()].starts_with('{') => {
                Self::Response { id, outcome: Err(json::carve(line, error)) }
            }
            (Some(id), _, Some(result)) => Self::Response { id, outcome: Ok(json::carve(line, result)) },
            // A structured log line may have an `id` of its own.
            _ => Self::Broken { id: id.filter(|_| is_rpc), has_method, fault: Fault::NotRpc },
        }
    }

    fn parse_damaged(line: &str) -> Self {
        if json::validated(line).is_some() {
            return Self::Broken { id: None, has_method: false, fault: Fault::NotRpc };
        }
        // A byte order mark, or output printed without a line end, may stand before a whole message.
        if let Some((before, rest)) = line.find('{').map(|start| line.split_at(start))
            && Object::parse(rest).is_some()
        {
            let message = Self::parse(rest.to_owned());
            let is_reply = matches!(message, Self::Response { .. }) && rest.contains("\"jsonrpc\"");
            // Anything else there is more likely a server logging what it received.
            return if is_reply || before == "\u{feff}" {
                message
            } else {
                Self::Broken { id: None, has_method: false, fault: Fault::NotJson }
            };
        }
        let mut salvage = Salvage::default();
        salvage.feed(line.as_bytes());
        Self::broken(salvage, Fault::NotJson)
    }

    pub(super) fn broken(salvage: Salvage, fault: Fault) -> Self {
        Self::Broken { id: salvage.id.filter(|_| salvage.is_rpc), has_method: salvage.has_method, fault }
    }
}

pub(super) fn is_id(raw: &str) -> bool {
    raw.starts_with('"') || json::is_number(raw)
}

pub(super) fn request(id: u64, method: &str, params: &str) -> String {
    [r#"{"jsonrpc":"2.0","id":"#, &id.to_string(), r#","method":"#, &json::quote(method), r#","params":"#, params, "}"]
        .concat()
}

pub(crate) fn notification(method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":{},"params":{params}}}"#, json::quote(method))
}

/// Built around the payload where it lies, which may be large.
pub(crate) fn response(id: &str, outcome: Outcome) -> String {
    let (key, mut line) = match outcome {
        Ok(result) => (r#","result":"#, result),
        Err(error) => (r#","error":"#, error),
    };
    let head = [r#"{"jsonrpc":"2.0","id":"#, id, key].concat();
    line.reserve_exact(head.len() + "}\n".len());
    line.insert_str(0, &head);
    line + "}"
}

pub(crate) fn error(code: i32, message: &str) -> String {
    format!(r#"{{"code":{code},"message":{}}}"#, json::quote(message))
}

pub(crate) fn error_with(code: i32, message: &str, data: &serde_json::Value) -> String {
    serde_json::json!({"code": code, "message": message, "data": data}).to_string()
}

pub(crate) fn code_of(raw_error: &str) -> Option<i32> {
    Object::of_raw(raw_error)?.get("code")?.parse().ok()
}

pub(crate) fn unknown_method(method: &str) -> String {
    error(METHOD_NOT_FOUND, &format!("Method not found: {}", crate::text::clip(method, 100)))
}

/// A raw error object as a sentence, with its code and data.
pub(crate) fn describe_error(raw: &str) -> String {
    let Some(error) = Object::parse(raw) else { return raw.to_owned() };
    let mut text = error.string("message").map_or_else(|| raw.to_owned(), String::from);
    text.extend(error.get("code").map(|code| format!(" (code {code})")));
    text.extend(error.get("data").filter(|data| *data != "null").map(|data| format!("\n{data}")));
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    fn parse(line: &str) -> Message {
        Message::parse(line.to_owned())
    }

    #[test]
    fn a_method_makes_a_request_whatever_the_id() {
        let request = Message::Request { id: "1".into(), method: "ping".into(), params: "{}".into() };
        assert_eq!(parse(r#"{"id":1,"method":"ping"}"#), request);
        assert_eq!(parse("\u{feff}{\"id\":1,\"method\":\"ping\"}\r"), request);
    }

    #[test]
    fn a_reply_is_found_behind_output_that_had_no_line_end() {
        let reply = Message::Response { id: "2".into(), outcome: Ok("{}".into()) };
        assert_eq!(parse(r#"loading...{"jsonrpc":"2.0","id":2,"result":{}}"#), reply);
    }

    #[test]
    fn log_lines_do_not_pass_for_replies() {
        for line in [
            r#"{"level":"info","id":2}"#,
            r#"{"level":"warn","id":2,"error":"disk"}"#,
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
                    prop_assert!(json::validated(&id).is_some_and(is_id));
                }
            }
        }

        #[test]
        fn a_payload_survives_the_round_trip(text in any::<String>(), number in r"-?[1-9][0-9]{0,30}(\.[0-9]{1,5})?") {
            let payload = format!("{{\"b\": {number} ,\"a\":{}}}", json::quote(&text));
            let expected = Message::Response { id: "\"x\"".into(), outcome: Ok(payload.clone()) };
            prop_assert_eq!(parse(&response("\"x\"", Ok(payload))), expected);
        }
    }
}
