//! The access token for one remote server, refreshed so that several routers can share one rotating refresh token.

use std::sync::Mutex;

use reqwest::StatusCode;

use super::exchange::{Denied, exchange};
use crate::config::Remote;
use crate::store::tokens::{Grant, TokenFile};
use crate::tasks::{self, lock};

pub(crate) struct Bearer {
    server: String,
    /// `None` where the entry turns OAuth off.
    file: Option<TokenFile>,
    last_used: Mutex<Option<String>>,
    /// So that one thread, not one for each call, waits for the file's lock.
    refreshing: tokio::sync::Mutex<()>,
}

impl Bearer {
    pub(crate) fn new(server: &str, remote: &Remote) -> Self {
        let file = remote.oauth.as_ref().map(|_| remote.tokens.clone());
        Self { server: server.to_owned(), file, last_used: Mutex::default(), refreshing: tokio::sync::Mutex::default() }
    }

    /// Read anew each time, so that `login` and `logout` take effect at once. The error is a sentence.
    pub(crate) async fn token(
        &self,
        client: &reqwest::Client,
        refused: Option<&str>,
    ) -> Result<Option<String>, String> {
        let Some(file) = &self.file else { return Ok(None) };
        let mut grant = file.read().grant;
        if grant.as_ref().is_some_and(|grant| needs_refresh(grant, refused)) {
            let _alone = self.refreshing.lock().await;
            // In a task of its own: a rotated token must be saved even if the call is cancelled.
            let refreshed = tokio::spawn(refresh(client.clone(), file.clone(), refused.map(str::to_owned))).await;
            grant = match refreshed.unwrap_or_else(|_| Err("the router is shutting down".to_owned())) {
                Ok(refreshed) => refreshed,
                // It may have a little life left.
                Err(_) if refused.is_none() => grant,
                Err(cause) => return Err(format!("Its access token could not be refreshed: {cause}.")),
            };
        }
        let token = grant.map(|grant| grant.access_token);
        lock(&self.last_used).clone_from(&token);
        Ok(token)
    }

    /// Keeps the challenge for `login`, and gives the sentence for the user.
    pub(crate) async fn demand_login(&self, status: StatusCode, challenge: Option<&str>) -> String {
        let Some(file) = self.file.clone() else { return format!("It answered HTTP {status}; check its headers.") };
        let challenge = challenge.map(str::to_owned);
        let keep = move || {
            let _lock = file.lock()?;
            file.write(file.read().grant, challenge)
        };
        let _ = tasks::blocking(keep).await;
        let name = shlex::try_quote(&self.server).unwrap_or_default();
        format!("It needs a login (HTTP {status}): run `tool-guardian login {name}`, or put its key in \"headers\".")
    }

    pub(crate) fn masked(&self, text: &str) -> String {
        lock(&self.last_used).iter().fold(text.to_owned(), |text, token| text.replace(token, "***"))
    }
}

fn needs_refresh(grant: &Grant, refused: Option<&str>) -> bool {
    let is_old = grant.refresh_at.is_some_and(|at| at <= chrono::Utc::now().timestamp());
    grant.refresh_token.is_some() && (is_old || refused == Some(&grant.access_token))
}

async fn refresh(client: reqwest::Client, file: TokenFile, refused: Option<String>) -> Result<Option<Grant>, String> {
    let unsaved = |error: std::io::Error| format!("its file cannot be written: {error}");
    let locking = file.clone();
    let _lock = tasks::blocking(move || locking.lock()).await.map_err(unsaved)?;
    // Another router may have refreshed it while this one waited.
    let stored = file.read();
    let Some(grant) = stored.grant.clone().filter(|grant| needs_refresh(grant, refused.as_deref())) else {
        return Ok(stored.grant);
    };
    let spent = grant.refresh_token.clone().unwrap_or_default();
    let grant =
        match exchange(&client, grant.clone(), &[("grant_type", "refresh_token"), ("refresh_token", &spent)]).await {
            Ok(grant) => grant,
            Err(Denied::ForGood(_)) => Grant { refresh_token: None, ..grant },
            Err(denied) => return Err(denied.to_string()),
        };
    file.write(Some(grant.clone()), stored.challenge).map_err(unsaved)?;
    Ok(Some(grant))
}
