//! What the servers offer. Pure data: a change makes a new catalogue, and nothing here knows a server's status.

pub(crate) mod groups;
pub(crate) mod names;
mod selector;
mod tool;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use selector::Selector;
pub(crate) use tool::Tool;

/// Servers in the order of the config. A server's position identifies it everywhere.
#[derive(Clone, Default)]
pub(crate) struct Catalogue {
    pub(crate) servers: Vec<Server>,
}

#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    pub(crate) hints: Vec<String>,
    /// `None` until its tools are known, which is not the same as having none.
    pub(crate) listing: Option<Arc<Listing>>,
}

/// One server's answer to `tools/list`, all pages together.
#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) instructions: Option<String>,
    /// How many entries had no name, and so cannot be called.
    pub(crate) unusable: usize,
    tools: Vec<Arc<Tool>>,
    by_name: HashMap<String, usize>,
}

/// A tool and the position of its server.
#[derive(Clone)]
pub(crate) struct Located {
    pub(crate) server: usize,
    pub(crate) tool: Arc<Tool>,
}

impl Catalogue {
    pub(crate) fn tool_count(&self) -> usize {
        self.servers.iter().map(|server| server.tools().len()).sum()
    }

    pub(crate) fn tools(&self) -> impl Iterator<Item = Located> + '_ {
        (0..self.servers.len()).flat_map(|server| self.tools_of(server))
    }

    pub(crate) fn tools_of(&self, server: usize) -> impl Iterator<Item = Located> + '_ {
        self.servers[server].tools().iter().map(move |tool| Located { server, tool: tool.clone() })
    }

    pub(crate) fn selected(&self, selector: &Selector) -> Vec<Located> {
        self.tools()
            .filter(|located| selector.matches(&self.servers[located.server].name, &located.tool.name))
            .collect()
    }

    /// `server.tool`.
    pub(crate) fn full_name(&self, located: &Located) -> String {
        format!("{}.{}", self.servers[located.server].name, located.tool.name)
    }
}

impl Server {
    pub(crate) fn tools(&self) -> &[Arc<Tool>] {
        self.listing.as_ref().map_or(&[], |listing| listing.tools())
    }

    pub(crate) fn tool_names(&self) -> impl Iterator<Item = &str> {
        self.tools().iter().map(|tool| tool.name.as_str())
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Arc<Tool>> {
        let listing = self.listing.as_ref()?;
        listing.by_name.get(name).map(|index| &listing.tools[*index])
    }
}

impl Listing {
    pub(crate) fn new(instructions: Option<String>) -> Self {
        Self { instructions: instructions.filter(|text| !text.trim().is_empty()), ..Self::default() }
    }

    /// Adds raw definitions. Of two with one name the first stays.
    pub(crate) fn extend(&mut self, definitions: &[&str]) {
        for definition in definitions {
            match Tool::parse(definition) {
                Some(tool) if self.by_name.contains_key(&tool.name) => {}
                Some(tool) => {
                    self.by_name.insert(tool.name.clone(), self.tools.len());
                    self.tools.push(Arc::new(tool));
                }
                None => self.unusable += 1,
            }
        }
    }

    pub(crate) fn tools(&self) -> &[Arc<Tool>] {
        &self.tools
    }

    /// What loading this server directly would cost on every request, by the given way of counting.
    pub(crate) fn cost(&self, count: fn(&str) -> usize) -> usize {
        let definitions: usize = self.tools.iter().map(|tool| count(&tool.as_sent_to_model())).sum();
        definitions + self.instructions.as_deref().map_or(0, count)
    }
}

impl PartialEq for Listing {
    fn eq(&self, other: &Self) -> bool {
        self.instructions == other.instructions
            && self.tools.iter().map(|tool| &tool.definition).eq(other.tools.iter().map(|tool| &tool.definition))
    }
}

#[cfg(any(test, feature = "unstable-internals"))]
impl Server {
    pub(crate) fn of_definitions(name: &str, definitions: &[&str]) -> Self {
        let mut listing = Listing::default();
        listing.extend(definitions);
        Self { name: name.to_owned(), description: None, hints: Vec::new(), listing: Some(Arc::new(listing)) }
    }
}
