//! Measures how much of what mattered in other people's real results is still shown once they are shortened.

mod recall;
mod sets;
mod shorteners;

use anyhow::Result;
use serde_json::Value;
use tool_guardian_core::text::thousands;

use crate::checkouts::{self, Checkout};
use crate::contenders::{self, PYTHON};
use crate::report::{Report, median, percent, rounded};
use crate::{row, tasks};
use sets::{SETS, Sample, Set};
use shorteners::HEADROOM;

/// A shorter result is left out, because few routers would touch it.
const SHORTEST_CHARS: usize = 8_000;
const OURS: &str = "Tool Guardian";

const METHOD: &str = "\
Written by `cargo bench --bench ladder`. To repeat it, clone the repositories of the first table, and name the folder
that holds them in `TOOL_GUARDIAN_CHECKOUTS`.

Each result has **labels**, which are the parts of it that mattered. Only results with labels and of 8,000 characters or
more are counted.

- In **LogChunks**, the set's authors marked the lines that say why each build on Travis CI failed.
- In **LogDx**, a model drafted the critical signals of each failed run on GitHub Actions, and the set's author checked
  them. A label is a signal's text. The stricter table takes the whole lines on which the signals stand.
- In **Toolathlon** and the **GitHub replies**, the labels are derived. A label is a value with a digit or a separator
  that the agent or the test later sent, and that no other result had held. Plain words are not counted, which flatters
  every row. Toolathlon cut its results at 100,000 characters.

**Shown** is the share of a result's labels that the model gets in the first delivery, averaged over the results. A line
of a log counts if its first 100 characters appear, without colour codes, CI time stamps and white space. Sizes are in
characters, and include all that a router adds.

The projects, tasks or test classes of each set are sorted by name, and every second one is **held out**. The router was
tuned on the others, and the tables are of the held-out half, but for one row each. No held-out result was read, but
that half's totals were known while the sizes were set, so expect a little less on other data.

Both routers run as programs with their default settings, in front of a stub that returns the result to a call with the
recorded name and arguments. A log comes from a tool named `ci_log` with no arguments. The two plain cuts get as many
characters as ours took for the same result. headroom is called as a library, offline and without its optional model.";

const COLUMNS: [&str; 7] = [
    "Shortened by",
    "Results",
    "Shown, %",
    "Nothing shown, % of results",
    "Median size",
    "Characters left, % of all",
    "Characters left, % in the mean result",
];

/// Returns the report and whether it has every set, or `None` if it would have none.
pub fn report() -> Result<Option<(Report, bool)>> {
    let mut found = Vec::new();
    for set in &SETS {
        found.extend(set.repository.checkout()?.map(|checkout| (set, checkout)));
    }
    if found.is_empty() {
        return Ok(None);
    }
    let mut report = Report::new("ladder", "Shortened results", METHOD);
    report.table("The sets", &["Set", "From", "Licence", "Results", "Median size"], Vec::new());
    for (set, checkout) in &found {
        add_set(&mut report, set, checkout)?;
    }
    Ok(Some((report, found.len() == SETS.len())))
}

fn add_set(report: &mut Report, set: &Set, checkout: &Checkout) -> Result<()> {
    let all = (set.read)(checkout)?;
    let held_out_projects = checkouts::held_out(all.iter().map(|sample| sample.project.clone()));
    let counted =
        all.into_iter().filter(|sample| !sample.labels.is_empty() && chars(&sample.text) >= SHORTEST_CHARS as f64);
    let (held_out, tuning): (Vec<_>, Vec<_>) = counted.partition(|sample| held_out_projects.contains(&sample.project));
    eprintln!("shortening {} results of {}", held_out.len() + tuning.len(), set.name);
    let sizes: Vec<_> = held_out.iter().chain(&tuning).map(|sample| chars(&sample.text)).collect();
    report.tables[0].rows.push(row![set.name, checkout.origin, set.licence, sizes.len(), median(&sizes) as u64]);

    let router = contenders::packaged_binary()?;
    let [python, _] = contenders::peers()?;
    let through = |arm, samples| shorteners::through_router(&arm, &router, samples);
    let ours = through(tasks::mode(&router, "router"), &held_out)?;
    let cut = |cut: fn(&str, usize) -> String| -> Vec<_> {
        held_out.iter().zip(&ours).map(|(sample, own)| cut(&sample.text, own.chars().count())).collect()
    };
    let rows = vec![
        figures(OURS, &held_out, &ours),
        figures("Head and tail", &held_out, &cut(shorteners::head_and_tail)),
        figures("Tail", &held_out, &cut(shorteners::tail)),
        figures(PYTHON, &held_out, &through(contenders::peer_arm(&[], &python, &[]), &held_out)?),
        figures(HEADROOM, &held_out, &shorteners::through_headroom(&held_out)?),
        figures(&format!("{OURS}, on the tuning half"), &tuning, &through(tasks::mode(&router, "router"), &tuning)?),
    ];
    if let Some(labels) = set.headline {
        report.headline(
            &format!("{labels}: the share that is still shown in {} held-out results of {}", held_out.len(), set.name),
            headline(&rows),
        );
    }
    report.table(set.name, &COLUMNS, rows);
    Ok(())
}

fn figures(name: &str, samples: &[Sample], shown: &[String]) -> Vec<Value> {
    let pairs = || samples.iter().zip(shown);
    let recalls: Vec<_> = pairs().map(|(sample, shown)| recall::of(&sample.labels, shown)).collect();
    let sizes: Vec<_> = shown.iter().map(|text| chars(text)).collect();
    let in_percent = |sum: f64, count: f64| rounded(100.0 * sum / count, 1);
    let count = samples.len() as f64;
    row![
        name,
        samples.len(),
        in_percent(recalls.iter().sum(), count),
        percent(recalls.iter().filter(|recall| **recall == 0.0).count(), samples.len()),
        median(&sizes) as u64,
        in_percent(sizes.iter().sum(), samples.iter().map(|sample| chars(&sample.text)).sum()),
        in_percent(pairs().map(|(sample, shown)| chars(shown) / chars(&sample.text)).sum(), count),
    ]
}

fn headline(rows: &[Vec<Value>]) -> String {
    let cell = |row: usize, column: usize| rows[row][column].as_f64().unwrap_or_default().round() as usize;
    let shown_and_size = |row: usize| (cell(row, 2), thousands(cell(row, 4)));
    let [(ours, size), (python, python_size), (headroom, headroom_size)] = [0, 3, 4].map(shown_and_size);
    format!(
        "**{ours}%** in a median of {size} characters; {}% with the better plain cut of that size, {python}% in \
         {python_size} with the Python tool-guardian, {headroom}% in {headroom_size} with headroom",
        cell(1, 2).max(cell(2, 2))
    )
}

fn chars(text: &str) -> f64 {
    text.chars().count() as f64
}
