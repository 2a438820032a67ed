//! The `--out` folder: a journal from which a run is resumed, and the files that people read.
//!
//! The journal is `trials.jsonl`. Its first line has the settings, and each further line is a finished trial.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tool_guardian_core::text::visible;

use crate::html;
use crate::run::{Run, Settings};
use crate::trial::Trial;

const FORMAT_VERSION: u64 = 1;
const JOURNAL: &str = "trials.jsonl";
const SUMMARY: &str = "summary.md";
const RESULTS: &str = "results.json";
const PAGE: &str = "report.html";
const UNREADABLE: &str = "unreadable-lines.txt";
const LOCK: &str = ".lock";
const EARLIER: &str = "earlier-";

#[derive(Deserialize, Serialize)]
struct Header {
    version: u64,
    #[serde(flatten)]
    settings: Settings,
}

/// What a journal holds.
#[derive(Default)]
struct SavedRun {
    settings: Option<Settings>,
    trials: Vec<Trial>,
    /// The lines that are no trial, such as the half line of a run that was killed.
    unreadable_lines: Vec<String>,
}

pub(crate) struct Folder {
    path: PathBuf,
    _lock: File,
    saved: SavedRun,
}

impl SavedRun {
    fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(JOURNAL);
        let cannot_use = || format!("cannot resume from {}; name another folder with --out", path.display());
        let bytes = if path.exists() { fs::read(&path).with_context(cannot_use)? } else { Vec::new() };
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        let Some(first_line) = lines.next() else { return Ok(Self::default()) };
        let header: Header = serde_json::from_str(first_line).with_context(cannot_use)?;
        ensure!(header.version == FORMAT_VERSION, "{}: a later release wrote it", cannot_use());
        let mut saved = Self { settings: Some(header.settings), ..Self::default() };
        for line in lines {
            match serde_json::from_str(line) {
                Ok(trial) => saved.trials.push(trial),
                Err(_) => saved.unreadable_lines.push(line.to_owned()),
            }
        }
        Ok(saved)
    }

    /// Moves the run's files, and leaves any others where they are.
    fn move_files(&self, from: &Path, to: &Path) -> Result<()> {
        fs::create_dir_all(to)?;
        let endings: HashSet<_> = self.trials.iter().map(name_after_number).collect();
        let is_transcript = |name: &str| {
            name.split_once('-').is_some_and(|(number, rest)| number.parse::<u64>().is_ok() && endings.contains(rest))
        };
        for name in fs::read_dir(from)?.flatten().filter_map(|entry| entry.file_name().into_string().ok()) {
            if is_transcript(&name) || [JOURNAL, SUMMARY, RESULTS, PAGE].contains(&name.as_str()) {
                fs::rename(from.join(&name), to.join(&name))
                    .with_context(|| format!("cannot move {name} to {}", to.display()))?;
            }
        }
        Ok(())
    }
}

