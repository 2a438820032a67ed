//! Edits a reply of `/v1/responses`. Besides taking out searches, it puts each call back into its namespace.

use tool_guardian_core::json::{Json, JsonBuf};

use super::{
    Editor, Finished, Heard, Numbering, Round, Search, edited, items_at, number_at, set_items, set_text, text_at,
};
use crate::front::proxy::events::{Event, Framing};

pub(super) struct ResponsesEditor {
    round: Round,
    heard: Heard,
    numbering: Numbering,
    /// These items are complete for the client, in this round or an earlier one.
    items: Vec<JsonBuf>,
    ending: Vec<u8>,
}

impl Editor for ResponsesEditor {
    fn pass(&mut self, event: Event) -> Vec<u8> {
        let data = event.data().unwrap_or(Json::NULL);
        let kind = text_at(data, "type");
        let ending = if self.round.framing == Framing::Whole && data.is_object() {
            items_at(data, "output").for_each(|item| self.hear(item));
            self.final_response(data)
        } else if let Some(response) = data.get("response") {
            let is_final = ["response.completed", "response.incomplete", "response.failed"].contains(&kind.as_str());
            let response = if is_final { self.final_response(response) } else { self.with_clients_tools(response) };
            let mut data = data.to_buf();
            data.set("response", response.as_json());
            if !is_final {
                return if self.round.earlier_parts.is_some() { Vec::new() } else { edited(event, &data) };
            }
            self.heard.is_complete &= kind == "response.completed";
            data
        } else if data.is_object() {
            return self.item_event(&kind, data).map(|data| edited(event, &data)).unwrap_or_default();
        } else if self.ending.is_empty() {
            return event.bytes;
        } else {
            self.ending.extend(event.bytes);
            return Vec::new();
        };
        self.ending.extend(edited(event, &ending));
        Vec::new()
    }

    fn finish(self: Box<Self>) -> Finished {
        Finished { heard: self.heard, ending: self.ending, parts: self.items }
    }
}

impl ResponsesEditor {
    pub(super) fn new(round: Round) -> Self {
        let items = round.earlier_parts.clone().unwrap_or_default();
        Self { numbering: Numbering::after(&round), round, heard: Heard::default(), items, ending: Vec::new() }
    }

    /// Returns `None` for an event of a call to the loader.
    fn item_event(&mut self, kind: &str, data: Json) -> Option<JsonBuf> {
        let number = number_at(data, "output_index");
        let is_hidden = number.is_some_and(|number| self.numbering.search_at(number).is_some());
        let mut edited = data.to_buf();
        if let Some(item) = data.get("item") {
            let is_done = kind == "response.output_item.done";
            if is_done {
                self.hear(item);
            }
            let Some(item) = self.item_for_client(item) else {
                self.numbering.hidden.extend(number.filter(|_| !is_hidden).map(|number| (number, 0)));
                return None;
            };
            edited.set("item", item.as_json());
            self.items.extend(is_done.then_some(item));
        } else if is_hidden {
            return None;
        } else if let Some((_, name)) = self.round.tools.name_for_client(&text_at(data, "name")) {
            set_text(&mut edited, "name", name);
        } else if kind == "response.output_text.delta" {
            self.heard.text += &text_at(data, "delta");
        }
        self.numbering.renumber(&mut edited, "output_index");
        Some(edited)
    }

    fn hear(&mut self, item: Json) {
        match text_at(item, "type").as_str() {
            "reasoning" => {}
            "message" => {
                self.heard.text = items_at(item, "content").map(|part| text_at(part, "text")).collect();
                self.heard.has_other_output |= items_at(item, "content").any(|part| part.get("refusal").is_some());
            }
            _ if self.round.is_loader(item.get("name")) => {
                self.heard.searches.push(Search::new(item.get("call_id"), item.get("arguments")));
            }
            _ => self.heard.has_call_for_client = true,
        }
    }

    /// Returns `None` for a call to the loader.
    fn item_for_client(&self, item: Json) -> Option<JsonBuf> {
        let mut edited = item.to_buf();
        if text_at(item, "type") == "function_call" {
            if self.round.is_loader(item.get("name")) {
                return None;
            }
            if let Some((namespace, name)) = self.round.tools.name_for_client(&text_at(item, "name")) {
                set_text(&mut edited, "name", name);
                set_text(&mut edited, "namespace", namespace);
            }
            self.round.mark_id(&mut edited, "call_id");
        }
        Some(edited)
    }

    /// The last event repeats all the items.
    fn final_response(&mut self, response: Json) -> JsonBuf {
        let has_failed = response.get("error").is_some_and(|error| !error.is_null());
        self.heard.is_complete = !has_failed && ["completed", ""].contains(&text_at(response, "status").as_str());
        self.heard.count_output(response.get("usage").and_then(|usage| usage.get("output_tokens")));
        let mut edited = self.with_clients_tools(response);
        if response.get("output").is_some() {
            let mut items = self.round.earlier_parts.clone().unwrap_or_default();
            items.extend(items_at(response, "output").filter_map(|item| self.item_for_client(item)));
            set_items(&mut edited, "output", &items);
        }
        edited
    }

    /// A response repeats the tools of its request.
    fn with_clients_tools(&self, response: Json) -> JsonBuf {
        let mut edited = response.to_buf();
        if items_at(response, "tools").next().is_some() {
            edited.set("tools", self.round.tools.list.as_json().compact().as_json());
        }
        edited
    }
}
