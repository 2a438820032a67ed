//! `tokens/`: what `login` obtained for each remote server.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files;

#[derive(Clone, PartialEq)]
pub(crate) struct TokenFile(PathBuf);

#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Stored {
    #[serde(default)]
    version: u32,
    pub(crate) grant: Option<Grant>,
    /// The `WWW-Authenticate` that last made a login necessary. It may ask for more scopes than were granted.
    pub(crate) challenge: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct Grant {
    pub(crate) token_endpoint: String,
    pub(crate) resource: Option<String>,
    pub(crate) client_id: String,
    pub(crate) client_secret: Option<String>,
    /// The server takes the secret in the body only.
    pub(crate) posts_secret: bool,
    pub(crate) scopes: Vec<String>,
    pub(crate) access_token: String,
    pub(crate) refresh_token: Option<String>,
    /// Unix time, a little before the access token expires.
    pub(crate) refresh_at: Option<i64>,
}

impl TokenFile {
    /// By URL, so that a token never goes to another server that was given the same name.
    pub(crate) fn of(data_dir: &Path, url: &url::Url) -> Self {
        Self(data_dir.join("tokens").join(crate::text::digest(url.as_str(), 24)).with_extension("json"))
    }

    /// A missing or damaged file means that the user must log in.
    pub(crate) fn read(&self) -> Stored {
        std::fs::read(&self.0).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// Blocks until no other router is changing the file.
    pub(crate) fn lock(&self) -> io::Result<File> {
        files::lock_beside(&self.0)
    }

    pub(crate) fn write(&self, grant: Option<Grant>, challenge: Option<String>) -> io::Result<()> {
        files::write_atomically(&self.0, &serde_json::to_vec_pretty(&Stored { version: 1, grant, challenge })?)
    }

    pub(crate) fn remove(&self) -> io::Result<()> {
        let _lock = self.lock()?;
        std::fs::remove_file(&self.0)
    }
}
