//! How a router names a call. `clients/adapters` has the ones that are shipped.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

const SHIPPED: [(&[&str], &str); 4] = [
    (&["router"], include_str!("../../adapters/router.json")),
    (&["compact", "extreme"], include_str!("../../adapters/compact.json")),
    (&["mcp-compressor"], include_str!("../../adapters/mcp-compressor.json")),
    (&["native"], include_str!("../../adapters/native.json")),
];

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Adapter {
    /// The first that the router lists is used, or else the last.
    calls: Vec<Form>,
    /// The folder, in the home, where whole results may be kept.
    pub(crate) archive: Option<String>,
    /// The flags that make it serve HTTP, with `{address}` or `{port}`.
    pub(crate) http: Option<Vec<String>>,
}

/// With `{server}`, `{tool}` and `"{args}"` to be filled in.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Form {
    tool: String,
    arguments: Value,
}

impl Adapter {
    /// Those to choose from by the router's tool list: the named one or file, or all, the six-tool one first.
    pub fn candidates(name: Option<&str>) -> Result<Vec<Self>> {
        let texts = match name.filter(|name| *name != "auto") {
            None => SHIPPED.map(|(_, text)| text.to_owned()).into(),
            Some(name) => {
                match SHIPPED.iter().find(|(names, _)| names.contains(&name)) {
                    Some((_, text)) => vec![(*text).to_owned()],
                    None => {
                        let bytes = std::fs::read(name).with_context(|| {
                        format!("{name} is no file, nor one of router, compact, extreme, native, auto and mcp-compressor")
                    })?;
                        vec![encoding_rs::UTF_8.decode(&bytes).0.into_owned()]
                    }
                }
            }
        };
        let parse = |text: &String| {
            let adapter: Self =
                serde_json::from_str(text).context("the adapter cannot be read; see docs/conformance.md")?;
            Some(adapter)
                .filter(|adapter| !adapter.calls.is_empty())
                .context("the adapter needs a form under \"calls\"")
        };
        texts.iter().map(parse).collect()
    }

    pub(crate) fn fits(&self, listed: &[Value], server: &str, tool: &str) -> bool {
        self.calls.iter().any(|form| form.is_listed(listed, server, tool))
    }

    /// The router's tool, and its arguments as JSON text. `args` keeps its text.
    pub(crate) fn call(&self, listed: &[Value], server: &str, tool: &str, args: &str) -> (String, String) {
        let form = self.calls.iter().find(|form| form.is_listed(listed, server, tool));
        let form = form.unwrap_or(&self.calls[self.calls.len() - 1]);
        (fill(&form.tool, server, tool), fill(&form.arguments.to_string(), server, tool).replace("\"{args}\"", args))
    }
}

impl Form {
    fn is_listed(&self, listed: &[Value], server: &str, tool: &str) -> bool {
        let takes_all = |definition: &Value| {
            let mut keys = self.arguments.as_object().into_iter().flat_map(|arguments| arguments.keys());
            keys.all(|key| definition["inputSchema"]["properties"].get(key).is_some())
        };
        listed.iter().any(|definition| definition["name"] == fill(&self.tool, server, tool) && takes_all(definition))
    }
}

fn fill(template: &str, server: &str, tool: &str) -> String {
    template.replace("{server}", server).replace("{tool}", tool)
}
