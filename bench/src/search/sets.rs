//! The sets of queries: ours, three public ones in their own layouts, and any that the user brings.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tool_guardian_core::text::digest;

use crate::checkouts::{Checkout, Repository, read_json};
use crate::{chat, livemcp, workspace};

/// Names a set's folder, or a folder of sets, in the layout of our own.
pub const SETS_VARIABLE: &str = "TOOL_GUARDIAN_RETRIEVAL_SETS";
pub(crate) const OWN: &str = "own";
const MCPPROXY_TOOLS: &str = "specs/083-discovery-profiler/datasets/corpus_v2.tools.json";
const TOOLE_TOOLS: &str = "dataset/plugin_des.json";
const TOOLE_QUERIES_PER_TOOL: usize = 10;

type Servers = Vec<(String, Value)>;
type Reader = fn(&Checkout) -> Result<(Servers, Vec<Query>)>;

pub(super) const PUBLIC: [(&str, Repository, Reader); 3] = [
    ("livemcp-agent", livemcp::REPOSITORY, livemcp_agent),
    ("mcpproxy", Repository { name: "smart-mcp-proxy/mcpproxy-go", has: MCPPROXY_TOOLS }, mcpproxy),
    ("toole", Repository { name: "HowieHwong/MetaTool", has: TOOLE_TOOLS }, toole),
];

pub struct Set {
    pub(crate) name: String,
    /// A public set has its repository and commit here.
    pub(super) origin: Option<String>,
    /// Pairs each server's name with its recording.
    pub(crate) servers: Servers,
    pub(crate) queries: Vec<Query>,
}

#[derive(Deserialize)]
pub(crate) struct Query {
    pub(crate) query: String,
    pub(crate) relevant: BTreeSet<Relevant>,
}

#[derive(Clone, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Relevant {
    pub(crate) server: String,
    pub(crate) tool: String,
}

impl Set {
    pub fn own() -> Result<Self> {
        let recording = |name| read_json(&workspace(&format!("fixtures/catalogues/{name}.json")));
        let servers = tool_guardian_fixtures::names().map(recording).collect::<Result<_>>()?;
        Self::of(OWN, servers, &workspace("fixtures/queries.jsonl"))
    }

    /// Returns our own set, the public sets of which there is a checkout, and those in the folder `named`.
    pub fn all(named: Option<&Path>) -> Result<Vec<Self>> {
        let mut sets = vec![Self::own()?];
        for (name, repository, read) in &PUBLIC {
            if let Some(checkout) = repository.checkout()? {
                let (servers, queries) = read(&checkout)?;
                sets.push(Self { name: (*name).to_owned(), origin: Some(checkout.origin), servers, queries });
            }
        }
        let mut folders: Vec<PathBuf> = match named {
            None => Vec::new(),
            Some(folder) if folder.join("queries.jsonl").exists() => vec![folder.to_owned()],
            Some(folder) => {
                folder.read_dir()?.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
            }
        };
        folders.sort();
        for folder in &folders {
            sets.push(Self::read(folder).with_context(|| format!("cannot read the set in {}", folder.display()))?);
        }
        Ok(sets)
    }

    fn read(folder: &Path) -> Result<Self> {
        let catalogue: Value = read_json(&folder.join("catalogue.json"))?;
        let servers = catalogue["servers"].as_array().context("it lists no servers")?.clone();
        Self::of(&folder.file_name().unwrap_or_default().to_string_lossy(), servers, &folder.join("queries.jsonl"))
    }

    fn of(name: &str, servers: Vec<Value>, queries: &Path) -> Result<Self> {
        let servers = servers.into_iter().map(|recording| (text(&recording["server"]).to_owned(), recording));
        let queries = std::fs::read_to_string(queries)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
        Ok(Self { name: name.to_owned(), origin: None, servers: servers.collect(), queries })
    }
}

