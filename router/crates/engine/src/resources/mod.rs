//! Resources, prompts and completion: lists of all servers' together, and each request sent to the server it is for.

mod directory;
mod last_lists;
mod listing;

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use serde_json::json;
use tokio::sync::OnceCell;
use tokio::time::timeout;
use tool_guardian_core::breach::Breach;
use tool_guardian_core::catalogue::Traits;
use tool_guardian_core::json::{self, Json, JsonBuf, Object};

use crate::backend::{ServerSet, Subscription};
use crate::clients::Requester;
use crate::wire::lists::Kind;
use crate::wire::message::required_string;
use crate::wire::{Outcome, RpcError, stateless};
use directory::{Directory, Owner};
use last_lists::LastLists;

const WAIT_FOR_LIST: Duration = Duration::from_secs(10);
/// A request that needs the lists only to find its server waits no longer for one that is slow.
const WAIT_FOR_LIST_ON_THE_WAY: Duration = Duration::from_secs(1);
/// A resource that no list names is asked of the next server too, once a server has been silent for this long.
const WAIT_BEFORE_NEXT_SERVER: Duration = Duration::from_secs(1);

pub struct Resources {
    servers: Arc<ServerSet>,
    directory: Directory,
    last_lists: LastLists,
    /// This is set once all resources and templates have been entered in the directory, in the order of the config.
    all_entered: OnceCell<()>,
}

impl Resources {
    pub(crate) fn new(servers: Arc<ServerSet>) -> Self {
        Self {
            servers,
            directory: Directory::default(),
            last_lists: LastLists::default(),
            all_entered: OnceCell::new(),
        }
    }

    /// Returns whether [`Self::answer`] takes this method.
    pub fn serves(method: &str) -> bool {
        Kind::listed_by(method).is_some() || ["resources/read", "prompts/get", "completion/complete"].contains(&method)
    }

    pub async fn answer(&self, method: &str, params: &Object<'_>, requester: &Arc<dyn Requester>) -> Outcome {
        if let Some(kind) = Kind::listed_by(method) {
            let items = self.list(kind, requester, WAIT_FOR_LIST).await;
            let items = JsonBuf::array(items.iter().map(JsonBuf::as_json));
            return Ok(Object::from_iter([(kind.list_key(), items.as_json())]).to_json());
        }
        match method {
            "resources/read" => self.read(params, requester).await,
            "prompts/get" => self.get_prompt(params, requester).await,
            "completion/complete" => self.complete(params, requester).await,
            _ => Err(RpcError::unknown_method(method)),
        }
    }

    pub async fn subscribe(&self, uri: &str, requester: &dyn Requester) -> Result<Subscription, RpcError> {
        let able = self.servers_with(|traits| traits.subscriptions).await;
        let owner = match (self.owner(Kind::Resource, uri, requester).await, &able[..]) {
            (Some(owner), _) => owner,
            (None, [only]) => Owner { server: only.clone(), name: uri.to_owned() },
            (None, _) => return Err(not_found(uri)),
        };
        match self.position(&owner.server) {
            Some(position) if able.contains(&owner.server) => Ok(self.servers.subscribe(position, owner.name).await),
            _ => Err(RpcError::invalid_params(format_args!("The server {} offers no subscriptions.", owner.server))),
        }
    }

    /// Returns whether the policy withholds the server's resources. A subscription may be older than that policy.
    pub fn is_denied(&self, server: &str) -> bool {
        let catalogue = self.servers.catalogue();
        let listing =
            catalogue.servers.iter().find(|known| known.name == server).and_then(|known| known.listing.as_ref());
        listing.is_some_and(|listing| listing.denial.is_some())
    }

