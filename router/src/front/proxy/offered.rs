//! Reads the tools of a request, and writes the list that the model gets in their place.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use serde_json::json;
use tool_guardian_core::catalogue::{Selector, Tool};
use tool_guardian_core::choice::{self, Definition, Listed, Offered, Toolbox};
use tool_guardian_core::json::{self, Json, JsonBuf, Object};
use tool_guardian_core::schema::plain;
use tool_guardian_core::tokens;
use tool_guardian_engine::choosing::{Chooser, Meanings};
use tool_guardian_surface::more_tools;

use super::api::Api;
use super::id_marks;

pub(super) struct OfferedTools {
    api: Api,
    pub(super) list: JsonBuf,
    /// These are in the order of the toolbox.
    functions: Vec<Function>,
    /// These tools are of other kinds, such as the endpoint's own web search. They always pass as they are.
    others: Vec<JsonBuf>,
    pub(super) chooser: Chooser,
    pub(super) fit: Fit,
    /// This is the name of the tool with which the model asks for more.
    pub(super) loader: String,
    positions_by_code: OnceLock<HashMap<String, usize>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    /// All tools fit in the budget as the client wrote them.
    AsTheyAre,
    WhenBrief,
    NotAll,
}

struct Function {
    definition: JsonBuf,
    /// The client knows the tool by this name, within the namespace if there is one.
    name: String,
    namespace: Option<String>,
}

/// Says which tools a request to the model has, besides those that always stay.
#[derive(Default)]
pub(super) struct Selection {
    pub(super) chosen: Vec<Listed>,
    pub(super) has_loader: bool,
    /// The tools that were not chosen are listed too, by their names alone.
    pub(super) names_the_rest: bool,
}

impl OfferedTools {
    /// Returns `None` if the list has no function, or two under one name. It is then the endpoint's to judge.
    pub(super) fn read(
        api: Api,
        list: Json,
        pinned: &[Selector],
        budget: usize,
        meanings: Option<Arc<Meanings>>,
    ) -> Option<Self> {
        let (functions, others) = split(api, list)?;
        let full_names: Vec<_> = functions.iter().map(Function::full_name).collect();
        let names = names_for_model(&functions, &full_names)?;
        let essential = choice::essential(&full_names, pinned);
        let offered = functions
            .iter()
            .zip(names)
            .zip(essential)
            .map(|((function, name), is_essential)| function.as_offered(api, name, is_essential));
        let toolbox = Toolbox::new(offered.collect::<Option<_>>()?);

        let tokens_as_written =
            |listed: Listed| tokens::estimate(functions[listed.position].definition.as_json().compact().as_str());
        let fit = if toolbox.do_all_fit(budget, tokens_as_written) {
            Fit::AsTheyAre
        } else if toolbox.do_all_fit(budget, |listed| toolbox.definition(listed).tokens) {
            Fit::WhenBrief
        } else {
            Fit::NotAll
        };
        let loader = more_tools::name(&toolbox);
        let chooser = Chooser::new(toolbox, meanings);
        Some(Self {
            api,
            list: list.to_buf(),
            functions,
            others,
            chooser,
            fit,
            loader,
            positions_by_code: OnceLock::new(),
        })
    }

    pub(super) fn is_of(&self, api: Api, list: Json) -> bool {
        self.api == api && self.list.as_json() == list
    }

    pub(super) fn toolbox(&self) -> &Toolbox {
        self.chooser.toolbox()
    }

    pub(super) fn has_namespaces(&self) -> bool {
        self.functions.iter().any(|function| function.namespace.is_some())
    }

    /// Returns the model's name for a tool that the client calls `name`.
    pub(super) fn name_for_model<'a>(&'a self, namespace: Option<&str>, name: &'a str) -> &'a str {
        let is_meant = |function: &Function| function.name == name && function.namespace.as_deref() == namespace;
        let position = namespace.and_then(|_| self.functions.iter().position(is_meant));
        position.map_or(name, |position| &self.toolbox().offered()[position].name)
    }

    /// Returns the client's namespace and name for a tool that the model calls, if it is in a namespace.
    pub(super) fn name_for_client(&self, name: &str) -> Option<(&str, &str)> {
        let function = &self.functions[self.toolbox().position(name)?];
        Some((function.namespace.as_deref()?, &function.name))
    }

    pub(super) fn name_of_code(&self, code: &str) -> Option<&str> {
        let offered = self.toolbox().offered();
        let codes = || (0..offered.len()).map(|position| (id_marks::code(&offered[position].name), position)).collect();
        Some(&offered[*self.positions_by_code.get_or_init(codes).get(code)?].name)
    }

    /// Returns every tool in the client's own words, or `None` if the endpoint can take the list as it is.
    pub(super) fn all(&self) -> Option<JsonBuf> {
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
    pub(super) fn selected(&self, selection: &Selection) -> JsonBuf {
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

impl Function {
    fn full_name(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{}__{}", namespace.trim_end_matches('_'), self.name),
            None => self.name.clone(),
        }
    }

    fn as_offered(&self, api: Api, name: String, is_essential: bool) -> Option<Offered> {
        let function = function_of(api, self.definition.as_json()).members();
        let full_name = self.full_name();
        let split = full_name.trim_start_matches("mcp__").split_once("__").filter(|(_, own)| !own.is_empty());
        let (server, own_name) = split.unwrap_or(("", &full_name));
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

fn function_of(api: Api, tool: Json) -> Json {
    if api.nests_functions() { tool.get("function").unwrap_or(Json::NULL) } else { tool }
}

/// Returns the functions, those inside namespaces too, and the tools of other kinds.
fn split(api: Api, list: Json) -> Option<(Vec<Function>, Vec<JsonBuf>)> {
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

/// A tool keeps its own name, which is the shortest, unless another has it too. Returns `None` if two still clash.
fn names_for_model(functions: &[Function], full_names: &[String]) -> Option<Vec<String>> {
    let mut uses = HashMap::<&str, usize>::new();
    for function in functions {
        *uses.entry(&function.name).or_default() += 1;
    }
    let names = functions.iter().zip(full_names).map(|(function, full_name)| {
        if uses[function.name.as_str()] == 1 { function.name.clone() } else { full_name.clone() }
    });
    let names: Vec<_> = names.collect();
    (names.iter().collect::<HashSet<_>>().len() == names.len()).then_some(names)
}
