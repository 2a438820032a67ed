//! Edits a reply of `/v1/chat/completions` or `/api/chat`. A reply that is not streamed counts as its own last event.

mod written_calls;

use std::ops::Range;

use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_core::text_calls::Withholding;

use super::{Editor, Finished, Heard, Numbering, Round, Search, items_at, number_at, set_items, set_text, text_at};
use crate::front::proxy::api::Api;
use crate::front::proxy::events::{Event, Framing};

const REASONING_KEYS: [&str; 3] = ["reasoning", "reasoning_content", "thinking"];
/// An event of the proxy's own has these members of the stream's first.
const ENVELOPE_KEYS: [&str; 5] = ["id", "object", "created", "created_at", "model"];

pub(super) struct ChatEditor {
    api: Api,
    round: Round,
    heard: Heard,
    reasoning: String,
    withholding: Withholding,
    /// This many bytes of the text have gone to the client.
    shown: usize,
    numbering: Numbering,
    last_call: Option<u64>,
    /// A call has begun with its id alone, so it is not yet known whose it is.
    nameless_start: Option<JsonBuf>,
    envelope: Option<JsonBuf>,
    /// The event that ends the reply, and those of its calls that are for the client.
    last: Option<(Event, Vec<JsonBuf>)>,
    after_last: Vec<u8>,
}

impl Editor for ChatEditor {
    fn pass(&mut self, event: Event) -> Vec<u8> {
        let data = event.data().unwrap_or(Json::NULL);
        let count = data.get("eval_count").or_else(|| data.get("usage")?.get("completion_tokens"));
        self.heard.count_output(count);
        if self.last.is_some() || event.is_done_mark() || !self.after_last.is_empty() {
            self.after_last.extend(event.bytes);
            return Vec::new();
        }
        let Some(message) = self.message_in(data) else { return event.bytes };
        self.envelope.get_or_insert_with(|| envelope_of(data));
        self.heard.text += &text_at(message, "content");
        let has_parts = items_at(message, "content").next().is_some();
        self.heard.has_other_output |= has_parts
            || !text_at(message, "refusal").is_empty()
            || message.get("function_call").is_some_and(Json::is_object);
        self.reasoning += &REASONING_KEYS.map(|key| text_at(message, key)).into_iter().max().unwrap_or_default();
        let calls: Vec<_> = items_at(message, "tool_calls").filter_map(|call| self.call_for_client(call)).collect();
        if let Some(reason) = self.reason_for_ending(data) {
            self.heard.is_complete = !["length", "content_filter", "error"].contains(&reason.as_str());
            self.last = Some((event, calls));
            return Vec::new();
        }
        let text = self.release_text();
        let data = self.with_message(data, &text, &calls);
        super::edited(event, &data)
    }

    fn finish(mut self: Box<Self>) -> Finished {
        let rescued = self.rescue();
        let rest = self.heard.text.get(self.shown..).unwrap_or_default().to_owned();
        let mut ending = Vec::new();
        match self.last.take() {
            Some((event, calls)) => {
                let data = event.data().unwrap_or(Json::NULL);
                let is_all_in_last = self.message_in(data).is_some_and(|message| text_at(message, "content") == rest);
                // Clients expect text and calls before the event that ends a stream.
                let mut data = if self.round.framing == Framing::Whole || is_all_in_last && rescued.is_empty() {
                    self.with_message(data, &rest, &[calls, rescued.clone()].concat())
                } else {
                    ending = self.own_event(&rest, &rescued);
                    self.with_message(data, "", &calls)
                };
                self.correct_reason(&mut data, !rescued.is_empty());
                ending.extend(super::edited(event, &data));
            }
            None => ending = self.own_event(&rest, &rescued),
        }
        ending.append(&mut self.after_last);
        Finished { heard: self.heard, ending, parts: Vec::new() }
    }
}

impl ChatEditor {
    pub(super) fn new(api: Api, round: Round) -> Self {
        Self {
            api,
            round,
            heard: Heard::default(),
            reasoning: String::new(),
            withholding: Withholding::default(),
            shown: 0,
            numbering: Numbering::default(),
            last_call: None,
            nameless_start: None,
            envelope: None,
            last: None,
            after_last: Vec::new(),
        }
    }

