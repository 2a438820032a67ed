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
pub mod text_calls;
mod truncation;
pub mod world;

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
use world::{Scene, World};

pub struct Options {
    pub endpoint: EndpointOptions,
    pub world: World,
    pub arms: Vec<Arm>,
    pub repeat: u64,
    pub seed: Option<u64>,
    pub max_turns: usize,
    pub as_json: bool,
    pub out: Option<PathBuf>,
}

#[derive(PartialEq)]
pub enum Verdict {
    AllPassed,
    SomeFailed,
    Interrupted,
}

enum Event {
    Finished(Box<Trial>),
    Ended(Result<()>),
    Interrupted,
}

/// One run, which another thread may interrupt.
pub struct Prover(Sender<Event>, Receiver<Event>);

impl Default for Prover {
    fn default() -> Self {
        let (sender, receiver) = channel();
        Self(sender, receiver)
    }
}

impl Prover {
    pub fn interrupter(&self) -> impl Fn() + Send + 'static {
        let sender = self.0.clone();
        move || drop(sender.send(Event::Interrupted))
    }

    /// What was finished is printed and saved even if the run ends early. The error says why the endpoint is unusable.
    pub fn run(self, options: Options) -> Result<Verdict> {
        let Options { endpoint, world, arms, repeat, seed, max_turns, as_json, out } = options;
        if let Some(folder) = &out {
            std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        let endpoint = Endpoint::new(endpoint)?;
        let seed = seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
        let mut run = Run::new(&endpoint, &arms, seed, repeat, world.suite(seed)?.tasks.len());
        let bar = ProgressBar::new(run.planned as u64)
            .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len}, about {eta} left")?);
        bar.enable_steady_tick(Duration::from_millis(500));
        let say = |line: &str| if as_json { Ok(()) } else { bar.suspend(|| writeln!(std::io::stdout(), "{line}")) };
        say(&run.heading())?;

        // The worker may be deep in a request when the user interrupts, so it is left behind, and its files are ours.
        let scratch = tempfile::Builder::new().prefix("tool-guardian-prove-").tempdir()?;
        let worker = Worker { endpoint, world, arms, max_turns, scratch: scratch.path().to_owned(), events: self.0 };
        std::thread::spawn(move || worker.events.send(Event::Ended(worker.run(seed, repeat))));
        let ending = loop {
            match self.1.recv().context("the run stopped by a fault of ours")? {
                Event::Finished(trial) => {
                    say(&trial.line())?;
                    run.trials.push(*trial);
                    bar.inc(1);
                }
                Event::Interrupted => break Ok(Verdict::Interrupted),
                Event::Ended(ended) => break ended.and_then(|()| run.verdict()),
            }
        };
        bar.finish_and_clear();
        if ending.is_ok() || !run.trials.is_empty() {
            writeln!(std::io::stdout(), "{}", if as_json { run.json() } else { run.summary() })?;
            out.iter().try_for_each(|folder| run.save(folder))?;
        }
        ending
    }
}

struct Worker {
    endpoint: Endpoint,
    world: World,
    arms: Vec<Arm>,
    max_turns: usize,
    scratch: PathBuf,
    events: Sender<Event>,
}

impl Worker {
    /// Each task goes through all arms before the next, with the same codes, so that a part of a run is a fair one.
    fn run(&self, seed: u64, repeat: u64) -> Result<()> {
        for round in 0..repeat {
            for number in 0..self.world.suite(seed)?.tasks.len() {
                let seed = seed.wrapping_add(1_000 * round + number as u64);
                for arm in &self.arms {
                    let scene = Scene::set(&self.world, number, seed, &self.scratch)?;
                    let mut tools = arm.open(&scene)?;
                    let started = Instant::now();
                    let transcript =
                        conversation::hold(&self.endpoint, &mut tools, &scene.task.prompt, seed, self.max_turns)?;
                    let failure = judge::failure(&scene.task, &transcript, &scene.received(), &scene.tool_names);
                    let trial = Trial::new(arm, &scene.task, round + 1, transcript, failure, started.elapsed());
                    let _ = self.events.send(Event::Finished(trial.into()));
                }
            }
        }
        Ok(())
    }
}
