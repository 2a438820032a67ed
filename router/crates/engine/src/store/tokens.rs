//! The `tokens/` folder keeps what `login` obtained for each entry of a remote server.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tool_guardian_core::text;

use super::files;

#[derive(Clone, PartialEq)]
pub struct TokenFile {
    own: PathBuf,
    /// Release 0.9.0 kept one login for each URL. An entry uses that one until it has a file of its own.
    of_url: PathBuf,
    client_id: Option<String>,
}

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
    /// If this is set, the server wants the client's ID in the body as well as in the `Authorization` header.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeats_client_id: bool,
    pub scopes: Vec<String>,
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// This Unix time is a little before the access token expires.
    pub refresh_at: Option<i64>,
}

impl TokenFile {
    /// The URL is part of the file's name, so that a token never goes to another server of the same name.
    pub fn of(data_dir: &Path, (config, server): (&Path, &str), url: &url::Url, client_id: Option<&str>) -> Self {
        let path = |identity: &str| data_dir.join("tokens").join(text::digest(identity, 24)).with_extension("json");
        let config = config.canonicalize().unwrap_or_else(|_| config.to_owned());
        let own = path(&json!([url.as_str(), config.to_string_lossy(), server, client_id]).to_string());
        Self { own, of_url: path(url.as_str()), client_id: client_id.map(str::to_owned) }
    }

    /// A missing or damaged file means that the user must log in.
    pub fn read(&self) -> StoredLogin {
        read(self.in_use())
    }

    /// Blocks until no other router is changing a login for this URL.
    pub fn lock(&self) -> io::Result<File> {
        files::lock_beside(&self.of_url)
    }

    /// Changes the login that [`Self::read`] gives. Entries that share one go on sharing its rotating refresh token.
    pub fn update(&self, grant: Option<Grant>, challenge: Option<String>) -> io::Result<()> {
        write(self.in_use(), grant, challenge)
    }

    /// Stores a new login for this entry alone.
    pub fn replace(&self, grant: Grant) -> io::Result<()> {
        let _lock = self.lock()?;
        write(&self.own, Some(grant), None)
    }

    /// Logs this entry out. The login of its URL is deleted only if this entry uses it and none of the `others` does.
    pub fn remove<'a>(&self, mut others: impl Iterator<Item = &'a Self>) -> io::Result<()> {
        let _lock = self.lock()?;
        let is_only_user =
            self.in_use() == self.of_url && !others.any(|other| other != self && other.in_use() == self.of_url);
        if is_only_user || !self.of_url.exists() {
            std::fs::remove_file(self.in_use())
        } else {
            // Without a file of its own, the entry would run as the other account.
            write(&self.own, None, None)
        }
    }

    fn in_use(&self) -> &Path {
        let is_for_its_client = || match (&self.client_id, read(&self.of_url).grant) {
            (Some(own), Some(grant)) => *own == grant.client_id,
            _ => true,
        };
        if !self.own.exists() && self.of_url.exists() && is_for_its_client() { &self.of_url } else { &self.own }
    }
}

fn read(path: &Path) -> StoredLogin {
    serde_json::from_slice(&std::fs::read(path).unwrap_or_default()).unwrap_or_default()
}

fn write(path: &Path, grant: Option<Grant>, challenge: Option<String>) -> io::Result<()> {
    files::write_atomically(path, &serde_json::to_vec_pretty(&StoredLogin { version: 1, grant, challenge })?)
}
