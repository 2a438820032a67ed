//! Creates files that only their owner can read, and replaces them whole.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

const DRAFT_PREFIX: &str = ".tool-guardian-draft-";

/// A reader sees the old content or the new, never a part.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    copy_atomically(path, content)
}

pub fn copy_atomically(path: &Path, mut content: impl io::Read) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::with_prefix_in(DRAFT_PREFIX, create_parent(path)?)?;
    io::copy(&mut content, draft.as_file_mut())?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Does what [`write_atomically`] does, for a file that is not ours. A link is followed, and the permissions stay.
pub fn replace_users_file(path: &Path, content: &[u8]) -> io::Result<()> {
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

/// Returns a folder's entries, sorted. A folder that cannot be read has none.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Removes the temporary files that a killed router left behind.
pub(super) fn remove_drafts(folder: &Path, older_than: Duration) {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    for draft in files.filter(|file| file.file_name().to_string_lossy().starts_with(DRAFT_PREFIX)) {
        let age = draft.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        if age > Some(older_than) {
            let _ = std::fs::remove_file(draft.path());
        }
    }
}

pub fn open_for_append(path: &Path) -> io::Result<File> {
    create_parent(path)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.create(true).read(true).append(true).open(path)
}

/// Keeps other routers from changing `path` until the returned file is dropped.
pub(super) fn lock_beside(path: &Path) -> io::Result<File> {
    let lock = open_for_append(&with_suffix(path, ".lock"))?;
    lock.lock()?;
    Ok(lock)
}

/// Does what [`lock_beside`] does, but returns `None` at once if another router holds the lock.
pub(super) fn try_lock_beside(path: &Path) -> io::Result<Option<File>> {
    let lock = open_for_append(&with_suffix(path, ".lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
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
