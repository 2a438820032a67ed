//! Replays recorded conversations of real models through each router, and compares their cost with direct loading.

pub(crate) mod needs;
mod player;
pub(crate) mod sets;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use tool_guardian_prove::arm::Arm;
use tool_guardian_prove::cost::Cost;

use crate::contenders::{self, COMPRESSOR, COMPRESSOR_WHOLE, PYTHON};
use crate::report::{Report, median, percent, rounded};
use crate::{chat, checkouts};
use crate::{row, tasks};
use player::{Outcome, RECOVERIES, Recovery, Replay};
use sets::{Run, SETS};

const MODES: [&str; 3] = ["router", "compact", "native"];
const RIGHT_PAGES: &str = "right pages";
const ALL_PAGES: &str = "all pages";
/// A run counts as much dearer if it costs this many times as much as without a router.
const MUCH_DEARER: f64 = 1.1;

const METHOD: &str = "\
Written by `cargo bench --bench replay`. Other people recorded these runs of real models on real servers. Each is played
again through the packaged binary and through each peer, with stubs that return the recorded results. **No model runs**:
its recorded calls and words stay as they were, so this shows cost, and not whether it would still finish its task.
The router's shortening was tuned on half of Toolathlon's tasks, as the [report on it](ladder.md) describes, so the other
half has a table of its own, which the README quotes. Nothing was tuned on the other two sets.

To repeat it, clone the repositories of the first table, and name the folder that holds them in
`TOOL_GUARDIAN_CHECKOUTS`.

- **A miss** is a result that no longer shows a value which the model used later, in a call or an answer. A value is a
  word of four or more characters with a digit or a separator, that had no other source until then. Plain words and
  whatever the model only reasoned about are not counted, and a value is seen even inside a longer word. That flatters
  every router. A number that a router spells in another way is a miss.
- **A miss costs the requests that recover the value**, with the router's own tool. In the rows marked \"right pages\"
  the model asks for just the pages that hold its values, as if it knew where they are. In the rows marked \"all pages\"
  it reads the whole original, in pages as large as the router allows. Our router and the Python one can also search an
  original. No row does that, because a recording does not tell what the model would search for.
- **Shortening alone** is `native` mode with the sizes of `router` mode. So it has that mode's results, without its
  `NEXT STEP:` lines and without `call_tool` around each call.
- **A look-up** costs one request before the first call of a tool whose arguments the model has not been shown. It always
  finds the right tool. Without a router, only the servers that the run calls are loaded, which is the fewest possible.
- **A refusal** is a call that worked in the recording, and that the router did not pass on. It costs one more request,
  and the whole result.
- Toolathlon recorded no tool definitions, so neither they nor look-ups are counted there, on either side. Its client's
  own tools, such as the one that runs Python, pass no router, and nor does that client's notice of a cut. It cut results
  at 100,000 characters, and LiveMCPBench at 10,000. LiveMCPBench's searches through its own router are left out.

Tokens are cl100k. The system prompt is the recorded one; Toolathlon recorded none. The price is that with a warm
prompt cache: a cached token counts 0.1, a new one 1.25, and one of output 5. **Figures are in percent of direct loading,
so less than 100 is a saving.** A total is over all runs, and a median is that of the runs' own percentages. The peers
have the settings that did best in the [task report](tasks.md), and the README quotes each one's cheaper settings.";

const COLUMNS: [&str; 12] = [
    "Router, and what a miss costs",
    "Input, total",
    "Input, median",
    "Runs with more input, %",
    "Peak context, median",
    "Read anew, total",
    "Price, total",
    "Price, median",
    "Runs that get dearer, %",
    "By over a tenth, %",
    "Misses",
    "Refusals",
];
const TOTAL_PRICE_COLUMN: usize = 6;

