//! Holds back the calls that a model writes into its text, and turns them into real ones when the reply has ended.

use serde_json::json;
use tool_guardian_core::catalogue::Tool;
use tool_guardian_core::json::JsonBuf;
use tool_guardian_core::text_calls::{self, RescuedCall};
use tool_guardian_engine::diagnostics;

use super::ChatEditor;
use crate::front::proxy::api::Api;
use crate::front::proxy::events::Framing;
use crate::front::proxy::id_marks;
use crate::front::proxy::reply::{Heard, Search, set_text};

impl ChatEditor {
    /// Returns the text that the client may see now, and has not seen yet.
    pub(super) fn release_text(&mut self) -> String {
        let from = self.shown;
        self.shown = if self.round.expects_calls && !self.heard.has_call_for_client {
            let names = self.round.tools.toolbox().offered().iter().map(|offered| offered.name.as_str());
            self.withholding.showable(&self.heard.text, names.chain([self.round.tools.loader.as_str()]))
        } else {
            self.heard.text.len()
        };
        self.heard.text[from..self.shown].to_owned()
    }

    /// Takes the calls that the model wrote as text out of that text, and returns those that are for the client.
    pub(super) fn rescue(&mut self) -> Vec<JsonBuf> {
        let Heard { text, searches, has_call_for_client, is_complete, .. } = &self.heard;
        if !self.round.expects_calls || !is_complete || *has_call_for_client || !searches.is_empty() {
            return Vec::new();
        }
        let tools = self.round.tools.clone();
        let loader = self.round.answers_searches.then(|| Tool::without_schema(&tools.loader));
        let offered = |name: &str| match tools.toolbox().position(name) {
            Some(position) => Some(&*tools.toolbox().offered()[position].tool),
            None => loader.as_ref().filter(|loader| loader.name == name),
        };
        let Some(rescued) = text_calls::rescue(text, &self.reasoning, offered) else { return Vec::new() };
        self.heard.text.truncate(rescued.prose.end);
        let mut calls = Vec::new();
        for RescuedCall { name, arguments } in rescued.calls {
            diagnostics::note(format_args!("rescued a call to {name} that was written as text"));
            if self.round.answers_searches && name == tools.loader {
                self.heard.searches.push(Search::new(None, Some(arguments.as_json())));
            } else {
                self.heard.has_call_for_client = true;
                calls.push(self.written_call(&name, arguments, calls.len()));
            }
        }
        calls
    }

    fn written_call(&self, name: &str, arguments: JsonBuf, number: usize) -> JsonBuf {
        let mut function = JsonBuf::from(json!({"name": name}));
        let mut call = JsonBuf::from(json!({"id": id_marks::new_id(), "type": "function"}));
        if self.api == Api::Ollama {
            function.set("arguments", arguments.as_json());
        } else {
            set_text(&mut function, "arguments", arguments.as_str());
        }
        if self.round.framing == Framing::ServerSentEvents {
            call.set("index", JsonBuf::from(number as u64).as_json());
        }
        if !self.round.codes.is_empty() {
            set_text(&mut call, "id", &format!("call_{}", id_marks::new_id()));
            self.round.mark_id(&mut call, "id");
        }
        call.set("function", function.as_json());
        call
    }
}
