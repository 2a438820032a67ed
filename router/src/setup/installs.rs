//! `installs.json`: what each `install` changed, so that `rollback` can undo it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::change::Change;
use super::client::{Client, Scope};
use super::draft::{self, Draft};
use super::merge;
use tool_guardian_engine::config::{Environment, Mode};
use tool_guardian_engine::store::entries_file::EntriesFile;
use tool_guardian_engine::store::files;

#[derive(Deserialize, Serialize)]
struct Install {
    mode: String,
    config: PathBuf,
    files: Vec<Edited>,
}

#[derive(Deserialize, Serialize)]
struct Edited {
    path: PathBuf,
    /// Copies. There is no earlier one of a file that was created.
    before: Option<PathBuf>,
    after: PathBuf,
}

/// The installs in one host and scope, oldest first.
pub(crate) struct Installs<'a> {
    key: String,
    environment: &'a Environment,
}

impl<'a> Installs<'a> {
    pub(crate) fn of(client: Client, scope: Scope, environment: &'a Environment) -> Self {
        let place =
            if scope == Scope::User { "user".into() } else { environment.absolute("").to_string_lossy().into_owned() };
        Self { key: format!("{} {place}", client.name()), environment }
    }

    /// The latest install's mode, and its router's config.
    pub(crate) fn latest(&self) -> Option<(Mode, PathBuf)> {
        let install = self.read().ok()?.pop()?;
        Some((Mode::parse(&install.mode)?, install.config))
    }

    /// Gives a line for each file.
    pub(crate) fn apply(&self, change: &Change) -> Result<Vec<String>> {
        let drafts = change.changed_files().map(Draft::refreshed).collect::<Result<Vec<_>>>()?;
        let texts = drafts.iter().map(Draft::text).collect::<Result<Vec<_>>>()?;
        let (mut installs, mut lines) = (self.read()?, Vec::new());
        let mut install =
            Install { mode: change.mode.name().to_owned(), config: change.config.path.clone(), files: Vec::new() };
        let saved = drafts.iter().zip(texts).try_for_each(|(draft, text)| {
            let after = draft::back_up(&draft.path, text.as_bytes(), self.environment)?;
            let before = draft.save(self.environment)?;
            lines.push(saved(&draft.path, before.as_deref()));
            install.files.push(Edited { path: draft.path.clone(), before, after });
            anyhow::Ok(())
        });
        installs.extend(Some(install).filter(|install| !install.files.is_empty()));
        self.write(&installs)?;
        saved.map(|()| lines)
    }

    /// Undoes the latest. `None` if there is none. If one of the host's files cannot be undone, none is touched.
    pub(crate) fn undo(&self) -> Result<Option<Vec<String>>> {
        let mut installs = self.read()?;
        let Some(install) = installs.pop() else { return Ok(None) };
        let others = self.ledger().read()?.into_iter().filter(|(key, _)| *key != self.key);
        let is_shared = others
            .flat_map(|(_, list)| list.as_array().cloned().unwrap_or_default())
            .any(|other| other["config"] == json!(install.config));
        let (mut undoings, mut lines) = (Vec::new(), Vec::new());
        for edited in install.files.iter().rev() {
            match edited.undoing() {
                // The router's config harms no one where it is, and may hold what was added since.
                undoing
                    if edited.path == install.config && (is_shared || !matches!(undoing, Ok(Undoing::Exact(_)))) =>
                {
                    lines.push(format!(
                        "Left {} as it is: it has changed since, or another host uses it.",
                        edited.path.display()
                    ));
                }
                undoing => undoings.push((&edited.path, undoing?)),
            }
        }
        for (path, undoing) in undoings {
            let (done, written) = match undoing {
                Undoing::Exact(Some(bytes)) => {
                    ("Restored", files::replace_users_file(path, &bytes).map_err(Into::into))
                }
                Undoing::Exact(None) => ("Removed", std::fs::remove_file(path).map_err(Into::into)),
                Undoing::Merged(draft) => {
                    ("Undid the install, and kept later changes, in", draft.save(self.environment).map(drop))
                }
            };
            written.with_context(|| format!("cannot write {}", path.display()))?;
            lines.push(format!("{done} {}.", path.display()));
        }
        self.write(&installs)?;
        lines.extend(
            (!installs.is_empty())
                .then(|| "An earlier install is still in place; run rollback again to undo that too.".to_owned()),
        );
        Ok(Some(lines))
    }

    fn read(&self) -> Result<Vec<Install>> {
        Ok(self.ledger().read()?.remove(&self.key).map(serde_json::from_value).transpose()?.unwrap_or_default())
    }

    fn write(&self, installs: &[Install]) -> Result<()> {
        let list = serde_json::to_value(installs)?;
        Ok(self.ledger().update(|entries| drop(entries.insert(self.key.clone(), list)))?)
    }

    fn ledger(&self) -> EntriesFile {
        EntriesFile(self.environment.data_dir().join("installs.json"))
    }
}

pub(crate) fn saved(path: &Path, backup: Option<&Path>) -> String {
    let backup = backup.map(|backup| format!(" (backup: {})", backup.display()));
    format!("Wrote {}{}.", path.display(), backup.unwrap_or_default())
}

enum Undoing {
    /// The earlier bytes, or no file.
    Exact(Option<Vec<u8>>),
    Merged(Box<Draft>),
}

impl Edited {
    fn undoing(&self) -> Result<Undoing> {
        let read =
            |copy: &PathBuf| std::fs::read(copy).with_context(|| format!("cannot read the backup {}", copy.display()));
        let (before, after) = (self.before.as_ref().map(read).transpose()?, read(&self.after)?);
        if std::fs::read(&self.path).is_ok_and(|current| current == after || Some(current) == before) {
            return Ok(Undoing::Exact(before));
        }
        let (before, after) = (Draft::of_bytes(&self.path, before)?, Draft::of_bytes(&self.path, Some(after))?);
        let mut current = Draft::open(&self.path)?;
        current.value = merge::replay(&after.value, &before.value, &current.value).map_err(|place| {
            let backup = self.before.as_ref().map(|backup| format!(", or restore it from {}", backup.display()));
            anyhow!(
                "nothing was changed, because {place} in {} has been edited since the install.\nfix: undo that edit{}",
                self.path.display(),
                backup.unwrap_or_default()
            )
        })?;
        current.text().map(|_| Undoing::Merged(current.into()))
    }
}
