//! Whoever is behind one request to a server.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tool_guardian_core::json::{Json, JsonBuf, Object};

use super::{ClientCapabilities, LogLevel};
use crate::wire::{Outcome, RpcError};

/// The members with which a request answers a server's input-required result. A first request has none.
pub type Continuation = [(&'static str, JsonBuf)];

/// The defaults describe a requester that offers nothing and wants to hear nothing.
pub trait Requester: Send + Sync {
    /// This is the same for all requests of one client. It decides who gets a question that names no call.
    fn client_id(&self) -> u64 {
        0
    }

    fn capabilities(&self) -> Option<&ClientCapabilities> {
        None
    }

    /// Returns the `_meta` that goes on to the server.
    fn meta(&self) -> Object<'_> {
        Object::default()
    }

    fn log_level(&self) -> Option<LogLevel> {
        None
    }

    /// Returns `Some` if the requester takes input-required results itself, as revision 2026-07-28 has it.
    fn continuation(&self) -> Option<&Continuation> {
        None
    }

    /// Puts a server's request to the client. It is called only for what [`Self::capabilities`] allows.
    fn ask<'a>(&'a self, method: &'a str, _params: Json<'a>) -> BoxFuture<'a, Outcome> {
        Box::pin(std::future::ready(Err(RpcError::unknown_method(method))))
    }

    /// Takes a server's progress, log message or other notification about this request.
    fn notify(&self, _method: &str, _params: Json) {}

    /// Returns whether a program reads the result, so that it must come whole. Only a failed one may get a note added.
    fn is_program(&self) -> bool {
        false
    }

    /// Returns whether the client has itself asked the user about this request, knowing that it calls this tool. It
    /// sends such a request only after a yes.
    fn has_asked_user(&self, _server: &str, _tool: &str) -> bool {
        false
    }

    /// Returns the requester for the listings that the router needs on the way to this request.
    fn for_side_request(&self) -> Arc<dyn Requester> {
        Arc::new(Unattended)
    }

    fn can_answer(&self, method: &str) -> bool {
        self.capabilities().is_some_and(|capabilities| capabilities.allows(method))
    }

    fn can_show_url(&self) -> bool {
        self.capabilities().is_some_and(ClientCapabilities::shows_urls)
    }

    fn shows_apps(&self) -> bool {
        self.capabilities().is_some_and(ClientCapabilities::shows_apps)
    }
}

/// The requester for a call that no MCP client stands behind.
pub struct Unattended;

impl Requester for Unattended {}
