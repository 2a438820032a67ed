//! What the servers offer. Pure data: a change makes a new catalogue, and nothing here knows a server's status.

pub(crate) mod groups;
pub(crate) mod names;
mod selector;
mod tool;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use selector::Selector;
pub(crate) use tool::Tool;

/// Each server with its tools' names.
pub(crate) type ToolNames = Vec<(String, Vec<String>)>;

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
#[derive(Clone, Default)]
pub(crate) struct Listing {
    pub(crate) instructions: Option<String>,
    pub(crate) traits: Traits,
    /// How many entries had no name, and so cannot be called.
    pub(crate) unusable: usize,
    /// Kept from the model by the policy. They are here only so that a call to one can be told why.
    pub(crate) withheld: Vec<Withheld>,
    tools: Vec<Arc<Tool>>,
    by_name: HashMap<String, usize>,
}

/// What a server has besides tools.
#[derive(Clone, Copy, Default, serde::Deserialize, PartialEq, serde::Serialize)]
#[serde(default)]
pub(crate) struct Traits {
    /// It speaks a revision before 2026-07-28, and is not probed again.
    pub(crate) needs_handshake: bool,
    pub(crate) resources: bool,
    pub(crate) subscriptions: bool,
    pub(crate) prompts: bool,
    pub(crate) completions: bool,
    pub(crate) logs: bool,
}

#[derive(Clone)]
pub(crate) struct Withheld {
    pub(crate) tool: Arc<Tool>,
    pub(crate) rule: &'static str,
    pub(crate) reason: String,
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

    /// Of loading every server directly.
    pub(crate) fn cost(&self, count: fn(&str) -> usize) -> usize {
        self.servers.iter().filter_map(|server| server.listing.as_ref()).map(|listing| listing.cost(count)).sum()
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

    /// As it would be with no policy. Never for showing to the model.
    pub(crate) fn with_withheld(&self) -> Self {
        let mut all = self.clone();
        for listing in all.servers.iter_mut().filter_map(|server| server.listing.as_mut()) {
            for held in listing.withheld.clone() {
                Arc::make_mut(listing).add(held.tool);
            }
        }
        all
    }

    pub(crate) fn names(&self) -> ToolNames {
        self.servers
            .iter()
            .map(|server| (server.name.clone(), server.tool_names().map(str::to_owned).collect()))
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

    pub(crate) fn withheld(&self) -> &[Withheld] {
        self.listing.as_ref().map_or(&[], |listing| &listing.withheld)
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Arc<Tool>> {
        self.listing.as_ref()?.find(name)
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
                Some(tool) => self.add(Arc::new(tool)),
                None => self.unusable += 1,
            }
        }
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Arc<Tool>> {
        self.by_name.get(name).map(|index| &self.tools[*index])
    }

    fn add(&mut self, tool: Arc<Tool>) {
        self.by_name.insert(tool.name.clone(), self.tools.len());
        self.tools.push(tool);
    }

    /// Withholds each tool for which `objection` gives a rule and a reason, and the lines of the
    /// instructions that name it.
    pub(crate) fn without(&self, objection: impl Fn(&Tool) -> Option<(&'static str, String)>) -> Self {
        let mut rest = Self { unusable: self.unusable, traits: self.traits, ..Self::default() };
        for tool in self.tools.iter().cloned() {
            match objection(&tool) {
                Some((rule, reason)) => rest.withheld.push(Withheld { tool, rule, reason }),
                None => rest.add(tool),
            }
        }
        let is_innocent = |line: &&str| !rest.withheld.iter().any(|held| line.contains(&held.tool.name));
        rest.instructions =
            self.instructions.as_ref().map(|text| text.split_inclusive('\n').filter(is_innocent).collect());
        rest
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
        fn definitions(listing: &Listing) -> impl Iterator<Item = &String> {
            listing.tools.iter().chain(listing.withheld.iter().map(|held| &held.tool)).map(|tool| &tool.definition)
        }
        (&self.instructions, self.traits) == (&other.instructions, other.traits)
            && self.tools.len() == other.tools.len()
            && definitions(self).eq(definitions(other))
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
