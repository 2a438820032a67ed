//! Creates files that only their owner can read, and replaces them whole.

use std::fs::{DirBuilder, DirEntry, File, OpenOptions, TryLockError};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;

const TEMPORARY_PREFIX: &str = ".tool-guardian-draft-";
const REPLACED_PREFIX: &str = ".tool-guardian-replaced-";
const RENAME_RETRIES: usize = 100;
const RENAME_PAUSE: Duration = Duration::from_millis(10);

/// A reader sees the old content or the new, never a part.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    copy_atomically(path, content)
}

pub fn copy_atomically(path: &Path, content: impl io::Read) -> io::Result<()> {
    put_in_place(draft_beside(path, content)?, path)
}

/// Unlike `persist`, the standard rename asks Windows to replace even a file that is open. Not every file system can.
pub(super) fn put_in_place(draft: NamedTempFile, path: &Path) -> io::Result<()> {
    let (_, draft) = draft.keep()?;
    let mut renamed = std::fs::rename(&draft, path);
    // A reader soon closes the file. Giving up at once would lose a refresh token that the server has just rotated.
    for _ in 0..RENAME_RETRIES {
        if renamed.is_ok() || !cfg!(windows) {
            break;
        }
        std::thread::sleep(RENAME_PAUSE);
        renamed = std::fs::rename(&draft, path);
    }
    renamed.inspect_err(|_| drop(std::fs::remove_file(&draft)))
}

/// Returns a file with the content, which is removed when it is dropped unless it has been given a name.
pub(super) fn draft_beside(path: &Path, mut content: impl io::Read) -> io::Result<NamedTempFile> {
    let mut temporary = temporary_file_beside(path)?;
    io::copy(&mut content, temporary.as_file_mut())?;
    Ok(temporary)
}

/// Does what [`write_atomically`] does, for a file that is not ours. A link is followed, and the permissions stay.
pub fn replace_users_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let real_path = follow_links(path);
    let mut temporary = temporary_file_beside(&real_path)?;
    temporary.write_all(content)?;
    if let Ok(metadata) = real_path.metadata() {
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    temporary.as_file().sync_all()?;
    put_in_place(temporary, &real_path)
}

fn follow_links(path: &Path) -> PathBuf {
    if let Ok(real_path) = path.canonicalize() {
        real_path
    } else if let Ok(missing_target) = path.read_link() {
        path.with_file_name(missing_target)
    } else {
        path.to_owned()
    }
}

fn temporary_file_beside(path: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::with_prefix_in(TEMPORARY_PREFIX, create_parent(path)?)
}

/// Returns a folder's entries, sorted. A folder that cannot be read has none.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(folder) else { return Vec::new() };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Removes the temporary files that a killed router left behind.
pub(super) fn remove_temporary_files(folder: &Path, older_than: Duration) {
    remove_old_files(folder, TEMPORARY_PREFIX, older_than);
}

pub(super) fn remove_old_files(folder: &Path, prefix: &str, older_than: Duration) {
    let Ok(files) = std::fs::read_dir(folder) else { return };
    for file in files.flatten() {
        if file.file_name().to_string_lossy().starts_with(prefix) && age_of(&file).is_some_and(|age| age > older_than) {
            let _ = std::fs::remove_file(file.path());
        }
    }
}

fn age_of(file: &DirEntry) -> Option<Duration> {
    file.metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// Does what [`write_atomically`] does, for a script or binary that its owner can run.
pub fn write_program(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    let draft = draft_beside(path, content.as_ref())?;
    #[cfg(unix)]
    draft.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    // Windows cannot replace or remove a program that is running, but can rename it. A later write removes it.
    if cfg!(windows) && path.exists() {
        let folder = create_parent(path)?;
        remove_old_files(folder, REPLACED_PREFIX, Duration::ZERO);
        std::fs::rename(path, folder.join(format!("{REPLACED_PREFIX}{}", std::process::id())))?;
    }
    put_in_place(draft, path)
}

pub fn open_for_append(path: &Path) -> io::Result<File> {
    create_parent(path)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.create(true).read(true).append(true).open(path)
}

/// Keeps other routers from changing `path` until the returned file is dropped.
pub fn lock_beside(path: &Path) -> io::Result<File> {
    let lock = open_for_append(&with_suffix(path, ".lock"))?;
    lock.lock()?;
    Ok(lock)
}

/// Does what [`lock_beside`] does, but returns `None` at once if another router holds the lock.
pub(crate) fn try_lock_beside(path: &Path) -> io::Result<Option<File>> {
    let lock = open_for_append(&with_suffix(path, ".lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn create_parent(path: &Path) -> io::Result<&Path> {
    let parent = match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    };
    create_folder(parent)?;
    Ok(parent)
}

pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_replaced_although_another_reader_has_it_open_for_a_moment() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("token.json");
        write_atomically(&path, b"old").unwrap();
        let reader = File::open(&path).unwrap();
        std::thread::scope(|threads| {
            threads.spawn(|| {
                std::thread::sleep(Duration::from_millis(100));
                drop(reader);
            });
            write_atomically(&path, b"new").unwrap();
        });
        assert_eq!(std::fs::read(&path).unwrap(), b"new");
        assert_eq!(children(folder.path()), [path]);
    }
}
