//! Reads the YAML at the top of the Markdown files in which clients keep agents and skills.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tool_guardian_engine::config::{self, reader::texts};
use tool_guardian_engine::store::files::children;

use super::Reach;
use super::reader::Reader;

/// Folders are followed this deep, so that a link to a folder above ends the search too.
const DEEPEST: usize = 4;
#[rustfmt::skip]
const GUARD_KEYS: [&str; 8] =
    ["tools", "disallowedTools", "disallowed-tools", "permission", "hooks", "mcpServers", "mcp_servers", "mcp-servers"];

/// Calls `add` with the name and the guard keys of each Markdown file in `folder` or below it.
pub(super) fn read_all(reader: &mut Reader, folder: &Path, reach: Reach, add: impl Fn(&mut Reader, &str, &Value)) {
    for path in files_below(folder) {
        // A file that cannot be read is no agent for the client either.
        if let Ok(bytes) = std::fs::read(&path)
            && reader.enter(&path, reach)
        {
            let yaml = guard_lines(&encoding_rs::UTF_8.decode(&bytes).0);
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            match config::parse_value(Path::new("front matter.yaml"), &yaml) {
                Ok(guards) => add(reader, &name, &guards),
                Err(_) => reader.add_unreadable(yaml.as_bytes()),
            }
        }
    }
}

pub(super) fn files_below(folder: &Path) -> Vec<PathBuf> {
    markdown_files(folder, DEEPEST)
}

/// Returns the items of a list, or of a text that has commas or spaces between them.
pub(super) fn listed(value: &Value) -> Vec<String> {
    let lines = texts(value).unwrap_or_default();
    lines.iter().flat_map(|line| line.split([',', ' '])).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

fn markdown_files(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in children(folder) {
        if path.extension().is_some_and(|extension| extension == "md") && path.is_file() {
            files.push(path);
        } else if depth > 0 && !path.ends_with("node_modules") {
            files.extend(markdown_files(&path, depth - 1));
        }
    }
    files
}

/// Clients take front matter that is no valid YAML, such as a description with a colon. So every line that is not
/// about guards is left empty.
fn guard_lines(text: &str) -> String {
    let mut lines = text.trim_start().lines();
    if lines.next().map(str::trim_end) != Some("---") {
        return String::new();
    }
    let mut kept = String::from("\n");
    let mut is_in_guard = false;
    for line in lines.take_while(|line| line.trim_end() != "---") {
        if line.starts_with(|first: char| first.is_alphabetic() || first == '"' || first == '\'') {
            let (key, _) = line.split_once(':').unwrap_or_default();
            is_in_guard = GUARD_KEYS.contains(&key.trim_matches(['"', '\'', ' ']));
        }
        kept.extend([if is_in_guard { line } else { "" }, "\n"]);
    }
    kept
}
