//! A user's file, the changes wanted in its data, and how they are written.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::edit;
use tool_guardian_core::text;
use tool_guardian_engine::config::{self, Environment, Secrets};
use tool_guardian_engine::store::files;

#[derive(Clone)]
pub(crate) struct Draft {
    pub(crate) path: PathBuf,
    /// Change this. Only what differs from the file is edited.
    pub(crate) value: Value,
    /// `None` if there is no such file yet.
    bytes: Option<Vec<u8>>,
    read: Value,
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
        let read = edit::parse(path, &decode(bytes.as_deref()))
            .map_err(|error| anyhow!("{error} The file was left as it is."))?;
        Ok(Self { path: path.to_owned(), value: read.clone(), bytes, read })
    }

    pub(crate) fn is_changed(&self) -> bool {
        self.value != self.read
    }

    pub(crate) fn text(&self) -> Result<String> {
        let cannot = || {
            format!(
                "cannot edit {} without harming its layout, so it was left as it is; make the change by hand",
                self.path.display()
            )
        };
        edit::rewrite(&self.path, &decode(self.bytes.as_deref()), &self.read, &self.value).with_context(cannot)
    }

    /// With secrets masked.
    pub(crate) fn difference(&self) -> Result<String> {
        let secrets = Secrets::of_config(&json!([self.read, self.value]));
        let (before, after) = (secrets.mask(&decode(self.bytes.as_deref())), secrets.mask(&self.text()?));
        let difference = similar::TextDiff::from_lines(&before, &after).unified_diff().context_radius(1).to_string();
        let lines: Vec<_> = difference
            .lines()
            .map(|line| text::clip(line, 2_000).replace(|c: char| c.is_control() && c != '\t', ""))
            .collect();
        Ok(format!("{}{}\n{}", self.path.display(), if self.bytes.is_none() { " (new)" } else { "" }, lines.join("\n")))
    }

    /// Makes the same change to the file as it is now: its client may have written to it meanwhile.
    pub(crate) fn refreshed(&self) -> Result<Self> {
        let mut fresh = Self::open(&self.path)?;
        fresh.value = super::merge::replay(&self.read, &self.value, &fresh.value).map_err(|place| {
            anyhow!("{place} in {} has just been changed by another program; try again", self.path.display())
        })?;
        Ok(fresh)
    }

    /// Gives the backup of the earlier file, if there was one.
    pub(crate) fn save(&self, environment: &Environment) -> Result<Option<PathBuf>> {
        let text = self.text()?;
        let backup = self.bytes.as_ref().map(|bytes| back_up(&self.path, bytes, environment)).transpose()?;
        files::replace_users_file(&self.path, text.as_bytes())
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        Ok(backup)
    }
}

/// In the data folder, since a config may hold secrets and lie in a repository.
pub(super) fn back_up(path: &Path, bytes: &[u8], environment: &Environment) -> Result<PathBuf> {
    let name = format!(
        "{}-{}",
        text::digest(&format!("{}{bytes:?}", path.display()), 10),
        path.file_name().unwrap_or_default().display()
    );
    let backup = environment.data_dir().join("backups").join(name);
    files::write_atomically(&backup, bytes).with_context(|| format!("cannot write the backup {}", backup.display()))?;
    Ok(backup)
}

fn decode(bytes: Option<&[u8]>) -> String {
    encoding_rs::UTF_8.decode(bytes.unwrap_or_default()).0.into_owned()
}

/// The object or list at `keys`, made from `empty` if it is missing.
pub(crate) fn reach<'a>(file: &'a mut Value, keys: &[impl AsRef<str>], empty: Value) -> Result<&'a mut Value> {
    let mut place = file;
    for key in keys {
        ensure!(place.is_object() || place.is_null(), "what should hold \"{}\" is no object; correct it", key.as_ref());
        place = &mut place[key.as_ref()];
    }
    if place.is_null() {
        *place = empty;
    }
    ensure!(
        place.is_object() || place.is_array(),
        "\"{}\" is neither an object nor a list; correct it",
        keys.last().map_or("", AsRef::as_ref)
    );
    Ok(place)
}

/// Adds `item` to the list at `keys`, unless it is there.
pub(crate) fn add_to_list(file: &mut Value, keys: &[&str], item: Value) -> Result<()> {
    let list =
        reach(file, keys, json!([]))?.as_array_mut().with_context(|| format!("{} must be a list", keys.join(".")))?;
    let absent = Some(item).filter(|item| !list.contains(item));
    list.extend(absent);
    Ok(())
}

/// For files that are only read: `Null` if there is none.
pub(super) fn peek(path: &Path) -> Result<Value> {
    Ok(if path.is_file() { Draft::open(path)?.value } else { Value::Null })
}

impl From<&Draft> for config::Unsaved {
    fn from(draft: &Draft) -> Self {
        Self { path: draft.path.clone(), members: draft.value.as_object().cloned().unwrap_or_default() }
    }
}
