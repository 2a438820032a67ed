//! Keeps each server's last listing, so that `tools/list` need not wait for it to start.

use std::path::PathBuf;

use serde_json::json;
use tool_guardian_core::catalogue::Listing;
use tool_guardian_core::json::{Json, JsonBuf, Object};
use tool_guardian_core::text;

use crate::config::{Launch, ServerConfig, Settings};
use crate::diagnostics;
use crate::store::files;

const VERSION: &str = "1";

#[derive(Clone)]
pub(super) struct CacheFile {
    path: PathBuf,
    /// A digest of what else in the entry can change the tools. Release 0.9.0 stored none, and named its files without.
    rest_of_entry: String,
}

pub(super) struct Cached {
    pub(super) listing: Listing,
    /// This is `None` if the file does not say.
    pub(super) is_of_same_entry: Option<bool>,
}

pub(crate) fn cached_listing(server: &ServerConfig, settings: &Settings) -> Option<Listing> {
    Some(CacheFile::of(server, settings)?.read()?.listing)
}

impl CacheFile {
    /// The file is named by a digest of the command, so that a changed command misses and no secret is stored.
    pub(super) fn of(server: &ServerConfig, settings: &Settings) -> Option<Self> {
        let identity = match &server.launch {
            Launch::Stdio(command) => {
                let cwd = command.cwd.as_ref().map(|cwd| cwd.to_string_lossy());
                json!([server.name, command.program.to_string_lossy(), command.args, command.env, cwd])
            }
            Launch::Remote(remote) => json!([server.name, remote.url.as_str(), format!("{:?}", remote.headers)]),
            Launch::Invalid(_) => return None,
        };
        let path = settings.cache_dir.as_ref()?.join(format!("{}.json", text::digest(&identity.to_string(), 24)));
        Some(Self { path, rest_of_entry: text::digest(&server.launch.rest_of_entry().to_string(), 24) })
    }

    /// Returns the file beside this one that holds the shapes of the server's results.
    pub(super) fn for_shapes(&self) -> PathBuf {
        self.path.with_extension("shapes.json")
    }

    pub(super) fn for_last_run(&self) -> PathBuf {
        self.path.with_extension("last-run.json")
    }

    /// A missing or damaged file is a miss.
    pub(super) fn read(&self) -> Option<Cached> {
        let text = std::fs::read_to_string(&self.path).ok()?;
        let stored = Object::parse(&text).filter(|stored| stored.get("version").map(Json::as_str) == Some(VERSION))?;
        let mut listing = Listing::new(stored.string("instructions").map(String::from));
        listing.traits = serde_json::from_str(stored.get("traits")?.as_str()).ok()?;
        listing.extend(stored.get("tools")?.items()?);
        let is_of_same_entry = stored.string("entry").map(|entry| entry == self.rest_of_entry);
        Some(Cached { listing, is_of_same_entry })
    }

    pub(super) fn write(&self, listing: &Listing) {
        let tools = JsonBuf::array(listing.tools().iter().map(|tool| tool.definition.as_json()));
        let traits = json!(listing.traits);
        let instructions = json!(listing.instructions);
        let entry = &self.rest_of_entry;
        let text = format!(
            r#"{{"version":{VERSION},"entry":"{entry}","traits":{traits},"instructions":{instructions},"tools":{tools}}}"#
        );
        if let Err(error) = files::write_atomically(&self.path, text.as_bytes()) {
            let path = self.path.display();
            diagnostics::warn(format_args!("cannot write {path}: {error}; the next start will be slower"));
        }
    }
}
