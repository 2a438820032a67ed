//! Tells the user how a run is going, on a terminal and in the log of a run in the background.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use tool_guardian_core::text::visible;

use crate::run::Run;

/// A log has no progress bar, so the outlook is printed again this often.
const OUTLOOK_INTERVAL: Duration = Duration::from_secs(120);

pub(crate) struct Progress {
    bar: ProgressBar,
    as_json: bool,
    last_estimate: Option<Instant>,
}

impl Progress {
    pub(crate) fn new(run: &Run, as_json: bool) -> Result<Self> {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len}  {msg}")?;
        let bar = ProgressBar::new(run.slots.len() as u64).with_style(style);
        bar.enable_steady_tick(Duration::from_millis(500));
        Ok(Self { bar, as_json, last_estimate: None })
    }

    /// With `--json` the line goes to standard error, so that standard output is JSON alone.
    pub(crate) fn print(&self, line: &str) -> io::Result<()> {
        let mut stream: Box<dyn Write> = if self.as_json { Box::new(io::stderr()) } else { Box::new(io::stdout()) };
        self.bar.suspend(|| writeln!(stream, "{}", visible(line)))
    }

    /// Is called at the start, and after each trial.
    pub(crate) fn update(&mut self, run: &Run) -> io::Result<()> {
        let finished = run.trials().len();
        self.bar.set_position(finished as u64);
        self.bar.set_message(run.outlook());
        let is_due = self.last_estimate.is_none_or(|time| self.bar.is_hidden() && time.elapsed() > OUTLOOK_INTERVAL);
        if is_due && finished < run.slots.len() {
            self.last_estimate = (finished > 0).then(Instant::now);
            self.print(&run.outlook())?;
        }
        Ok(())
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
