//! Each server's last catalogue, so that `tools/list` need not wait for it to start.

use std::path::PathBuf;

use crate::catalogue::Listing;
use crate::config::{Launch, ServerConfig, Settings};
use crate::json::{self, Object};
use crate::{diagnostics, text};

const VERSION: &str = "1";

#[derive(Clone)]
pub(crate) struct CacheEntry(PathBuf);

impl CacheEntry {
    /// Named by a digest of the command, so that a changed command misses and no secret is stored.
    pub(crate) fn of(server: &ServerConfig, settings: &Settings) -> Option<Self> {
        let identity = match &server.launch {
            Launch::Stdio(command) => {
                let cwd = command.cwd.as_ref().map(|cwd| cwd.to_string_lossy());
                serde_json::json!([server.name, command.program.to_string_lossy(), command.args, command.env, cwd])
            }
            Launch::Remote(remote) => {
                serde_json::json!([server.name, remote.url.as_str(), format!("{:?}", remote.headers)])
            }
            Launch::Invalid(_) => return None,
        };
        Some(Self(settings.cache_dir.as_ref()?.join(format!("{}.json", text::digest(&identity.to_string(), 24)))))
    }

    /// A missing or damaged entry is a miss.
    pub(crate) fn read(&self) -> Option<Listing> {
        let text = std::fs::read_to_string(&self.0).ok()?;
        let entry = Object::parse(&text).filter(|entry| entry.get("version") == Some(VERSION))?;
        let mut listing = Listing::new(entry.string("instructions").map(String::from));
        listing.traits = serde_json::from_str(entry.get("traits")?).ok()?;
        listing.extend(&json::items(entry.get("tools")?)?);
        Some(listing)
    }

    pub(crate) fn write(&self, listing: &Listing) {
        let tools: Vec<_> = listing.tools().iter().map(|tool| tool.definition.as_str()).collect();
        let instructions = listing.instructions.as_deref().map_or_else(|| "null".to_owned(), json::quote);
        let traits = serde_json::json!(listing.traits);
        let entry = format!(
            r#"{{"version":{VERSION},"traits":{traits},"instructions":{instructions},"tools":[{}]}}"#,
            tools.join(",")
        );
        if let Err(error) = crate::store::files::write_atomically(&self.0, entry.as_bytes()) {
            diagnostics::warn(format_args!(
                "cannot write {}: {error}; the next start will be slower",
                self.0.display()
            ));
        }
    }
}
