//! The changes that a client wants to hear of, and the task that tells it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::sync::{broadcast, watch};
use tool_guardian_core::json::{self, Json, JsonBuf};
use tool_guardian_core::text;
use tool_guardian_engine::Engine;
use tool_guardian_engine::backend::Subscription;
use tool_guardian_engine::clients::{Requester, ServerEvent};
use tool_guardian_engine::tasks::lock;
use tool_guardian_engine::wire::outbox::Outbox;
use tool_guardian_engine::wire::{RpcError, message, stateless};
use tool_guardian_surface::ToolLoading;

use super::router::Router;

const MOST_SUBSCRIPTIONS: usize = 1_024;

/// What a client has listed and subscribed to.
#[derive(Default)]
pub(super) struct Interests {
    /// The keys are the URIs as the client knows them.
    subscriptions: Mutex<HashMap<String, Subscription>>,
    /// A digest of the tools as the client knows them, or as it has been told to fetch them.
    known_tools: Mutex<Option<String>>,
    has_listed_prompts: AtomicBool,
    has_listed_resources: AtomicBool,
}

/// A `subscriptions/listen` request, with the lists whose changes it asks for.
pub(super) struct Listen {
    pub(super) id: JsonBuf,
    pub(super) tools: bool,
    pub(super) prompts: bool,
    pub(super) resources: bool,
}

pub(super) struct Notifier {
    router: Arc<Router>,
    loading: ToolLoading,
    interests: Arc<Interests>,
    outbox: Arc<Outbox>,
    /// Without this the client is an older one, which hears of every list.
    listen: Option<Listen>,
    events: broadcast::Receiver<ServerEvent>,
    tool_changes: watch::Receiver<()>,
}

impl Interests {
    /// Starts the interests of a `subscriptions/listen`, whose client may have listed the tools already.
    pub(super) fn after(earlier: &Self) -> Self {
        Self { known_tools: Mutex::new(lock(&earlier.known_tools).clone()), ..Self::default() }
    }

    /// Notes the tools that the client has now. Returns true if it knew others before.
    pub(super) fn note_tools(&self, tools: Json) -> bool {
        let digest = text::digest(tools.as_str(), 16);
        lock(&self.known_tools).replace(digest.clone()).is_some_and(|known| known != digest)
    }

    pub(super) fn note_request(&self, method: &str) {
        match method {
            "prompts/list" => self.has_listed_prompts.store(true, Ordering::Relaxed),
            "resources/list" => self.has_listed_resources.store(true, Ordering::Relaxed),
            _ => {}
        }
    }

    pub(super) async fn subscribe(
        &self,
        engine: &Engine,
        uri: String,
        requester: &dyn Requester,
    ) -> Result<(), RpcError> {
        if lock(&self.subscriptions).len() >= MOST_SUBSCRIPTIONS {
            return Err(RpcError::invalid_params("A client may subscribe to 1,024 resources at most."));
        }
        let subscription = engine.resources().subscribe(&uri, requester).await?;
        lock(&self.subscriptions).insert(uri, subscription);
        Ok(())
    }

    pub(super) fn unsubscribe(&self, uri: &str) {
        lock(&self.subscriptions).remove(uri);
    }

    fn knows_tools(&self) -> bool {
        lock(&self.known_tools).is_some()
    }

    /// Returns the client's URI for a server's, if it has subscribed to that resource or to one above it.
    fn subscribed_uri(&self, server: &str, uri: &str) -> Option<String> {
        let subscriptions = lock(&self.subscriptions);
        let mut of_server = subscriptions.iter().filter(|(_, subscription)| subscription.server_name() == server);
        of_server.find_map(|(shown, subscription)| {
            let rest = uri.strip_prefix(&subscription.uri)?;
            (rest.is_empty() || rest.starts_with('/') || shown.ends_with('/')).then(|| format!("{shown}{rest}"))
        })
    }
}

impl Notifier {
    /// Events from now on are delivered, even if [`Self::run`] starts later.
    pub(super) fn new(
        router: Arc<Router>,
        loading: ToolLoading,
        interests: Arc<Interests>,
        outbox: Arc<Outbox>,
        listen: Option<Listen>,
    ) -> Self {
        let events = router.clients.subscribe_to_events();
        let tool_changes = router.subscribe_to_tool_changes();
        Self { router, loading, interests, outbox, listen, events, tool_changes }
    }

