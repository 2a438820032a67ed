//! Requests of revision 2026-07-28, each of which stands alone.

use std::sync::Arc;

use serde_json::json;
use tokio::sync::mpsc;

use super::listening::{Interests, Listen};
use super::parking::{self, Running};
use super::responder::Responder;
use super::session::{self, Session};
use crate::backend::{Offers, Origin, Stateless};
use crate::json::{self, Object};
use crate::relay::RESOURCE_NOT_FOUND;
use crate::wire::message::{self, Outcome};
use crate::wire::modern;

impl Session {
    pub(super) fn answer_stateless(self: &Arc<Self>, method: String, params: String, responder: Responder) {
        let members = Object::of_raw(&params).unwrap_or_default();
        let meta = modern::meta_of(&members);
        let level = meta.get(modern::LOG_LEVEL_KEY).map(|raw| session::log_level(Some(raw))).transpose();
        let log_level = match modern::check(&meta).and(level) {
            Ok(level) => level,
            Err(error) => return responder.respond(Err(error)),
        };
        if method == "server/discover" {
            let surface = self.hub.surface();
            let result = json!({
                "supportedVersions": modern::supported_revisions(),
                "capabilities": surface.relay.capabilities(),
                "instructions": surface.instructions(),
            });
            // It may be only a probe, so it settles nothing about the client.
            return responder.respond(dressed(&method, Ok(result.to_string())));
        }
        if method != "subscriptions/listen" && !session::is_work(&method) {
            return responder.respond(Err(message::unknown_method(&method)));
        }

        let offers = Offers::of_capabilities(&meta.object(modern::CAPABILITIES_KEY).unwrap_or_default());
        self.hub.audience.announce(|| offers.clone().with_changing_roots());
        self.visit.log.connected(&session::client_name(meta.get(modern::CLIENT_KEY)));
        let continuation =
            ["inputResponses", "requestState"].into_iter().filter_map(|key| Some((key, members.get(key)?.to_owned())));
        let (asking, questions) = mpsc::unbounded_channel();
        let stateless = Stateless { offers, log_level, continuation: continuation.collect(), questions: asking };
        let origin = Origin::new(self.host.clone(), responder.outbox(), &meta, Some(stateless));
        if method == "subscriptions/listen" {
            return self.listen(&members, origin, responder);
        }

        let (hub, fingerprint) = (self.hub.clone(), || parking::fingerprint(&method, &members));
        let running = match members.string("requestState").filter(|state| parking::is_ours(state)) {
            Some(state) => match hub.parking.resume(&state, &fingerprint(), &members, responder.outbox()) {
                Ok(running) => running,
                Err(error) => return responder.respond(Err(error)),
            },
            None => {
                let (session, asker, method, params) = (self.clone(), origin.clone(), method.clone(), params.clone());
                Running::new(async move { session.work(&method, &params, &asker).await }, origin, questions)
            }
        };
        let is_call = method == "tools/call";
        self.spawn(responder, is_call, async move {
            let fingerprint = || parking::fingerprint(&method, &Object::of_raw(&params).unwrap_or_default());
            dressed(&method, hub.parking.drive(running, fingerprint).await)
        });
    }

    /// It takes no place among the requests in flight, since it ends only with the client or the router.
    fn listen(self: &Arc<Self>, params: &Object, origin: Arc<Origin>, responder: Responder) {
        let filter = params.object("notifications").unwrap_or_default();
        let wants = |key| filter.get(key) == Some("true");
        let listen = Listen {
            id: responder.id().to_owned(),
            tools: wants("toolsListChanged"),
            prompts: wants("promptsListChanged"),
            resources: wants("resourcesListChanged"),
        };
        let uris = filter.get("resourceSubscriptions").and_then(json::items).unwrap_or_default();
        let uris: Vec<_> = uris.into_iter().filter_map(json::string).map(String::from).collect();
        let (hub, outbox, interests) =
            (self.hub.clone(), responder.outbox(), Arc::new(Interests::after(&self.interests)));
        let listening = async move {
            let closing = listen.tagged("{}".to_owned());
            for uri in uris {
                // The acknowledgement leaves out what could not be subscribed to.
                let _ = interests.subscribe(&hub, uri, &origin).await;
            }
            interests.announce(hub, outbox, Some(listen)).await;
            dressed("subscriptions/listen", Ok(closing))
        };
        self.track(responder, listening, ());
    }
}

fn dressed(method: &str, outcome: Outcome) -> Outcome {
    outcome.map(|result| modern::dress(method, result)).map_err(|mut error| {
        if message::code_of(&error) == Some(RESOURCE_NOT_FOUND) {
            json::put(&mut error, "code", &message::INVALID_PARAMS.to_string());
        }
        error
    })
}
