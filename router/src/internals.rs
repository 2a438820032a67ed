//! The pure parts, opened to this workspace's benchmarks. Not stable, and absent from an installed binary.

use crate::arguments::envelope::Envelope;
use crate::catalogue::{Catalogue, Listing, Server, Tool, names};
use crate::config::{Config, Environment, Flags};
use crate::ladder::{self, Circumstances, Rules};
use crate::policy::injection::Injection;
use crate::search::{Index, Query};
use crate::surface::{Layout, Plan};
use crate::wire::message::Incoming;
use crate::{arguments, front, schema, tokens};

/// Servers with known tools.
#[derive(Default)]
pub struct Servers(Catalogue);

pub struct Search<'a>(&'a Catalogue, Index);

/// What the router shows in front of some servers.
pub struct Shown {
    pub tokens: usize,
    pub tools: usize,
    pub descriptions: String,
}

impl Servers {
    pub fn add(&mut self, name: &str, instructions: Option<String>, definitions: &[&str]) {
        let mut listing = Listing::new(instructions);
        listing.extend(definitions);
        self.0.servers.push(Server { listing: Some(listing.into()), ..Server::of_definitions(name, &[]) });
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.0.servers.iter().flat_map(Server::tool_names).collect()
    }

    pub fn direct_tokens(&self) -> usize {
        self.0.cost(tokens::exact)
    }

    /// With these `TOOL_GUARDIAN_*` variables set.
    pub fn shown(&self, variables: &[(&str, &str)]) -> Shown {
        let layout = self.layout(variables);
        let descriptions: Vec<_> =
            layout.definitions.iter().filter_map(|raw| Tool::parse(raw)).map(|tool| tool.description).collect();
        Shown { tokens: layout.cost(tokens::exact), tools: descriptions.len(), descriptions: descriptions.join("\n") }
    }

    pub fn fit(&self) -> Vec<String> {
        self.layout(&[]).definitions
    }

    fn layout(&self, variables: &[(&str, &str)]) -> Layout {
        let mut settings =
            Config::of_commands(&Flags::default(), &Environment::of_variables(variables), Vec::new()).settings;
        settings.call_log = None;
        Layout::of(&self.0, &settings, &Plan::for_mode(&self.0, &settings, true), None)
    }

    pub fn index(&self) -> Search<'_> {
        Search(&self.0, Index::build(&self.0))
    }

    pub fn signatures(&self) -> Vec<String> {
        self.0.tools().map(|located| schema::signature::render(located.tool.schema(), 900)).collect()
    }

    /// What the DeepSeek Harness bundle is told of a model's reply, with these tools offered.
    pub fn written_calls(&self, reply: &str) -> serde_json::Value {
        front::repaired_text_calls(reply, "", &self.0.tools().map(|located| located.tool).collect::<Vec<_>>())
    }

    /// From `call_tool`'s raw arguments to those that would be sent.
    pub fn prepare_call(&self, call: &str) -> Option<String> {
        let envelope = Envelope::open(&arguments::parse_object(call).ok()?, &self.0);
        let tool = names::find_tool(&self.0, None, envelope.tool.as_deref()?).ok()?.tool;
        arguments::check(&tool, &envelope.arguments_for(&tool).ok()?).ok().map(String::from)
    }
}

impl Search<'_> {
    /// `server.tool` names, best first.
    pub fn best(&self, query: &str, limit: usize) -> Vec<String> {
        let matches = self.1.search(Query { text: query, server: None, limit }, None);
        matches.best.iter().map(|hit| self.0.full_name(&hit.located)).collect()
    }
}

pub fn parse_message(line: Vec<u8>) -> impl Sized {
    Incoming::parse(line)
}

/// The messages in a stream that arrives `chunk` bytes at a time, with lines of at most `limit`.
pub fn frames(stream: &[u8], chunk: usize, limit: usize) -> impl PartialEq + std::fmt::Debug + use<> {
    crate::wire::frame::read_in_chunks(stream, chunk, limit)
}

/// No less than the notice above a shortened text takes.
pub const NOTICE_CHARS: usize = 100;

/// With the default rules: the rung's name, and the text without its notice. `None` if it passes whole.
pub fn shorten(text: &str, is_error: bool) -> Option<(&'static str, String)> {
    let circumstances = Circumstances { is_error, notice_chars: NOTICE_CHARS };
    ladder::shorten(text, &Rules::default(), circumstances).map(|shortened| (shortened.rule, shortened.text))
}

/// Whether a text is flagged at `low`, `medium` or `high`.
pub fn injection_detector(sensitivity: &str) -> Option<impl Fn(&str) -> bool + use<>> {
    let injection = Injection::new(serde_json::from_value(sensitivity.into()).ok()?);
    Some(move |text: &str| injection.kind_in(text).is_some())
}

pub fn count_tokens(text: &str) -> usize {
    tokens::exact(text)
}

pub fn thousands(number: usize) -> String {
    crate::text::thousands(number)
}
