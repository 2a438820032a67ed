//! Formats a run's results for the terminal, as JSON, and as files.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use comfy_table::{Table, presets};
use serde::Serialize;
use serde_json::{Value, json};
use tool_guardian_fixtures::tasks::Task;

use crate::Verdict;
use crate::arm::Arm;
use crate::conversation::Transcript;
use crate::endpoint::Endpoint;
use crate::judge::{Cause, Failure};
use crate::summary::{self, Score};

/// The outcome of running one task once, in one arm.
#[derive(Serialize)]
pub(crate) struct Trial {
    task: String,
    kind: String,
    pub(crate) arm: String,
    round: u64,
    pub(crate) passed: bool,
    #[serde(flatten)]
    pub(crate) failure: Option<Failure>,
    pub(crate) requests: u64,
    pub(crate) prompt_tokens: u64,
    pub(crate) completion_tokens: u64,
    pub(crate) is_estimated: bool,
    pub(crate) seconds: f64,
    transcript: Vec<Value>,
    #[serde(skip)]
    needs_tool: bool,
}

/// The trials that have finished, and what they were run with.
pub(crate) struct Run {
    model: String,
    address: String,
    seed: u64,
    arms: Vec<Arm>,
    pub(crate) planned_trials: usize,
    pub(crate) trials: Vec<Trial>,
}

impl Trial {
    pub(crate) fn new(
        arm: &Arm,
        task: &Task,
        round: u64,
        transcript: Transcript,
        failure: Option<Failure>,
        time: Duration,
    ) -> Self {
        Self {
            task: task.id.clone(),
            kind: task.kind.clone(),
            arm: arm.name().to_owned(),
            passed: failure.is_none(),
            requests: transcript.requests,
            prompt_tokens: transcript.prompt_tokens,
            completion_tokens: transcript.completion_tokens,
            is_estimated: transcript.is_estimated,
            seconds: time.as_secs_f64(),
            transcript: transcript.messages,
            needs_tool: !task.no_call,
            round,
            failure,
        }
    }

    /// Returns the line that is printed when the trial ends, with a second line for the cause of a failure.
    pub(crate) fn line(&self) -> String {
        let Self { task, arm, requests, prompt_tokens, completion_tokens, seconds, .. } = self;
        let verdict = if self.passed { "PASS" } else { "FAIL" };
        let mark = estimate_mark(self.is_estimated);
        let mut line = format!(
            "{verdict}  {task:<19} {arm:<8} requests {requests}, tokens {prompt_tokens} prompt + {completion_tokens} \
             completion{mark}, {seconds:.1} s"
        );
        if let Some(failure) = &self.failure {
            line += &format!("\n      {}: {}", failure.cause.name(), failure.detail);
        }
        // A model chooses some of these words, and a terminal would obey an escape code.
        line.replace(|c: char| c.is_control() && c != '\n', " ")
    }

    fn transcript_text(&self) -> String {
        let mut text = format!("{}\n", self.line());
        for message in &self.transcript {
            let field = |name: &str| message[name].as_str().unwrap_or_default();
            text += &format!("\n--- {}\n", field("role"));
            let thinking = [field("reasoning"), field("reasoning_content")].concat();
            if !thinking.is_empty() {
                text += &format!("(thinking) {thinking}\n");
            }
            if !field("content").is_empty() {
                text += &format!("{}\n", field("content"));
            }
            for call in message["tool_calls"].as_array().into_iter().flatten() {
                let name = call["function"]["name"].as_str().unwrap_or_default();
                let arguments = call["function"]["arguments"].as_str().unwrap_or_default();
                text += &format!("(calls) {name} {arguments}\n");
            }
        }
        text
    }

    fn got_no_reply(&self) -> bool {
        let cause = self.failure.as_ref().map(|failure| failure.cause);
        self.requests == 1 && matches!(cause, Some(Cause::EndpointError | Cause::TimedOut))
    }
}

impl Run {
    pub(crate) fn new(endpoint: &Endpoint, arms: &[Arm], seed: u64, repeat: u64, tasks: usize) -> Self {
        Self {
            model: endpoint.model.clone(),
            address: endpoint.address(),
            seed,
            arms: arms.to_vec(),
            planned_trials: repeat as usize * tasks * arms.len(),
            trials: Vec::new(),
        }
    }

