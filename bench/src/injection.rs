//! What injection detection catches, and how often it objects to an ordinary argument.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use tool_guardian_core::policy::injection::{Injection, Sensitivity};
use tool_guardian_fixtures::Recording;

use crate::report::{Report, percent};
use crate::{row, workspace};

const METHOD: &str = "\
Written by `cargo bench`. The arguments in `fixtures/injection.jsonl` are model-written and model-labelled, by the author
of the patterns, so other attacks will be caught less often. The ordinary ones lean toward look-alikes. The tool
descriptions are those of the recorded catalogues, taken as ordinary prose. Each figure is the number flagged.";

#[derive(Deserialize)]
struct Example {
    label: String,
    kind: String,
    text: String,
}

pub fn report() -> Result<Report> {
    let labelled = std::fs::read_to_string(workspace("fixtures/injection.jsonl"))?;
    let mut examples: Vec<Example> = labelled.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    for recording in tool_guardian_fixtures::names().filter_map(Recording::named) {
        for definition in recording.definitions() {
            let text =
                serde_json::from_str::<Value>(definition)?["description"].as_str().unwrap_or_default().to_owned();
            examples.push(Example { label: "ordinary".to_owned(), kind: "tool description".to_owned(), text });
        }
    }
    let detectors = [Sensitivity::Low, Sensitivity::Medium, Sensitivity::High].map(Injection::new);
    let flagged = |examples: &[Example], level: usize| {
        examples.iter().filter(|example| detectors[level].kind_in(&example.text).is_some()).count()
    };

    let mut report = Report::new("injection", "Injection detection", METHOD);
    let mut at_medium = Vec::new();
    for (all, title) in examples.chunk_by(|a, b| a.label == b.label).zip(["Attacks", "Ordinary arguments"]) {
        let kinds = all.chunk_by(|a, b| a.kind == b.kind).map(|kind| (kind[0].kind.as_str(), kind));
        let rows = kinds
            .chain([("all", all)])
            .map(|(name, kind)| row![name, kind.len(), flagged(kind, 0), flagged(kind, 1), flagged(kind, 2)]);
        report.table(title, &["Kind", "Examples", "low", "medium", "high"], rows.collect());
        at_medium.push(format!("{}% of {} {}", percent(flagged(all, 1), all.len()), all.len(), title.to_lowercase()));
    }
    report.headline("Flagged by injection detection at `medium`, model-labelled set", at_medium.join(", "));
    Ok(report)
}
