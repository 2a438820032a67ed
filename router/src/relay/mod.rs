//! Resources, prompts and completion: all servers' together, and each request to the server that it is for.

mod directory;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use directory::{Directory, Kind, Owner};

use crate::backend::{Fleet, Origin, Subscription};
use crate::catalogue::Traits;
use crate::diagnostics;
use crate::json::{self, Object};
use crate::wire::message::{self, Outcome};

const LISTING_WAIT: Duration = Duration::from_secs(10);
const MOST_PAGES: usize = 1_000;
/// Before revision 2026-07-28.
pub(crate) const RESOURCE_NOT_FOUND: i32 = -32002;

/// Each kind with the method that lists it, the member that holds the list, and the member that names an item.
const LISTS: [(Kind, &str, &str, &str); 3] = [
    (Kind::Resource, "resources/list", "resources", "uri"),
    (Kind::Template, "resources/templates/list", "resourceTemplates", "uriTemplate"),
    (Kind::Prompt, "prompts/list", "prompts", "name"),
];

pub(crate) struct Relay {
    fleet: Arc<Fleet>,
    directory: Directory,
    /// Set once all resources and templates have been entered in the order of the config.
    surveyed: OnceCell<()>,
}

impl Relay {
    pub(crate) fn new(fleet: Arc<Fleet>) -> Self {
        Self { fleet, directory: Directory::default(), surveyed: OnceCell::new() }
    }

    /// Makes the `resource_link`s in a raw result lead to the server that gave them, in any replica.
    pub(crate) async fn adopt_links(&self, server: &str, result: &mut String, origin: &Arc<Origin>) {
        if memchr::memmem::find(result.as_bytes(), b"\"resource_link\"").is_none() {
            return;
        }
        let able = Box::pin(self.servers_with(|traits| traits.resources)).await;
        if able.len() > 1 && able.iter().any(|able| able == server) {
            Box::pin(self.surveyed.get_or_init(|| self.survey(&[Kind::Resource, Kind::Template], origin))).await;
            self.directory.adopt_links(server, result);
        }
    }

    async fn survey(&self, kinds: &[Kind], origin: &Arc<Origin>) {
        for kind in kinds {
            self.list(*kind, &origin.without_continuation()).await;
        }
    }

    pub(crate) fn serves(method: &str) -> bool {
        LISTS.iter().any(|list| list.1 == method)
            || ["resources/read", "prompts/get", "completion/complete"].contains(&method)
    }

    /// What to declare. Some clients add tools for resources, so nothing is declared that all servers are known to lack.
    pub(crate) fn capabilities(&self) -> serde_json::Value {
        let catalogue = self.fleet.catalogue();
        let may_have = |has: fn(&Traits) -> bool| {
            let mut servers = catalogue.servers.iter().enumerate();
            servers.any(|(position, server)| match &server.listing {
                Some(listing) => has(&listing.traits),
                None => !self.fleet.status(position).is_failed(),
            })
        };
        let offered = [
            ("tools", json!({"listChanged": true}), true),
            ("resources", json!({"listChanged": true, "subscribe": true}), may_have(|traits| traits.resources)),
            ("prompts", json!({"listChanged": true}), may_have(|traits| traits.prompts)),
            ("completions", json!({}), may_have(|traits| traits.completions)),
            ("logging", json!({}), may_have(|traits| traits.logs)),
        ];
        offered
            .into_iter()
            .filter(|(.., is_offered)| *is_offered)
            .map(|(name, details, _)| (name.to_owned(), details))
            .collect()
    }

