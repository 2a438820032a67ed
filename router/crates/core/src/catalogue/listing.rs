//! A listing is one server's answer to `tools/list`, with all its pages together.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::{Tool, names};
use crate::arguments::FixedArguments;
use crate::breach::{Breach, Rule};
use crate::json::Json;

#[derive(Clone, Default)]
pub struct Listing {
    pub instructions: Option<String>,
    pub traits: Traits,
    /// This many entries had no name, and so cannot be called.
    pub unusable: usize,
    /// Why the policy withholds the server's resources and prompts, if it does.
    pub denial: Option<Breach>,
    tools: Vec<Arc<Tool>>,
    withheld: Vec<Withheld>,
    by_name: HashMap<String, Slot>,
    /// This is built when a name is first misspelt, since most sessions never need it.
    by_normalised_name: OnceLock<HashMap<String, Vec<Slot>>>,
}

/// Says what a server has besides tools. The field names are stored in the catalogue cache.
#[derive(Clone, Copy, Default, serde::Deserialize, PartialEq, serde::Serialize)]
#[serde(default)]
pub struct Traits {
    /// The server speaks a revision before 2026-07-28, so it is not asked for the newer one again.
    pub needs_handshake: bool,
    pub resources: bool,
    pub subscriptions: bool,
    pub prompts: bool,
    pub completions: bool,
    pub logs: bool,
}

/// The policy keeps this tool from the model. It is remembered so that a call to it can be told why.
#[derive(Clone)]
pub struct Withheld {
    pub tool: Arc<Tool>,
    pub breach: Breach,
}

/// Says where a tool is kept in its listing.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Slot {
    Offered(usize),
    Withheld(usize),
}

impl Listing {
    pub fn new(instructions: Option<String>) -> Self {
        Self { instructions: instructions.filter(|text| !text.trim().is_empty()), ..Self::default() }
    }

    /// Adds tools by their definitions. Of two with one name, the first stays.
    pub fn extend<'a>(&mut self, definitions: impl IntoIterator<Item = Json<'a>>) {
        for definition in definitions {
            match Tool::of_definition(definition) {
                Some(tool) if self.by_name.contains_key(&tool.name) => {}
                Some(tool) => self.offer(Arc::new(tool)),
                None => self.unusable += 1,
            }
        }
    }

    /// Returns the tools that the model may see.
    pub fn tools(&self) -> &[Arc<Tool>] {
        &self.tools
    }

    pub fn withheld(&self) -> &[Withheld] {
        &self.withheld
    }

    /// Finds an offered tool by its exact name.
    pub fn find(&self, name: &str) -> Option<&Arc<Tool>> {
        match self.slot(name)? {
            Slot::Offered(position) => Some(&self.tools[position]),
            Slot::Withheld(_) => None,
        }
    }

    /// Returns a copy that withholds each tool for which `objection` gives a breach.
    pub fn withholding(&self, objection: impl Fn(&Tool) -> Option<Breach>) -> Self {
        let mut copy = Self { unusable: self.unusable, traits: self.traits, ..Self::default() };
        for tool in self.tools.iter().cloned() {
            match objection(&tool) {
                Some(breach) => copy.withhold(Withheld { tool, breach }),
                None => copy.offer(tool),
            }
        }
        copy.instructions = self.instructions_without(copy.withheld.iter().map(|held| &held.tool));
        copy
    }

    /// Applies fixed arguments to each tool that can be called, by a model or by its server's app.
    pub fn fix_arguments(&mut self, fixed: &FixedArguments) {
        let for_app = self.withheld.iter_mut().filter(|held| held.breach.rule == Rule::AppOnly);
        for tool in self.tools.iter_mut().chain(for_app.map(|held| &mut held.tool)) {
            if let Some(applied) = fixed.applied_to(tool) {
                *tool = Arc::new(applied);
            }
        }
    }

    /// Withholds everything that the server offers besides tools.
    pub fn deny(&mut self, denial: Breach) {
        self.traits = Traits { needs_handshake: self.traits.needs_handshake, ..Traits::default() };
        self.instructions = None;
        self.denial = Some(denial);
    }

    /// Returns a copy without the tools that `is_unusable` picks, and those tools.
    pub fn without(&self, is_unusable: impl Fn(&Tool) -> bool) -> (Self, Vec<Arc<Tool>>) {
        let mut copy = Self { unusable: self.unusable, traits: self.traits, ..Self::default() };
        let mut removed = Vec::new();
        for tool in self.tools.iter().cloned() {
            if is_unusable(&tool) { removed.push(tool) } else { copy.offer(tool) }
        }
        copy.instructions = self.instructions_without(removed.iter());
        (copy, removed)
    }

    /// Returns the tokens that loading this server directly would cost on every request.
    pub fn cost(&self, count_tokens: fn(&str) -> usize) -> usize {
        let definitions: usize = self.tools.iter().map(|tool| count_tokens(&tool.as_sent_to_model())).sum();
        definitions + self.instructions.as_deref().map_or(0, count_tokens)
    }

    pub(super) fn slot(&self, name: &str) -> Option<Slot> {
        self.by_name.get(name).copied()
    }

    pub(super) fn slots_by_normalised_name(&self, normalised: &str) -> &[Slot] {
        let index = self.by_normalised_name.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (name, slot) in &self.by_name {
                index.entry(names::normalise(name)).or_default().push(*slot);
            }
            index
        });
        index.get(normalised).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn offer(&mut self, tool: Arc<Tool>) {
        self.by_name.insert(tool.name.clone(), Slot::Offered(self.tools.len()));
        self.by_normalised_name.take();
        self.tools.push(tool);
    }

    fn withhold(&mut self, held: Withheld) {
        self.by_name.insert(held.tool.name.clone(), Slot::Withheld(self.withheld.len()));
        self.withheld.push(held);
    }

    /// The instructions must not lead the model to a tool that it cannot have, so lines that name one are left out.
    fn instructions_without<'a>(&self, hidden: impl Iterator<Item = &'a Arc<Tool>> + Clone) -> Option<String> {
        let names_hidden_tool = |line: &str| hidden.clone().any(|tool| line.contains(&tool.name));
        let lines = self.instructions.as_ref()?.split_inclusive('\n');
        Some(lines.filter(|line| !names_hidden_tool(line)).collect())
    }

    fn all_definitions(&self) -> impl Iterator<Item = Json<'_>> {
        self.tools.iter().chain(self.withheld.iter().map(|held| &held.tool)).map(|tool| tool.definition.as_json())
    }
}

impl PartialEq for Listing {
    fn eq(&self, other: &Self) -> bool {
        self.instructions == other.instructions
            && self.traits == other.traits
            && self.tools.len() == other.tools.len()
            && self.all_definitions().eq(other.all_definitions())
    }
}
