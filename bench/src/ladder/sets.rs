//! Reads four public sets of real results with their labels, each from its own layout.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tool_guardian_core::text;
use tool_guardian_engine::store::files::children;

use super::recall::Labels;
use crate::chat::{self, Call, Message};
use crate::checkouts::{Checkout, Repository, read_json};
use crate::replay::{needs, sets};

const LOG_TOOL: &str = "ci_log";
const CHUNKS: &str = "tool/example-sets/BuildFailureReason";
const LOGDX: Repository = Repository { name: "eyuansu62/LogDx", has: "cases/holdout" };
const GITHUB_TESTS: &str = "src/test/resources/org/kohsuke/github";

pub(super) struct Set {
    pub(super) name: &'static str,
    pub(super) repository: Repository,
    pub(super) licence: &'static str,
    /// What the README calls the labels, if it quotes the set.
    pub(super) headline: Option<&'static str>,
    pub(super) read: fn(&Checkout) -> Result<Vec<Sample>>,
}

pub(super) const SETS: [Set; 5] = [
    Set {
        name: "LogChunks",
        repository: Repository { name: "lacinoire/master-thesis", has: CHUNKS },
        licence: "Quoted as CC BY 4.0",
        headline: Some("Lines that say why a build failed"),
        read: log_chunks,
    },
    Set {
        name: "LogDx",
        repository: LOGDX,
        licence: "CC BY 4.0",
        headline: Some("Signs of why a build failed"),
        read: |checkout| {
            logdx(checkout, |signal, _| signal["value"].as_str().or(signal["file"].as_str()).into_iter().collect())
        },
    },
    Set {
        name: "LogDx, whole lines",
        repository: LOGDX,
        licence: "CC BY 4.0",
        headline: None,
        read: |checkout| logdx(checkout, evidence_lines),
    },
    Set {
        name: "Toolathlon",
        repository: sets::TOOLATHLON,
        licence: "None stated",
        headline: Some("Values that an agent went on to use"),
        read: toolathlon,
    },
    Set {
        name: "GitHub replies",
        repository: Repository { name: "hub4j/github-api", has: GITHUB_TESTS },
        licence: "MIT",
        headline: None,
        read: github,
    },
];

/// One result of one call.
pub(super) struct Sample {
    /// All results of one project are in the same half.
    pub(super) project: String,
    pub(super) tool: String,
    pub(super) args: Value,
    pub(super) text: String,
    pub(super) labels: Labels,
}

fn log_sample(project: &str, labels: Labels, text: String) -> Sample {
    Sample { project: project.to_owned(), tool: LOG_TOOL.to_owned(), args: json!({}), text, labels }
}