/// Returns the report, and whether it has every set.
pub fn report(router: &Path, peers: &[PathBuf; 2]) -> Result<(Report, bool)> {
    let mut arms: Vec<_> = MODES.iter().map(|mode| (*mode, tasks::mode(router, mode))).collect();
    arms.push(("shortening alone", shortening_alone(router)));
    arms.extend(contenders::best_peer_arms(peers));
    let mut report = Report::new("replay", "Replay of real conversations", METHOD);
    let columns = ["Set", "From", "Licence", "Runs", "Calls", "Direct: input per run", "Direct: median peak context"];
    report.table("The sets", &columns, Vec::new());
    for set in &SETS {
        let Some(checkout) = set.repository.checkout()? else { continue };
        let mut runs = (set.read)(&checkout)?;
        let held_out = checkouts::held_out(runs.iter().map(|run| run.task.clone()));
        runs.retain(|run| chat::calls(&run.messages).any(|call| call.name.contains('.')));
        eprintln!("replaying {} runs of {}", runs.len(), set.name);
        let mut direct = Vec::new();
        let mut outcomes: Vec<_> = arms.iter().map(|_| Vec::new()).collect();
        for run in &runs {
            let mut replay = Replay::new(run, set.has_definitions);
            direct.push(replay.through(&Arm::Direct, router)?.costs[0]);
            for ((_, arm), outcomes) in arms.iter().zip(&mut outcomes) {
                outcomes.push(replay.through(arm, router)?);
            }
        }
        report.tables[0].rows.push([row![set.name, checkout.origin, set.licence], size_cells(&runs, &direct)].concat());
        let rows_of = |positions: &[usize]| -> Vec<_> {
            let own_direct: Vec<_> = positions.iter().map(|at| direct[*at]).collect();
            let rows = |((name, _), own): (&(&str, Arm), &Vec<Outcome>)| {
                arm_rows(name, &positions.iter().map(|at| &own[*at]).collect::<Vec<_>>(), &own_direct)
            };
            arms.iter().zip(&outcomes).flat_map(rows).collect()
        };
        let mut quoted: Vec<_> = (0..runs.len()).collect();
        report.table(set.name, &COLUMNS, rows_of(&quoted));
        let mut sort = "real";
        if !held_out.is_empty() {
            quoted.retain(|at| held_out.contains(&runs[*at].task));
            report.table(&format!("{}, the held-out tasks", set.name), &COLUMNS, rows_of(&quoted));
            sort = "real, held-out";
        }
        let counted = if set.has_definitions { "" } else { ", which recorded results and no definitions" };
        let what = format!("Price against no router in {} {sort} runs of {}{counted}", quoted.len(), set.name);
        report.headline(&what, headline(&rows_of(&quoted)));
    }
    let is_complete = report.tables[0].rows.len() == SETS.len();
    Ok((report, is_complete))
}

/// The shell adds the settings to the config that the replay writes, whose last character closes its object.
fn shortening_alone(router: &Path) -> Arm {
    const SCRIPT: &str = r#"sed 's/}$/,"toolGuardian":{"ladder":{"compact_above_chars":1200}}}/' "$1" >"$1.json" &&
        "$0" validate --config "$1.json" >/dev/null; exec "$0" start --mode native --config "$1.json""#;
    Arm::Other(["sh", "-c", SCRIPT, &router.to_string_lossy(), "{config}"].map(str::to_owned).into())
}

/// Returns the cost of one conversation in Toolathlon's format, if the model reads the right pages and if it reads all.
pub fn costs(recorded: &Value, arm: &Arm, stub: &Path) -> Result<[Cost; 2]> {
    Ok(Replay::new(&sets::toolathlon_run(recorded), false).through(arm, stub)?.costs)
}

fn size_cells(runs: &[Run], direct: &[Cost]) -> Vec<Value> {
    let calls: usize = runs.iter().map(|run| chat::calls(&run.messages).count()).sum();
    let input = direct.iter().map(|cost| cost.prompt_tokens).sum::<u64>() / runs.len() as u64;
    let peaks: Vec<_> = direct.iter().map(|cost| cost.peak_context as f64).collect();
    row![runs.len(), calls, input, median(&peaks) as u64]
}

