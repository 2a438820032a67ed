//! Runs the trials on a thread of its own, and reports each as an event.

use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::time::Instant;

use anyhow::Result;

use crate::conversation::Host;
use crate::plan::PlannedTrial;
use crate::suite::Suite;
use crate::trial::Trial;

pub(crate) enum Event {
    TrialFinished { slot: usize, trial: Box<Trial> },
    Note(&'static str),
    WorkerEnded(Result<()>),
    Interrupted,
}

pub(crate) struct Worker {
    pub(crate) host: Host,
    pub(crate) suite: Box<dyn Suite>,
    pub(crate) scratch: PathBuf,
    pub(crate) events: Sender<Event>,
}

impl Worker {
    /// Each trial comes with the index of its slot in the run.
    pub(crate) fn start(mut self, trials: Vec<(usize, PlannedTrial)>) {
        std::thread::spawn(move || {
            let result = self.run(trials);
            let _ = self.events.send(Event::WorkerEnded(result));
        });
    }

    fn run(&mut self, trials: Vec<(usize, PlannedTrial)>) -> Result<()> {
        for (slot, planned) in trials {
            let trial = Box::new(self.run_trial(planned)?);
            let notes = self.host.endpoint.notes.drain(..).map(Event::Note);
            for event in notes.chain([Event::TrialFinished { slot, trial }]) {
                let _ = self.events.send(event);
            }
        }
        Ok(())
    }

    fn run_trial(&mut self, PlannedTrial { round, arm, task, task_index, seed }: PlannedTrial) -> Result<Trial> {
        let started = Instant::now();
        let prepared = self.suite.prepare(task_index, seed, &self.scratch)?;
        let transcript = self.host.converse(&arm, prepared.as_ref(), seed)?;
        let failure = prepared.judge(&transcript)?;
        Ok(Trial {
            task: task.id,
            kind: task.kind,
            arm: arm.name().to_owned(),
            router_command: arm.router_command(),
            passed: failure.is_none(),
            measured: transcript.measured,
            seconds: started.elapsed().as_secs_f64(),
            transcript: transcript.messages,
            proxy_log: transcript.proxy_log,
            round,
            failure,
        })
    }
}
