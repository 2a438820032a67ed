//! `report.html`: a chart of the arms, a grid of tasks by arms, and every transcript. This module does no I/O.
//!
//! The page has no script, and its policy forbids scripts and requests. Every text that is not ours goes through
//! [`escaped`]. `stats --html` makes its page from the same parts.

mod chart;

use tool_guardian_core::text::visible;

use crate::run::{Run, SCORE_COLUMNS, score_row};
use crate::trial::{ShownMessage, Trial};

const STYLE: &str = include_str!("style.css");

pub(crate) fn page(run: &Run) -> String {
    let scores = run.scores();
    let model = escaped(&run.settings.model);
    let heading = escaped(&run.heading());
    let chart = chart::figures(&scores);
    let header = cells("th", SCORE_COLUMNS);
    let rows: String = scores.iter().map(|score| format!("<tr>{}</tr>\n", cells("td", score_row(score)))).collect();
    let notes: String = run.notes().iter().map(|note| format!("<p class=\"note\">{}</p>\n", escaped(note))).collect();
    let grid = grid(run);
    let finished = run.slots.iter().enumerate().filter_map(|(slot, (_, trial))| Some((slot, trial.as_ref()?)));
    let transcripts: String = finished.map(|(slot, trial)| transcript(slot, trial)).collect();
    let body = format!(
        r#"<main>
<h1>{model} with and without a router</h1>
<p>{heading} An arm is one way to give the model its tools, and <b>direct</b> is without a router.</p>
<div class="chart">
{chart}</div>
<div class="wide"><table class="scores">
<tr>{header}</tr>
{rows}</table></div>
{notes}<h2>Tasks</h2>
<p>Click a result to read its transcript.</p>
<div class="wide">{grid}</div>
</main>
{transcripts}"#
    );
    document(&format!("{} with and without a router", run.settings.model), &body)
}

/// Puts `body`, which is HTML, into a page that needs no other file.
pub fn document(title: &str, body: &str) -> String {
    let title = escaped(title);
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{STYLE}</style>
</head>
<body>
{body}</body>
</html>"#
    )
}

pub fn cells(tag: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    texts.into_iter().map(|text| format!("<{tag}>{}</{tag}>", escaped(text.as_ref()))).collect()
}

/// Has a row for each task and a column for each arm. A cell has a link for each round.
fn grid(run: &Run) -> String {
    let mut rows = std::collections::BTreeMap::new();
    for (slot, (planned, trial)) in run.slots.iter().enumerate() {
        let (_, links) = rows.entry(planned.task_index).or_insert((&planned.task, vec![String::new(); run.arms.len()]));
        if let Some(column) = run.arms.iter().position(|arm| arm.name() == planned.arm.name()) {
            links[column] +=
                &trial.as_ref().map_or_else(|| "<span>not run</span>".to_owned(), |trial| link(slot, trial));
        }
    }
    let header = cells("th", ["Task", "Kind"].into_iter().chain(run.arms.iter().map(|arm| arm.name())));
    let mut table = format!("<table class=\"grid\">\n<tr>{header}</tr>\n");
    for (task, links) in rows.values() {
        table += &format!("<tr>{}<td>{}</td></tr>\n", cells("td", [&task.id, &task.kind]), links.join("</td><td>"));
    }
    table + "</table>"
}

fn link(slot: usize, trial: &Trial) -> String {
    let (class, text) = trial.cause().map_or(("pass", "✓ passed".to_owned()), |cause| ("fail", format!("✗ {cause}")));
    format!(r##"<a class="{class}" href="#trial-{slot}">{text}</a>"##)
}

fn transcript(slot: usize, trial: &Trial) -> String {
    let title = escaped(&format!("{} in {}, round {}", trial.task, trial.arm, trial.round));
    let verdict = match &trial.failure {
        Some(failure) => format!(r#"<p class="fail"><b>{}</b>: {}</p>"#, failure.cause, escaped(&failure.detail)),
        None => r#"<p class="pass"><b>passed</b></p>"#.to_owned(),
    };
    let figures = trial.figures();
    let messages: String = trial.shown_messages().map(|shown| message(&shown)).collect();
    // No element has the id `closed`, so that link hides the transcript and does not scroll the page.
    format!(
        r##"<section class="transcript" id="trial-{slot}">
<header><a href="#closed">Close</a><h2>{title}</h2>{verdict}<p>{figures}</p></header>
{messages}</section>
"##
    )
}

fn message(shown: &ShownMessage) -> String {
    let (class, mark) = match shown.failure {
        Some(failure) => (" class=\"cause\"", format!(" <mark>{}</mark>", failure.cause)),
        None => ("", String::new()),
    };
    // The system prompt is the same in all trials of an arm, and may be long.
    let open = if shown.role == "system" { "" } else { " open" };
    let (role, text) = (escaped(shown.role), escaped(&shown.text));
    format!("<details{class}{open}><summary>{role}{mark}</summary><pre>{text}</pre></details>\n")
}

pub fn escaped(text: &str) -> String {
    visible(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
