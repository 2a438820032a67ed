//! Requests of revision 2026-07-28, each of which stands alone.

use std::sync::Arc;

use serde_json::json;
use tokio::sync::mpsc;
use tool_guardian_core::json::{Json, JsonBuf, Object};
use tool_guardian_engine::clients::ClientCapabilities;
use tool_guardian_engine::wire::{Outcome, RpcError, stateless};

use super::client::{ClientRequest, StatelessParts};
use super::notifications::{Interests, Listen, Notifier};
use super::responder::Responder;
use super::session::{self, Session};
use super::suspended::{self, RunningCall};

/// Further questions wait in the tasks that ask them, which end if the server withdraws them.
const QUEUED_QUESTIONS: usize = 8;

impl Session {
    pub(super) fn take_stateless_request(self: &Arc<Self>, method: String, params: JsonBuf, responder: Responder) {
        let members = params.as_json().members();
        let meta = stateless::meta_of(&members);
        let checked = stateless::check_meta(&meta)
            .and_then(|()| meta.get(stateless::LOG_LEVEL_KEY).map(session::log_level).transpose());
        let log_level = match checked {
            Ok(level) => level,
            Err(error) => return responder.respond(Err(error)),
        };
        if method == "server/discover" {
            // The client may only be probing, so this settles nothing about it.
            return responder.respond(in_this_revision(&method, Ok(self.discovery(&meta))));
        }
        if method != "subscriptions/listen" && !session::is_common_method(&method) {
            return responder.respond(Err(RpcError::unknown_method(&method)));
        }

        let capabilities = ClientCapabilities::of(&meta.object(stateless::CAPABILITIES_KEY).unwrap_or_default())
            .under(self.router.surface().settings());
        self.router.clients.set_capabilities(|| capabilities.clone().with_changing_roots());
        self.note_client_info(meta.get(stateless::CLIENT_KEY));
        let continuation =
            stateless::CONTINUATION_KEYS.into_iter().filter_map(|key| Some((key, members.get(key)?.to_buf())));
        let (question_sender, questions) = mpsc::channel(QUEUED_QUESTIONS);
        let parts = StatelessParts {
            capabilities,
            log_level,
            continuation: continuation.collect(),
            questions: question_sender,
        };
        let request = ClientRequest::new(self.client.clone(), responder.outbox(), &meta, Some(parts));
        if method == "subscriptions/listen" {
            return self.listen(&members, request, responder);
        }

        let running = match self.router.suspended.resume(&method, &members, responder.outbox()) {
            Ok(Some(resumed)) => resumed,
            Ok(None) => {
                let work = self.clone().answer_owned(method.clone(), params.clone(), request.clone());
                RunningCall::new(work, request, questions)
            }
            Err(error) => return responder.respond(Err(error)),
        };
        let Some((responder, permit)) = self.admit(responder, &method) else { return };
        let router = self.router.clone();
        self.spawn(responder, Some(permit), async move {
            let fingerprint = || suspended::fingerprint(&method, &params.as_json().members());
            in_this_revision(&method, router.suspended.run(running, fingerprint).await)
        });
    }

    async fn answer_owned(self: Arc<Self>, method: String, params: JsonBuf, request: Arc<ClientRequest>) -> Outcome {
        self.answer(&method, params.as_json(), request).await
    }

    fn discovery(&self, meta: &Object) -> JsonBuf {
        let result = json!({
            "supportedVersions": stateless::supported_revisions(),
            "capabilities": self.router.capabilities(),
            "instructions": self.router.surface_for_request(meta).instructions(),
        });
        result.into()
    }

    /// This does not count among the requests in flight, since it ends only with the client or the router.
    fn listen(self: &Arc<Self>, params: &Object, request: Arc<ClientRequest>, responder: Responder) {
        let wanted = params.object("notifications").unwrap_or_default();
        let listen = Listen {
            id: responder.id().clone(),
            tools: wanted.is_true("toolsListChanged"),
            prompts: wanted.is_true("promptsListChanged"),
            resources: wanted.is_true("resourcesListChanged"),
        };
        let uris = wanted.get("resourceSubscriptions").and_then(Json::items).into_iter().flatten();
        let uris: Vec<_> = uris.filter_map(Json::string).map(String::from).collect();
        let router = self.router.clone();
        let loading = self.client.habits().loading;
        let outbox = responder.outbox();
        let interests = Arc::new(Interests::after(&self.interests));
        self.spawn(responder, None, async move {
            let final_result = listen.tagged(JsonBuf::empty_object());
            for uri in uris {
                // The acknowledgement leaves out what could not be subscribed to.
                let _ = interests.subscribe(router.surface().engine(), uri, &*request).await;
            }
            Notifier::new(router, loading, interests, outbox, Some(listen)).run().await;
            in_this_revision("subscriptions/listen", Ok(final_result))
        });
    }
}

/// Gives an outcome the form that this revision requires, whichever revision its server speaks.
fn in_this_revision(method: &str, outcome: Outcome) -> Outcome {
    match outcome {
        Ok(result) => Ok(stateless::complete_result(method, result)),
        Err(mut error) => {
            if error.code() == Some(RpcError::RESOURCE_NOT_FOUND) {
                error.0.set("code", JsonBuf::from(json!(RpcError::INVALID_PARAMS)).as_json());
            }
            Err(error)
        }
    }
}
