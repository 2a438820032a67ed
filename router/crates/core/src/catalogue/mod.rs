//! A catalogue lists what the servers offer.
//!
//! It is plain data: a change makes a new catalogue, and no server's status is known here.

mod app_role;
pub mod groups;
mod listing;
pub mod names;
mod selector;
mod tool;

use std::sync::Arc;

pub use app_role::AppRole;
pub use listing::{Listing, Traits, Withheld};
pub use selector::Selector;
pub use tool::Tool;

use crate::json::Json;

/// Pairs each server's name with the names of its tools.
pub type ToolNames = Vec<(String, Vec<String>)>;

/// The servers are in the order of the config. A server's position here identifies it everywhere.
#[derive(Clone, Default)]
pub struct Catalogue {
    pub servers: Vec<Server>,
}

#[derive(Clone)]
pub struct Server {
    pub name: String,
    pub description: Option<String>,
    /// The user has added these words so that a search finds this server.
    pub hints: Vec<String>,
    /// This is `None` until the server's tools are known, which is not the same as having none.
    pub listing: Option<Arc<Listing>>,
}

/// Pairs a tool with the position of its server.
#[derive(Clone, Debug)]
pub struct Located {
    pub server: usize,
    pub tool: Arc<Tool>,
}

impl Catalogue {
    pub fn tool_count(&self) -> usize {
        self.servers.iter().map(|server| server.tools().len()).sum()
    }

    /// Returns the tokens that loading every server directly would cost on every request.
    pub fn cost(&self, count_tokens: fn(&str) -> usize) -> usize {
        let listings = self.servers.iter().filter_map(|server| server.listing.as_ref());
        listings.map(|listing| listing.cost(count_tokens)).sum()
    }

    pub fn tools(&self) -> impl Iterator<Item = Located> + '_ {
        (0..self.servers.len()).flat_map(|server| self.tools_of(server))
    }

    pub fn tools_of(&self, server: usize) -> impl Iterator<Item = Located> + '_ {
        self.servers[server].tools().iter().map(move |tool| Located { server, tool: tool.clone() })
    }

    /// Returns the position of the one server, or the positions of all.
    pub fn positions(&self, server: Option<usize>) -> std::ops::Range<usize> {
        server.map_or(0..self.servers.len(), |position| position..position + 1)
    }

    pub fn selected(&self, selector: &Selector) -> Vec<Located> {
        self.tools().filter(|located| selector.matches(self.server_name(located), &located.tool.name)).collect()
    }

    pub fn names(&self) -> ToolNames {
        self.servers
            .iter()
            .map(|server| (server.name.clone(), server.tool_names().map(str::to_owned).collect()))
            .collect()
    }

    pub fn server_name(&self, located: &Located) -> &str {
        &self.servers[located.server].name
    }

    /// Returns the name in the form `server.tool`.
    pub fn full_name(&self, located: &Located) -> String {
        format!("{}.{}", self.server_name(located), located.tool.name)
    }
}

impl Server {
    /// Makes a server whose tools are known, for tests and benchmarks. Text that is not JSON is passed over.
    pub fn of_definitions(name: &str, instructions: Option<String>, definitions: &[&str]) -> Self {
        let mut listing = Listing::new(instructions);
        listing.extend(definitions.iter().filter_map(|text| Json::parse(text)));
        Self { name: name.to_owned(), description: None, hints: Vec::new(), listing: Some(Arc::new(listing)) }
    }

    pub fn tools(&self) -> &[Arc<Tool>] {
        self.listing.as_ref().map_or(&[], |listing| listing.tools())
    }

    pub fn tool_names(&self) -> impl Iterator<Item = &str> {
        self.tools().iter().map(|tool| tool.name.as_str())
    }

    pub fn withheld(&self) -> &[Withheld] {
        self.listing.as_ref().map_or(&[], |listing| listing.withheld())
    }

    pub fn find(&self, name: &str) -> Option<&Arc<Tool>> {
        self.listing.as_ref()?.find(name)
    }
}
