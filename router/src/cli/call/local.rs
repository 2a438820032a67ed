//! An engine of the command's own, with only the server that it needs.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_core::text;
use tool_guardian_engine::Engine;
use tool_guardian_engine::backend::ServerErrorKind;
use tool_guardian_engine::clients::{ClientCapabilities, Clients, Requester};
use tool_guardian_engine::config::{Config, Mode};
use tool_guardian_engine::status::ServerStatus;
use tool_guardian_engine::wire::Outcome;
use tool_guardian_surface::{ClientState, Surface};

use super::Failure;
use crate::cli::terminal;
use crate::front::catalogue_request::{self, Inventory};

pub(super) struct LocalRouter(Surface);

/// It can ask the user if there is a terminal.
struct Shell(Option<ClientCapabilities>);

impl LocalRouter {
    /// `name` is in the form `server` or `server.tool`.
    pub(super) fn start(mut config: Config, name: Option<&str>) -> Result<Self, Failure> {
        if let Some(name) = name {
            let Some(position) = catalogue_request::server_in(&config.server_names(), name) else {
                let known = text::list_within(config.servers.iter().map(|server| &server.name), 2_000);
                return Err(Failure(format!("{name} names no server. Write SERVER.TOOL, with one of: {known}")));
            };
            config.servers = vec![config.servers.swap_remove(position)];
        }
        for server in &mut config.servers {
            server.keep_running();
        }
        // The state file describes the router that a client runs, with all its servers.
        config.settings.state = None;
        (config.settings.mode, config.settings.hints) = (Mode::Router, false);
        Ok(Self(Surface::new(Engine::start(config, Arc::new(Clients::none())))))
    }

    pub(super) async fn inventory(&self) -> Inventory {
        self.0.engine().servers().wait_until_started().await;
        let status = self.0.engine().status();
        let failure = |server: &ServerStatus| match server.state.error().filter(|_| server.state.is_failed())? {
            error if error.kind == ServerErrorKind::InvalidEntry => {
                Some(format!("{} did not start. {error}", server.name))
            }
            // The engine has printed any other cause already.
            _ => Some(format!("{} did not start", server.name)),
        };
        let failures = status.servers.iter().map(failure);
        Inventory { failures: failures.collect(), catalogue: status.catalogue }
    }

    pub(super) async fn call(&self, tool: &str, arguments: Json<'_>) -> Result<JsonBuf, Failure> {
        let client = ClientState::new(self.0.engine().log().only_session());
        let shell = Shell(terminal::is_someone_to_ask().then(ClientCapabilities::only_forms));
        self.0.call(tool, arguments, &client, Arc::new(shell)).await.map_err(|error| Failure(error.to_string()))
    }

    pub(super) async fn stop(&self) {
        self.0.engine().stop().await;
    }
}

impl Requester for Shell {
    fn capabilities(&self) -> Option<&ClientCapabilities> {
        self.0.as_ref()
    }

    fn ask<'a>(&'a self, _method: &'a str, params: Json<'a>) -> BoxFuture<'a, Outcome> {
        Box::pin(async move { Ok(super::answer_at_terminal(params).await) })
    }

    fn is_program(&self) -> bool {
        true
    }
}
