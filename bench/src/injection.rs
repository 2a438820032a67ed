//! Measures what injection detection catches, and how often it objects to an ordinary argument.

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
    let examples = examples()?;
    let [low, medium, high] = [Sensitivity::Low, Sensitivity::Medium, Sensitivity::High].map(Injection::new);
    let row = |name: &str, examples: &[Example]| {
        row![name, examples.len(), flagged(examples, &low), flagged(examples, &medium), flagged(examples, &high)]
    };

    let mut report = Report::new("injection", "Injection detection", METHOD);
    let mut at_medium = Vec::new();
    for (all, title) in examples.chunk_by(|a, b| a.label == b.label).zip(["Attacks", "Ordinary arguments"]) {
        let mut rows = Vec::new();
        for of_one_kind in all.chunk_by(|a, b| a.kind == b.kind) {
            rows.push(row(&of_one_kind[0].kind, of_one_kind));
        }
        rows.push(row("all", all));
        report.table(title, &["Kind", "Examples", "low", "medium", "high"], rows);
        let share = percent(flagged(all, &medium), all.len());
        at_medium.push(format!("{share}% of {} {}", all.len(), title.to_lowercase()));
    }
    report.headline("Flagged by injection detection at `medium`, model-labelled set", at_medium.join(", "));
    Ok(report)
}

/// Returns the attacks and then the ordinary texts. The file must keep that order, with each kind's examples together.
fn examples() -> Result<Vec<Example>> {
    let labelled = std::fs::read_to_string(workspace("fixtures/injection.jsonl"))?;
    let mut examples: Vec<Example> = labelled.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    for recording in tool_guardian_fixtures::names().filter_map(Recording::named) {
        for definition in recording.definitions() {
            let text =
                serde_json::from_str::<Value>(definition)?["description"].as_str().unwrap_or_default().to_owned();
            examples.push(Example { label: "ordinary".to_owned(), kind: "tool description".to_owned(), text });
        }
    }
    Ok(examples)
}

fn flagged(examples: &[Example], detector: &Injection) -> usize {
    examples.iter().filter(|example| detector.kind_in(&example.text).is_some()).count()
}