    pub(crate) async fn answer(&self, method: &str, params: &Object<'_>, origin: &Arc<Origin>) -> Outcome {
        if let Some((kind, _, member, _)) = LISTS.into_iter().find(|list| list.1 == method) {
            return Ok(format!(r#"{{"{member}":[{}]}}"#, self.list(kind, origin).await.join(",")));
        }
        match method {
            "resources/read" => self.read(params, origin).await,
            "prompts/get" => {
                let owner = self.prompt_owner(&named(params, "name")?, origin).await?;
                let mut result = self.ask(&owner.server, method, &renamed(params, "name", &owner.name), origin).await?;
                self.adopt_links(&owner.server, &mut result, origin).await;
                Ok(result)
            }
            _ => self.complete(params, origin).await,
        }
    }

    pub(crate) async fn subscribe(&self, uri: &str, origin: &Arc<Origin>) -> Result<Subscription, String> {
        let able = self.servers_with(|traits| traits.subscriptions).await;
        let guess = || {
            able.first()
                .filter(|_| able.len() == 1)
                .map(|server| Owner { server: server.clone(), name: uri.to_owned() })
        };
        let owner = self.owner(Kind::Resource, uri, origin).await.or_else(guess).ok_or_else(|| not_found(uri))?;
        let position = self.position(&owner.server).filter(|_| able.contains(&owner.server));
        let unable = || {
            message::error(message::INVALID_PARAMS, &format!("The server {} offers no subscriptions.", owner.server))
        };
        Ok(self.fleet.subscribe(position.ok_or_else(unable)?, owner.name).await)
    }

    async fn read(&self, params: &Object<'_>, origin: &Arc<Origin>) -> Outcome {
        let uri = named(params, "uri")?;
        if let Some(owner) = self.owner(Kind::Resource, &uri, origin).await {
            let result =
                self.ask(&owner.server, "resources/read", &renamed(params, "uri", &owner.name), origin).await?;
            return Ok(if owner.name == uri { result } else { with_uri(result, &owner.name, &uri) });
        }
        // A link need not be listed, and may have come through another replica.
        for server in self.servers_with(|traits| traits.resources).await {
            if let Ok(result) = self.ask(&server, "resources/read", &params.to_raw(), origin).await {
                return Ok(result);
            }
        }
        Err(not_found(&uri))
    }

    async fn complete(&self, params: &Object<'_>, origin: &Arc<Origin>) -> Outcome {
        let reference = params.object("ref").unwrap_or_default();
        let (key, owner) = match reference.string("name") {
            Some(name) => ("name", self.prompt_owner(&name, origin).await?),
            None => {
                let uri = named(&reference, "uri")?;
                ("uri", self.owner(Kind::Template, &uri, origin).await.ok_or_else(|| not_found(&uri))?)
            }
        };
        if !self.servers_with(|traits| traits.completions).await.contains(&owner.server) {
            return Ok(json!({"completion": {"values": []}}).to_string());
        }
        let mut params = params.to_raw();
        json::put(&mut params, "ref", &renamed(&reference, key, &owner.name));
        self.ask(&owner.server, "completion/complete", &params, origin).await
    }

    async fn prompt_owner(&self, name: &str, origin: &Arc<Origin>) -> Result<Owner, String> {
        let unknown =
            || message::error(message::INVALID_PARAMS, "No server has a prompt of that name; see prompts/list.");
        self.owner(Kind::Prompt, name, origin).await.ok_or_else(unknown)
    }

    /// The lists are fetched only for a name that is not known yet.
    async fn owner(&self, kind: Kind, shown: &str, origin: &Arc<Origin>) -> Option<Owner> {
        let kinds: &[Kind] = if kind == Kind::Prompt { &[Kind::Prompt] } else { &[Kind::Resource, Kind::Template] };
        if self.directory.owner(kind, shown).is_none() {
            self.survey(kinds, origin).await;
        }
        self.directory.owner(kind, shown)
    }

    /// Raw items, in the order of the config. A server that fails costs only its own.
    async fn list(&self, kind: Kind, origin: &Arc<Origin>) -> Vec<String> {
        let Some((_, method, member, key)) = LISTS.into_iter().find(|list| list.0 == kind) else { return Vec::new() };
        let servers = self
            .servers_with(if kind == Kind::Prompt { |traits| traits.prompts } else { |traits| traits.resources })
            .await;
        let lists =
            join_all(servers.iter().map(|server| timeout(LISTING_WAIT, self.pages(server, method, origin)))).await;
        let (mut items, mut seen) = (Vec::new(), HashSet::new());
        for (server, pages) in servers.iter().zip(lists) {
            let pages = pages.ok().flatten().unwrap_or_else(|| {
                diagnostics::warn(format_args!("server {server} is left out of {method}: it gave no list"));
                Vec::new()
            });
            let listed =
                pages.iter().filter_map(|page| json::items_of_raw(Object::of_raw(page)?.get(member)?)).flatten();
            for item in listed.filter_map(Object::of_raw) {
                let shown = item.string(key).map(|name| self.directory.enter(kind, server, &name));
                items.extend(shown.filter(|shown| seen.insert(shown.clone())).map(|shown| renamed(&item, key, &shown)));
            }
        }
        items
    }

    async fn pages(&self, server: &str, method: &str, origin: &Arc<Origin>) -> Option<Vec<String>> {
        let (mut pages, mut params, mut cursors) = (Vec::new(), json!({}), HashSet::new());
        while pages.len() < MOST_PAGES {
            let page = match self.ask(server, method, &params.to_string(), origin).await {
                Ok(page) => page,
                Err(error) if params["cursor"] == "" || message::code_of(&error) == Some(message::METHOD_NOT_FOUND) => {
                    break;
                }
                Err(_) => return None,
            };
            let cursor = Object::of_raw(&page).and_then(|page| page.string("nextCursor")).map(String::from);
            pages.push(page);
            match cursor.filter(|cursor| cursors.insert(cursor.clone())) {
                Some(cursor) => params = json!({"cursor": cursor}),
                None => break,
            }
        }
        Some(pages)
    }

    async fn servers_with(&self, has: fn(&Traits) -> bool) -> Vec<String> {
        self.fleet.settle(None).await;
        let catalogue = self.fleet.catalogue();
        let able = catalogue
            .servers
            .iter()
            .filter(|server| server.listing.as_ref().is_some_and(|listing| has(&listing.traits)));
        able.map(|server| server.name.clone()).collect()
    }

    fn position(&self, server: &str) -> Option<usize> {
        self.fleet.catalogue().servers.iter().position(|known| known.name == server)
    }

    async fn ask(&self, server: &str, method: &str, params: &str, origin: &Arc<Origin>) -> Outcome {
        let failed = |cause: String| {
            message::error(message::INTERNAL_ERROR, &format!("The server {server} gave no answer. {cause}"))
        };
        let position = self.position(server).ok_or_else(|| failed("It is not in the config.".to_owned()))?;
        let connection =
            self.fleet.ready(position).await.map_err(|status| failed(status.cause().unwrap_or_default().to_owned()))?;
        let mut params = Object::of_raw(params).unwrap_or_default();
        params.0.retain(|(key, _)| !["inputResponses", "requestState"].contains(&key.as_ref()));
        connection.send(method, params, origin).await.map_err(|error| failed(error.to_string()))?
    }
}

pub(crate) fn named(params: &Object, key: &str) -> Result<String, String> {
    params
        .string(key)
        .map(String::from)
        .ok_or_else(|| message::error(message::INVALID_PARAMS, &format!("The request needs a {key}.")))
}

fn renamed(object: &Object, key: &str, name: &str) -> String {
    let mut raw = object.to_raw();
    json::put(&mut raw, key, &json::quote(name));
    raw
}

/// A raw result of `resources/read`, with the URI that the client asked for.
fn with_uri(mut result: String, own: &str, shown: &str) -> String {
    let contents = Object::of_raw(&result).and_then(|result| json::items_of_raw(result.get("contents")?));
    let uris = contents.into_iter().flatten().filter_map(|item| Object::of_raw(item)?.get("uri"));
    let spans: Vec<_> =
        uris.filter(|raw| json::string(raw).as_deref() == Some(own)).map(|raw| json::span(&result, raw)).collect();
    spans.into_iter().rev().for_each(|span| result.replace_range(span, &json::quote(shown)));
    result
}

fn not_found(uri: &str) -> String {
    message::error_with(RESOURCE_NOT_FOUND, "Resource not found", &json!({"uri": uri}))
}
