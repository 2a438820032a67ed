//! `installs.json` records what each `install` changed, so that `rollback` can undo it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tool_guardian_core::text;
use tool_guardian_engine::config::{Environment, Mode, project};
use tool_guardian_engine::store::entries_file::EntriesFile;

use super::change::Change;
use super::client::{Client, Scope};
use super::draft::{self, Draft, EditLock};
use super::merge::{self, Conflict};
use super::source::is_same_file;
use super::{locations, router_config, values};

/// This gives access to the installs in one client and scope, which are recorded oldest first.
pub(crate) struct Installs<'a> {
    client: Client,
    key: String,
    environment: &'a Environment,
}

#[derive(Deserialize, Serialize)]
struct Install {
    mode: String,
    config: PathBuf,
    files: Vec<Edited>,
    #[serde(default)]
    is_adopted: bool,
    #[serde(default)]
    is_mode_measured: bool,
}

/// `before` and `after` are the paths of copies. A file that the install created has no `before`.
#[derive(Deserialize, Serialize)]
struct Edited {
    path: PathBuf,
    before: Option<PathBuf>,
    after: PathBuf,
}

enum UndoStep {
    Restore(Vec<u8>),
    Remove,
    /// The install ended before it wrote the file.
    Nothing,
    /// The file has changed since the install. The draft keeps those changes.
    SaveMerged(Box<Draft>),
}

impl<'a> Installs<'a> {
    pub(crate) fn of(client: Client, scope: Scope, environment: &'a Environment) -> Self {
        let at = |place: &str| Self { client, key: format!("{} {place}", client.name()), environment };
        if scope == Scope::User {
            return at("user");
        }
        // Release 0.9.0 recorded an install under the current folder, whatever project that was in.
        let here = at(&environment.absolute("").to_string_lossy());
        if here.latest().is_some() {
            here
        } else {
            at(&locations::project_folder(client, environment).to_string_lossy())
        }
    }

    /// Returns the latest install's mode, and the path of its router's config.
    pub(crate) fn latest(&self) -> Option<(Mode, PathBuf)> {
        let install = self.read().ok()?.pop()?;
        Some((Mode::parse(&install.mode)?, install.config))
    }

    /// Returns the latest install's mode, unless the user chose it.
    pub(super) fn measured_mode(&self) -> Option<Mode> {
        Mode::parse(&self.read().ok()?.pop().filter(|install| install.is_mode_measured)?.mode)
    }

    /// Notes that the user has now chosen the mode that the latest install measured.
    pub(crate) fn keep_mode(&self, _: &EditLock) -> Result<()> {
        let mut installs = self.read()?;
        let was_measured = installs.last_mut().is_some_and(|latest| std::mem::take(&mut latest.is_mode_measured));
        if was_measured { self.write(&installs) } else { Ok(()) }
    }

    /// Records and writes the change, and returns a line to print for each file. The record and the copies come first,
    /// so that `rollback` works after a kill or a full disk at any write.
    pub(crate) fn apply(&self, change: &Change, _: &EditLock) -> Result<Vec<String>> {
        let drafts: Vec<_> = change.changed_files().collect();
        if drafts.is_empty() {
            return Ok(Vec::new());
        }
        let contents = drafts.iter().map(|draft| draft.bytes()).collect::<Result<Vec<_>>>()?;
        let mut installs = self.read()?;
        let mut files = Vec::new();
        for (draft, content) in drafts.iter().zip(&contents) {
            let before = draft.back_up(self.environment)?;
            files.push(Edited {
                path: draft.path.clone(),
                before,
                after: draft::back_up(&draft.path, content, self.environment)?,
            });
        }
        let lines = files.iter().map(|file| describe_write(&file.path, file.before.as_deref())).collect();
        installs.push(Install {
            mode: change.mode().name().to_owned(),
            config: change.config.path.clone(),
            files,
            is_adopted: change.registration.is_adopted,
            is_mode_measured: change.registration.is_mode_measured,
        });
        self.write(&installs)?;

        for (draft, content) in drafts.iter().zip(&contents) {
            let written = draft::write(&draft.path, content, self.environment);
            written.map_err(|error| {
                anyhow!("{error:#}.\nfix: correct that, and undo the rest with `tool-guardian rollback`")
            })?;
        }
        Ok(lines)
    }

    /// Undoes the latest install and returns the lines to print, or `None` if there is no install. If one of the
    /// client's files cannot be undone, none is touched.
    pub(crate) fn undo(&self, _: &EditLock) -> Result<Option<Vec<String>>> {
        let mut installs = self.read()?;
        let Some(install) = installs.pop() else { return Ok(None) };
        let is_config_shared = !self.others_with(&install.config)?.is_empty();

        let mut steps = Vec::new();
        let mut lines = Vec::new();
        for edited in install.files.iter().rev() {
            let step = edited.undo_step();
            let is_unchanged = matches!(step, Ok(UndoStep::Restore(_) | UndoStep::Remove | UndoStep::Nothing));
            // The router's config may hold what was added since, so only this client's servers are taken out.
            if edited.path == install.config && (is_config_shared || !is_unchanged) {
                match self.without_installed_servers(edited) {
                    Ok((draft, unused)) if draft.is_changed() => {
                        lines.extend(unused.iter().map(|name| {
                            let name = text::one_line(name);
                            format!("The router's config keeps {name}, for no client, as it may have your edits.")
                        }));
                        steps.push((&edited.path, UndoStep::SaveMerged(Box::new(draft))))
                    }
                    _ => lines.push(format!(
                        "Left {} as it is: it has changed since, or another client uses it.",
                        edited.path.display()
                    )),
                }
            } else {
                steps.push((&edited.path, step?));
            }
        }
        for (path, step) in steps {
            lines.push(step.run(path, self.environment)?);
        }
        self.restore_consent(&install)?;
        self.write(&installs)?;
        if !installs.is_empty() {
            lines.push("An earlier install is still in place; run rollback again to undo that too.".to_owned());
        }
        Ok(Some(lines))
    }

