//! How high search ranks a right tool, by words alone and blended, as a model gets it from the running router.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use tool_guardian_core::tokens;

use crate::contenders::{self, Contender, Kind};
use crate::report::{Report, percent, rounded};
use crate::{row, workspace};

/// Names a set's folder, or a folder of sets. They are other people's data, and not part of this repository.
pub const SETS_VARIABLE: &str = "TOOL_GUARDIAN_RETRIEVAL_SETS";
const OWN: &str = "own";
const DEEPEST_RANK: usize = 25;

const METHOD: &str = "\
Written by `cargo bench --bench search`, which asks the release binary in `router` mode. `TOOL_GUARDIAN_RETRIEVAL_SETS`
names more sets: a folder, or a folder of folders, with `catalogue.json` (`{\"servers\": [{\"server\", \"tools\"}]}`) and
`queries.jsonl` (`{\"query\", \"relevant\": [{\"server\", \"tool\"}]}`). A query counts by the rank of its first relevant
tool; MRR stops at rank 25. Reply tokens are the mean for the default five hits. Blended is with all-MiniLM-L6-v2. No
server has a configured description or hints.

Weights and the threshold for \"no match\" were tuned on each set's odd lines. The even lines are the held-out half.

- own: `fixtures/queries.jsonl`, over all recorded catalogues. Model-written and model-labelled, by the author of the
  ranking and its synonyms, so it flatters them. It also has queries that no tool fits.
- livemcp-agent: from LiveMCPBench (github.com/icip-cas/LiveMCPBench, Apache-2.0). The queries are a model's real
  searches; the labels are derived from the tools that it then called and that the benchmark's annotators list.
- mcpproxy: from github.com/smart-mcp-proxy/mcpproxy-go (MIT). Model-labelled paraphrases that never name the tool.
- toole: from MetaTool (github.com/HowieHwong/MetaTool, MIT). Model-written queries for plugins without schemas.";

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

pub struct Set {
    name: String,
    /// Each with its recording.
    servers: Vec<(String, Value)>,
    queries: Vec<Query>,
}

struct Answer {
    is_held_out: bool,
    has_right_tool: bool,
    rank: Option<usize>,
    is_empty: bool,
    tokens: usize,
}

impl Set {
    pub fn own() -> Result<Self> {
        let recording = |name| {
            anyhow::Ok(serde_json::from_slice(&std::fs::read(workspace(&format!("fixtures/catalogues/{name}.json")))?)?)
        };
        let servers = tool_guardian_fixtures::names().map(recording).collect::<Result<_>>()?;
        Self::of(OWN, servers, &workspace("fixtures/queries.jsonl"))
    }

    /// The own one first.
    pub fn all(named: Option<&Path>) -> Result<Vec<Self>> {
        let mut folders: Vec<PathBuf> = match named {
            None => Vec::new(),
            Some(folder) if folder.join("queries.jsonl").exists() => vec![folder.to_owned()],
            Some(folder) => {
                folder.read_dir()?.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
            }
        };
        folders.sort();
        let read = |folder: &PathBuf| {
            let catalogue: Value = serde_json::from_slice(&std::fs::read(folder.join("catalogue.json"))?)?;
            let servers = catalogue["servers"].as_array().context("it lists no servers")?.clone();
            Self::of(&folder.file_name().unwrap_or_default().to_string_lossy(), servers, &folder.join("queries.jsonl"))
        };
        let others = folders
            .iter()
            .map(|folder| read(folder).with_context(|| format!("cannot read the set in {}", folder.display())));
        [Self::own()].into_iter().chain(others).collect()
    }

    fn of(name: &str, servers: Vec<Value>, queries: &Path) -> Result<Self> {
        let servers = servers
            .into_iter()
            .map(|recording| (recording["server"].as_str().unwrap_or_default().to_owned(), recording));
        let queries = std::fs::read_to_string(queries)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
        Ok(Self { name: name.to_owned(), servers: servers.collect(), queries })
    }

    /// This set's row by words alone, as the report's first table has it.
    pub fn row_by_words(&self, router: &Path) -> Result<Vec<Value>> {
        Ok(self.row("words", &self.answers(router, None)?, |_| true))
    }

