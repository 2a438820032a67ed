//! Measures how high the running router's search ranks a right tool, by words alone and blended with meaning.

mod sets;

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use tool_guardian_clients::Client;
use tool_guardian_core::tokens;

use crate::contenders::{self, Contender, Kind};
use crate::report::{Report, percent, rounded};
use crate::row;
pub(crate) use sets::OWN;
use sets::{PUBLIC, Query};
pub use sets::{SETS_VARIABLE, Set};

const DEEPEST_RANK: usize = 25;
const FIRST_FIVE_COLUMN: usize = 3;

const METHOD: &str = "\
Written by `cargo bench --bench search`, which asks the packaged binary in `router` mode. A query counts by the rank of its
first relevant tool; MRR stops at rank 25. Reply tokens are the mean for the default five hits. Blended is with
all-MiniLM-L6-v2. No server has a configured description or hints.

Weights and the threshold for \"no match\" were tuned on each set's odd queries. The even ones are the held-out half, which
the README quotes.

- own: `fixtures/queries.jsonl`, over all recorded catalogues. Model-written and model-labelled, by the author of the
  ranking and its synonyms, so it flatters them. It also has queries that no tool fits.
- livemcp-agent: from LiveMCPBench (Apache-2.0). The queries are a model's real searches. We derive the labels from the
  tools that it then called and that the benchmark's annotators list. Only a tool that the benchmark's own search by
  embeddings showed can be a label, which probably favours the blended ranking.
- mcpproxy: from mcpproxy-go (MIT). Model-labelled paraphrases that never name the tool.
- toole: from MetaTool (MIT). Model-written queries for plugins without schemas, ten for each plugin.

To repeat it, clone the repositories of the last table, and name the folder that holds them in `TOOL_GUARDIAN_CHECKOUTS`.
`bench/src/search/sets.rs` reads each in its own layout. `TOOL_GUARDIAN_RETRIEVAL_SETS` names sets of your own: a folder,
or a folder of folders, with `catalogue.json` (`{\"servers\": [{\"server\", \"tools\"}]}`) and `queries.jsonl`
(`{\"query\", \"relevant\": [{\"server\", \"tool\"}]}`).";

struct Answer {
    is_held_out: bool,
    has_right_tool: bool,
    /// This is the position of the first right tool among the hits, counted from 0.
    rank: Option<usize>,
    is_empty: bool,
    tokens: usize,
}

impl Set {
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
            let row = set.row(ranking, &answers, |answer| answer.is_held_out);
            // Our own set flatters the ranking, so it is in the headline only if there is no other.
            if set.name != OWN || sets.len() == 1 {
                figures.push(format!("{}% ({})", row[FIRST_FIVE_COLUMN], set.name));
            }
            held_out.push(row);
            whole.push(set.row(ranking, &answers, |_| true));
        }
        report.headline(
            &format!("A right tool among the first five hits, {what}, on held-out queries"),
            figures.join(", "),
        );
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
    let source_row = |set: &Set| Some(row![set.name, set.origin.as_ref()?, set.servers.len(), set.queries.len()]);
    report.table(
        "The public sets",
        &["Set", "From", "Servers", "Queries"],
        sets.iter().filter_map(source_row).collect(),
    );
    Ok(report)
}

pub fn has_every_public_set(sets: &[Set]) -> bool {
    sets.iter().filter(|set| set.origin.is_some()).count() == PUBLIC.len()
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