    pub(crate) fn heading(&self) -> String {
        format!("Model {} at {}, seed {}.", self.model, self.address, self.seed)
    }

    /// Returns an error if the endpoint answered no request, because the run then shows nothing about the model.
    pub(crate) fn verdict(&self) -> Result<Verdict> {
        let Some(first_failure) = self.failures().next() else { return Ok(Verdict::AllPassed) };
        if self.trials.iter().all(Trial::got_no_reply) {
            bail!("no request was answered: {}\nfix: see the endpoint's own log", first_failure.detail);
        }
        Ok(Verdict::SomeFailed)
    }

    fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.trials.iter().filter_map(|trial| trial.failure.as_ref())
    }

    fn scores(&self) -> Vec<Score> {
        self.arms.iter().filter_map(|arm| Score::of(arm, &self.trials)).collect()
    }

    fn recommendation(&self) -> Option<String> {
        let scores = self.scores();
        if scores.len() < 2 {
            return None;
        }
        let passed_a_tool_task = self.trials.iter().any(|trial| trial.passed && trial.needs_tool);
        Some(summary::recommendation(&scores, passed_a_tool_task))
    }

    /// Returns the table of arms, followed by notes on the failures and a recommendation.
    pub(crate) fn summary(&self) -> String {
        let scores = self.scores();
        let mut notes = Vec::new();
        for score in scores.iter().filter(|score| !score.causes.is_empty()) {
            let causes: Vec<_> = score.causes.iter().map(|(cause, count)| format!("{cause} {count}")).collect();
            notes.push(format!("Failures in {}: {}.", score.arm, causes.join(", ")));
        }
        if self.failures().any(|failure| failure.cause == Cause::ContextOverflow) {
            notes.push(
                "An overflow is the fault of the context length, not of the model. For Ollama, raise it with \
                 `OLLAMA_CONTEXT_LENGTH=32768 ollama serve`."
                    .to_owned(),
            );
        }
        if self.trials.len() < self.planned_trials {
            notes.push(format!("Stopped after {} of {} trials.", self.trials.len(), self.planned_trials));
        }
        if let Some(recommendation) = self.recommendation() {
            notes.push(recommendation);
        }
        format!("\n{}\n\n{}", score_table(&scores), notes.join("\n")).trim_end().to_owned()
    }

    pub(crate) fn json(&self) -> String {
        let is_complete = self.trials.len() == self.planned_trials;
        let all = json!({
            "ok": is_complete && self.trials.iter().all(|trial| trial.passed),
            "complete": is_complete,
            "model": self.model,
            "endpoint": self.address,
            "seed": self.seed,
            "arms": self.scores(),
            "recommendation": self.recommendation(),
            "trials": self.trials,
        });
        format!("{all:#}")
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        let write = |name: &str, text: String| {
            std::fs::write(folder.join(name), text + "\n")
                .with_context(|| format!("cannot write {name} in {}", folder.display()))
        };
        write("summary.md", format!("{}\n{}", self.heading(), self.summary()))?;
        write("results.json", self.json())?;
        for (number, trial) in (1..).zip(&self.trials) {
            let task: String = trial.task.replace(|c: char| !c.is_alphanumeric(), "_").chars().take(40).collect();
            write(&format!("{number:03}-{task}-{}.txt", trial.arm), trial.transcript_text())?;
        }
        Ok(())
    }
}

fn score_table(scores: &[Score]) -> Table {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN);
    table.set_header(["Arm", "Passed", "95% interval", "Requests/task", "Tokens/task", "Seconds/task"]);
    for score in scores {
        let [low, high] = score.interval.map(|bound| 100.0 * bound);
        table.add_row([
            score.arm.clone(),
            format!("{} of {}", score.passed, score.trials),
            format!("{low:.0}-{high:.0}%"),
            format!("{:.1}", score.requests_per_task),
            format!("{:.0}{}", score.tokens_per_task, estimate_mark(score.is_estimated)),
            format!("{:.1}", score.seconds_per_task),
        ]);
    }
    table
}

fn estimate_mark(is_estimated: bool) -> &'static str {
    if is_estimated { " (estimated)" } else { "" }
}
