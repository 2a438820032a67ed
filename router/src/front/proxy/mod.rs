//! `tool-guardian proxy` stands between a client and its model server, and shows the model only the tools that fit.
//!
//! `routes` checks each request, and `upstream` sends it on. A chat request with tools takes a longer way: `request`
//! reads it with `offered` and `history`, `plan` chooses its tools, `exchange` sends it, and `reply` edits what comes back.
//! Only `routes`, `upstream` and `exchange` use the network.

mod api;
mod events;
mod exchange;
mod history;
mod id_marks;
mod offered;
mod plan;
mod reply;
mod request;
mod routes;
mod upstream;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use tool_guardian_core::json::Json;
use tool_guardian_engine::choosing::Meanings;
use tool_guardian_engine::clients::Clients;
use tool_guardian_engine::config::Settings;
use tool_guardian_engine::diagnostics;
use tool_guardian_engine::semantic::Semantic;
use tool_guardian_engine::tasks::lock;

use super::http;
use super::http::connections::{self, Connections};
use super::signals;
use api::Api;
use offered::OfferedTools;
pub(crate) use upstream::Upstream;

/// A client has a list of tools for each of its agents, and several clients may use one proxy.
const REMEMBERED_LISTS: usize = 8;

struct Proxy {
    upstream: Upstream,
    settings: Settings,
    budget: usize,
    meanings: Option<Arc<Meanings>>,
    /// Each request repeats its client's tools. This only saves indexing them again.
    recent_lists: Mutex<VecDeque<Arc<OfferedTools>>>,
}

pub(crate) async fn serve(typed_address: &str, upstream: Upstream, budget: usize, settings: Settings) -> Result<()> {
    // A panic's message may quote the user's words.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        diagnostics::error(format_args!("a fault in the proxy at {place}"));
    }));
    let terminated = signals::termination();
    let address = http::address(typed_address)
        .await
        .with_context(|| format!("--listen needs a port, such as 11435, not {typed_address}"))?;
    ensure!(
        address.ip().is_loopback(),
        "the proxy serves on loopback only, and {address} is not; give --listen a port alone"
    );
    ensure!(!upstream.is_at(address), "--upstream is the proxy's own address; give --listen another port");
    let listener = connections::bind(address)
        .with_context(|| format!("cannot listen on {address}; give --listen another port"))?;
    diagnostics::note(format_args!("listening on http://{}, in front of {upstream}", listener.local_addr()?));

    let meanings = settings.semantic.is_on.then(|| Arc::new(Meanings::new(Arc::new(Semantic::new(&settings)))));
    let proxy = Proxy { upstream, settings, budget, meanings, recent_lists: Mutex::default() };
    // A reply can take minutes, so a signal does not wait for those in flight.
    let mut connections = Connections::new(routes::all(Arc::new(proxy)), Arc::new(Clients::none()));
    tokio::select! {
        () = terminated => Ok(()),
        never = connections.accept_from(&listener) => match never {},
    }
}

impl Proxy {
    fn offered_tools(&self, api: Api, list: Json) -> Option<Arc<OfferedTools>> {
        if let Some(known) = lock(&self.recent_lists).iter().find(|known| known.is_of(api, list)) {
            return Some(known.clone());
        }
        let tools = Arc::new(OfferedTools::read(api, list, &self.settings.pinned, self.budget, self.meanings.clone())?);
        let mut recent = lock(&self.recent_lists);
        recent.push_front(tools.clone());
        recent.truncate(REMEMBERED_LISTS);
        Some(tools)
    }
}