    /// Makes the `resource_link`s in a result lead to the server that gave them. Every server's resources are listed
    /// first, so that replicas of the router agree on which server a URI belongs to.
    pub(crate) async fn adopt_links(&self, server: &str, result: &mut JsonBuf, requester: &dyn Requester) {
        if !result.as_str().contains(r#""resource_link""#) {
            return;
        }
        // Few results get this far, so the future of a plain call does not carry the size of the rest.
        Box::pin(async {
            let able = self.known_servers_with(|traits| traits.resources);
            // A server that has not started yet may turn out to have the same URI.
            let may_clash =
                able.len() > 1 || self.servers.catalogue().servers.iter().any(|other| other.listing.is_none());
            if may_clash && able.iter().any(|name| name == server) {
                let enter_all = async || {
                    let _ = timeout(
                        2 * WAIT_FOR_LIST_ON_THE_WAY,
                        self.enter_all(&[Kind::Resource, Kind::Template], requester),
                    )
                    .await;
                };
                self.all_entered.get_or_init(enter_all).await;
                self.directory.adopt_links(server, result);
            }
        })
        .await;
    }

    async fn read(&self, params: &Object<'_>, requester: &Arc<dyn Requester>) -> Outcome {
        let uri = required_string(params, "uri")?;
        if let Some(owner) = self.owner(Kind::Resource, &uri, &**requester).await {
            let params = with_string(params, "uri", &owner.name);
            let result = self.ask(&owner.server, "resources/read", params.as_json(), requester).await?;
            return Ok(if owner.name == uri { result } else { with_uri(result, &owner.name, &uri) });
        }
        self.read_unlisted(params.to_json().as_json(), requester).await.unwrap_or_else(|| Err(not_found(&uri)))
    }

    /// A link need not be listed, and may have come through another replica. So each server is asked in turn.
    async fn read_unlisted(&self, params: Json<'_>, requester: &Arc<dyn Requester>) -> Option<Outcome> {
        let servers = self.servers_with(|traits| traits.resources).await;
        let mut yet_to_ask = servers.iter();
        let mut asked = FuturesUnordered::new();
        loop {
            asked.extend(yet_to_ask.next().map(|server| self.ask(server, "resources/read", params, requester)));
            let Ok(answer) = timeout(WAIT_BEFORE_NEXT_SERVER, asked.next()).await else { continue };
            let outcome = answer?;
            if outcome.as_ref().err().is_none_or(|error| error.code() == Some(RpcError::URL_REQUIRED)) {
                return Some(outcome);
            }
        }
    }

    async fn get_prompt(&self, params: &Object<'_>, requester: &Arc<dyn Requester>) -> Outcome {
        let owner = self.prompt_owner(&required_string(params, "name")?, &**requester).await?;
        let params = with_string(params, "name", &owner.name);
        let mut result = self.ask(&owner.server, "prompts/get", params.as_json(), requester).await?;
        self.adopt_links(&owner.server, &mut result, &**requester).await;
        Ok(result)
    }

    async fn complete(&self, params: &Object<'_>, requester: &Arc<dyn Requester>) -> Outcome {
        let reference = params.object("ref").unwrap_or_default();
        let (key, owner) = match reference.string("name") {
            Some(name) => ("name", self.prompt_owner(&name, &**requester).await?),
            None => {
                let uri = required_string(&reference, "uri")?;
                ("uri", self.owner(Kind::Template, &uri, &**requester).await.ok_or_else(|| not_found(&uri))?)
            }
        };
        if !self.servers_with(|traits| traits.completions).await.contains(&owner.server) {
            return Ok(json!({"completion": {"values": []}}).into());
        }
        let mut params = params.to_json();
        params.set("ref", with_string(&reference, key, &owner.name).as_json());
        self.ask(&owner.server, "completion/complete", params.as_json(), requester).await
    }

    async fn prompt_owner(&self, name: &str, requester: &dyn Requester) -> Result<Owner, RpcError> {
        let owner = self.owner(Kind::Prompt, name, requester).await;
        owner.ok_or_else(|| RpcError::invalid_params("No server has a prompt of that name; see prompts/list."))
    }

