//! The `--out` folder: a journal from which a run is resumed, and the files that people read.
//!
//! The journal is `trials.jsonl`. Its first line has the settings, and each further line is a finished trial.

use std::fs::{self, File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tool_guardian_core::text::{self, visible};

use crate::html;
use crate::run::{Run, Settings};
use crate::trial::Trial;

const FORMAT_VERSION: u64 = 1;
const JOURNAL: &str = "trials.jsonl";
const SUMMARY: &str = "summary.md";
const RESULTS: &str = "results.json";
const PAGE: &str = "report.html";

#[derive(Deserialize, Serialize)]
struct Header {
    version: u64,
    #[serde(flatten)]
    settings: Settings,
}

pub(crate) struct Folder {
    path: PathBuf,
    /// This is locked for as long as the run lasts.
    journal: File,
    saved_settings: Option<Settings>,
    saved_trials: Vec<Trial>,
}

impl Folder {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))?;
        let journal_path = path.join(JOURNAL);
        let cannot_use = || format!("cannot resume from {}; name another folder with --out", journal_path.display());
        let opened = File::options().read(true).append(true).create(true).open(&journal_path);
        let mut journal = opened.with_context(|| format!("cannot write {}", journal_path.display()))?;
        // Some file systems have no locks, which is no reason to refuse a run.
        if let Err(TryLockError::WouldBlock) = journal.try_lock() {
            bail!("another run is writing to {}.\nfix: wait for it, or name another folder with --out", path.display());
        }
        let mut bytes = Vec::new();
        journal.read_to_end(&mut bytes).with_context(cannot_use)?;
        // A run that was killed may have left half a line, which the next must not continue.
        if bytes.last().is_some_and(|last| *last != b'\n') {
            journal.write_all(b"\n").with_context(cannot_use)?;
        }
        let text = text::of_bytes(bytes);
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        let header: Option<Header> = lines.next().map(serde_json::from_str).transpose().with_context(cannot_use)?;
        let is_known = header.as_ref().is_none_or(|header| header.version == FORMAT_VERSION);
        ensure!(is_known, "{}: a later release wrote it", cannot_use());
        Ok(Self {
            path: path.to_owned(),
            journal,
            saved_settings: header.map(|header| header.settings),
            saved_trials: lines.filter_map(|line| serde_json::from_str(line).ok()).collect(),
        })
    }

    pub(crate) fn saved_seed(&self) -> Option<u64> {
        self.saved_settings.as_ref().map(|settings| settings.seed)
    }

    /// Gives the run the trials that it need not repeat. Returns a line for the user if the folder held a run.
    pub(crate) fn resume(&mut self, run: &mut Run) -> Result<Option<String>> {
        if self.saved_settings.as_ref() != Some(&run.settings) {
            let note = if self.saved_trials.is_empty() { None } else { Some(self.set_aside(&run.settings)?) };
            self.journal.set_len(0)?;
            self.append(&Header { version: FORMAT_VERSION, settings: run.settings.clone() })?;
            return Ok(note);
        }
        for (planned, outcome) in &mut run.slots {
            let latest = self.saved_trials.iter().rposition(|trial| trial.is_of(planned));
            *outcome = latest.map(|index| self.saved_trials.remove(index)).filter(|trial| !trial.is_worth_repeating());
        }
        let (done, planned, path) = (run.trials().len(), run.slots.len(), self.path.display());
        Ok(match done {
            0 => None,
            _ if done == planned => {
                Some(format!("Every trial is already in {path}. To run them again, name another folder."))
            }
            _ => Some(format!("Resuming from {path}, which has {done} of the {planned} trials.")),
        })
    }

    /// Moves a run with other settings into a folder of its own, so that it is neither mixed with this one nor lost.
    fn set_aside(&self, settings: &Settings) -> Result<String> {
        let mut candidates = (1..).map(|number| self.path.join(format!("earlier-{number}")));
        let earlier = candidates.find(|path| !path.exists()).context("no name is free")?;
        fs::create_dir(&earlier)?;
        // The journal is copied, because its lock must stay where it is.
        fs::copy(self.path.join(JOURNAL), earlier.join(JOURNAL))?;
        for name in self.transcript_names()?.iter().map(String::as_str).chain([SUMMARY, RESULTS, PAGE]) {
            if self.path.join(name).exists() {
                fs::rename(self.path.join(name), earlier.join(name))?;
            }
        }
        let (saved, wanted) = (json!(self.saved_settings), json!(settings));
        let saved_members = saved.as_object().into_iter().flatten();
        let differing: Vec<_> = saved_members
            .filter(|(name, value)| wanted[name] != **value)
            .map(|(name, _)| name.replace('_', " "))
            .collect();
        Ok(format!(
            "The folder held a run that differs in: {}. It is now in {}.",
            differing.join(", "),
            earlier.display()
        ))
    }

    /// Returns the names of the files that hold the saved trials' transcripts.
    fn transcript_names(&self) -> Result<Vec<String>> {
        let endings: std::collections::HashSet<_> = self.saved_trials.iter().map(name_after_number).collect();
        let is_transcript = |name: &String| {
            name.split_once('-').is_some_and(|(number, rest)| number.parse::<u64>().is_ok() && endings.contains(rest))
        };
        let names = fs::read_dir(&self.path)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        Ok(names.filter(is_transcript).collect())
    }

    /// Saves a trial that has just finished. `slot` is its place in the plan.
    pub(crate) fn add(&mut self, slot: usize, trial: &Trial) -> Result<()> {
        self.append(trial)?;
        self.write(&format!("{:03}-{}", slot + 1, name_after_number(trial)), visible(&trial.transcript_text()))
    }

    pub(crate) fn write_reports(&self, run: &Run) -> Result<()> {
        self.write(SUMMARY, visible(&format!("{}\n{}", run.heading(), run.summary())))?;
        self.write(RESULTS, run.json())?;
        self.write(PAGE, html::page(run))
    }

    fn append(&mut self, record: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(record)? + "\n";
        self.journal.write_all(line.as_bytes()).with_context(|| self.cannot_write(JOURNAL))
    }

    fn write(&self, name: &str, text: String) -> Result<()> {
        fs::write(self.path.join(name), text + "\n").with_context(|| self.cannot_write(name))
    }

    fn cannot_write(&self, name: &str) -> String {
        format!("cannot write {name} in {}", self.path.display())
    }
}

fn name_after_number(trial: &Trial) -> String {
    let task: String = trial.task.replace(|c: char| !c.is_alphanumeric(), "_").chars().take(40).collect();
    format!("{task}-{}.txt", trial.arm)
}
