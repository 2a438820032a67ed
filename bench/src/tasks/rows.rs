//! Turns the outcomes of one interface's tasks into its rows of the report.

use serde_json::Value;
use tool_guardian_prove::cost::Cost;

use super::agent::TaskOutcome;
use crate::context::with_client_prompt;
use crate::report::rounded;
use crate::row;

pub(super) const COLUMNS: [&str; 5] =
    ["Interface", "Finished", "Requests per task", "Tokens per task", "Look-ups per task"];
pub(super) const FINISHED_COLUMN: usize = 1;
pub(super) const REQUESTS_COLUMN: usize = 2;
pub(super) const TOKENS_COLUMN: usize = 3;

pub(super) const PRICED_COLUMNS: [&str; 9] = [
    "Interface",
    "Tokens per task",
    "% of direct",
    "Peak context",
    "Read once",
    "Read anew per task",
    "Price per task",
    "% of direct",
    "Without big results",
];
pub(super) const PRICE_SHARE_COLUMN: usize = 7;

pub(super) fn plain(name: &str, outcomes: &[TaskOutcome]) -> Vec<Value> {
    let total = total(outcomes.iter(), 0);
    let per_task = |count: usize| rounded(count as f64 / outcomes.len() as f64, 2);
    row![
        name,
        format!("{} of {}", outcomes.iter().filter(|outcome| outcome.is_finished).count(), outcomes.len()),
        per_task(total.requests as usize),
        total.prompt_tokens / outcomes.len() as u64,
        per_task(outcomes.iter().map(|outcome| outcome.look_ups).sum())
    ]
}

/// Returns true if one row of [`plain`] finishes as many tasks as the other, for fewer tokens.
pub(super) fn is_better(row: &[Value], other: &[Value]) -> bool {
    let finished = |row: &[Value]| row[FINISHED_COLUMN].as_str()?.split(' ').next()?.parse::<u64>().ok();
    finished(row) >= finished(other) && row[TOKENS_COLUMN].as_u64() < other[TOKENS_COLUMN].as_u64()
}

pub(super) fn priced(name: &str, outcomes: &[TaskOutcome], direct: &[TaskOutcome], client_prompt: u64) -> Vec<Value> {
    let [own, other] = [outcomes, direct].map(|all| total(all.iter(), client_prompt));
    let [own_small, other_small] =
        [outcomes, direct].map(|all| total(all.iter().filter(|outcome| !outcome.has_big_result), client_prompt));
    let tasks = outcomes.len() as u64;
    let share = |part: f64, whole: f64| (100.0 * part / whole).round() as u64;
    row![
        name,
        own.prompt_tokens / tasks,
        share(own.prompt_tokens as f64, other.prompt_tokens as f64),
        own.peak_context,
        outcomes[0].prefix_tokens as u64 + client_prompt,
        own.read_anew() / tasks,
        own.price() as u64 / tasks,
        share(own.price(), other.price()),
        share(own_small.price(), other_small.price())
    ]
}

fn total<'a>(outcomes: impl Iterator<Item = &'a TaskOutcome>, client_prompt: u64) -> Cost {
    outcomes.map(|outcome| with_client_prompt(outcome.cost, client_prompt)).sum()
}
