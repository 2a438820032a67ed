//! Reads from a request's messages what the user has said, and which tools the model has needed.

use tool_guardian_core::choice;
use tool_guardian_core::json::{Json, Object};
use tool_guardian_engine::choosing::Step;

use super::id_marks;
use super::offered::OfferedTools;

/// The four APIs write a message in forms that cannot be mistaken for each other, so one reader serves all.
pub(super) fn steps(history: Json, tools: &OfferedTools) -> Vec<Step> {
    let mut reader = Reader { tools, steps: Vec::new() };
    // The Responses API takes a bare text as the user's only message.
    reader.read_words([history].into_iter());
    for entry in history.items().into_iter().flatten() {
        reader.read_entry(&entry.members());
    }
    reader.steps
}

/// Returns the tools that a `tool_choice` names, which the request must list.
pub(super) fn demanded(tool_choice: Json, tools: &OfferedTools) -> Vec<Step> {
    let names = tool_choice.all_strings().filter(|(_, is_key)| !is_key).filter_map(|(text, _)| text.string());
    let namespace = tool_choice.get("namespace").and_then(Json::string);
    let needed = |name: &str| Step::Needed(tools.name_for_model(namespace.as_deref(), name).to_owned());
    if tool_choice.is_object() { names.map(|name| needed(&name)).collect() } else { Vec::new() }
}

struct Reader<'a> {
    tools: &'a OfferedTools,
    steps: Vec<Step>,
}

impl Reader<'_> {
    fn read_entry(&mut self, entry: &Object) {
        let content = entry.get("content").unwrap_or(Json::NULL);
        let parts = || content.items().into_iter().flatten().map(Json::members);
        match entry.string("role").as_deref() {
            Some("user") => self.read_words([content].into_iter().chain(parts().filter_map(|part| part.get("text")))),
            Some("system" | "developer") => {}
            _ => {
                let listed = entry.get("tool_calls").and_then(Json::items).into_iter().flatten().map(Json::members);
                let blocks = parts().filter(|part| part.string("type").as_deref() == Some("tool_use"));
                for call in listed.chain(blocks) {
                    self.read_call(&call);
                }
                if entry.string("type").as_deref() == Some("function_call") {
                    self.read_call(entry);
                }
            }
        }
    }

    /// Takes the texts of one message.
    fn read_words<'j>(&mut self, texts: impl Iterator<Item = Json<'j>>) {
        let parts: Vec<_> = texts.filter_map(Json::string).map(|text| choice::user_words(&text)).collect();
        // This cuts many parts down to the length of one.
        let words = choice::user_words(&parts.join("\n"));
        if !words.is_empty() {
            self.steps.push(Step::Said(words));
        }
    }

    fn read_call(&mut self, call: &Object) {
        let id = call.string("call_id").or_else(|| call.string("id")).unwrap_or_default();
        let found = id_marks::codes_in(&id).filter_map(|code| self.tools.name_of_code(code));
        self.steps.extend(found.map(|name| Step::Needed(name.to_owned())));
        if let Some(name) = call.string("name").or_else(|| call.get("function")?.get("name")?.string()) {
            let name = self.tools.name_for_model(call.string("namespace").as_deref(), &name);
            self.steps.push(Step::Needed(name.to_owned()));
        }
    }
}
