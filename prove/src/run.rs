//! The state of a run, and its results as text and as JSON. This module does no I/O.

use anyhow::{Result, bail};
use comfy_table::{Table, presets};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tool_guardian_core::text::counted;

use crate::Verdict;
use crate::arm::Arm;
use crate::failure::Cause;
use crate::plan::{self, PlannedTrial};
use crate::summary::{self, Score};
use crate::trial::{Trial, estimate_mark};

/// What must be the same for two trials to belong in one table. The address is not among it, as a port may change.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub(crate) struct Settings {
    pub(crate) model: String,
    pub(crate) seed: u64,
    /// This is the suite's fingerprint.
    pub(crate) tasks: String,
    pub(crate) client_prompt: usize,
    pub(crate) max_turns: usize,
    pub(crate) max_tokens: u64,
    pub(crate) temperature: f64,
    pub(crate) router_version: String,
}

pub(crate) struct Run {
    pub(crate) settings: Settings,
    pub(crate) address: String,
    pub(crate) arms: Vec<Arm>,
    /// Each planned trial, with its outcome once it has finished.
    pub(crate) slots: Vec<(PlannedTrial, Option<Trial>)>,
}

impl Run {
    pub(crate) fn trials(&self) -> Vec<&Trial> {
        self.slots.iter().filter_map(|(_, trial)| trial.as_ref()).collect()
    }

    /// Returns the trials that have not run, each with the index of its slot.
    pub(crate) fn to_come(&self) -> impl Iterator<Item = (usize, &PlannedTrial)> {
        let open = self.slots.iter().enumerate().filter(|(_, (_, trial))| trial.is_none());
        open.map(|(index, (planned, _))| (index, planned))
    }

    pub(crate) fn heading(&self) -> String {
        let Settings { model, seed, client_prompt, .. } = &self.settings;
        let client = match client_prompt {
            0 => String::new(),
            tokens => format!(", with a client prompt of {}", counted(*tokens, "token")),
        };
        format!("Model {model} at {}, seed {seed}{client}.", self.address)
    }

    /// Says how many trials are to come, and how long they will take.
    pub(crate) fn outlook(&self) -> String {
        let finished: Vec<_> = self.trials().iter().map(|trial| (trial.arm.as_str(), trial.seconds)).collect();
        let trials = counted(self.to_come().count(), "trial");
        match plan::seconds_left(self.to_come().map(|(_, planned)| planned.arm.name()), &finished) {
            Some(seconds) => {
                let caution = if finished.len() == 1 { " if they are as slow as the first" } else { "" };
                format!("{trials} to come, which will take about {}{caution}.", plan::rough_time(seconds))
            }
            None => format!("{trials} to come. The first will show about how long they take."),
        }
    }

    /// Returns an error if the endpoint answered no request, because the run then shows nothing about the model.
    pub(crate) fn verdict(&self) -> Result<Verdict> {
        let trials = self.trials();
        let Some(failure) = trials.iter().find_map(|trial| trial.failure.as_ref()) else {
            return Ok(Verdict::AllPassed);
        };
        if trials.iter().all(|trial| trial.got_no_reply()) {
            bail!("no request was answered: {}\nfix: see the endpoint's own log", failure.detail);
        }
        Ok(Verdict::SomeFailed)
    }

    pub(crate) fn scores(&self) -> Vec<Score> {
        let trials = self.trials();
        self.arms.iter().filter_map(|arm| Score::of(arm, &trials)).collect()
    }

    fn recommendation(&self) -> Option<String> {
        let scores = self.scores();
        let passed_a_tool_task = self
            .slots
            .iter()
            .any(|(planned, trial)| planned.task.needs_tool && trial.as_ref().is_some_and(|trial| trial.passed));
        (scores.len() > 1).then(|| summary::recommendation(&scores, passed_a_tool_task))
    }

    /// Returns the table of arms, followed by the notes.
    pub(crate) fn summary(&self) -> String {
        let mut table = Table::new();
        table.load_style(presets::ASCII_MARKDOWN).set_header(SCORE_COLUMNS);
        table.add_rows(self.scores().iter().map(score_row));
        format!("\n{table}\n\n{}", self.notes().join("\n")).trim_end().to_owned()
    }

    /// Returns what is to be said about the table: the failures, what is estimated, and a recommendation.
    pub(crate) fn notes(&self) -> Vec<String> {
        let scores = self.scores();
        let trials = self.trials();
        let mut notes = Vec::new();
        for score in scores.iter().filter(|score| !score.causes.is_empty()) {
            let causes: Vec<_> = score.causes.iter().map(|(cause, count)| format!("{cause} {count}")).collect();
            notes.push(format!("Failures in {}: {}.", score.arm, causes.join(", ")));
        }
        if trials.iter().any(|trial| trial.cause() == Some(Cause::ContextOverflow)) {
            notes.push(
                "An overflow is the fault of the context length, not of the model. For Ollama, raise it with \
                 `OLLAMA_CONTEXT_LENGTH=131072 ollama serve`."
                    .to_owned(),
            );
        }
        if scores.iter().any(|score| score.is_cache_estimated) {
            notes.push(
                "Where the endpoint reported no cached tokens, what repeats the last request counts as cached."
                    .to_owned(),
            );
        }
        if trials.len() < self.slots.len() {
            notes.push(format!("Stopped after {} of {} trials.", trials.len(), self.slots.len()));
        }
        notes.extend(self.recommendation());
        notes
    }

    pub(crate) fn json(&self) -> String {
        let trials = self.trials();
        let is_complete = trials.len() == self.slots.len();
        let all = json!({
            "ok": is_complete && trials.iter().all(|trial| trial.passed),
            "complete": is_complete,
            "model": self.settings.model,
            "endpoint": self.address,
            "seed": self.settings.seed,
            "client_prompt": self.settings.client_prompt,
            "arms": self.scores(),
            "recommendation": self.recommendation(),
            "trials": trials,
        });
        format!("{all:#}")
    }
}

#[rustfmt::skip]
pub(crate) const SCORE_COLUMNS: [&str; 9] = [
    "Arm", "Passed", "95% interval", "Requests/task", "Tokens/task", "Peak context", "Read anew/task", "Price/task",
    "Seconds/task",
];

pub(crate) fn score_row(score: &Score) -> [String; 9] {
    let [low, high] = score.interval.map(|bound| 100.0 * bound);
    [
        score.arm.clone(),
        format!("{} of {}", score.passed, score.trials),
        format!("{low:.0}-{high:.0}%"),
        format!("{:.1}", score.requests_per_task),
        format!("{:.0}{}", score.tokens_per_task, estimate_mark(score.is_estimated)),
        score.peak_context.to_string(),
        format!("{:.0}", score.read_anew_per_task),
        format!("{:.0}", score.price_per_task),
        format!("{:.1}", score.seconds_per_task),
    ]
}