    /// The lists are fetched only for a name that is not known yet.
    async fn owner(&self, kind: Kind, shown: &str, requester: &dyn Requester) -> Option<Owner> {
        let kinds: &[Kind] = if kind == Kind::Prompt { &[Kind::Prompt] } else { &[Kind::Resource, Kind::Template] };
        if self.directory.owner(kind, shown).is_none() {
            self.enter_all(kinds, requester).await;
        }
        // An unknown resource is later asked of each server in turn. A prompt is not, so slow servers get more time.
        if kind == Kind::Prompt && self.directory.owner(kind, shown).is_none() {
            self.list(kind, &requester.for_side_request(), WAIT_FOR_LIST).await;
        }
        self.directory.owner(kind, shown)
    }

    async fn enter_all(&self, kinds: &[Kind], requester: &dyn Requester) {
        let requester = requester.for_side_request();
        join_all(kinds.iter().map(|kind| self.list(*kind, &requester, WAIT_FOR_LIST_ON_THE_WAY))).await;
    }

    async fn servers_with(&self, has: impl Fn(&Traits) -> bool) -> Vec<String> {
        self.servers.wait_until_current(None).await;
        self.known_servers_with(has)
    }

    fn known_servers_with(&self, has: impl Fn(&Traits) -> bool) -> Vec<String> {
        let catalogue = self.servers.catalogue();
        let able = catalogue
            .servers
            .iter()
            .filter(|server| server.listing.as_ref().is_some_and(|listing| has(&listing.traits)));
        able.map(|server| server.name.clone()).collect()
    }

    fn position(&self, server: &str) -> Option<usize> {
        self.servers.catalogue().servers.iter().position(|known| known.name == server)
    }

    async fn ask(&self, server: &str, method: &str, params: Json<'_>, requester: &Arc<dyn Requester>) -> Outcome {
        let no_answer = |cause: String| RpcError::internal(format_args!("The server {server} gave no answer. {cause}"));
        let position = self.position(server).ok_or_else(|| no_answer("It is not in the config.".to_owned()))?;
        let _place =
            self.servers.admit(position).ok_or_else(|| no_answer("It has too many calls in flight.".to_owned()))?;
        let connection = self.servers.connection(position).await;
        let connection =
            connection.map_err(|state| no_answer(state.error().map(ToString::to_string).unwrap_or_default()))?;
        // A denied server is in no list, but a URI of the router's own can name it.
        if let Some(Breach { rule, reason, .. }) =
            self.servers.catalogue().servers[position].listing.as_ref().and_then(|listing| listing.denial.as_ref())
        {
            return Err(RpcError::invalid_params(format_args!(
                "The policy rule {rule} refused this request: {reason}."
            )));
        }
        // The connection adds these again where the server's revision has them.
        let mut params = params.members();
        params.retain(|key, _| !stateless::CONTINUATION_KEYS.contains(&key));
        connection.send(method, params, requester).await.map_err(|error| no_answer(error.to_string()))?
    }
}

fn with_string(object: &Object, key: &str, text: &str) -> JsonBuf {
    let mut json = object.to_json();
    json.set(key, json::quote(text).as_json());
    json
}

/// Puts the URI that the client asked for into a result of `resources/read`, in place of the server's own.
fn with_uri(mut result: JsonBuf, own: &str, shown: &str) -> JsonBuf {
    let contents = result.as_json().get("contents").and_then(Json::items).into_iter().flatten();
    let uris = contents.filter_map(|item| item.get("uri")).filter(|uri| uri.string().is_some_and(|uri| uri == own));
    let spans: Vec<_> = uris.map(|uri| uri.span_in(result.as_str())).collect();
    for span in spans.into_iter().rev() {
        result.replace(span, json::quote(shown).as_json());
    }
    result
}

fn not_found(uri: &str) -> RpcError {
    RpcError::with_data(RpcError::RESOURCE_NOT_FOUND, "Resource not found", json!({"uri": uri}))
}
