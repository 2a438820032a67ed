//! The tools that a client offers in a request, and the names by which the client and the model know them.

mod functions;
mod writing;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use tool_guardian_core::catalogue::Selector;
use tool_guardian_core::choice::{self, Listed, Toolbox};
use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_core::tokens;
use tool_guardian_engine::choosing::{Chooser, Meanings};
use tool_guardian_surface::more_tools;

use super::api::Api;
use super::id_marks;
use functions::Function;
pub(super) use writing::Selection;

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

impl OfferedTools {
    /// Returns `None` if the list has no function, or one without a usable name.
    pub(super) fn read(
        api: Api,
        list: Json,
        pinned: &[Selector],
        budget: usize,
        meanings: Option<Arc<Meanings>>,
    ) -> Option<Self> {
        let (functions, others) = functions::split(api, list)?;
        let full_names: Vec<_> = functions.iter().map(Function::full_name).collect();
        let names = functions::names_for_model(&functions, &full_names);
        let servers = choice::servers_and_tools(&full_names);
        let essential = choice::essential(&full_names, pinned);
        let offered = names
            .into_iter()
            .enumerate()
            .map(|(position, name)| functions[position].as_offered(api, name, servers[position], essential[position]));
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
}