    fn message_in<'a>(&self, data: Json<'a>) -> Option<Json<'a>> {
        let holder = if self.api == Api::Ollama { data } else { first_choice(data)? };
        let message = holder.get("message").or_else(|| holder.get("delta"));
        // The event that ends a stream need not have a message.
        message
            .or_else(|| self.reason_for_ending(data).map(|_| Json::EMPTY_OBJECT))
            .filter(|message| message.is_object())
    }

    fn reason_for_ending(&self, data: Json) -> Option<String> {
        if self.api == Api::Ollama {
            return data
                .get("done")
                .is_none_or(Json::is_true)
                .then(|| text_at(data, "done_reason"))
                .filter(|_| data.get("error").is_none());
        }
        Some(text_at(first_choice(data)?, "finish_reason"))
            .filter(|reason| !reason.is_empty() || self.round.framing == Framing::Whole)
    }

    /// Returns `None` for a call to the loader, or a piece of one.
    fn call_for_client(&mut self, call: Json) -> Option<JsonBuf> {
        let function = call.get("function").unwrap_or(Json::NULL);
        let number = number_at(call, "index").unwrap_or_default();
        let is_named = !text_at(function, "name").is_empty();
        let is_new = self.last_call.replace(number) != Some(number);
        let is_only_an_id =
            is_new && !is_named && !text_at(call, "id").is_empty() && text_at(function, "arguments").is_empty();
        if is_only_an_id && self.round.answers_searches && self.round.framing == Framing::ServerSentEvents {
            self.nameless_start = Some(call.to_buf());
            return None;
        }
        let joined = self.nameless_start.take().map(|mut start| {
            start.set("function", function);
            start
        });
        let call = joined.as_ref().map_or(call, JsonBuf::as_json);
        let earlier = self.numbering.search_at(number).and_then(|place| self.heard.searches.get_mut(place));
        let is_loader = self.round.is_loader(function.get("name"));
        // Some servers repeat the name in each piece, and some give all calls the same number.
        let is_piece = |search: &&mut Search| !is_named || is_loader && Json::parse(&search.arguments).is_none();
        if let Some(search) = earlier.filter(is_piece) {
            search.arguments += &text_at(function, "arguments");
            return None;
        }
        if is_loader {
            self.numbering.hidden.push((number, self.heard.searches.len()));
            self.heard.searches.push(Search::new(call.get("id"), function.get("arguments")));
            return None;
        }
        self.heard.has_call_for_client = true;
        let mut call = call.to_buf();
        self.numbering.renumber(&mut call, "index");
        self.round.mark_id(&mut call, "id");
        Some(call)
    }

    /// Returns the event's data with this text and these calls in its message.
    fn with_message(&self, data: Json, text: &str, calls: &[JsonBuf]) -> JsonBuf {
        let mut edited = data.to_buf();
        let Some((original, span)) = self.message_in(data).and_then(|message| Some((message, span_of(message, data)?)))
        else {
            return edited;
        };
        let mut message = original.to_buf();
        if text_at(original, "content") != text {
            set_text(&mut message, "content", text);
        }
        set_items(&mut message, "tool_calls", calls);
        if calls.is_empty() && items_at(original, "tool_calls").next().is_some() {
            let mut members = message.as_json().members();
            members.remove("tool_calls");
            message = members.to_json();
        }
        edited.replace(span, message.as_json());
        edited
    }

    fn own_event(&self, text: &str, calls: &[JsonBuf]) -> Vec<u8> {
        let Some(mut data) = self.envelope.clone().filter(|_| !text.is_empty() || !calls.is_empty()) else {
            return Vec::new();
        };
        if self.api == Api::Ollama {
            data.set("message", Json::literal(r#"{"role":"assistant","content":""}"#));
            data.set("done", Json::literal("false"));
        } else {
            data.set("choices", Json::literal(r#"[{"index":0,"delta":{},"finish_reason":null}]"#));
        }
        self.round.framing.event(self.with_message(data.as_json(), text, calls).as_json())
    }

    /// The reason must say whether the client has calls to make.
    fn correct_reason(&self, data: &mut JsonBuf, has_rescued: bool) {
        let has_only_searches =
            !self.heard.searches.is_empty() && !self.heard.has_call_for_client && self.heard.is_complete;
        let Some(choice) = first_choice(data.as_json()).filter(|_| has_rescued || has_only_searches) else { return };
        let (span, mut choice) = (choice.span_in(data.as_str()), choice.to_buf());
        set_text(&mut choice, "finish_reason", if has_rescued { "tool_calls" } else { "stop" });
        data.replace(span, choice.as_json());
    }
}

fn first_choice(data: Json) -> Option<Json> {
    items_at(data, "choices").next()
}

/// Returns `None` if `part` only stands in for a message that the event does not have.
fn span_of(part: Json, data: Json) -> Option<Range<usize>> {
    data.as_str().as_bytes().as_ptr_range().contains(&part.as_str().as_ptr()).then(|| part.span_in(data.as_str()))
}

fn envelope_of(data: Json) -> JsonBuf {
    let mut members = data.members();
    members.retain(|key, _| ENVELOPE_KEYS.contains(&key));
    members.to_json()
}