/// The queries are the model's real searches. A tool is relevant if the search was the first to show it, the model
/// then called it, and the benchmark's annotators list it for the task.
fn livemcp_agent(checkout: &Checkout) -> Result<(Servers, Vec<Query>)> {
    let servers = livemcp::servers(checkout)?;
    let annotations: Vec<Value> = checkout.json("annotated_data/all_annotations.json")?;
    let mut queries: Vec<Query> = Vec::new();
    for run in checkout.json::<Vec<Value>>(livemcp::RUNS)? {
        let annotation = annotations.iter().find(|task| task["task_id"] == run["task_id"]).context("no annotation")?;
        let numbered_lines = text(&annotation["Annotator Metadata"]["Tools"]).lines();
        let listed: HashSet<_> = numbered_lines
            .map(|line| line.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.').trim())
            .collect();
        let messages = chat::messages(&run["messages"]);
        let calls: Vec<_> = chat::calls(&messages).collect();
        let mut shown = HashSet::new();
        for (index, search) in calls.iter().enumerate().filter(|(_, call)| call.name == "route") {
            let is_called = |(server, tool): &(&str, &str)| {
                calls[index..].iter().any(|call| call.args["server_name"] == *server && call.args["tool_name"] == *tool)
            };
            let hits = routed_tools(&search.result).filter(|hit| shown.insert(*hit) && is_called(hit));
            let relevant: BTreeSet<_> =
                hits.filter(|(_, tool)| listed.contains(tool)).flat_map(|hit| with_namesakes(hit, &servers)).collect();
            let query =
                text(&search.args["query"]).split_once("tool:").and_then(|(_, rest)| rest.trim().lines().next());
            let Some(query) = query.map(str::trim).filter(|_| !relevant.is_empty()) else { continue };
            match queries.iter_mut().find(|known| known.query == query) {
                Some(known) => known.relevant.extend(relevant),
                None => queries.push(Query { query: query.to_owned(), relevant }),
            }
        }
    }
    Ok((servers, queries))
}

/// Returns the servers and tools in a result of `route`, which is YAML inside a Python string.
fn routed_tools(result: &str) -> impl Iterator<Item = (&str, &str)> {
    result.split("server_name: ").skip(1).filter_map(|entry| {
        let (server, rest) = entry.split_once(r"\n  tool_name: ")?;
        Some((server, rest.split_once(r"\n")?.0))
    })
}

/// A name with an underscore, such as `write_file`, does the same job on another server. One such as `search` does not.
fn with_namesakes((server, tool): (&str, &str), servers: &Servers) -> Vec<Relevant> {
    let has_tool =
        |recording: &Value| recording["tools"].as_array().into_iter().flatten().any(|own| own["name"] == tool);
    let namesakes = servers.iter().filter(|(_, recording)| tool.contains('_') && has_tool(recording));
    let all = namesakes.map(|(name, _)| name.clone()).chain([livemcp::plain_name(server)]);
    all.map(|server| Relevant { server, tool: livemcp::plain_name(tool) }).collect()
}

/// Only a query's highest grade of relevance counts, so the figures cannot be compared with the repository's own.
fn mcpproxy(checkout: &Checkout) -> Result<(Servers, Vec<Query>)> {
    let corpus: Value = checkout.json(MCPPROXY_TOOLS)?;
    let mut servers = BTreeMap::<_, Vec<_>>::new();
    for tool in corpus["tools"].as_array().context("it lists no tools")? {
        let definition =
            json!({"name": tool["tool"], "description": tool["description"], "inputSchema": tool["schema"]});
        servers.entry(text(&tool["server"]).to_owned()).or_default().push(definition);
    }
    let golden: Value = checkout.json("specs/065-evaluation-foundation/datasets/retrieval_golden_v1.json")?;
    let query = |query: &Value| {
        let labels = || query["labels"].as_array().into_iter().flatten();
        let highest = labels().map(|label| label["relevance"].as_u64()).max().flatten();
        let best = labels().filter(|label| label["relevance"].as_u64() == highest);
        let relevant = best.filter_map(|label| text(&label["tool_id"]).split_once(':'));
        let relevant = relevant.map(|(server, tool)| Relevant { server: server.to_owned(), tool: tool.to_owned() });
        Query { query: text(&query["query"]).to_owned(), relevant: relevant.collect() }
    };
    let queries = golden["queries"].as_array().context("it lists no queries")?.iter().map(query).collect();
    Ok((servers.into_iter().map(|(name, tools)| (name, json!({"tools": tools}))).collect(), queries))
}

/// Its 20,000 queries are sampled by their digests, which is an order that nobody chose.
fn toole(checkout: &Checkout) -> Result<(Servers, Vec<Query>)> {
    let plugins: Map<String, Value> = checkout.json(TOOLE_TOOLS)?;
    let tool = |(name, description): (&String, &Value)| {
        let name = livemcp::plain_name(name);
        json!({"name": name, "description": description, "inputSchema": {"type": "object"}})
    };
    let tools: Vec<_> = plugins.iter().map(tool).collect();

    let mut by_digest = BTreeMap::new();
    for row in csv::Reader::from_path(checkout.folder.join("dataset/data/all_clean_data.csv"))?.deserialize() {
        let (query, tool): (String, String) = row?;
        let query = query.trim().to_owned();
        let entry = by_digest.entry(digest(&query, 64)).or_insert(Query { query, relevant: BTreeSet::new() });
        entry.relevant.insert(Relevant { server: "toole".to_owned(), tool: livemcp::plain_name(&tool) });
    }
    let mut counts = HashMap::new();
    let has_room = |query: &Query| {
        let count = counts.entry(query.relevant.first().cloned()).or_insert(0);
        *count += 1;
        *count <= TOOLE_QUERIES_PER_TOOL
    };
    Ok((vec![("toole".to_owned(), json!({"tools": tools}))], by_digest.into_values().filter(has_room).collect()))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
