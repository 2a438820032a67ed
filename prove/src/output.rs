//! A run's results as lines, a table, JSON and files.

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

/// One task in one arm, once.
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

pub(crate) struct Run {
    model: String,
    address: String,
    seed: u64,
    arms: Vec<Arm>,
    pub(crate) planned: usize,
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

    pub(crate) fn line(&self) -> String {
        let Self { task, arm, requests, prompt_tokens, completion_tokens, seconds, .. } = self;
        let (verdict, mark) =
            (if self.passed { "PASS" } else { "FAIL" }, if self.is_estimated { " (estimated)" } else { "" });
        let cause =
            self.failure.as_ref().map(|failure| format!("\n      {}: {}", failure.cause.name(), failure.detail));
        let line = format!(
            "{verdict}  {task:<19} {arm:<8} requests {requests}, tokens {prompt_tokens} prompt + {completion_tokens} \
             completion{mark}, {seconds:.1} s{}",
            cause.unwrap_or_default()
        );
        // A model chooses some of these words, and a terminal would obey an escape code.
        line.replace(|c: char| c.is_control() && c != '\n', " ")
    }

    fn readable(&self) -> String {
        let mut text = format!("{}\n", self.line());
        for message in &self.transcript {
            let said = |field: &str| message[field].as_str().unwrap_or_default();
            text += &format!("\n--- {}\n", said("role"));
            let thinking = [said("reasoning"), said("reasoning_content")].concat();
            text.extend((!thinking.is_empty()).then(|| format!("(thinking) {thinking}\n")));
            text.extend((!said("content").is_empty()).then(|| format!("{}\n", said("content"))));
            for call in message["tool_calls"].as_array().into_iter().flatten().map(|call| &call["function"]) {
                let [name, arguments] = ["name", "arguments"].map(|field| call[field].as_str().unwrap_or_default());
                text += &format!("(calls) {name} {arguments}\n");
            }
        }
        text
    }
}

impl Run {
    pub(crate) fn new(endpoint: &Endpoint, arms: &[Arm], seed: u64, repeat: u64, tasks: usize) -> Self {
        let (model, address, planned) =
            (endpoint.model.clone(), endpoint.address(), repeat as usize * tasks * arms.len());
        Self { model, address, seed, arms: arms.to_vec(), planned, trials: Vec::new() }
    }

    pub(crate) fn heading(&self) -> String {
        format!("Model {} at {}, seed {}.", self.model, self.address, self.seed)
    }

    /// An endpoint that answered no request has shown nothing about its model.
    pub(crate) fn verdict(&self) -> Result<Verdict> {
        let failures: Vec<_> = self.trials.iter().filter_map(|trial| trial.failure.as_ref()).collect();
        let is_unanswered = |failure: &&Failure| matches!(failure.cause, Cause::EndpointError | Cause::TimedOut);
        let was_never_answered = failures.len() == self.trials.len()
            && failures.iter().all(is_unanswered)
            && self.trials.iter().all(|trial| trial.requests == 1);
        match failures.first() {
            Some(first) if was_never_answered => {
                bail!("no request was answered: {}\nfix: see the endpoint's own log", first.detail)
            }
            Some(_) => Ok(Verdict::SomeFailed),
            None => Ok(Verdict::AllPassed),
        }
    }

    fn scores(&self) -> Vec<Score> {
        self.arms.iter().filter_map(|arm| Score::of(arm, &self.trials)).collect()
    }

    fn recommendation(&self) -> Option<String> {
        let (scores, used_a_tool) = (self.scores(), self.trials.iter().any(|trial| trial.passed && trial.needs_tool));
        (scores.len() > 1).then(|| summary::recommendation(&scores, used_a_tool))
    }

    pub(crate) fn summary(&self) -> String {
        let mut table = Table::new();
        table.load_style(presets::ASCII_MARKDOWN);
        table.set_header(["Arm", "Passed", "95% interval", "Requests/task", "Tokens/task", "Seconds/task"]);
        let mut notes = Vec::new();
        for score in self.scores() {
            let [low, high] = score.interval.map(|bound| 100.0 * bound);
            table.add_row([
                score.arm.clone(),
                format!("{} of {}", score.passed, score.trials),
                format!("{low:.0}-{high:.0}%"),
                format!("{:.1}", score.requests_per_task),
                format!("{:.0}{}", score.tokens_per_task, if score.is_estimated { " (estimated)" } else { "" }),
                format!("{:.1}", score.seconds_per_task),
            ]);
            let causes: Vec<_> = score.causes.iter().map(|(cause, count)| format!("{cause} {count}")).collect();
            notes.extend((!causes.is_empty()).then(|| format!("Failures in {}: {}.", score.arm, causes.join(", "))));
        }
        if self
            .trials
            .iter()
            .filter_map(|trial| trial.failure.as_ref())
            .any(|failure| failure.cause == Cause::ContextOverflow)
        {
            notes.push(
                "An overflow is the fault of the context length, not of the model. For Ollama, raise it with \
                 `OLLAMA_CONTEXT_LENGTH=32768 ollama serve`."
                    .to_owned(),
            );
        }
        if self.trials.len() < self.planned {
            notes.push(format!("Stopped after {} of {} trials.", self.trials.len(), self.planned));
        }
        notes.extend(self.recommendation());
        format!("\n{table}\n\n{}", notes.join("\n")).trim_end().to_owned()
    }

    pub(crate) fn json(&self) -> String {
        let is_complete = self.trials.len() == self.planned;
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
            write(&format!("{number:03}-{task}-{}.txt", trial.arm), trial.readable())?;
        }
        Ok(())
    }
}
