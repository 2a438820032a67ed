//! Runs tasks with a chat model, with and without a router, and judges each transcript. `docs/prove.md` is the manual.
//!
//! This crate serves `tool-guardian --prove` and the benchmarks. Its items are not a stable interface.

pub mod arm;
pub mod bfcl;
mod completion;
mod conversation;
pub mod cost;
mod endpoint;
mod failure;
mod folder;
pub mod html;
mod judge;
mod meter;
mod plan;
mod progress;
mod prompt;
mod proxy;
mod run;
mod suite;
mod summary;
pub mod task_set;
pub mod text_calls;
mod trial;
mod truncation;
mod worker;

use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tool_guardian_core::text::visible;

use arm::Arm;
use conversation::Host;
use endpoint::Endpoint;
pub use endpoint::EndpointOptions;
use folder::Folder;
use meter::Meter;
use progress::Progress;
pub use prompt::SYSTEM_PROMPT;
use run::{Run, Settings};
pub use suite::Suite;
#[doc(hidden)]
pub use task_set as world;
use task_set::TaskSet;
use worker::{Event, Worker};

/// The reports grow with the run, so they are not written again after every quick trial.
const REPORT_INTERVAL: Duration = Duration::from_secs(30);

pub struct Options<S = TaskSet> {
    pub endpoint: EndpointOptions,
    /// The tasks to run, and the servers that they use.
    pub world: S,
    /// The ways of offering the tools that are compared. Each task runs in each of them.
    pub arms: Vec<Arm>,
    /// How many times each task runs in each arm.
    pub repeat: u64,
    /// Without a seed, that of the saved run is used, or else one is chosen at random.
    pub seed: Option<u64>,
    /// The most requests that the model gets for each prompt of a task.
    pub max_turns: usize,
    pub as_json: bool,
    /// The folder in which to save the run, and from which to resume it.
    pub out: Option<PathBuf>,
}

#[derive(PartialEq)]
pub enum Verdict {
    AllPassed,
    SomeFailed,
    Interrupted,
}

/// Performs one run, which another thread may interrupt.
pub struct Prover {
    sample: Option<usize>,
    client_prompt_tokens: usize,
    sender: Sender<Event>,
    receiver: Receiver<Event>,
}

impl Default for Prover {
    fn default() -> Self {
        Self::new(None, 0)
    }
}

impl Prover {
    /// `sample` is how many of the tasks to run. `client_prompt_tokens` is the size of the text that is put before the
    /// system prompt, in place of a real client's own prompt.
    pub fn new(sample: Option<usize>, client_prompt_tokens: usize) -> Self {
        let (sender, receiver) = channel();
        Self { sample, client_prompt_tokens, sender, receiver }
    }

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
    pub fn run(self, options: Options<impl Into<Box<dyn Suite>>>) -> Result<Verdict> {
        let Options { endpoint, world, arms, repeat, seed, max_turns, as_json, out } = options;
        let suite = world.into();
        let mut folder = out.as_deref().map(Folder::open).transpose()?;
        let seed = seed.or_else(|| folder.as_ref()?.saved_seed()).unwrap_or_else(|| fastrand::u64(..1_000_000));
        let EndpointOptions { max_tokens, temperature, .. } = endpoint;
        let endpoint = Endpoint::new(endpoint)?;
        let settings = Settings {
            model: endpoint.model.clone(),
            tasks: suite.fingerprint(),
            client_prompt: self.client_prompt_tokens,
            router_version: env!("CARGO_PKG_VERSION").to_owned(),
            seed,
            max_turns,
            max_tokens,
            temperature,
        };
        let planned = plan::trials(&suite.labels()?, self.sample, &arms, repeat, seed);
        let slots = planned.into_iter().map(|planned| (planned, None)).collect();
        let mut run = Run { settings, address: endpoint.address(), arms, slots };

        let mut progress = Progress::new(&run, as_json)?;
        progress.print(&run.heading())?;
        if let Some(folder) = &mut folder {
            for note in folder.resume(&mut run)? {
                progress.print(&note)?;
            }
        }
        progress.update(&run)?;

        // The worker may be waiting for a reply when the user interrupts, so it is never joined. This thread owns the
        // worker's folder, so that the folder is still deleted.
        let scratch = tempfile::Builder::new().prefix("tool-guardian-prove-").tempdir()?;
        let client_prompt = prompt::client_prompt(self.client_prompt_tokens);
        let host = Host { endpoint, client_prompt, max_requests: max_turns, meter: Meter::default() };
        let worker = Worker { host, suite, scratch: scratch.path().to_owned(), events: self.sender };
        worker.start(run.to_come().map(|(slot, planned)| (slot, planned.clone())).collect());
        let verdict = follow(&self.receiver, &mut run, folder.as_ref(), progress);

        if verdict.is_ok() || !run.trials().is_empty() {
            if let Some(folder) = &folder {
                folder.write_reports(&run)?;
            }
            writeln!(std::io::stdout(), "{}", visible(&if as_json { run.json() } else { run.summary() }))?;
        }
        verdict
    }
}

/// Prints and saves each trial as it finishes, until the run ends.
fn follow(events: &Receiver<Event>, run: &mut Run, folder: Option<&Folder>, mut progress: Progress) -> Result<Verdict> {
    let mut last_report = Instant::now();
    loop {
        match events.recv().context("the run stopped by a fault of ours")? {
            Event::TrialFinished { slot, trial } => {
                if let Some(folder) = folder {
                    folder.add(slot, &trial)?;
                }
                progress.print(&trial.line())?;
                run.slots[slot].1 = Some(*trial);
                progress.update(run)?;
                if let Some(folder) = folder.filter(|_| last_report.elapsed() > REPORT_INTERVAL) {
                    folder.write_reports(run)?;
                    last_report = Instant::now();
                }
            }
            Event::Note(note) => progress.print(note)?,
            Event::Interrupted => return Ok(Verdict::Interrupted),
            Event::WorkerEnded(result) => return result.and_then(|()| run.verdict()),
        }
    }
}
