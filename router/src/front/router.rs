//! What all clients of one running router share: the current surface, and the limit on requests in flight.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tool_guardian_core::catalogue::Traits;
use tool_guardian_core::json::Object;
use tool_guardian_core::limits;
use tool_guardian_engine::clients::Clients;
use tool_guardian_engine::config::{Config, Environment, Mode};
use tool_guardian_engine::store::call_log::CallLog;
use tool_guardian_engine::wire::stateless;
use tool_guardian_engine::{Engine, diagnostics};
use tool_guardian_surface::{Surface, ToolLoading};

use super::suspended::SuspendedCalls;
use super::{process_limits, session};
use crate::client_habits::KnownHabits;

/// Servers that come up together cause only one `list_changed`, since each one empties the model's prompt cache.
const CHANGE_DEBOUNCE: Duration = Duration::from_millis(100);

type Surfaces = [Arc<Surface>; ToolLoading::ALL.len()];

pub(super) struct Router {
    pub(super) clients: Arc<Clients>,
    pub(super) log: CallLog,
    pub(super) suspended: SuspendedCalls,
    pub(super) known_habits: KnownHabits,
    /// There is one for each kind of client. A changed config replaces them, and the engine that they share.
    surfaces: watch::Sender<Surfaces>,
    tools_may_have_changed: watch::Sender<()>,
    request_permits: Arc<Semaphore>,
}

impl Router {
    pub(super) fn start(config: Config, clients: Clients) -> Arc<Self> {
        process_limits::prepare_for_serving();
        let clients = Arc::new(clients);
        let engine = Engine::start(config, clients.clone());
        let router = Arc::new(Self {
            clients,
            log: engine.log().clone(),
            suspended: SuspendedCalls::default(),
            known_habits: KnownHabits::of(&Environment::of_process()),
            surfaces: watch::Sender::new(for_each_client(&Surface::new(engine))),
            tools_may_have_changed: watch::Sender::default(),
            request_permits: Arc::new(Semaphore::new(limits::REQUESTS_IN_FLIGHT)),
        });
        tokio::spawn(warn_of_unmatched_rules(router.surface()));
        tokio::spawn(router.clone().follow_catalogue());
        router
    }

    pub(super) fn surface(&self) -> Arc<Surface> {
        self.surface_for(ToolLoading::default())
    }

    pub(super) fn surface_for(&self, loading: ToolLoading) -> Arc<Surface> {
        self.surfaces.borrow()[loading as usize].clone()
    }

    /// A request of revision 2026-07-28 names its client in its `_meta`.
    pub(super) fn surface_for_request(&self, meta: &Object) -> Arc<Surface> {
        self.surface_for(self.known_habits.of_client(&session::client_name(meta.get(stateless::CLIENT_KEY))).loading)
    }

    /// Requests in flight finish under the config that they began with.
    pub(super) fn reconfigure(&self, config: Config) {
        self.surfaces.send_replace(for_each_client(&self.surface().reconfigured(config)));
        tokio::spawn(warn_of_unmatched_rules(self.surface()));
    }

    /// Returns the capabilities to declare. Some clients add tools of their own for resources, so nothing is declared
    /// that all servers are known to lack.
    pub(super) fn capabilities(&self) -> Value {
        let status = self.surface().engine().status();
        let any_may_have = |has: fn(&Traits) -> bool| {
            status.servers.iter().any(|server| match &server.listing {
                Some(listing) => has(&listing.traits),
                None => !server.state.is_failed(),
            })
        };
        let all = [
            ("tools", json!({"listChanged": true}), true),
            ("resources", json!({"listChanged": true, "subscribe": true}), any_may_have(|traits| traits.resources)),
            ("prompts", json!({"listChanged": true}), any_may_have(|traits| traits.prompts)),
            ("completions", json!({}), any_may_have(|traits| traits.completions)),
            ("logging", json!({}), any_may_have(|traits| traits.logs)),
        ];
        let offered = all.into_iter().filter(|(.., is_offered)| *is_offered);
        offered.map(|(name, details, _)| (name.to_owned(), details)).collect::<Map<_, _>>().into()
    }

    pub(super) fn subscribe_to_tool_changes(&self) -> watch::Receiver<()> {
        self.tools_may_have_changed.subscribe()
    }

    /// Returns `None` if too many requests are in flight. The request counts until the permit is dropped.
    pub(super) fn admit_request(&self) -> Option<OwnedSemaphorePermit> {
        self.request_permits.clone().try_acquire_owned().ok()
    }

    pub(super) fn requests_in_flight(&self) -> usize {
        limits::REQUESTS_IN_FLIGHT - self.request_permits.available_permits()
    }

    pub(super) async fn wait_until_idle(&self) {
        let _ = self.request_permits.acquire_many(limits::REQUESTS_IN_FLIGHT as u32).await;
    }

    async fn follow_catalogue(self: Arc<Self>) {
        loop {
            tokio::time::sleep(CHANGE_DEBOUNCE).await;
            let surface = self.surface();
            let mut configs = self.surfaces.subscribe();
            let mut catalogues = surface.engine().servers().catalogue_changes();
            self.tools_may_have_changed.send_replace(());
            let prepare_search = async {
                if surface.settings().mode != Mode::Native {
                    surface.engine().search().prepare().await;
                }
                std::future::pending::<()>().await;
            };
            tokio::select! {
                () = prepare_search => {}
                _ = catalogues.changed() => {}
                _ = configs.changed() => {}
            }
        }
    }
}

fn for_each_client(surface: &Surface) -> Surfaces {
    ToolLoading::ALL.map(|loading| Arc::new(surface.for_loading(loading)))
}

/// A rule that matches nothing is probably misspelt. That can be said only if every server's tools are known.
async fn warn_of_unmatched_rules(surface: Arc<Surface>) {
    surface.engine().servers().wait_until_started().await;
    let catalogue = surface.engine().catalogue();
    if catalogue.servers.iter().all(|server| server.listing.is_some()) {
        for warning in surface.settings().unmatched_rules(&catalogue) {
            diagnostics::warn(warning);
        }
    }
}
