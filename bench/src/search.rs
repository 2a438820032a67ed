//! Measures how high the running router's search ranks a right tool, by words alone and blended with meaning.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use tool_guardian_clients::Client;
use tool_guardian_core::tokens;

use crate::contenders::{self, Contender, Kind};
use crate::report::{Report, percent, rounded};
use crate::{row, workspace};

/// Names a set's folder, or a folder of sets. They are other people's data, and not part of this repository.
pub const SETS_VARIABLE: &str = "TOOL_GUARDIAN_RETRIEVAL_SETS";
const OWN: &str = "own";
const DEEPEST_RANK: usize = 25;
const FIRST_FIVE_COLUMN: usize = 3;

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
    /// Pairs each server's name with its recording.
    servers: Vec<(String, Value)>,
    queries: Vec<Query>,
}

struct Answer {
    is_held_out: bool,
    has_right_tool: bool,
    /// This is the position of the first right tool among the hits, counted from 0.
    rank: Option<usize>,
    is_empty: bool,
    tokens: usize,
}

impl Set {
    pub fn own() -> Result<Self> {
        let mut servers = Vec::new();
        for name in tool_guardian_fixtures::names() {
            servers.push(read_json(&workspace(&format!("fixtures/catalogues/{name}.json")))?);
        }
        Self::of(OWN, servers, &workspace("fixtures/queries.jsonl"))
    }

    /// Returns our own set, followed by those in the folder `named`.
    pub fn all(named: Option<&Path>) -> Result<Vec<Self>> {
        let mut folders: Vec<PathBuf> = match named {
            None => Vec::new(),
            Some(folder) if folder.join("queries.jsonl").exists() => vec![folder.to_owned()],
            Some(folder) => {
                folder.read_dir()?.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
            }
        };
        folders.sort();
        let mut sets = vec![Self::own()?];
        for folder in &folders {
            sets.push(Self::read(folder).with_context(|| format!("cannot read the set in {}", folder.display()))?);
        }
        Ok(sets)
    }

    fn read(folder: &Path) -> Result<Self> {
        let catalogue = read_json(&folder.join("catalogue.json"))?;
        let servers = catalogue["servers"].as_array().context("it lists no servers")?.clone();
        Self::of(&folder.file_name().unwrap_or_default().to_string_lossy(), servers, &folder.join("queries.jsonl"))
    }

    fn of(name: &str, servers: Vec<Value>, queries: &Path) -> Result<Self> {
        let servers = servers
            .into_iter()
            .map(|recording| (recording["server"].as_str().unwrap_or_default().to_owned(), recording));
        let queries = std::fs::read_to_string(queries)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
        Ok(Self { name: name.to_owned(), servers: servers.collect(), queries })
    }

    /// Returns this set's row by words alone, as the report's first table has it.
    pub fn row_by_words(&self, router: &Path) -> Result<Vec<Value>> {
        Ok(self.row("words", &self.answers(router, None)?, |_| true))
    }

    fn answers(&self, router: &Path, semantic: Option<&Value>) -> Result<Vec<Answer>> {
        let ours = Contender::new(Kind::Ours, router, router)?;
        let mut servers = Vec::new();
        for (number, (name, recording)) in self.servers.iter().enumerate() {
            let catalogue = ours.sandbox.write(&format!("{number}.json"), recording.to_string())?;
            servers.push((name.as_str(), json!({"catalogue": catalogue})));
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
        (1..).zip(&self.queries).map(|(line_number, query)| ask(&mut client, query, line_number)).collect()
    }

    fn row(&self, ranking: &str, answers: &[Answer], is_counted: fn(&Answer) -> bool) -> Vec<Value> {
        let (answerable, unanswerable): (Vec<_>, Vec<_>) =
            answers.iter().filter(|answer| is_counted(answer)).partition(|answer| answer.has_right_tool);
        let ranks = || answerable.iter().filter_map(|answer| answer.rank);
        let within = |depth: usize| percent(ranks().filter(|rank| *rank < depth).count(), answerable.len());
        let mrr = ranks().map(|rank| 1.0 / (rank + 1) as f64).sum::<f64>() / answerable.len() as f64;
        let tokens = answerable.iter().map(|answer| answer.tokens).sum::<usize>() / answerable.len().max(1);
        let empty = |answers: &[&Answer]| {
            format!("{} of {}", answers.iter().filter(|answer| answer.is_empty).count(), answers.len())
        };
        let refused = if unanswerable.is_empty() { None } else { Some(empty(&unanswerable)) };
        row![self.name, ranking, within(1), within(5), rounded(mrr, 3), tokens, empty(&answerable), refused]
    }
}

pub fn report(router: &Path, sets: &[Set]) -> Result<Report> {
    let semantic = contenders::semantic_config(router)?;
    let mut report = Report::new("search", "Search quality", METHOD);
    let mut whole = Vec::new();
    let mut held_out = Vec::new();
    for (ranking, config, what) in
        [("words", None, "by words alone"), ("blended", Some(&semantic), "with `setup semantic`")]
    {
        let mut figures = Vec::new();
        for set in sets {
            let answers = set.answers(router, config)?;
            let row = set.row(ranking, &answers, |_| true);
            // Our own set flatters the ranking, so it is in the headline only if there is no other.
            if set.name != OWN || sets.len() == 1 {
                figures.push(format!("{}% ({})", row[FIRST_FIVE_COLUMN], set.name));
            }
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

/// Searches twice: with a high limit for the rank, and with the default one for the size of the reply.
fn ask(client: &mut Client, Query { query, relevant }: &Query, line_number: usize) -> Result<Answer> {
    let long_reply = client.call("search_capabilities", json!({"query": query, "limit": DEEPEST_RANK}))?.text();
    let default_reply = client.call("search_capabilities", json!({"query": query}))?.text();
    let is_right =
        |hit: &str| relevant.iter().any(|right| hit.starts_with(&format!("{}.{}:", right.server, right.tool)));
    Ok(Answer {
        is_held_out: line_number.is_multiple_of(2),
        has_right_tool: !relevant.is_empty(),
        rank: long_reply.lines().filter(|line| !line.starts_with(' ')).position(is_right),
        is_empty: long_reply.starts_with("No tool matches"),
        tokens: tokens::exact(&default_reply),
    })
}

fn read_json(path: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&std::fs::read(path)?)?)
}
