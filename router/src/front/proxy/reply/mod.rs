//! Edits the model's replies on their way to the client. There is an editor for each API.
//!
//! One request of the client may take several *rounds* with the model, because the proxy answers a search for tools
//! itself. The client gets them as one reply: the searches are taken out, and only the last round's ending is sent.

mod chat;
mod messages;
mod responses;

use std::sync::Arc;

use tool_guardian_core::json::{self, Json, JsonBuf};

use super::api::Api;
use super::events::{Event, Framing};
use super::id_marks;
use super::offered::OfferedTools;

/// An empty reply takes a token or two. More than that were spent on something that the server did not pass on.
const TOKENS_OF_EMPTY_REPLY: u64 = 2;

/// What an editor needs to know of the request that its round answers.
pub(super) struct Round {
    pub(super) tools: Arc<OfferedTools>,
    pub(super) framing: Framing,
    /// Some tools were left out, so a call to the loader is the proxy's to answer.
    pub(super) answers_searches: bool,
    pub(super) expects_calls: bool,
    /// These go into the id of each call. See `id_marks`.
    pub(super) codes: String,
    /// The client has had the start of a stream with these parts of content, if this is not the first round.
    pub(super) earlier_parts: Option<Vec<JsonBuf>>,
}

pub(super) trait Editor: Send {
    /// Returns what the client gets for this event now. The reply's ending is kept back.
    fn pass(&mut self, event: Event) -> Vec<u8>;

    /// Is called once, after the last event.
    fn finish(self: Box<Self>) -> Finished;
}

pub(super) struct Finished {
    pub(super) heard: Heard,
    /// The client gets this if there is no further round.
    pub(super) ending: Vec<u8>,
    /// These become the next round's `earlier_parts`.
    pub(super) parts: Vec<JsonBuf>,
}

/// What the model did in one round.
#[derive(Default)]
pub(super) struct Heard {
    pub(super) text: String,
    pub(super) searches: Vec<Search>,
    pub(super) has_call_for_client: bool,
    /// The reply has something besides text and calls, such as a refusal.
    pub(super) has_other_output: bool,
    /// The model ended the reply itself. It was not cut off by a limit or an error.
    pub(super) is_complete: bool,
    pub(super) output_tokens: Option<u64>,
}

/// A call to the loader.
pub(super) struct Search {
    pub(super) id: String,
    pub(super) arguments: String,
}

pub(super) fn editor(api: Api, round: Round) -> Box<dyn Editor> {
    match api {
        Api::Chat | Api::Ollama => Box::new(chat::ChatEditor::new(api, round)),
        Api::Messages => Box::new(messages::MessagesEditor::new(round)),
        Api::Responses => Box::new(responses::ResponsesEditor::new(round)),
    }
}

impl Heard {
    /// Ollama answers with nothing if the model calls a name that the request does not list.
    pub(super) fn may_be_dropped_call(&self) -> bool {
        self.is_complete
            && self.text.trim().is_empty()
            && !self.has_other_output
            && self.searches.is_empty()
            && !self.has_call_for_client
            && self.output_tokens.is_none_or(|tokens| tokens > TOKENS_OF_EMPTY_REPLY)
    }

    fn count_output(&mut self, count: Option<Json>) {
        self.output_tokens = count.and_then(|count| count.as_str().parse().ok()).or(self.output_tokens);
    }
}

impl Search {
    fn new(id: Option<Json>, arguments: Option<Json>) -> Self {
        let id = id.and_then(Json::string).filter(|id| !id.is_empty());
        Self {
            id: id.map_or_else(id_marks::new_id, Into::into),
            arguments: arguments.map(Json::string_or_text).unwrap_or_default().into_owned(),
        }
    }
}

impl Round {
    fn is_loader(&self, name: Option<Json>) -> bool {
        self.answers_searches && name.and_then(Json::string).is_some_and(|name| name == self.tools.loader)
    }

    /// Notes the tools that were found in the id that a call has under `key`.
    fn mark_id(&self, call: &mut JsonBuf, key: &str) {
        let id = call.as_json().get(key).and_then(Json::string).filter(|id| !id.is_empty());
        if let Some(marked) = id.and_then(|id| id_marks::marked(&id, &self.codes)) {
            set_text(call, key, &marked);
        }
    }
}

/// Returns the event's own bytes if the data is what it was.
fn edited(event: Event, data: &JsonBuf) -> Vec<u8> {
    if event.data() == Some(data.as_json()) { event.bytes } else { event.with_data(data.as_json()) }
}

fn set_text(object: &mut JsonBuf, key: &str, text: &str) {
    object.set(key, json::quote(text).as_json());
}

fn text_at(object: Json, key: &str) -> String {
    object.get(key).and_then(Json::string).unwrap_or_default().into_owned()
}

fn number_at(object: Json, key: &str) -> Option<u64> {
    object.get(key)?.as_str().parse().ok()
}

fn items_at<'a>(object: Json<'a>, key: &str) -> impl Iterator<Item = Json<'a>> + use<'a> {
    object.get(key).and_then(Json::items).into_iter().flatten()
}

/// Sets a list, unless it has just these items already.
fn set_items(object: &mut JsonBuf, key: &str, items: &[JsonBuf]) {
    if !items_at(object.as_json(), key).eq(items.iter().map(JsonBuf::as_json)) {
        object.set(key, JsonBuf::array(items.iter().map(JsonBuf::as_json)).as_json());
    }
}

/// Numbers the parts of a streamed reply as the client sees them: after those of earlier rounds, and without searches.
#[derive(Default)]
struct Numbering {
    first: u64,
    /// Pairs the model server's number for each search with its place among the round's searches.
    hidden: Vec<(u64, usize)>,
}

impl Numbering {
    fn after(round: &Round) -> Self {
        Self { first: round.earlier_parts.as_ref().map_or(0, Vec::len) as u64, hidden: Vec::new() }
    }

    fn search_at(&self, number: u64) -> Option<usize> {
        self.hidden.iter().rfind(|(hidden, _)| *hidden == number).map(|(_, place)| *place)
    }

    fn renumber(&self, part: &mut JsonBuf, key: &str) {
        if let Some(number) = number_at(part.as_json(), key) {
            let hidden_before = self.hidden.iter().filter(|(hidden, _)| *hidden < number).count() as u64;
            let shown = self.first.saturating_add(number).saturating_sub(hidden_before);
            part.set(key, JsonBuf::from(shown).as_json());
        }
    }
}
