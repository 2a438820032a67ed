//! A draft holds a user's file and the changes wanted in its data, until they are shown or saved.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use tool_guardian_core::text;
use tool_guardian_engine::config::{self, Environment, project};
use tool_guardian_engine::store::files;

use super::edit;
use super::merge::{self, Conflict};

/// While one command holds this, no other reads a file in order to change it.
pub(crate) struct EditLock {
    _file: File,
}

impl EditLock {
    /// Never ask the user anything while holding it, because the other commands wait.
    pub(crate) fn acquire(environment: &Environment) -> Result<Self> {
        let data = environment.data_dir();
        let file =
            files::lock_beside(&data.join("edits")).with_context(|| format!("cannot write in {}", data.display()))?;
        Ok(Self { _file: file })
    }
}

#[derive(Clone)]
pub(crate) struct Draft {
    pub(crate) path: PathBuf,
    /// Callers change this. Only what then differs from the file is edited.
    pub(crate) value: Value,
    /// This is `None` if there is no such file yet.
    original_bytes: Option<Vec<u8>>,
    original_value: Value,
}

impl Draft {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let bytes = match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            bytes => Some(bytes.with_context(|| format!("cannot read {}", path.display()))?),
        };
        Self::of_bytes(path, bytes)
    }

    pub(crate) fn of_bytes(path: &Path, bytes: Option<Vec<u8>>) -> Result<Self> {
        let value = edit::parse(path, &decode(bytes.as_deref()))
            .map_err(|error| anyhow!("{error} The file was left as it is."))?;
        Ok(Self { path: path.to_owned(), value: value.clone(), original_bytes: bytes, original_value: value })
    }

    pub(crate) fn is_new(&self) -> bool {
        self.original_bytes.is_none()
    }

    pub(crate) fn is_changed(&self) -> bool {
        self.value != self.original_value
    }

    /// Returns the edited file, in the encoding and with the byte order mark that it had.
    pub(crate) fn bytes(&self) -> Result<Vec<u8>> {
        let text = self.text()?;
        let marked = format!("\u{feff}{text}");
        Ok(match self.original_bytes.as_deref().unwrap_or_default() {
            [0xef, 0xbb, 0xbf, ..] => marked.into_bytes(),
            [0xff, 0xfe, ..] => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            [0xfe, 0xff, ..] => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.into_bytes(),
        })
    }

    /// Returns the file's name and a diff of the change.
    pub(crate) fn difference(&self, environment: &Environment) -> Result<String> {
        let mut texts = [self.original_text(), self.text()?];
        if !environment.shows_secrets {
            texts = edit::masked(&self.path, [(&texts[0], &self.original_value), (&texts[1], &self.value)]);
        }
        let difference =
            similar::TextDiff::from_lines(&texts[0], &texts[1]).unified_diff().context_radius(1).to_string();
        let lines: Vec<_> = difference.lines().map(|line| text::clip(line, 2_000)).collect();
        let remark = if self.is_new() { " (new)" } else { "" };
        Ok(format!("{}{remark}\n{}", self.path.display(), lines.join("\n")))
    }

    /// Makes the same change to the file as it is now, because its client may have written to it meanwhile.
    pub(crate) fn refreshed(&self) -> Result<Self> {
        let mut fresh = Self::open(&self.path)?;
        fresh.value =
            merge::replay(&self.original_value, &self.value, &fresh.value).map_err(|Conflict { place }| {
                anyhow!("{place} in {} has just been changed by another program; try again", self.path.display())
            })?;
        Ok(fresh)
    }

    /// Writes the file, and returns the backup of the earlier one if there was one.
    pub(crate) fn save(&self, environment: &Environment) -> Result<Option<PathBuf>> {
        let bytes = self.bytes()?;
        let backup = self.back_up(environment)?;
        write(&self.path, &bytes, environment)?;
        Ok(backup)
    }

    pub(super) fn back_up(&self, environment: &Environment) -> Result<Option<PathBuf>> {
        self.original_bytes.as_ref().map(|bytes| back_up(&self.path, bytes, environment)).transpose()
    }

    fn text(&self) -> Result<String> {
        edit::rewrite(&self.path, &self.original_text(), &self.original_value, &self.value).with_context(|| {
            format!(
                "cannot edit {} without harming its layout, so it was left as it is; make the change by hand",
                self.path.display()
            )
        })
    }

    fn original_text(&self) -> String {
        decode(self.original_bytes.as_deref())
    }
}

impl From<&Draft> for config::Unsaved {
    fn from(draft: &Draft) -> Self {
        Self { path: draft.path.clone(), members: draft.value.as_object().cloned().unwrap_or_default() }
    }
}

/// A project's config that had the user's consent keeps it, since the edit is the user's own.
pub(super) fn write(path: &Path, bytes: &[u8], environment: &Environment) -> Result<()> {
    let had_consent = project::has_consent(path, environment).unwrap_or(false);
    files::replace_users_file(path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
    if had_consent {
        project::give_consent(path, environment)?;
    }
    Ok(())
}

/// The copy goes in the data folder, because a config may hold secrets and lie in a repository.
pub(super) fn back_up(path: &Path, bytes: &[u8], environment: &Environment) -> Result<PathBuf> {
    let digest = text::digest(&format!("{}{bytes:?}", path.display()), 10);
    let name = path.file_name().unwrap_or_default().display();
    let backup = environment.data_dir().join("backups").join(format!("{digest}-{name}"));
    files::replace_users_file(&backup, bytes)
        .with_context(|| format!("cannot write the backup {}", backup.display()))?;
    Ok(backup)
}

/// Returns the data of a file that will not be edited, or `Null` if there is no such file.
pub(super) fn read_if_present(path: &Path) -> Result<Value> {
    Ok(if path.is_file() { Draft::open(path)?.value } else { Value::Null })
}

fn decode(bytes: Option<&[u8]>) -> String {
    encoding_rs::UTF_8.decode(bytes.unwrap_or_default()).0.into_owned()
}