    fn answers(&self, router: &Path, semantic: Option<&Value>) -> Result<Vec<Answer>> {
        let ours = Contender::new(Kind::Ours, router, router)?;
        let mut servers = Vec::new();
        for (number, (name, recording)) in self.servers.iter().enumerate() {
            servers.push((
                name.as_str(),
                json!({"catalogue": ours.sandbox.write(&format!("{number}.json"), recording.to_string())?}),
            ));
        }
        let mut config = semantic.cloned().unwrap_or_default();
        // The note after many look-ups with no call is no part of a search.
        config["toolGuardian"]["discoveryLimit"] = json!(u32::MAX);
        // With every server's tools in the cache, the catalogue is whole from the start.
        ours.configured(&servers, config.clone())?.arg("validate").output()?;
        let mut client = ours.start_with(&servers, config)?;
        if semantic.is_some() {
            contenders::wait_for_vectors(&client)?;
        }
        let answer = |(line, Query { query, relevant }): (usize, &Query)| {
            let deep = client.call("search_capabilities", json!({"query": query, "limit": DEEPEST_RANK}))?.text();
            let is_right =
                |hit: &str| relevant.iter().any(|right| hit.starts_with(&format!("{}.{}:", right.server, right.tool)));
            Ok(Answer {
                is_held_out: line % 2 == 0,
                has_right_tool: !relevant.is_empty(),
                rank: deep.lines().filter(|line| !line.starts_with(' ')).position(is_right),
                is_empty: deep.starts_with("No tool matches"),
                tokens: tokens::exact(&client.call("search_capabilities", json!({"query": query}))?.text()),
            })
        };
        (1..).zip(&self.queries).map(answer).collect()
    }

    fn row(&self, ranking: &str, answers: &[Answer], is_counted: fn(&Answer) -> bool) -> Vec<Value> {
        let (fitting, strangers): (Vec<_>, Vec<_>) =
            answers.iter().filter(|answer| is_counted(answer)).partition(|answer| answer.has_right_tool);
        let ranks = || fitting.iter().filter_map(|answer| answer.rank);
        let within = |depth: usize| percent(ranks().filter(|rank| *rank < depth).count(), fitting.len());
        let reciprocal = ranks().map(|rank| 1.0 / (rank + 1) as f64).sum::<f64>() / fitting.len() as f64;
        let tokens = fitting.iter().map(|answer| answer.tokens).sum::<usize>() / fitting.len().max(1);
        let empty = |answers: &[&Answer]| {
            format!("{} of {}", answers.iter().filter(|answer| answer.is_empty).count(), answers.len())
        };
        let refused = (!strangers.is_empty()).then(|| empty(&strangers));
        row![self.name, ranking, within(1), within(5), rounded(reciprocal, 3), tokens, empty(&fitting), refused]
    }
}

pub fn report(router: &Path, sets: &[Set]) -> Result<Report> {
    let semantic = contenders::semantic_config(router)?;
    let mut report = Report::new("search", "Search quality", METHOD);
    let (mut whole, mut held_out) = (Vec::new(), Vec::new());
    for (ranking, config, what) in
        [("words", None, "by words alone"), ("blended", Some(&semantic), "with `setup semantic`")]
    {
        let mut figures = Vec::new();
        for set in sets {
            let answers = set.answers(router, config)?;
            let row = set.row(ranking, &answers, |_| true);
            figures.extend((set.name != OWN || sets.len() == 1).then(|| format!("{}% ({})", row[3], set.name)));
            whole.push(row);
            held_out.push(set.row(ranking, &answers, |answer| answer.is_held_out));
        }
        report.headline(&format!("A right tool among the first five hits, {what}"), figures.join(", "));
    }
    let columns = [
        "Set",
        "Ranking",
        "First, %",
        "First five, %",
        "MRR",
        "Reply tokens",
        "No match, wrongly",
        "No match, rightly",
    ];
    report.table("Whole sets", &columns, whole);
    report.table("Held-out halves", &columns, held_out);
    Ok(report)
}
