//! Finds the Git repository around a folder, by which clients tell what belongs to one project.

use std::path::{Path, PathBuf};
use std::process::Command;

/// Returns `folder` and those above it, as far as the root of its repository. Outside one, there is only `folder`.
pub(super) fn folders_up_to_root(folder: &Path) -> Vec<PathBuf> {
    let depth = folder.ancestors().position(|above| above.join(".git").exists()).unwrap_or(0);
    folder.ancestors().take(depth + 1).map(Path::to_owned).collect()
}

/// Returns the root of the repository. For a worktree, that is the root of the main one.
pub(super) fn main_root(folder: &Path) -> PathBuf {
    let root = folders_up_to_root(folder).pop().unwrap_or_default();
    let link = std::fs::read_to_string(root.join(".git")).unwrap_or_default();
    match link.trim().strip_prefix("gitdir: ").and_then(|target| target.split_once("/.git/worktrees/")) {
        Some((main, _)) => std::path::absolute(root.join(main)).unwrap_or(root),
        None => root,
    }
}

/// Returns `false` only if it is certain that no repository has the `file`, which is a path in `folder`.
pub(super) fn may_track(folder: &Path, file: &str) -> bool {
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false", "ls-files", "--", file]).current_dir(folder);
    folder.ancestors().any(|above| above.join(".git").exists())
        && !git.output().is_ok_and(|listed| listed.status.success() && listed.stdout.is_empty())
}

/// Returns the key under which Claude Code keeps a project's state. It has `/` on Windows too.
pub(super) fn claude_code_key(project: &Path) -> String {
    project.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
