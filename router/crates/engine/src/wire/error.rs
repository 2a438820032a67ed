//! The error object of a JSON-RPC response.

use std::fmt;

use serde_json::{Value, json};
use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_core::text;

/// An error is kept as its peer wrote it, so that it can be passed on with its own code and data.
#[derive(Clone, Debug, PartialEq)]
pub struct RpcError(pub JsonBuf);

impl RpcError {
    pub const PARSE_ERROR: i32 = -32700;
    pub const INVALID_REQUEST: i32 = -32600;
    pub const METHOD_NOT_FOUND: i32 = -32601;
    pub const INVALID_PARAMS: i32 = -32602;
    pub const INTERNAL_ERROR: i32 = -32603;
    /// Revision 2026-07-28 replaces this code with [`Self::INVALID_PARAMS`].
    pub const RESOURCE_NOT_FOUND: i32 = -32002;
    /// The user must first open a URL. Only revision 2025-11-25 has this code.
    pub const URL_REQUIRED: i32 = -32042;
    pub const HEADER_MISMATCH: i32 = -32020;
    pub const MISSING_CAPABILITY: i32 = -32021;
    pub const UNSUPPORTED_VERSION: i32 = -32022;

    pub fn new(code: i32, message: impl fmt::Display) -> Self {
        Self(json!({"code": code, "message": message.to_string()}).into())
    }

    pub fn with_data(code: i32, message: &str, data: Value) -> Self {
        Self(json!({"code": code, "message": message, "data": data}).into())
    }

    pub fn invalid_params(message: impl fmt::Display) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(Self::INTERNAL_ERROR, message)
    }

    pub fn unknown_method(method: &str) -> Self {
        Self::new(Self::METHOD_NOT_FOUND, format_args!("Method not found: {}", text::clip(method, 100)))
    }

    pub fn code(&self) -> Option<i32> {
        self.0.as_json().get("code")?.as_str().parse().ok()
    }

    pub fn data(&self) -> Option<Json<'_>> {
        self.0.as_json().get("data").filter(|data| !data.is_null())
    }
}

/// Shows the message, then the code, and then the data on a line of its own.
impl fmt::Display for RpcError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let members = self.0.as_json().members();
        formatter.write_str(members.string("message").as_deref().unwrap_or(self.0.as_str()))?;
        if let Some(code) = members.get("code") {
            write!(formatter, " (code {code})")?;
        }
        match self.data() {
            Some(data) => write!(formatter, "\n{data}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for RpcError {}
