//! Applies a changed config file.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{Server, guard};
use crate::config::{Config, Launch};
use crate::diagnostics;

/// Looking works on every file system, and however an editor replaces the file.
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub(super) fn follow(
    server: Arc<Server>,
    path: Option<PathBuf>,
    load: impl Fn() -> Config,
) -> impl Future<Output = ()> {
    let content = move || std::fs::read(path.as_ref()?).ok();
    let mut seen = content();
    async move {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let now = content();
            if std::mem::replace(&mut seen, now) == seen {
                continue;
            }
            let config = load();
            match objection(&server, &config) {
                Some(cause) => {
                    diagnostics::note(format_args!("error: the config has changed, and the old one stays: {cause}"))
                }
                None => {
                    config.notes.iter().filter(|note| note.starts_with("warning")).for_each(diagnostics::note);
                    server.hub.reconfigure(config);
                    diagnostics::note("the changed config is in use");
                }
            }
        }
    }
}

fn objection(server: &Server, config: &Config) -> Option<String> {
    let catalogue = server.hub.surface().fleet.catalogue();
    let works = |name: &str| catalogue.servers.iter().any(|known| known.name == name && known.listing.is_some());
    let spoilt = config.servers.iter().find_map(|entry| match &entry.launch {
        Launch::Invalid(cause) if works(&entry.name) => Some(format!("server {}: {cause}", entry.name)),
        _ => None,
    });
    let exposed = guard::check_exposure(server.is_on_loopback, &config.settings.http).err();
    config.error.as_ref().map(ToString::to_string).or(spoilt).or(exposed)
}