    /// Ends when the router closes.
    pub(super) async fn run(mut self) {
        if let Some(listen) = &self.listen {
            self.send("subscriptions/acknowledged", listen.acknowledgement(&self.interests));
            if listen.tools {
                self.router.surface_for(self.loading).wait_for_servers().await;
                if !self.interests.knows_tools() {
                    self.interests.note_tools(self.router.surface_for(self.loading).tools_with_apps().as_json());
                }
                // The tools may have changed between the client's listing and now.
                self.tool_changes.mark_changed();
            }
        }
        loop {
            tokio::select! {
                () = self.router.clients.wait_until_closing() => return,
                _ = self.tool_changes.changed() => self.tell_if_tools_changed(),
                event = self.events.recv() => {
                    if let Ok(event) = event {
                        self.tell_of(event);
                    }
                }
            }
        }
    }

    fn tell_if_tools_changed(&self) {
        if self.interests.knows_tools()
            && self.interests.note_tools(self.router.surface_for(self.loading).tools_with_apps().as_json())
        {
            self.list_changed("tools", |listen| listen.tools);
        }
    }

    fn tell_of(&self, event: ServerEvent) {
        match event {
            ServerEvent::PromptsChanged => self.list_changed("prompts", |listen| listen.prompts),
            ServerEvent::ResourcesChanged => self.list_changed("resources", |listen| listen.resources),
            ServerEvent::StartedOrRemoved(traits) => {
                let may_have_list =
                    |has_listed: &AtomicBool| self.listen.is_some() || has_listed.load(Ordering::Relaxed);
                if traits.prompts && may_have_list(&self.interests.has_listed_prompts) {
                    self.tell_of(ServerEvent::PromptsChanged);
                }
                if traits.resources && may_have_list(&self.interests.has_listed_resources) {
                    self.tell_of(ServerEvent::ResourcesChanged);
                }
            }
            ServerEvent::ResourceUpdated { server, params } => self.resource_updated(&server, params),
        }
    }

    fn resource_updated(&self, server: &str, mut params: JsonBuf) {
        let members = params.as_json().members();
        let Some(uri) = members.string("uri").and_then(|uri| self.interests.subscribed_uri(server, &uri)) else {
            return;
        };
        if self.router.surface().engine().resources().is_denied(server) {
            return;
        }
        // The server's subscription id names a request of the router's, which means nothing to the client.
        let mut meta = stateless::meta_of(&members);
        if meta.remove(stateless::SUBSCRIPTION_KEY).is_some() {
            let meta = meta.to_json();
            params.set("_meta", meta.as_json());
        }
        params.set("uri", json::quote(&uri).as_json());
        self.send("resources/updated", params);
    }

    fn list_changed(&self, list: &str, is_wanted: fn(&Listen) -> bool) {
        if self.listen.as_ref().is_none_or(is_wanted) {
            self.send(&format!("{list}/list_changed"), JsonBuf::empty_object());
        }
    }

    fn send(&self, method: &str, params: JsonBuf) {
        let params = match &self.listen {
            Some(listen) => listen.tagged(params),
            None => params,
        };
        self.outbox.send_unless_many_wait(message::notification(&format!("notifications/{method}"), params.as_json()));
    }
}

impl Listen {
    /// Marks a message as belonging to this request.
    pub(super) fn tagged(&self, mut params: JsonBuf) -> JsonBuf {
        let mut meta = stateless::meta_of(&params.as_json().members());
        meta.set(stateless::SUBSCRIPTION_KEY, self.id.as_json());
        let meta = meta.to_json();
        params.set("_meta", meta.as_json());
        params
    }

    fn acknowledgement(&self, interests: &Interests) -> JsonBuf {
        let mut agreed = json!({});
        let lists = [
            ("toolsListChanged", self.tools),
            ("promptsListChanged", self.prompts),
            ("resourcesListChanged", self.resources),
        ];
        for (key, _) in lists.into_iter().filter(|(_, is_wanted)| *is_wanted) {
            agreed[key] = json!(true);
        }
        let mut uris: Vec<_> = lock(&interests.subscriptions).keys().cloned().collect();
        if !uris.is_empty() {
            uris.sort();
            agreed["resourceSubscriptions"] = json!(uris);
        }
        json!({"notifications": agreed}).into()
    }
}
