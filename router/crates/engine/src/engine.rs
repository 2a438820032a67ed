//! The engine under one config.

use std::sync::{Arc, Mutex};

use tool_guardian_core::catalogue::Catalogue;

use crate::backend::{self, ConfiguredTransport, ServerSet, Transport};
use crate::call::{self, CallContext, CallError, CallRequest, Enforcer, RefusedOnce, ToolOutput, admission};
use crate::clients::Clients;
use crate::config::{Config, ConfigError, Settings};
use crate::resources::Resources;
use crate::search::Search;
use crate::status::Status;
use crate::store::call_log::CallLog;

/// Owns the servers, the policy's state and the call log. [`Engine::invoke`] is the only way to a server's tool, so
/// every caller gets the same repair, policy and logging.
///
/// It must be started and used inside a Tokio runtime.
pub struct Engine {
    settings: Arc<Settings>,
    config_error: Option<ConfigError>,
    servers: Arc<ServerSet>,
    enforcer: Enforcer,
    resources: Resources,
    refused_once: Arc<Mutex<RefusedOnce>>,
    search: Search,
    log: CallLog,
}

impl Engine {
    /// Returns at once, while the servers start in the background.
    pub fn start(config: Config, clients: Arc<Clients>) -> Self {
        Self::start_with_transport(Arc::new(ConfiguredTransport), config, clients)
    }

    pub(crate) fn start_with_transport(transport: Arc<dyn Transport>, config: Config, clients: Arc<Clients>) -> Self {
        let Config { servers, settings, error, .. } = config;
        let filter = admission::filter(&settings);
        let servers = ServerSet::start(servers, &settings, filter, clients, transport);
        let enforcer = Enforcer::new(&settings);
        let log = CallLog::new(settings.call_log.clone());
        Self::assemble(settings, error, servers, enforcer, log)
    }

    /// Returns the engine for a changed config. Servers whose entries are unchanged run on, and so do the counts of
    /// the rate limits. Calls in flight finish under the old config.
    pub fn reconfigured(&self, config: Config) -> Self {
        let Config { servers, settings, error, .. } = config;
        let servers = self.servers.reconfigured(servers, &settings, admission::filter(&settings));
        let enforcer = self.enforcer.reconfigured(&settings);
        self.log.write_to(settings.call_log.clone());
        Self {
            refused_once: self.refused_once.clone(),
            ..Self::assemble(settings, error, servers, enforcer, self.log.clone())
        }
    }

    fn assemble(
        settings: Settings,
        config_error: Option<ConfigError>,
        servers: ServerSet,
        enforcer: Enforcer,
        log: CallLog,
    ) -> Self {
        let servers = Arc::new(servers);
        Self {
            resources: Resources::new(servers.clone()),
            refused_once: Arc::default(),
            search: Search::new(servers.clone(), &settings),
            settings: Arc::new(settings),
            config_error,
            servers,
            enforcer,
            log,
        }
    }

    /// Finds the tool, repairs and validates the arguments, applies the policy, and sends the call at most once. The
    /// result comes back whole. Dropping the future cancels the call.
    pub async fn invoke(&self, request: CallRequest, context: &mut CallContext<'_>) -> Result<ToolOutput, CallError> {
        let pipeline = call::Pipeline {
            servers: &self.servers,
            settings: &self.settings,
            enforcer: &self.enforcer,
            resources: &self.resources,
            refused_once: &self.refused_once,
        };
        pipeline.run(request, context).await
    }

    /// Returns how the servers and their calls stand now.
    pub fn status(&self) -> Status {
        let catalogue = self.catalogue();
        Status { servers: self.servers.statuses(&catalogue), catalogue, calls: self.log.totals() }
    }

    /// Returns once every server's processes have ended.
    pub async fn stop(&self) {
        self.servers.stop().await;
    }

    /// Returns the tools that the policy allows, as they are known now.
    pub fn catalogue(&self) -> Arc<Catalogue> {
        self.servers.catalogue()
    }

    /// Returns the servers with the tools that they had last time, and starts none.
    pub fn cached_catalogue(config: &Config) -> Catalogue {
        let filter = admission::filter(&config.settings);
        let servers = config.servers.iter().map(|server| {
            let listing = backend::cached_listing(server, &config.settings);
            server.catalogue_entry(listing.map(|listing| filter(&server.name, &listing)))
        });
        Catalogue { servers: servers.collect() }
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    /// Returns why there are no servers, if the config could not be used.
    pub fn config_error(&self) -> Option<&ConfigError> {
        self.config_error.as_ref()
    }

    pub fn servers(&self) -> &ServerSet {
        &self.servers
    }

    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    pub fn search(&self) -> &Search {
        &self.search
    }

    pub fn log(&self) -> &CallLog {
        &self.log
    }
}
