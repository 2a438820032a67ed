//! The changes that a client wants to hear of, and the task that tells it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::hub::Hub;
use crate::backend::{News, Origin, Subscription};
use crate::json::{self, Object};
use crate::tasks::lock;
use crate::text;
use crate::wire::outbox::Outbox;
use crate::wire::{message, modern};

const MOST_SUBSCRIPTIONS: usize = 1_024;

#[derive(Default)]
pub(super) struct Interests {
    /// By the URI as the client knows it.
    pub(super) resources: Mutex<HashMap<String, Subscription>>,
    /// A digest of the tools as the client knows them, or as it has been told to fetch them.
    shown_tools: Mutex<Option<String>>,
    has_listed_prompts: AtomicBool,
    has_listed_resources: AtomicBool,
}

/// A `subscriptions/listen`, with the lists that it names.
pub(super) struct Listen {
    /// Raw.
    pub(super) id: String,
    pub(super) tools: bool,
    pub(super) prompts: bool,
    pub(super) resources: bool,
}

impl Interests {
    /// For a stream that a client opens when it may have listed the tools already.
    pub(super) fn after(earlier: &Self) -> Self {
        Self { shown_tools: Mutex::new(lock(&earlier.shown_tools).clone()), ..Self::default() }
    }

    /// True if the client knew others.
    pub(super) fn note_tools(&self, tools: &str) -> bool {
        let digest = text::digest(tools, 16);
        lock(&self.shown_tools).replace(digest.clone()).is_some_and(|known| known != digest)
    }

    pub(super) fn note_request(&self, method: &str) {
        self.has_listed_prompts.fetch_or(method == "prompts/list", Ordering::Relaxed);
        self.has_listed_resources.fetch_or(method == "resources/list", Ordering::Relaxed);
    }

    pub(super) async fn subscribe(&self, hub: &Hub, uri: String, origin: &Arc<Origin>) -> Result<(), String> {
        if lock(&self.resources).len() >= MOST_SUBSCRIPTIONS {
            return Err(message::error(message::INVALID_PARAMS, "A client may subscribe to 1,024 resources at most."));
        }
        let subscription = hub.surface().relay.subscribe(&uri, origin).await?;
        lock(&self.resources).insert(uri, subscription);
        Ok(())
    }

    /// Ends when the router closes. Without a `listen` the client is an older one, which hears of every list.
    pub(super) fn announce(
        self: Arc<Self>,
        hub: Arc<Hub>,
        outbox: Arc<Outbox>,
        listen: Option<Listen>,
    ) -> impl Future<Output = ()> {
        let (mut news, mut ticks) = (hub.audience.news.subscribe(), hub.ticks.subscribe());
        async move {
            let send = |method: &str, params: String| {
                let params = listen.iter().fold(params, |params, listen| listen.tagged(params));
                outbox.send_unless_backed_up(message::notification(&format!("notifications/{method}"), &params));
            };
            let changed = |list: &str, wants: fn(&Listen) -> bool| {
                if listen.as_ref().is_none_or(wants) {
                    send(&format!("{list}/list_changed"), "{}".to_owned());
                }
            };
            if let Some(listen) = &listen {
                send("subscriptions/acknowledged", listen.acknowledgement(lock(&self.resources).keys().collect()));
                if listen.tools {
                    hub.surface().wait_for_servers().await;
                    lock(&self.shown_tools).get_or_insert_with(|| text::digest(&hub.surface().tools(), 16));
                    ticks.mark_changed();
                }
            }
            let has_list = |flag: &AtomicBool| listen.is_some() || flag.load(Ordering::Relaxed);
            loop {
                tokio::select! {
                    () = hub.audience.closing() => return,
                    _ = ticks.changed() => {
                        let is_known = lock(&self.shown_tools).is_some();
                        if is_known && self.note_tools(&hub.surface().tools()) {
                            changed("tools", |listen| listen.tools);
                        }
                    }
                    item = news.recv() => match item {
                        Ok(News::PromptsChanged) => changed("prompts", |listen| listen.prompts),
                        Ok(News::ResourcesChanged) => changed("resources", |listen| listen.resources),
                        Ok(News::CameOrWent(traits)) => {
                            if traits.prompts && has_list(&self.has_listed_prompts) {
                                changed("prompts", |listen| listen.prompts);
                            }
                            if traits.resources && has_list(&self.has_listed_resources) {
                                changed("resources", |listen| listen.resources);
                            }
                        }
                        Ok(News::ResourceUpdated { server, params }) => {
                            self.as_subscribed(&server, params).into_iter().for_each(|params| send("resources/updated", params));
                        }
                        Err(_) => {}
                    },
                }
            }
        }
    }

    /// The update under the client's URI, if it has subscribed to that resource or to one above it.
    fn as_subscribed(&self, server: &str, mut params: String) -> Option<String> {
        let members = Object::of_raw(&params)?;
        let (uri, mut meta) = (members.string("uri")?, modern::meta_of(&members));
        let below = |(shown, subscription): (&String, &Subscription)| {
            let rest = uri.strip_prefix(&subscription.uri).filter(|_| subscription.server() == server)?;
            (rest.is_empty() || rest.starts_with('/') || shown.ends_with('/'))
                .then(|| json::quote(&format!("{shown}{rest}")))
        };
        let shown = lock(&self.resources).iter().find_map(below)?;
        let meta = meta.remove(modern::SUBSCRIPTION_KEY).map(|_| meta.to_raw());
        meta.iter().for_each(|meta| json::put(&mut params, "_meta", meta));
        json::put(&mut params, "uri", &shown);
        Some(params)
    }
}

impl Listen {
    pub(super) fn tagged(&self, mut params: String) -> String {
        let mut meta = modern::meta_of(&Object::of_raw(&params).unwrap_or_default());
        meta.set(modern::SUBSCRIPTION_KEY, &self.id);
        let meta = meta.to_raw();
        json::put(&mut params, "_meta", &meta);
        params
    }

    fn acknowledgement(&self, mut uris: Vec<&String>) -> String {
        let lists = [
            ("toolsListChanged", self.tools),
            ("promptsListChanged", self.prompts),
            ("resourcesListChanged", self.resources),
        ];
        let mut agreed: serde_json::Map<_, _> =
            lists.into_iter().filter(|(_, wanted)| *wanted).map(|(key, _)| (key.to_owned(), json!(true))).collect();
        uris.sort();
        agreed.extend((!uris.is_empty()).then(|| ("resourceSubscriptions".to_owned(), json!(uris))));
        json!({"notifications": agreed}).to_string()
    }
}
