//! Reads the functions in a request's list of tools.

use std::collections::HashMap;
use std::sync::Arc;

use tool_guardian_core::catalogue::Tool;
use tool_guardian_core::choice::Offered;
use tool_guardian_core::json::{self, Json, JsonBuf, Object};

use crate::front::proxy::api::Api;

pub(super) struct Function {
    pub(super) definition: JsonBuf,
    /// The client knows the tool by this name, within the namespace if there is one.
    pub(super) name: String,
    pub(super) namespace: Option<String>,
}

impl Function {
    pub(super) fn full_name(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{}__{}", namespace.trim_end_matches('_'), self.name),
            None => self.name.clone(),
        }
    }

    pub(super) fn as_offered(
        &self,
        api: Api,
        name: String,
        (server, own_name): (&str, &str),
        is_essential: bool,
    ) -> Option<Offered> {
        let function = function_of(api, self.definition.as_json()).members();
        let own_name = json::quote(own_name);
        let members = [
            ("name", Some(own_name.as_json())),
            ("description", function.get("description")),
            ("inputSchema", function.get(api.schema_key())),
        ];
        let members: Object = members.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
        let tool = Arc::new(Tool::of_definition(members.to_json().as_json())?);
        // The client chooses among the tools that it defers.
        let stays = is_essential || function.is_true("defer_loading");
        Some(Offered { name, server: server.to_owned(), tool, stays })
    }
}

pub(super) fn function_of(api: Api, tool: Json) -> Json {
    if api.nests_functions() { tool.get("function").unwrap_or(Json::NULL) } else { tool }
}

/// Returns the functions, those inside namespaces too, and the tools of other kinds.
pub(super) fn split(api: Api, list: Json) -> Option<(Vec<Function>, Vec<JsonBuf>)> {
    let read = |tool: Json, namespace: Option<&str>| {
        let usual_kind = if api == Api::Messages { "custom" } else { "function" };
        let is_function = tool.get("type").and_then(Json::string).is_none_or(|kind| kind == usual_kind);
        let name = function_of(api, tool).get("name")?.string().filter(|_| is_function)?.into_owned();
        Some(Function { definition: tool.to_buf(), name, namespace: namespace.map(str::to_owned) })
    };
    let (mut functions, mut others) = (Vec::new(), Vec::new());
    for tool in list.items()? {
        if let Some(function) = read(tool, None) {
            functions.push(function);
            continue;
        }
        let members = tool.members();
        let namespace = members.string("name").filter(|_| members.string("type").as_deref() == Some("namespace"));
        let Some(inner) = members.get("tools").and_then(Json::items).filter(|_| namespace.is_some()) else {
            others.push(tool.to_buf());
            continue;
        };
        let mut left = Vec::new();
        for tool in inner {
            match read(tool, namespace.as_deref()) {
                Some(function) => functions.push(function),
                None => left.push(tool),
            }
        }
        if !left.is_empty() {
            let mut rest = tool.to_buf();
            rest.set("tools", JsonBuf::array(left).as_json());
            others.push(rest);
        }
    }
    (!functions.is_empty()).then_some((functions, others))
}

/// A tool keeps its own name, which is the shortest, unless another has it too.
pub(super) fn names_for_model(functions: &[Function], full_names: &[String]) -> Vec<String> {
    let mut uses = HashMap::<&str, usize>::new();
    for function in functions {
        *uses.entry(&function.name).or_default() += 1;
    }
    let names = functions.iter().zip(full_names).map(|(function, full_name)| {
        if uses[function.name.as_str()] == 1 { function.name.clone() } else { full_name.clone() }
    });
    names.collect()
}