/// The files hold control characters, which no XML parser takes.
fn log_chunks(checkout: &Checkout) -> Result<Vec<Sample>> {
    const ENTITIES: [(&str, &str); 4] = [("&#x1B;", "\x1b"), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")];
    let mut samples = Vec::new();
    for file in below(&checkout.folder.join(CHUNKS)).iter().filter(|path| path.is_file()) {
        for example in read_text(file)?.split("<ExampleDataOfString>").skip(1) {
            let element = |name: &str| {
                let content = example
                    .split_once(&format!("<{name}>"))
                    .and_then(|(_, rest)| rest.split_once(&format!("</{name}>")));
                let (content, _) =
                    content.with_context(|| format!("an example in {} has no {name}", file.display()))?;
                anyhow::Ok(
                    ENTITIES
                        .iter()
                        .fold(content.to_owned(), |text, (entity, character)| text.replace(entity, character)),
                )
            };
            let path = element("InputPath")?;
            let log = read_text(&checkout.folder.join("tool/samples").join(&path))?;
            let labels = Labels::of_lines(element("Output")?.split(['\r', '\n']), &log);
            samples.push(log_sample(path.split('/').nth(1).unwrap_or_default(), labels, log));
        }
    }
    Ok(samples)
}

/// `marked` returns the labels of one signal, given the log.
fn logdx(checkout: &Checkout, marked: for<'a> fn(&'a Value, &'a str) -> Vec<&'a str>) -> Result<Vec<Sample>> {
    let read_case = |path: PathBuf| {
        let log = read_text(&path)?;
        let [case, truth] =
            ["case.json", "ground_truth.json"].map(|name| read_json::<Value>(&path.with_file_name(name)));
        let truth = truth?;
        let signals = truth["required_signals"].as_array().into_iter().flatten();
        let lines = signals.filter(|signal| signal["importance"] == "critical").flat_map(|signal| marked(signal, &log));
        let labels = Labels::of_lines(lines, &log);
        Ok(log_sample(case?["repo"].as_str().unwrap_or_default(), labels, log))
    };
    below(&checkout.folder.join("cases")).into_iter().filter(|path| path.ends_with("raw.log")).map(read_case).collect()
}

fn evidence_lines<'a>(signal: &'a Value, log: &'a str) -> Vec<&'a str> {
    let lines_of = |range: &Value| {
        let [first, last] = [0, 1].map(|end| range[end].as_u64().unwrap_or(1) as usize);
        log.split('\n').take(last).skip(first.saturating_sub(1))
    };
    signal["evidence_lines"].as_array().into_iter().flatten().flat_map(lines_of).collect()
}

/// The results of the client's own tools pass no router.
fn toolathlon(checkout: &Checkout) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    for run in sets::toolathlon(checkout)? {
        for sample in with_derived_labels(&run.task, &run.messages) {
            let tool = sample.tool.split_once('.').map(|(_, tool)| tool.to_owned());
            samples.extend(tool.map(|tool| Sample { tool, ..sample }));
        }
    }
    Ok(samples)
}

/// Each folder `mappings` holds the requests of one test, and names the files with their replies.
fn github(checkout: &Checkout) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    for folder in below(&checkout.folder.join(GITHUB_TESTS)).iter().filter(|path| path.ends_with("mappings")) {
        let mut exchanges: Vec<Value> = children(folder).iter().map(|file| read_json(file)).collect::<Result<_>>()?;
        exchanges.sort_by_key(|exchange| exchange["insertionIndex"].as_u64());
        let as_reply = |exchange: &Value| {
            let (request, response) = (&exchange["request"], &exchange["response"]);
            let file = response["bodyFileName"]
                .as_str()
                .and_then(|name| read_text(&folder.with_file_name("__files").join(name)).ok());
            let call = Call {
                name: "request".to_owned(),
                args: json!({"url": request["url"], "body": request["bodyPatterns"][0]["equalToJson"]}),
                result: file.unwrap_or_else(|| response["body"].as_str().unwrap_or_default().to_owned()),
                has_failed: false,
            };
            Message::Reply { text: String::new(), calls: vec![call] }
        };
        let class = folder.ancestors().nth(3).and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        samples.extend(with_derived_labels(&class, &exchanges.iter().map(as_reply).collect::<Vec<_>>()));
    }
    Ok(samples)
}

fn with_derived_labels(project: &str, messages: &[Message]) -> Vec<Sample> {
    let mut values_by_call = BTreeMap::<usize, Vec<String>>::new();
    for need in needs::of(messages).into_iter().flatten() {
        if let [only_source] = need.sources[..] {
            values_by_call.entry(only_source).or_default().push(need.value.to_owned());
        }
    }
    let sample = |(number, call): (usize, &Call)| Sample {
        project: project.to_owned(),
        tool: call.name.clone(),
        args: call.args.clone(),
        text: call.result.clone(),
        labels: Labels::Values(values_by_call.remove(&number).unwrap_or_default()),
    };
    chat::calls(messages).enumerate().map(sample).collect()
}

/// Returns everything in a folder at any depth, sorted.
fn below(folder: &Path) -> Vec<PathBuf> {
    children(folder).into_iter().flat_map(|child| [vec![child.clone()], below(&child)]).flatten().collect()
}

fn read_text(path: &Path) -> Result<String> {
    Ok(text::of_bytes(std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?))
}