impl Folder {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))?;
        let lock = File::create(path.join(LOCK)).with_context(|| format!("cannot write in {}", path.display()))?;
        // Some file systems have no locks, which is no reason to refuse a run.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another run is writing to {}.\nfix: wait for it, or name another folder with --out", path.display());
        }
        Ok(Self { path: path.to_owned(), _lock: lock, saved: SavedRun::read(path)? })
    }

    pub(crate) fn saved_seed(&self) -> Option<u64> {
        self.saved.settings.as_ref().map(|settings| settings.seed)
    }

    /// Gives the run the trials that it need not repeat. Returns what the user should know about that.
    pub(crate) fn resume(&mut self, run: &mut Run) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        if self.saved.settings.as_ref() != Some(&run.settings) {
            if !self.saved.trials.is_empty() || !self.saved.unreadable_lines.is_empty() {
                notes.push(self.set_aside(&run.settings)?);
            }
            self.saved = self.take_back(&run.settings)?;
        }
        if !self.saved.unreadable_lines.is_empty() {
            notes.push(self.keep_unreadable_lines()?);
        }
        self.rewrite_journal(&run.settings)?;
        for (planned, outcome) in &mut run.slots {
            let latest = self.saved.trials.iter().rposition(|trial| trial.is_of(planned));
            *outcome = latest.map(|index| self.saved.trials.remove(index)).filter(|trial| !trial.is_worth_repeating());
        }
        let (done, planned, path) = (run.trials().len(), run.slots.len(), self.path.display());
        if done == planned {
            notes.push(format!("Every trial is already in {path}. To run them again, name another folder."));
        } else if done > 0 {
            notes.push(format!("Resuming from {path}, which has {done} of the {planned} trials."));
        }
        Ok(notes)
    }

    /// Moves a run with other settings into a folder of its own, so that it is neither mixed with this one nor lost.
    fn set_aside(&self, settings: &Settings) -> Result<String> {
        let mut candidates = (1..).map(|number| self.path.join(format!("{EARLIER}{number}")));
        let earlier = candidates.find(|path| !path.exists()).context("no name is free")?;
        self.saved.move_files(&self.path, &earlier)?;
        let (saved, wanted) = (json!(self.saved.settings), json!(settings));
        let differing = saved.as_object().into_iter().flatten().filter(|(name, value)| wanted[name] != **value);
        let names: Vec<_> = differing.map(|(name, _)| name.replace('_', " ")).collect();
        Ok(format!("The folder held a run that differs in: {}. It is now in {}.", names.join(", "), earlier.display()))
    }

    /// Brings back a run with these settings, if one was set aside. A mistyped flag then costs nothing.
    fn take_back(&self, settings: &Settings) -> Result<SavedRun> {
        let entries = fs::read_dir(&self.path)?.flatten();
        for earlier in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(EARLIER)) {
            if let Ok(saved) = SavedRun::read(&earlier.path())
                && saved.settings.as_ref() == Some(settings)
            {
                saved.move_files(&earlier.path(), &self.path)?;
                // This fails if the user has put files of their own there, which then stay.
                let _ = fs::remove_dir(earlier.path());
                return Ok(saved);
            }
        }
        Ok(SavedRun::default())
    }

    /// The journal is rewritten without them, and one may be a trial that took an hour and was spoilt by an edit.
    fn keep_unreadable_lines(&self) -> Result<String> {
        let lines = &self.saved.unreadable_lines;
        self.append(UNREADABLE, &lines.join("\n"))?;
        let kept = self.path.join(UNREADABLE);
        Ok(format!("Lines of {JOURNAL} that are no trial: {}. They were moved to {}.", lines.len(), kept.display()))
    }

    /// After this the journal ends with a whole line and is plain UTF-8, however it was left or edited.
    fn rewrite_journal(&self, settings: &Settings) -> Result<()> {
        let header = json!(Header { version: FORMAT_VERSION, settings: settings.clone() });
        let records = std::iter::once(header).chain(self.saved.trials.iter().map(|trial| json!(trial)));
        let draft = format!("{JOURNAL}.new");
        self.write(&draft, records.map(|record| record.to_string()).collect::<Vec<_>>().join("\n"))?;
        fs::rename(self.path.join(draft), self.path.join(JOURNAL)).with_context(|| self.cannot_write(JOURNAL))
    }

    /// Saves a trial that has just finished. `slot` is its place in the plan.
    pub(crate) fn add(&self, slot: usize, trial: &Trial) -> Result<()> {
        self.append(JOURNAL, &json!(trial).to_string())?;
        self.write(&format!("{:03}-{}", slot + 1, name_after_number(trial)), visible(&trial.transcript_text()))
    }

    pub(crate) fn write_reports(&self, run: &Run) -> Result<()> {
        self.write(SUMMARY, visible(&format!("{}\n{}", run.heading(), run.summary())))?;
        self.write(RESULTS, run.json())?;
        self.write(PAGE, html::page(run))
    }

    fn write(&self, name: &str, text: String) -> Result<()> {
        fs::write(self.path.join(name), text + "\n").with_context(|| self.cannot_write(name))
    }

    /// The file is opened each time, because an editor may have replaced it.
    fn append(&self, name: &str, text: &str) -> Result<()> {
        // A journal that was deleted is not made anew, since it would lack its settings.
        let file = File::options().create(name != JOURNAL).append(true).open(self.path.join(name));
        file.and_then(|mut file| file.write_all(format!("{text}\n").as_bytes()))
            .with_context(|| self.cannot_write(name))
    }

    fn cannot_write(&self, name: &str) -> String {
        format!("cannot write {name} in {}", self.path.display())
    }
}

fn name_after_number(trial: &Trial) -> String {
    let task: String = trial.task.replace(|c: char| !c.is_alphanumeric(), "_").chars().take(40).collect();
    format!("{task}-{}.txt", trial.arm)
}
