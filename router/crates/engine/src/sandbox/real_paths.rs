//! Resolves the links in a path, because the kernel judges a file by where it really lies.

use std::path::{Path, PathBuf};

/// Resolves the links in as much of the path as exists.
pub(super) fn real(path: &Path) -> PathBuf {
    let resolved =
        path.ancestors().find_map(|start| Some((start.canonicalize().ok()?, path.strip_prefix(start).ok()?)));
    resolved.map_or_else(|| path.to_owned(), |(start, rest)| start.components().chain(rest.components()).collect())
}

/// Resolves all but the last part. For a link, that gives the place of the link and not of its target.
pub(super) fn in_real_folder(path: &Path) -> PathBuf {
    path.parent().zip(path.file_name()).map_or_else(|| real(path), |(folder, name)| real(folder).join(name))
}
