//! Servers whose tools are known, and the router's pure work on them. No process is started.

use tool_guardian_core::arguments::{self, Envelope};
use tool_guardian_core::budget::Budget;
use tool_guardian_core::catalogue::{Catalogue, Server, Tool, names};
use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_core::schema::signature;
use tool_guardian_core::search::{Index, Query};
use tool_guardian_core::tokens;
use tool_guardian_engine::config::{Config, Environment, Flags};
use tool_guardian_surface::Layout;

#[derive(Default)]
pub struct Servers(Catalogue);

pub struct Search<'a> {
    catalogue: &'a Catalogue,
    index: Index,
}

/// What the router shows a client in front of some servers.
pub struct Shown {
    pub tokens: usize,
    pub tools: usize,
    pub descriptions: String,
}

impl Servers {
    pub fn add(&mut self, name: &str, instructions: Option<String>, definitions: &[&str]) {
        self.0.servers.push(Server::of_definitions(name, instructions, definitions));
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.0.servers.iter().flat_map(Server::tool_names).collect()
    }

    pub fn direct_tokens(&self) -> usize {
        self.0.cost(tokens::exact)
    }

    /// Returns what is shown with these `TOOL_GUARDIAN_*` variables set.
    pub fn shown(&self, variables: &[(&str, &str)]) -> Shown {
        let layout = self.layout(variables);
        let tools = layout.definitions.iter().filter_map(|definition| Tool::of_definition(definition.as_json()));
        let descriptions: Vec<_> = tools.map(|tool| tool.description).collect();
        Shown { tokens: layout.cost(tokens::exact), tools: descriptions.len(), descriptions: descriptions.join("\n") }
    }

    pub fn layout(&self, variables: &[(&str, &str)]) -> Layout {
        let environment = Environment::of_variables(variables);
        let mut settings = Config::of_commands(&Flags::default(), &environment, Vec::new()).settings;
        settings.call_log = None;
        Layout::for_mode(&self.0, &settings)
    }

    pub fn index(&self) -> Search<'_> {
        Search { catalogue: &self.0, index: Index::build(&self.0) }
    }

    pub fn signatures(&self) -> Vec<String> {
        self.0.tools().map(|located| signature::render(located.tool.schema(), 900)).collect()
    }

    /// Takes the arguments of `call_tool`, and returns those that would be sent to the server.
    pub fn prepare_call(&self, call: Json) -> Option<JsonBuf> {
        let envelope = Envelope::open(&arguments::parse_object(call).ok()?.as_json().members(), &self.0);
        let tool = names::find_tool(&self.0, None, envelope.tool.as_deref()?).ok()?.tool;
        let given = envelope.into_arguments(&tool).ok()?;
        let checked = arguments::check(&tool, given.as_json(), &Budget::full()).ok()?;
        checked.problems.is_none().then(|| checked.repaired.unwrap_or(given))
    }
}

impl Search<'_> {
    /// Returns names of the form `server.tool`, best first.
    pub fn best(&self, query: &str, limit: usize) -> Vec<String> {
        let matches = self.index.search(Query { text: query, server: None, limit }, None);
        matches.best.iter().map(|hit| self.catalogue.full_name(&hit.located)).collect()
    }
}
