//! Edits a reply of `/v1/messages`.

use tool_guardian_core::json::{Json, JsonBuf};

use super::{
    Editor, Finished, Heard, Numbering, Round, Search, edited, items_at, number_at, set_items, set_text, text_at,
};
use crate::front::proxy::events::Event;

pub(super) struct MessagesEditor {
    round: Round,
    heard: Heard,
    numbering: Numbering,
    /// These blocks have begun for the client, in this round or an earlier one.
    blocks: Vec<JsonBuf>,
    ending: Vec<u8>,
}

impl Editor for MessagesEditor {
    fn pass(&mut self, event: Event) -> Vec<u8> {
        let Some(data) = event.data() else { return event.bytes };
        self.heard.count_output(data.get("usage").and_then(|usage| usage.get("output_tokens")));
        let ending = match text_at(data, "type").as_str() {
            "message_start" if self.round.earlier_parts.is_some() => return Vec::new(),
            "content_block_start" | "content_block_delta" | "content_block_stop" => {
                return self.block_event(data).map(|data| edited(event, &data)).unwrap_or_default();
            }
            "message" => {
                let blocks: Vec<_> =
                    items_at(data, "content").filter_map(|block| self.block_for_client(block)).collect();
                let mut message = self.with_stop_reason(data);
                set_items(&mut message, "content", &blocks);
                message
            }
            "message_delta" => {
                let mut ending = data.to_buf();
                if let Some(delta) = data.get("delta") {
                    ending.set("delta", self.with_stop_reason(delta).as_json());
                }
                ending
            }
            "message_stop" => data.to_buf(),
            _ => return event.bytes,
        };
        self.ending.extend(edited(event, &ending));
        Vec::new()
    }

    fn finish(self: Box<Self>) -> Finished {
        Finished { heard: self.heard, ending: self.ending, parts: self.blocks }
    }
}

impl MessagesEditor {
    pub(super) fn new(round: Round) -> Self {
        let blocks = round.earlier_parts.clone().unwrap_or_default();
        Self { numbering: Numbering::after(&round), round, heard: Heard::default(), blocks, ending: Vec::new() }
    }

    /// Returns `None` for an event of a call to the loader.
    fn block_event(&mut self, data: Json) -> Option<JsonBuf> {
        let number = number_at(data, "index").unwrap_or_default();
        let delta = data.get("delta").unwrap_or(Json::NULL);
        if let Some(place) = self.numbering.search_at(number) {
            self.heard.searches[place].arguments += &text_at(delta, "partial_json");
            return None;
        }
        self.heard.text += &text_at(delta, "text");
        let mut edited = data.to_buf();
        if let Some(block) = data.get("content_block") {
            let Some(block) = self.block_for_client(block) else {
                self.numbering.hidden.push((number, self.heard.searches.len() - 1));
                return None;
            };
            edited.set("content_block", block.as_json());
            self.blocks.push(block);
        }
        self.numbering.renumber(&mut edited, "index");
        Some(edited)
    }

    /// Returns `None` for a call to the loader.
    fn block_for_client(&mut self, block: Json) -> Option<JsonBuf> {
        self.heard.text += &text_at(block, "text");
        let mut edited = block.to_buf();
        if text_at(block, "type") == "tool_use" {
            if self.round.is_loader(block.get("name")) {
                // A streamed call begins with an empty input.
                let input = block.get("input").filter(|input| input.entries().next().is_some());
                self.heard.searches.push(Search::new(block.get("id"), input));
                return None;
            }
            self.heard.has_call_for_client = true;
            self.round.mark_id(&mut edited, "id");
        }
        Some(edited)
    }

    /// The reason must say whether the client has calls to make.
    fn with_stop_reason(&mut self, holder: Json) -> JsonBuf {
        let reason = text_at(holder, "stop_reason");
        self.heard.is_complete = ["end_turn", "tool_use"].contains(&reason.as_str());
        let mut edited = holder.to_buf();
        if reason == "tool_use" && !self.heard.searches.is_empty() && !self.heard.has_call_for_client {
            set_text(&mut edited, "stop_reason", "end_turn");
        }
        edited
    }
}
