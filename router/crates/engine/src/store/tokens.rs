//! The `tokens/` folder keeps what `login` obtained for each remote server.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tool_guardian_core::text;

use super::files;

#[derive(Clone, PartialEq)]
pub struct TokenFile(PathBuf);

#[derive(Default, Deserialize, Serialize)]
pub struct StoredLogin {
    #[serde(default)]
    version: u32,
    pub grant: Option<Grant>,
    /// This `WWW-Authenticate` last made a login necessary. It may ask for more scopes than were granted.
    pub challenge: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Grant {
    pub token_endpoint: String,
    pub resource: Option<String>,
    pub client_id: String,
    pub client_secret: Option<String>,
    /// If this is set, the server takes the secret in the body only.
    pub posts_secret: bool,
    pub scopes: Vec<String>,
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// This Unix time is a little before the access token expires.
    pub refresh_at: Option<i64>,
}

impl TokenFile {
    /// The file is named after the URL, so that a token never goes to another server of the same name.
    pub fn of(data_dir: &Path, url: &url::Url) -> Self {
        Self(data_dir.join("tokens").join(text::digest(url.as_str(), 24)).with_extension("json"))
    }

    /// A missing or damaged file means that the user must log in.
    pub fn read(&self) -> StoredLogin {
        let bytes = std::fs::read(&self.0).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// Blocks until no other router is changing the file.
    pub fn lock(&self) -> io::Result<File> {
        files::lock_beside(&self.0)
    }

    pub fn write(&self, grant: Option<Grant>, challenge: Option<String>) -> io::Result<()> {
        files::write_atomically(&self.0, &serde_json::to_vec_pretty(&StoredLogin { version: 1, grant, challenge })?)
    }

    pub fn remove(&self) -> io::Result<()> {
        let _lock = self.lock()?;
        std::fs::remove_file(&self.0)
    }
}
