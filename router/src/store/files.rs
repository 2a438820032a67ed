//! Owner-only files, replaced whole.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::diagnostics;

const DRAFT_PREFIX: &str = ".tool-guardian-draft-";

/// A reader sees the old content or the new, never a part.
pub(crate) fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    copy_atomically(path, content)
}

pub(crate) fn copy_atomically(path: &Path, mut content: impl io::Read) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::with_prefix_in(DRAFT_PREFIX, create_parent(path)?)?;
    io::copy(&mut content, draft.as_file_mut())?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}

/// As [`write_atomically`], for a file that is not ours: a link is followed, and the permissions stay.
pub(crate) fn replace_users_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let dangling = || Ok::<_, io::Error>(path.with_file_name(path.read_link()?));
    let real = path.canonicalize().or_else(|_| dangling()).unwrap_or_else(|_| path.to_owned());
    let mut draft = tempfile::NamedTempFile::with_prefix_in(DRAFT_PREFIX, create_parent(&real)?)?;
    draft.write_all(content)?;
    if let Ok(metadata) = real.metadata() {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(real).map(drop).map_err(|failure| failure.error)
}

/// Sorted. A folder that cannot be read has none.
pub(crate) fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Those that a killed router left behind.
pub(super) fn remove_drafts(folder: &Path, older_than: Duration) {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    for draft in files.filter(|file| file.file_name().to_string_lossy().starts_with(DRAFT_PREFIX)) {
        let age = draft.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        if age > Some(older_than) {
            let _ = std::fs::remove_file(draft.path());
        }
    }
}

pub(crate) fn open_for_append(path: &Path) -> io::Result<File> {
    create_parent(path)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.create(true).read(true).append(true).open(path)
}

/// Only the first file counts.
pub(crate) fn copy_diagnostics_to(path: Option<&Path>) {
    let Some(path) = path else { return };
    match open_for_append(path) {
        Ok(file) => diagnostics::copy_to(file),
        Err(error) => diagnostics::warn(format_args!("cannot write the log {}: {error}", path.display())),
    }
}

/// Keeps other routers from changing `path` until the returned file is dropped.
pub(super) fn lock_beside(path: &Path) -> io::Result<File> {
    let lock = open_for_append(&with_suffix(path, ".lock"))?;
    lock.lock()?;
    Ok(lock)
}

pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn create_parent(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    create_folder(parent).map(|()| parent)
}

pub(super) fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)
}
