//! `tokens/`: what `login` obtained for each remote server.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files;

#[derive(Clone, PartialEq)]
pub struct TokenFile(PathBuf);

#[derive(Default, Deserialize, Serialize)]
pub struct Stored {
    #[serde(default)]
    version: u32,
    pub grant: Option<Grant>,
    /// The `WWW-Authenticate` that last made a login necessary. It may ask for more scopes than were granted.
    pub challenge: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Grant {
    pub token_endpoint: String,
    pub resource: Option<String>,
    pub client_id: String,
    pub client_secret: Option<String>,
    /// The server takes the secret in the body only.
    pub posts_secret: bool,
    pub scopes: Vec<String>,
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// Unix time, a little before the access token expires.
    pub refresh_at: Option<i64>,
}

impl TokenFile {
    /// By URL, so that a token never goes to another server that was given the same name.
    pub fn of(data_dir: &Path, url: &url::Url) -> Self {
        Self(data_dir.join("tokens").join(tool_guardian_core::text::digest(url.as_str(), 24)).with_extension("json"))
    }

    /// A missing or damaged file means that the user must log in.
    pub fn read(&self) -> Stored {
        std::fs::read(&self.0).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// Blocks until no other router is changing the file.
    pub fn lock(&self) -> io::Result<File> {
        files::lock_beside(&self.0)
    }

    pub fn write(&self, grant: Option<Grant>, challenge: Option<String>) -> io::Result<()> {
        files::write_atomically(&self.0, &serde_json::to_vec_pretty(&Stored { version: 1, grant, challenge })?)
    }

    pub fn remove(&self) -> io::Result<()> {
        let _lock = self.lock()?;
        std::fs::remove_file(&self.0)
    }
}
