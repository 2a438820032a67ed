//! What all clients of one router share: the servers, the tools shown for them, and the limit on requests in flight.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{Semaphore, watch};

use super::bridge::Bridge;
use super::parking::Parking;
use crate::backend::{Audience, Fleet};
use crate::config::Config;
use crate::store::call_log::CallLog;
use crate::surface::Surface;
use crate::{diagnostics, limits};

/// Servers that come up together cause one `list_changed`, since each one empties the host's prompt cache.
const CHANGE_DEBOUNCE: Duration = Duration::from_millis(100);

pub(super) struct Hub {
    pub(super) audience: Arc<Audience>,
    pub(super) log: CallLog,
    pub(super) places: Arc<Semaphore>,
    pub(super) parking: Parking,
    /// Set only for the DeepSeek Harness bundle.
    pub(super) bridge: OnceLock<Bridge>,
    /// Ticks when the tools may have changed.
    pub(super) ticks: watch::Sender<()>,
    surface: watch::Sender<Arc<Surface>>,
}

impl Hub {
    pub(super) fn start(config: Config, audience: Audience) -> Arc<Self> {
        let audience = Arc::new(audience);
        let fleet = Fleet::start(config.servers, &config.settings, audience.clone());
        let hub = Arc::new(Self {
            audience,
            log: CallLog::new(config.settings.call_log.clone()),
            places: Arc::new(Semaphore::new(limits::CALLS_IN_FLIGHT)),
            parking: Parking::default(),
            bridge: OnceLock::new(),
            ticks: watch::Sender::default(),
            surface: watch::Sender::new(Arc::new(Surface::new(
                fleet,
                config.settings,
                config.error.map(|error| error.to_string()),
            ))),
        });
        tokio::spawn(warn_of_idle_rules(hub.surface()));
        tokio::spawn(hub.clone().follow_catalogue());
        hub
    }

    pub(super) fn surface(&self) -> Arc<Surface> {
        self.surface.borrow().clone()
    }

    /// Requests in flight finish under the config that they began with.
    pub(super) fn reconfigure(&self, config: Config) {
        config.settings.policy.rate.go_on_from(&self.surface().settings.policy.rate);
        let fleet = self.surface().fleet.succeeded_by(config.servers, &config.settings);
        self.log.write_to(config.settings.call_log.clone());
        let error = config.error.map(|error| error.to_string());
        self.surface.send_replace(Arc::new(Surface::new(fleet, config.settings, error)));
        tokio::spawn(warn_of_idle_rules(self.surface()));
    }

    /// Returns once no request is in flight.
    pub(super) async fn idle(&self) {
        let _ = self.places.acquire_many(limits::CALLS_IN_FLIGHT as u32).await;
    }

    async fn follow_catalogue(self: Arc<Self>) {
        loop {
            tokio::time::sleep(CHANGE_DEBOUNCE).await;
            let (surface, mut configs) = (self.surface(), self.surface.subscribe());
            let mut catalogues = surface.fleet.catalogue_changes();
            self.ticks.send_replace(());
            tokio::select! {
                () = async { surface.prepare_search().await; std::future::pending().await } => {}
                _ = catalogues.changed() => {}
                _ = configs.changed() => {}
            }
        }
    }
}

async fn warn_of_idle_rules(surface: Arc<Surface>) {
    surface.fleet.all_started().await;
    let catalogue = surface.fleet.catalogue();
    if catalogue.servers.iter().all(|server| server.listing.is_some()) {
        surface.settings.policy.idle_rules(&catalogue).iter().for_each(diagnostics::warn);
    }
}
