//! The `paths` rung, for a list or a tree of files that is too long to pass whole.
//!
//! Each folder gets one line with the names in it. If that is too long, the largest folders name only their first few
//! files, and then the deepest folders are only counted:
//!
//! ```text
//! 1,204 paths, by folder:
//! src/: lib.rs, main.rs
//! src/generated/: a0.rs, a1.rs, +1,200 more
//! ```

pub(super) mod listing;

use rustc_hash::FxHashMap;
use tool_guardian_core::text::{self, thousands};

use crate::focus::Focus;

const MOST_WANTED_PATHS: usize = 20;
/// A folder's names are cut to the first of these sizes at which the list fits.
const NAMES_CHARS: [usize; 7] = [usize::MAX, 2_000, 1_000, 500, 300, 200, 120];

struct Folder<'a> {
    path: &'a str,
    names: Vec<&'a str>,
}

pub(super) fn summarise<Path: AsRef<str>>(paths: &[Path], focus: &Focus, room: usize) -> String {
    let paths: Vec<_> = paths.iter().map(AsRef::as_ref).collect();
    let root = common_folder(&paths);
    let folders = by_folder(&paths, root);
    let under = if root.is_empty() { String::new() } else { format!(" in {root}") };
    let title = format!("{}{under}, by folder:", text::counted(paths.len(), "path"));
    let fitting = |body: String| Some(format!("{title}{body}")).filter(|text| text.chars().count() <= room);
    if let Some(all) = fitting(list(&folders, usize::MAX, usize::MAX)) {
        return all;
    }
    let wanted = focus.matching(paths.iter()).into_iter().take(MOST_WANTED_PATHS).map(|position| paths[position]);
    let wanted = text::list_within(wanted, room / 8);
    let wanted = if wanted.is_empty() { wanted } else { format!("\nThese match the call's arguments: {wanted}") };
    let deepest = folders.iter().map(|folder| depth(folder.path)).max().unwrap_or(0).min(20);
    let narrowest = NAMES_CHARS[NAMES_CHARS.len() - 1];
    let narrower = NAMES_CHARS.into_iter().skip(1).map(|chars| (chars, usize::MAX));
    let mut attempts = narrower.chain((0..deepest).rev().map(|depth| (narrowest, depth)));
    let summary = attempts.find_map(|(chars, depth)| fitting(list(&folders, chars, depth) + &wanted));
    summary
        .unwrap_or_else(|| crate::excerpt::start(&(title.clone() + &list(&folders, narrowest, 0)), room / 2) + &wanted)
}

/// Returns the folder that all paths are in, with its slash. `find` lists that folder itself first.
fn common_folder<'a>(paths: &[&'a str]) -> &'a str {
    let middle = paths.get(paths.len() / 2).copied().unwrap_or_default();
    let mut candidates = middle.rmatch_indices('/').map(|(at, _)| &middle[..=at]);
    let holds_all =
        |folder: &&str| paths.iter().all(|path| path.starts_with(*folder) || **path == folder[..folder.len() - 1]);
    candidates.find(holds_all).unwrap_or_default()
}

/// A folder with a line of its own is not named again among the names of its parent.
fn by_folder<'a>(paths: &[&'a str], root: &str) -> Vec<Folder<'a>> {
    let mut folders = Vec::new();
    let mut positions = FxHashMap::default();
    let split = |path: &'a str| path.split_at(path.trim_end_matches('/').rfind('/').map_or(0, |at| at + 1));
    let relative = || paths.iter().filter_map(|path| path.strip_prefix(root)).filter(|path| !path.is_empty());
    for (path, _) in relative().map(split) {
        positions.entry(path.trim_end_matches('/')).or_insert_with(|| {
            folders.push(Folder { path, names: Vec::new() });
            folders.len() - 1
        });
    }
    for whole in relative().filter(|path| !positions.contains_key(path.trim_end_matches('/'))) {
        let (path, name) = split(whole);
        folders[positions[path.trim_end_matches('/')]].names.push(name);
    }
    folders.retain(|folder| !folder.names.is_empty());
    folders
}

fn depth(folder: &str) -> usize {
    folder.matches('/').count()
}

/// A folder that is deeper than `deepest` is counted in its ancestor on the next level.
fn list(folders: &[Folder], names_chars: usize, deepest: usize) -> String {
    let mut listed = String::new();
    let mut counted = std::collections::BTreeMap::<&str, usize>::new();
    for Folder { path, names } in folders {
        match path.match_indices('/').nth(deepest) {
            Some((at, _)) => *counted.entry(&path[..=at]).or_default() += names.len(),
            None => {
                let path = if path.is_empty() { "./" } else { path };
                listed += &format!("\n{path}: {}", text::list_within(names, names_chars));
            }
        }
    }
    listed
        + &counted.iter().map(|(path, count)| format!("\n{path} [… {} paths]", thousands(*count))).collect::<String>()
}
