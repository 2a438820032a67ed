//! The access token for one remote server, refreshed so that several routers can share one rotating refresh token.

use std::io;
use std::sync::Mutex;

use reqwest::StatusCode;

use super::Challenge;
use super::exchange::{ExchangeError, exchange};
use crate::config::Remote;
use crate::store::tokens::{Grant, TokenFile};
use crate::tasks::{self, lock};

pub struct Bearer {
    /// This is `None` if the server's entry turns OAuth off.
    file: Option<TokenFile>,
    last_used: Mutex<Option<String>>,
    /// Held during a refresh, so that one thread waits for the file's lock, and not one thread for each call.
    refreshing: tokio::sync::Mutex<()>,
}

/// The server refused the access token, and no new one could be had.
#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("Its access token could not be refreshed: {0}.")]
    Exchange(ExchangeError),
    #[error("Its access token could not be refreshed: its file cannot be written: {0}.")]
    NotStored(io::Error),
    #[error("Its access token could not be refreshed: the router is shutting down.")]
    ShuttingDown,
}

impl TokenError {
    /// Returns the status with which the token endpoint answered, if it did.
    pub fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Exchange(ExchangeError::Refused { status, .. } | ExchangeError::NoToken { status }) => Some(*status),
            _ => None,
        }
    }
}

impl Bearer {
    pub fn new(remote: &Remote) -> Self {
        let file = if remote.oauth.is_some() { Some(remote.tokens.clone()) } else { None };
        Self { file, last_used: Mutex::default(), refreshing: tokio::sync::Mutex::default() }
    }

    /// Tells whether a login can help. It cannot if the server's entry turns OAuth off.
    pub fn is_oauth_on(&self) -> bool {
        self.file.is_some()
    }

    /// Returns the token to send, if there is one. `refused` is a token that the server has just answered with 401.
    /// The file is read each time, so that `login` and `logout` take effect at once.
    pub async fn token(&self, client: &reqwest::Client, refused: Option<&str>) -> Result<Option<String>, TokenError> {
        let Some(file) = &self.file else { return Ok(None) };
        let mut grant = file.read().grant;
        if grant.as_ref().is_some_and(|grant| needs_refresh(grant, refused)) {
            let _refreshing = self.refreshing.lock().await;
            // The refresh has its own task, because a rotated token must be saved even if the call is cancelled.
            let task = tokio::spawn(refresh(client.clone(), file.clone(), refused.map(str::to_owned)));
            match task.await.unwrap_or(Err(TokenError::ShuttingDown)) {
                Ok(refreshed) => grant = refreshed,
                Err(error) if refused.is_some() => return Err(error),
                // A token is refreshed before it expires, so the old one may still work.
                Err(_) => {}
            }
        }
        let token = grant.map(|grant| grant.access_token);
        lock(&self.last_used).clone_from(&token);
        Ok(token)
    }

    /// Stores the challenge of a refusal, so that the next login asks for its scopes. With OAuth off it does nothing.
    pub async fn store_challenge(&self, challenge: Option<&Challenge>) -> io::Result<()> {
        let Some(file) = self.file.clone() else { return Ok(()) };
        let header = challenge.map(|challenge| challenge.header().to_owned());
        tasks::blocking(move || {
            let _lock = file.lock()?;
            file.update(file.read().grant, header)
        })
        .await
    }

    /// Returns `text` without the token that was last sent, which a server may repeat in an error.
    pub fn masked(&self, text: &str) -> String {
        match &*lock(&self.last_used) {
            Some(token) => text.replace(token, "***"),
            None => text.to_owned(),
        }
    }
}

fn needs_refresh(grant: &Grant, refused: Option<&str>) -> bool {
    let is_old = grant.refresh_at.is_some_and(|at| at <= chrono::Utc::now().timestamp());
    grant.refresh_token.is_some() && (is_old || refused == Some(&grant.access_token))
}

async fn refresh(
    client: reqwest::Client,
    file: TokenFile,
    refused: Option<String>,
) -> Result<Option<Grant>, TokenError> {
    let to_lock = file.clone();
    let _lock = tasks::blocking(move || to_lock.lock()).await.map_err(TokenError::NotStored)?;
    let stored = file.read();
    let grant = match stored.grant {
        Some(grant) if needs_refresh(&grant, refused.as_deref()) => grant,
        // Another router refreshed it while this one waited for the lock, or the user logged out.
        current => return Ok(current),
    };
    let refresh_token = grant.refresh_token.clone().unwrap_or_default();
    let fields = [("grant_type", "refresh_token"), ("refresh_token", &refresh_token)];
    let grant = match exchange(&client, grant.clone(), &fields).await {
        Ok(refreshed) => refreshed,
        // Without its refresh token, the grant leads to a request for a login.
        Err(ExchangeError::Refused { .. }) => Grant { refresh_token: None, ..grant },
        Err(error) => return Err(TokenError::Exchange(error)),
    };
    file.update(Some(grant.clone()), stored.challenge).map_err(TokenError::NotStored)?;
    Ok(Some(grant))
}
