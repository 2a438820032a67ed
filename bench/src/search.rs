//! How often search ranks a right tool first, on public sets of labelled queries.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::value::RawValue;
use tool_guardian::internals::Servers;

use crate::report::{Report, percent};
use crate::row;

/// Names the folder of the sets, which are other people's data and not part of this repository.
pub const SETS_VARIABLE: &str = "TOOL_GUARDIAN_RETRIEVAL_SETS";
const SETS: [&str; 3] = ["livemcp-agent", "mcpproxy", "toole"];

const METHOD: &str = "\
Written by `cargo bench` when `TOOL_GUARDIAN_RETRIEVAL_SETS` names a folder with these sets, each as `catalogue.json`
(`{\"servers\": [{\"server\", \"tools\"}]}`) and `queries.jsonl` (`{\"query\", \"relevant\": [{\"server\", \"tool\"}]}`).
A query counts if any of its relevant tools is first, or among the first five. No server has a configured description
or hints.

- livemcp-agent: from LiveMCPBench (github.com/icip-cas/LiveMCPBench, Apache-2.0). The queries are a model's real
  searches; the labels are derived from the tools that it then called and that the benchmark's annotators list.
- mcpproxy: from github.com/smart-mcp-proxy/mcpproxy-go (MIT). Model-labelled paraphrases that never name the tool.
- toole: from MetaTool (github.com/HowieHwong/MetaTool, MIT). Model-written queries for plugins without schemas.";

#[derive(Deserialize)]
struct Catalogue {
    servers: Vec<Server>,
}

#[derive(Deserialize)]
struct Server {
    server: String,
    tools: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Query {
    query: String,
    relevant: Vec<Relevant>,
}

#[derive(Deserialize)]
struct Relevant {
    server: String,
    tool: String,
}

pub fn report(folder: &Path) -> Result<Report> {
    let (mut rows, mut figures) = (Vec::new(), Vec::new());
    for set in SETS {
        let (servers, queries) = read_set(&folder.join(set)).with_context(|| format!("cannot read the set {set}"))?;
        let search = servers.index();
        let rank = |query: &Query| {
            let is_relevant =
                |name: &String| query.relevant.iter().any(|right| *name == format!("{}.{}", right.server, right.tool));
            search.best(&query.query, 5).iter().position(is_relevant)
        };
        let ranks: Vec<_> = queries.iter().filter_map(rank).collect();
        let first = percent(ranks.iter().filter(|rank| **rank == 0).count(), queries.len());
        let in_five = percent(ranks.len(), queries.len());
        rows.push(row![set, servers.tool_names().len(), queries.len(), first, in_five]);
        figures.push(format!("{in_five:.0}%"));
    }
    let mut report = Report::new("search", "Search quality", METHOD);
    report.table("BM25F", &["Set", "Tools", "Queries", "First, %", "In the first five, %"], rows);
    report.headline("A right tool among the first five hits, three public sets", figures.join(", "));
    Ok(report)
}

fn read_set(folder: &Path) -> Result<(Servers, Vec<Query>)> {
    let catalogue: Catalogue = serde_json::from_slice(&std::fs::read(folder.join("catalogue.json"))?)?;
    let mut servers = Servers::default();
    for Server { server, tools } in &catalogue.servers {
        servers.add(server, None, &tools.iter().map(|tool| tool.get()).collect::<Vec<_>>());
    }
    let queries = std::fs::read_to_string(folder.join("queries.jsonl"))?;
    Ok((servers, queries.lines().map(serde_json::from_str).collect::<Result<_, _>>()?))
}
