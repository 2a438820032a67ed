//! Masks a server's secrets in its JSON-RPC errors, which may repeat its arguments or the credentials that it was sent.

use tool_guardian_core::json::{self, Json};
use tool_guardian_core::text;

use crate::wire::RpcError;
use crate::wire::message::Message;

/// Masking takes time, so a larger error is cut.
const MOST_ERROR_BYTES: usize = 256 * 1024;

/// Any message but an error passes as it is.
pub(super) fn mask(message: Message, masked: &dyn Fn(&str) -> String) -> Message {
    match message {
        Message::Response { id, outcome: Err(error) } => {
            Message::Response { id, outcome: Err(mask_error(&error, masked)) }
        }
        other => other,
    }
}

/// Masks inside strings only, so that the error stays JSON.
fn mask_error(RpcError(original): &RpcError, masked: &dyn Fn(&str) -> String) -> RpcError {
    if original.byte_len() > MOST_ERROR_BYTES {
        let error = RpcError(original.clone());
        let start = masked(text::prefix(&error.to_string(), MOST_ERROR_BYTES));
        return RpcError::new(
            error.code().unwrap_or(RpcError::INTERNAL_ERROR),
            text::clip(&start, MOST_ERROR_BYTES / 2),
        );
    }
    let mut error = original.clone();
    let strings: Vec<_> = original.as_json().all_strings().collect();
    for (literal, _) in strings.into_iter().rev() {
        let text = literal.string().unwrap_or_default();
        let shown = masked(&text);
        if shown != text {
            error.replace(literal.span_in(original.as_str()), json::quote(&shown).as_json());
        }
    }
    // A secret that is still there is a number.
    if error.as_json().get("data").is_some_and(|data| masked(data.as_str()) != data.as_str()) {
        error.set("data", Json::literal(r#""***""#));
    }
    RpcError(error)
}