/// Returns a row for each way of recovering, or a single row if there was nothing to recover.
fn arm_rows(name: &str, outcomes: &[&Outcome], direct: &[Cost]) -> Vec<Vec<Value>> {
    let misses: usize = outcomes.iter().map(|outcome| outcome.misses).sum();
    let refusals: usize = outcomes.iter().map(|outcome| outcome.refusals).sum();
    let recoveries = RECOVERIES.iter().enumerate().take(if misses == 0 { 1 } else { RECOVERIES.len() });
    let recovery_row = |(index, recovery): (usize, &Recovery)| {
        let label = match recovery {
            _ if misses == 0 => name.to_owned(),
            Recovery::RightPages => format!("{name}, {RIGHT_PAGES}"),
            Recovery::AllPages => format!("{name}, {ALL_PAGES}"),
        };
        let costs: Vec<_> = outcomes.iter().map(|outcome| outcome.costs[index]).collect();
        [row![label], comparison_cells(&costs, direct), row![misses, refusals]].concat()
    };
    recoveries.map(recovery_row).collect()
}

fn comparison_cells(routed: &[Cost], direct: &[Cost]) -> Vec<Value> {
    type Figure = fn(&Cost) -> f64;
    let ratios =
        |figure: Figure| routed.iter().zip(direct).map(|(own, other)| figure(own) / figure(other)).collect::<Vec<_>>();
    let in_percent = |ratio: f64| rounded(100.0 * ratio, 0) as u64;
    let total =
        |figure: Figure| in_percent(routed.iter().map(figure).sum::<f64>() / direct.iter().map(figure).sum::<f64>());
    let middle = |figure: Figure| in_percent(median(&ratios(figure)));
    let dearer =
        |figure: Figure, than: f64| percent(ratios(figure).iter().filter(|ratio| **ratio > than).count(), direct.len());
    let input: Figure = |cost| cost.prompt_tokens as f64;
    row![
        total(input),
        middle(input),
        dearer(input, 1.0),
        middle(|cost| cost.peak_context as f64),
        total(|cost| cost.read_anew() as f64),
        total(Cost::price),
        middle(Cost::price),
        dearer(Cost::price, 1.0),
        dearer(Cost::price, MUCH_DEARER)
    ]
}

/// Gives the total, the median and the share of dearer runs in `router` mode, and then each peer's total.
fn headline(rows: &[Vec<Value>]) -> String {
    // A figure runs from the best case to the worst.
    let figures = |router: &str, column: usize| {
        let labels = [router.to_owned(), format!("{router}, {RIGHT_PAGES}"), format!("{router}, {ALL_PAGES}")];
        let own_rows = rows.iter().filter(|row| labels.iter().any(|label| row[0] == *label));
        let mut figures: Vec<_> = own_rows.filter_map(|row| Some(row[column].as_f64()?.round() as u64)).collect();
        figures.dedup();
        figures
    };
    let range = |figures: Vec<u64>| figures.iter().map(u64::to_string).collect::<Vec<_>>().join(" to ");
    let [total, middle, dearer] = [0, 1, 2].map(|offset| range(figures("router", TOTAL_PRICE_COLUMN + offset)));
    let [python, shortening, whole] =
        [PYTHON, COMPRESSOR, COMPRESSOR_WHOLE].map(|peer| figures(peer, TOTAL_PRICE_COLUMN));
    // Of mcp-compressor's two settings, this takes the one whose best case is cheaper.
    let [python, compressor] = [python, shortening.min(whole)].map(range);
    format!(
        "**{total}%** in all, {middle}% in the median run, and {dearer}% of runs get dearer. In all, {python}% with the \
         Python tool-guardian and {compressor}% with mcp-compressor"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_large_saving_shows_in_the_total_and_not_in_the_median() {
        let costs = |tokens: [u64; 3]| tokens.map(|tokens| Cost::of_request(tokens, 0, 0));
        let cells = comparison_cells(&costs([1_000, 105, 150]), &costs([9_800, 100, 100]));
        assert_eq!(cells, row![13, 105, 66.7, 105, 13, 13, 105, 66.7, 33.3]);
    }
}
