//! Finds an MCP server's authorization server, trying the ways of the newest revision of MCP first.

use reqwest::{Response, StatusCode};
use url::Url;

use super::fetch::{self, FetchError, Fetcher};
use super::issuer::{self, Candidate, IssuerError};
use super::metadata::ServerMetadata;
use super::resource::{self, ResourceError, ResourceMetadata};
use super::{Challenge, excerpt};
use crate::web::{AddressFilter, ClientError, Redirects};

pub(super) struct Discovered {
    pub(super) metadata: ServerMetadata,
    /// The value of the `resource` parameter (RFC 8707), which binds the tokens to this MCP server.
    pub(super) resource: String,
    /// The scopes to ask for if nothing else requires any.
    pub(super) suggested_scopes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum DiscoveryError {
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Fetch(#[from] FetchError),
    #[error(transparent)]
    Resource(#[from] ResourceError),
    #[error(transparent)]
    Issuer(#[from] IssuerError),
    #[error("none of those that it names has metadata at an allowed address: {}", excerpt(&.0.join(", ")))]
    NoUsableServer(Vec<String>),
}

/// `challenge` is the server's answer to an MCP request that it refused. `trusted_issuer` is the entry's `oauth.issuer`.
pub(super) async fn discover(
    server: &Url,
    challenge: Option<&Challenge>,
    trusted_issuer: Option<&str>,
) -> Result<Discovered, DiscoveryError> {
    let discovery = Discovery { server, trusted_issuer, fetcher: Fetcher::new(server, Redirects::WithinOrigin)? };
    let mut document = discovery.advertised_document(challenge).await?;
    let mut scopes = challenge.map(Challenge::scopes);
    if document.as_ref().is_none_or(|document| document.authorization_servers.is_empty()) {
        // Some servers send a challenge, or a fuller one, only in answer to a GET.
        let answer_to_get = challenge_in(&discovery.fetcher.get(server).await?);
        if scopes.is_none() {
            scopes = answer_to_get.as_ref().map(Challenge::scopes);
        }
        let found = match discovery.advertised_document(answer_to_get.as_ref()).await? {
            Some(advertised) => Some(advertised),
            None => discovery.well_known_document().await?,
        };
        document = found.or(document);
    }

    let metadata = match &document {
        Some(document) if !document.authorization_servers.is_empty() => discovery.named_server(document).await?,
        _ => discovery.own_server().await?,
    };
    let (resource, listed_scopes) = match document {
        Some(document) => (document.resource, document.scopes),
        None => (resource::default_for(server), Vec::new()),
    };
    let suggested_scopes = scopes.filter(|scopes| !scopes.is_empty()).unwrap_or(listed_scopes);
    Ok(Discovered { metadata, resource, suggested_scopes })
}

struct Discovery<'a> {
    server: &'a Url,
    trusted_issuer: Option<&'a str>,
    fetcher: Fetcher,
}

impl Discovery<'_> {
    /// The server itself pointed to this document, so one that describes another resource ends the login.
    async fn advertised_document(
        &self,
        challenge: Option<&Challenge>,
    ) -> Result<Option<ResourceMetadata>, DiscoveryError> {
        let Some(location) = self.location_in(challenge) else { return Ok(None) };
        let Some(body) = body_if_found(self.fetcher.get(&location).await?).await? else { return Ok(None) };
        Ok(ResourceMetadata::read(&body, &location, self.server)?)
    }

    /// These locations are guesses, so a document that describes another resource is only passed over.
    async fn well_known_document(&self) -> Result<Option<ResourceMetadata>, FetchError> {
        for mut location in resource::well_known_locations(self.server) {
            let mut response = self.fetcher.get(&location).await?;
            if let Some(advertised) = self.location_in(challenge_in(&response).as_ref()) {
                response = self.fetcher.get(&advertised).await?;
                location = advertised;
            }
            if let Some(body) = body_if_found(response).await?
                && let Ok(Some(document)) = ResourceMetadata::read(&body, &location, self.server)
            {
                return Ok(Some(document));
            }
        }
        Ok(None)
    }

    /// If none of the named servers answers, no guess is made: it would send the user to one that was not named.
    async fn named_server(&self, document: &ResourceMetadata) -> Result<ServerMetadata, DiscoveryError> {
        let addresses = AddressFilter::for_server(self.server);
        for name in &document.authorization_servers {
            let candidates = issuer::candidates_for_named(name, &document.location, addresses);
            if let Some(metadata) = self.first_metadata(candidates).await? {
                return Ok(metadata);
            }
        }
        Err(DiscoveryError::NoUsableServer(document.authorization_servers.clone()))
    }

    /// In revision 2025-03-26 an MCP server is its own authorization server, with or without metadata.
    async fn own_server(&self) -> Result<ServerMetadata, DiscoveryError> {
        let published = self.first_metadata(issuer::candidates_for_server(self.server)).await?;
        Ok(published.unwrap_or_else(|| ServerMetadata::default_for(self.server)))
    }

    async fn first_metadata(&self, candidates: Vec<Candidate>) -> Result<Option<ServerMetadata>, DiscoveryError> {
        for candidate in candidates {
            if let Some(body) = body_if_found(self.fetcher.get(&candidate.location).await?).await?
                && let Ok(metadata) = serde_json::from_slice::<ServerMetadata>(&body)
            {
                candidate.check(metadata.issuer.as_deref(), self.trusted_issuer)?;
                return Ok(Some(metadata));
            }
        }
        Ok(None)
    }

    fn location_in(&self, challenge: Option<&Challenge>) -> Option<Url> {
        resource::advertised_location(challenge?, self.server)
    }
}

fn challenge_in(response: &Response) -> Option<Challenge> {
    if response.status() == StatusCode::UNAUTHORIZED { Challenge::of(response.headers()) } else { None }
}

async fn body_if_found(response: Response) -> Result<Option<Vec<u8>>, FetchError> {
    if response.status() == StatusCode::OK { fetch::body(response).await.map(Some) } else { Ok(None) }
}
