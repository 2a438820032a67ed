//! Applies a changed config file.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tool_guardian_engine::config::{Config, Launch};
use tool_guardian_engine::diagnostics;

use super::{HttpServer, access};

/// Polling works on every file system, and however an editor replaces the file.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct ConfigFile {
    path: Option<PathBuf>,
    seen: Option<Vec<u8>>,
}

impl ConfigFile {
    pub(super) fn read(path: Option<PathBuf>) -> Self {
        Self { seen: path.as_ref().and_then(|path| std::fs::read(path).ok()), path }
    }

    pub(super) async fn follow(mut self, server: Arc<HttpServer>, load: impl Fn() -> Config) {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let now = Self::read(self.path);
            if now.seen != self.seen {
                apply(&server, load());
            }
            self = now;
        }
    }
}

fn apply(server: &HttpServer, config: Config) {
    if let Some(cause) = objection(server, &config) {
        return diagnostics::error(format_args!("the config has changed, and the old one stays: {cause}"));
    }
    for warning in config.notes.iter().filter(|note| note.is_warning()) {
        diagnostics::note(warning);
    }
    server.router.reconfigure(config);
    diagnostics::note("the changed config is in use");
}

/// A mistake in an edit must not take away what works.
fn objection(server: &HttpServer, config: &Config) -> Option<String> {
    if let Some(error) = &config.error {
        return Some(error.to_string());
    }
    let status = server.router.surface().engine().status();
    for entry in &config.servers {
        if let Launch::Invalid(mistake) = &entry.launch
            && status.servers.iter().any(|running| running.name == entry.name && running.listing.is_some())
        {
            return Some(format!("server {}: {mistake}", entry.name));
        }
    }
    access::check_exposure(server.is_on_loopback, &config.settings.http).err().map(|error| error.to_string())
}
