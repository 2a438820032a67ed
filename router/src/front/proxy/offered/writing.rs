//! Writes the list of tools that the model gets.

use serde_json::json;
use tool_guardian_core::choice::{Definition, Listed, Offered};
use tool_guardian_core::json::{self, Json, JsonBuf};
use tool_guardian_core::schema::plain;
use tool_guardian_surface::more_tools;

use super::OfferedTools;
use super::functions::function_of;

/// Says which tools a request to the model has, besides those that always stay.
#[derive(Default)]
pub(in crate::front::proxy) struct Selection {
    pub(in crate::front::proxy) chosen: Vec<Listed>,
    pub(in crate::front::proxy) has_loader: bool,
    /// The tools that were not chosen are listed too, by their names alone.
    pub(in crate::front::proxy) names_the_rest: bool,
}

impl OfferedTools {
    /// Returns every tool in the client's own words, or `None` if the endpoint can take the list as it is.
    pub(in crate::front::proxy) fn all(&self) -> Option<JsonBuf> {
        let offered = self.toolbox().offered();
        if !self.has_namespaces() && !offered.iter().any(|offered| plain::is_needed(offered.tool.schema())) {
            return None;
        }
        let written = self.functions.iter().zip(offered).map(|(function, Offered { name, tool, .. })| {
            let whole = plain::is_needed(tool.schema()).then(|| Definition::whole(name, tool));
            self.write(&function.definition, name, whole.as_ref())
        });
        Some(self.with_others(written.collect()))
    }

    /// What every conversation gets comes first, so that a model server can reuse it for the next.
    pub(in crate::front::proxy) fn selected(&self, selection: &Selection) -> JsonBuf {
        let (toolbox, blank) = (self.toolbox(), self.api.blank_tool());
        let offered = toolbox.offered();
        let write = |listed: Listed| {
            let position = listed.position;
            self.write(&self.functions[position].definition, &offered[position].name, Some(toolbox.definition(listed)))
        };
        let mut tools: Vec<_> = toolbox.staying().map(write).collect();
        if selection.has_loader {
            tools.push(self.write(&blank, &self.loader, Some(&more_tools::definition(&self.loader))));
        }
        tools.extend(selection.chosen.iter().copied().map(write));
        if selection.names_the_rest {
            let open = json!({"type": "object", "properties": {}, "additionalProperties": true});
            let bare = Definition::new("", String::new(), open);
            let rest =
                toolbox.optional().filter(|one| selection.chosen.iter().all(|chosen| chosen.position != one.position));
            tools.extend(rest.map(|one| self.write(&blank, &offered[one.position].name, Some(&bare))));
        }
        self.with_others(tools)
    }

    fn with_others(&self, functions: Vec<JsonBuf>) -> JsonBuf {
        JsonBuf::array(self.others.iter().chain(&functions).map(JsonBuf::as_json))
    }

    /// Every other member of the tool stays as the client wrote it.
    fn write(&self, original: &JsonBuf, name: &str, definition: Option<&Definition>) -> JsonBuf {
        let mut function = function_of(self.api, original.as_json()).to_buf();
        function.set("name", json::quote(name).as_json());
        if let Some(Definition { description, schema, .. }) = definition {
            function.set("description", json::quote(description).as_json());
            // An endpoint holds a strict schema to rules that a rewritten one may break.
            if !function.as_json().get("strict").is_some_and(Json::is_true) {
                function.set(self.api.schema_key(), JsonBuf::from(schema.clone()).as_json());
            }
        }
        if !self.api.nests_functions() {
            return function;
        }
        let mut tool = original.clone();
        tool.set("function", function.as_json());
        tool
    }
}