    /// Also returns the names of the servers that stay in the config for no client.
    fn without_installed_servers(&self, config: &Edited) -> Result<(Draft, Vec<String>)> {
        let [before, after] = config.versions()?;
        let mut current = Draft::open(&config.path)?;
        let unused = router_config::withdraw(&mut current.value, &self.client.name(), &before.value, &after.value);
        current.bytes()?;
        Ok((current, unused))
    }

    /// An install or a rollback that was killed may have changed an adopted config, and not yet its consent.
    fn restore_consent(&self, install: &Install) -> Result<()> {
        let is_as_before =
            |edited: &Edited| edited.path == install.config && matches!(edited.undo_step(), Ok(UndoStep::Nothing));
        if install.is_adopted && install.files.iter().any(is_as_before) {
            project::give_consent(&install.config, self.environment)?;
        }
        Ok(())
    }

    /// Returns whether the client has an install for any project.
    pub(super) fn has_any_for_a_project(&self) -> bool {
        let is_for_project =
            |key: &str| key.strip_prefix(&format!("{} ", self.client.name())).is_some_and(|place| place != "user");
        self.file()
            .read()
            .is_ok_and(|all| all.iter().any(|(key, list)| is_for_project(key) && !values::items(list).is_empty()))
    }

    /// Returns the client and the place of each install in another client or scope that has the router's `config`.
    pub(super) fn others_with(&self, config: &Path) -> Result<Vec<(String, String)>> {
        let has_it = |other: &Value| other["config"].as_str().is_some_and(|path| is_same_file(Path::new(path), config));
        let all = self.file().read()?;
        let others = all.iter().filter(|(key, list)| **key != self.key && values::items(list).iter().any(has_it));
        Ok(others
            .filter_map(|(key, _)| key.split_once(' '))
            .map(|(client, place)| (client.into(), place.into()))
            .collect())
    }

    fn read(&self) -> Result<Vec<Install>> {
        match self.file().read()?.remove(&self.key) {
            Some(list) => Ok(serde_json::from_value(list)?),
            None => Ok(Vec::new()),
        }
    }

    fn write(&self, installs: &[Install]) -> Result<()> {
        let list = serde_json::to_value(installs)?;
        self.file().update(|entries| {
            entries.insert(self.key.clone(), list);
        })?;
        Ok(())
    }

    fn file(&self) -> EntriesFile {
        EntriesFile(self.environment.data_dir().join("installs.json"))
    }
}

pub(crate) fn describe_write(path: &Path, backup: Option<&Path>) -> String {
    match backup {
        Some(backup) => format!("Wrote {} (backup: {}).", path.display(), backup.display()),
        None => format!("Wrote {}.", path.display()),
    }
}

impl Edited {
    fn undo_step(&self) -> Result<UndoStep> {
        let before = self.before.as_deref().map(read_backup).transpose()?;
        let after = read_backup(&self.after)?;
        let current = std::fs::read(&self.path).ok();
        if current == before {
            return Ok(UndoStep::Nothing);
        }
        if current.as_ref() == Some(&after) {
            return Ok(before.map_or(UndoStep::Remove, UndoStep::Restore));
        }
        let [before, after] = self.versions()?;
        let mut current = Draft::open(&self.path)?;
        current.value =
            merge::replay(&after.value, &before.value, &current.value).map_err(|conflict| self.explain(conflict))?;
        // A layout that cannot be edited must show now, before any file is touched.
        current.bytes()?;
        Ok(UndoStep::SaveMerged(Box::new(current)))
    }

    /// Returns the file as it was before the install and after it.
    fn versions(&self) -> Result<[Draft; 2]> {
        let version = |copy: Option<&Path>| Draft::of_bytes(&self.path, copy.map(read_backup).transpose()?);
        Ok([version(self.before.as_deref())?, version(Some(&self.after))?])
    }

    fn explain(&self, Conflict { place }: Conflict) -> anyhow::Error {
        let other_fix = self.before.as_ref().map(|backup| format!(", or restore it from {}", backup.display()));
        anyhow!(
            "nothing was changed, because {place} in {} has been edited since the install.\nfix: undo that edit{}",
            self.path.display(),
            other_fix.unwrap_or_default()
        )
    }
}

impl UndoStep {
    /// Returns a line that says what was done.
    fn run(self, path: &Path, environment: &Environment) -> Result<String> {
        match self {
            Self::Restore(bytes) => {
                draft::write(path, &bytes, environment)?;
                Ok(format!("Restored {}.", path.display()))
            }
            Self::Nothing => Ok(format!("{} is as it was before.", path.display())),
            Self::Remove => {
                std::fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
                Ok(format!("Removed {}.", path.display()))
            }
            Self::SaveMerged(draft) => {
                draft.save(environment)?;
                Ok(format!("Undid the install, and kept later changes, in {}.", path.display()))
            }
        }
    }
}

fn read_backup(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read the backup {}", path.display()))
}
