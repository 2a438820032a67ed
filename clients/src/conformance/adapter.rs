//! Routers differ in how a client calls a server's tool through them. An adapter describes one router's way.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

/// The built-in adapters, each with the names that select it. The first is used if none fits a router's tools.
const SHIPPED: [(&[&str], &str); 5] = [
    (&["router"], include_str!("../../adapters/router.json")),
    (&["compact", "extreme"], include_str!("../../adapters/compact.json")),
    (&["mcp-compressor"], include_str!("../../adapters/mcp-compressor.json")),
    (&["native"], include_str!("../../adapters/native.json")),
    (&["python-tool-guardian"], include_str!("../../adapters/python-tool-guardian.json")),
];

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Adapter {
    /// The forms that a call can take. The first whose tool the router lists is used, or else the last.
    calls: Vec<Form>,
    /// The folder in the home where the router may keep whole results.
    pub(crate) archive: Option<String>,
    /// The flags that make the router serve HTTP, with `{address}` or `{port}` to be filled in.
    pub(crate) http: Option<Vec<String>>,
    /// The `serverInfo` of the one router and version that a built-in adapter's `out_of_scope` is for.
    server_info: Option<Value>,
    /// What the router documents as out of its scope: the starts of checks' names, each with the reason.
    #[serde(default)]
    out_of_scope: BTreeMap<String, String>,
}

/// A template for a call to one of the router's tools, with `{server}`, `{tool}` and `"{args}"` to be filled in.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Form {
    tool: String,
    arguments: Value,
}

impl Adapter {
    /// Returns the adapters to choose from once the router has listed its tools.
    ///
    /// `name` selects one built-in adapter or a file. With no name, or `auto`, all built-in adapters are returned.
    pub fn candidates(name: Option<&str>) -> Result<Vec<Self>> {
        match name {
            None | Some("auto") => SHIPPED.iter().map(|(_, text)| Self::parse(text)).collect(),
            Some(name) => Ok(vec![Self::load(name)?]),
        }
    }

    fn load(name: &str) -> Result<Self> {
        if let Some((_, text)) = SHIPPED.iter().find(|(names, _)| names.contains(&name)) {
            return Self::parse(text);
        }
        let bytes = std::fs::read(name).with_context(|| {
            format!("{name} is no file, nor one of router, compact, extreme, native, auto, mcp-compressor and python-tool-guardian")
        })?;
        // This also reads a file that starts with a byte order mark, as Windows programs write them.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        Self::parse(&text)
    }

    fn parse(text: &str) -> Result<Self> {
        let adapter: Self =
            serde_json::from_str(text).context("the adapter cannot be read; see docs/conformance.md")?;
        ensure!(!adapter.calls.is_empty(), "the adapter needs a form under \"calls\"");
        Ok(adapter)
    }

    pub(crate) fn is_for(&self, server_info: &Value) -> bool {
        self.server_info.as_ref() == Some(server_info)
    }

    pub(crate) fn reason_to_skip(&self, check: &str) -> Option<&str> {
        self.out_of_scope.iter().find(|(start, _)| check.starts_with(*start)).map(|(_, reason)| reason.as_str())
    }

    /// Returns true if a router that lists `router_tools` can be called with this adapter.
    pub(crate) fn fits(&self, router_tools: &[Value], server: &str, tool: &str) -> bool {
        self.calls.iter().any(|form| form.is_listed(router_tools, server, tool))
    }

    /// Returns the name of the router's tool to call, and its arguments as JSON text.
    ///
    /// `args` is inserted without being parsed, so that a check can send what a parser would change or refuse.
    pub(crate) fn call(&self, router_tools: &[Value], server: &str, tool: &str, args: &str) -> (String, String) {
        let last_form = &self.calls[self.calls.len() - 1];
        let form = self.calls.iter().find(|form| form.is_listed(router_tools, server, tool)).unwrap_or(last_form);
        let name = fill(&form.tool, server, tool);
        let arguments = fill(&form.arguments.to_string(), server, tool).replace("\"{args}\"", args);
        (name, arguments)
    }
}

impl Form {
    /// The arguments are compared as well as the name, because two modes may each have a different `call_tool`.
    fn is_listed(&self, router_tools: &[Value], server: &str, tool: &str) -> bool {
        let name = fill(&self.tool, server, tool);
        router_tools.iter().any(|definition| definition["name"] == name && self.has_only_arguments_of(definition))
    }

    fn has_only_arguments_of(&self, definition: &Value) -> bool {
        let Some(arguments) = self.arguments.as_object() else { return true };
        arguments.keys().all(|key| definition["inputSchema"]["properties"].get(key).is_some())
    }
}

fn fill(template: &str, server: &str, tool: &str) -> String {
    template.replace("{server}", server).replace("{tool}", tool)
}
