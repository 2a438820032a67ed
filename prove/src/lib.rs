//! Runs tasks with a chat model, with and without a router, and judges each transcript. `docs/prove.md` is the manual.
//!
//! This crate serves `tool-guardian --prove` and the benchmarks. Its items are not a stable interface.

pub mod arm;
mod completion;
mod conversation;
mod endpoint;
mod judge;
mod output;
mod summary;
pub mod task_set;
pub mod text_calls;
mod truncation;

use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};

use arm::Arm;
pub use conversation::SYSTEM_PROMPT;
use endpoint::Endpoint;
pub use endpoint::EndpointOptions;
use output::{Run, Trial};
#[doc(hidden)]
pub use task_set as world;
use task_set::{TaskSet, TaskSetup};

pub struct Options {
    pub endpoint: EndpointOptions,
    /// The tasks to run, and the servers that they use.
    pub world: TaskSet,
    /// The ways of offering the tools that are compared. Each task runs in each of them.
    pub arms: Vec<Arm>,
    /// How many times each task runs in each arm.
    pub repeat: u64,
    /// Without a seed, one is chosen at random.
    pub seed: Option<u64>,
    /// The most requests that the model gets for one task.
    pub max_turns: usize,
    pub as_json: bool,
    /// The folder in which to save the summary and the transcripts.
    pub out: Option<PathBuf>,
}

#[derive(PartialEq)]
pub enum Verdict {
    AllPassed,
    SomeFailed,
    Interrupted,
}

enum Event {
    TrialFinished(Box<Trial>),
    WorkerEnded(Result<()>),
    Interrupted,
}

/// Performs one run, which another thread may interrupt.
pub struct Prover {
    sender: Sender<Event>,
    receiver: Receiver<Event>,
}

impl Default for Prover {
    fn default() -> Self {
        let (sender, receiver) = channel();
        Self { sender, receiver }
    }
}

impl Prover {
    /// Returns a function that ends the run early, for a Ctrl-C handler to call.
    pub fn interrupter(&self) -> impl Fn() + Send + 'static {
        let sender = self.sender.clone();
        move || {
            let _ = sender.send(Event::Interrupted);
        }
    }

    /// Runs the tasks and prints the results. The trials that finished are printed and saved even if the run ends
    /// early.
    ///
    /// A task that fails is no error. An error means that the run cannot go on, as when the endpoint is unusable.
    pub fn run(self, options: Options) -> Result<Verdict> {
        let Options { endpoint, world: task_set, arms, repeat, seed, max_turns, as_json, out } = options;
        if let Some(folder) = &out {
            std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        let endpoint = Endpoint::new(endpoint)?;
        let seed = seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
        let mut run = Run::new(&endpoint, &arms, seed, repeat, task_set.suite(seed)?.tasks.len());
        let bar = progress_bar(run.planned_trials)?;
        let print_line = |line: &str| {
            if as_json {
                return Ok(());
            }
            bar.suspend(|| writeln!(std::io::stdout(), "{}", tool_guardian_core::text::visible(line)))
        };
        print_line(&run.heading())?;

        // The worker may be waiting for a reply when the user interrupts, so it is never joined. This thread owns the
        // worker's folder, so that the folder is still deleted.
        let scratch = tempfile::Builder::new().prefix("tool-guardian-prove-").tempdir()?;
        let worker =
            Worker { endpoint, task_set, arms, max_turns, scratch: scratch.path().to_owned(), events: self.sender };
        std::thread::spawn(move || {
            let result = worker.run(seed, repeat);
            let _ = worker.events.send(Event::WorkerEnded(result));
        });
        let verdict = loop {
            match self.receiver.recv().context("the run stopped by a fault of ours")? {
                Event::TrialFinished(trial) => {
                    print_line(&trial.line())?;
                    run.trials.push(*trial);
                    bar.inc(1);
                }
                Event::Interrupted => break Ok(Verdict::Interrupted),
                Event::WorkerEnded(Ok(())) => break run.verdict(),
                Event::WorkerEnded(Err(error)) => break Err(error),
            }
        };
        bar.finish_and_clear();
        if verdict.is_ok() || !run.trials.is_empty() {
            let report = if as_json { run.json() } else { run.summary() };
            writeln!(std::io::stdout(), "{}", tool_guardian_core::text::visible(&report))?;
            if let Some(folder) = &out {
                run.save(folder)?;
            }
        }
        verdict
    }
}

fn progress_bar(trials: usize) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len}, about {eta} left")?;
    let bar = ProgressBar::new(trials as u64).with_style(style);
    bar.enable_steady_tick(Duration::from_millis(500));
    Ok(bar)
}

/// Runs the trials on a thread of its own, and reports each as an event.
struct Worker {
    endpoint: Endpoint,
    task_set: TaskSet,
    arms: Vec<Arm>,
    max_turns: usize,
    scratch: PathBuf,
    events: Sender<Event>,
}

impl Worker {
    /// Each task runs in all arms, with the same seed, before the next task starts. An interrupted run then still
    /// compares the arms fairly.
    fn run(&self, seed: u64, repeat: u64) -> Result<()> {
        for round in 0..repeat {
            for task_index in 0..self.task_set.suite(seed)?.tasks.len() {
                let task_seed = seed.wrapping_add(1_000 * round + task_index as u64);
                for arm in &self.arms {
                    self.run_trial(arm, task_index, round + 1, task_seed)?;
                }
            }
        }
        Ok(())
    }

    fn run_trial(&self, arm: &Arm, task_index: usize, round: u64, seed: u64) -> Result<()> {
        let setup = TaskSetup::new(&self.task_set, task_index, seed, &self.scratch)?;
        let mut tools = arm.open(&setup)?;
        let started = Instant::now();
        let transcript = conversation::run(&self.endpoint, &mut tools, &setup.task.prompt, seed, self.max_turns)?;
        let failure = judge::failure(&setup.task, &transcript, &setup.received(), &setup.tool_names);
        let trial = Trial::new(arm, &setup.task, round, transcript, failure, started.elapsed());
        let _ = self.events.send(Event::TrialFinished(Box::new(trial)));
        Ok(())
    }
}
