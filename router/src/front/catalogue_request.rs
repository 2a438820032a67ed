//! The request with which `tools` and `call` learn a running router's servers and tools, whatever its mode. It is no
//! stable interface.

use std::sync::Arc;

use serde_json::json;
use tool_guardian_core::catalogue::{Catalogue, Listing, Server, names};
use tool_guardian_core::json::{Json, JsonBuf, Object};
use tool_guardian_engine::Engine;
use tool_guardian_engine::status::Status;

pub(crate) const CATALOGUE_METHOD: &str = "tool-guardian/catalogue";

/// The tools that the policy allows, and why a server does not run.
pub(crate) struct Inventory {
    pub(crate) catalogue: Arc<Catalogue>,
    /// There is one for each server.
    pub(crate) failures: Vec<Option<String>>,
}

/// With a `name` in the form `server` or `server.tool`, it waits for that server alone.
pub(super) async fn answer(engine: &Engine, params: &Object<'_>) -> JsonBuf {
    let server = params.string("name").and_then(|name| server_in(&engine.catalogue(), &name));
    engine.servers().wait_until_current(server).await;
    Inventory::of(engine.status()).to_json()
}

/// Returns the server that a name in the form `server` or `server.tool` stands for.
pub(crate) fn server_in(catalogue: &Catalogue, name: &str) -> Option<usize> {
    names::find_server(catalogue, name).ok().or_else(|| Some(names::qualifying_server(catalogue, name)?.0))
}

impl Inventory {
    fn of(status: Status) -> Self {
        let failures = status.servers.iter().map(|server| {
            server.state.is_failed().then(|| {
                let cause = server.state.error().map(ToString::to_string).unwrap_or_default();
                format!("{} is {}. {cause}", server.name, server.state.label())
            })
        });
        Self { failures: failures.collect(), catalogue: status.catalogue }
    }

    pub(crate) fn of_json(answer: Json) -> Self {
        let (mut catalogue, mut failures) = (Catalogue::default(), Vec::new());
        for server in answer.get("servers").and_then(Json::items).into_iter().flatten().map(Json::members) {
            let mut listing = Listing::new(None);
            listing.extend(server.get("tools").and_then(Json::items).into_iter().flatten());
            let name = server.string("name").unwrap_or_default().into_owned();
            catalogue.servers.push(Server {
                name,
                description: None,
                hints: Vec::new(),
                listing: Some(listing.into()),
            });
            failures.push(server.string("failure").map(String::from));
        }
        Self { catalogue: Arc::new(catalogue), failures }
    }

    fn to_json(&self) -> JsonBuf {
        let mut servers = Vec::new();
        for (server, failure) in self.catalogue.servers.iter().zip(&self.failures) {
            let mut entry = JsonBuf::from(json!({"name": server.name, "failure": failure}));
            entry.set("tools", JsonBuf::array(server.tools().iter().map(|tool| tool.definition.as_json())).as_json());
            servers.push(entry);
        }
        Object::from_iter([("servers", JsonBuf::array(servers.iter().map(JsonBuf::as_json)).as_json())]).to_json()
    }
}
