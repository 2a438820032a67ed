//! The ladder's thresholds, as they apply to one tool.

use super::words;

#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub(crate) is_enabled: bool,
    /// Anything shorter is left alone.
    pub(crate) compact_above_chars: usize,
    /// A file that a tool has read is left alone up to this size.
    pub(crate) exact_read_chars: usize,
    pub(crate) error_summary_chars: usize,
    pub(crate) shell_min_chars: usize,
    pub(crate) struct_min_chars: usize,
    pub(crate) ceiling_chars: usize,
    /// Unset, these three take what the usual size of a summary leaves room for.
    pub(crate) shell_head_lines: Option<usize>,
    pub(crate) shell_tail_lines: Option<usize>,
    pub(crate) struct_keep_items: Option<usize>,
    pub(crate) diff_context_lines: usize,
    pub(crate) least_saving_percent: usize,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            is_enabled: true,
            compact_above_chars: 1_200,
            exact_read_chars: 32_000,
            error_summary_chars: 2_000,
            shell_min_chars: 8_000,
            struct_min_chars: 10_000,
            ceiling_chars: 16_000,
            shell_head_lines: None,
            shell_tail_lines: None,
            struct_keep_items: None,
            diff_context_lines: 2,
            least_saving_percent: 10,
        }
    }
}

impl Rules {
    /// For 8K windows.
    pub(crate) fn small() -> Self {
        Self { ceiling_chars: 4_000, exact_read_chars: 8_000, ..Self::default() }
    }
}

/// Whether a tool's name says that it returns a file's text, which an agent may go on to edit.
pub(crate) fn reads_files(tool: &str) -> bool {
    let name = words::of_identifier(tool);
    let name: Vec<_> = name.iter().map(String::as_str).collect();
    let is_reading = |word: &&str| ["read", "view", "open", "cat", "show"].contains(word);
    let is_file = |word: &&str| ["file", "files", "skill", "notebook", "source"].contains(word);
    matches!(name[..], [.., "read" | "cat" | "readfile"] | ["view"])
        || name.iter().any(is_reading) && name.iter().any(is_file)
        // `get_pull_request_files` is a list.
        || name.windows(2).any(|pair| matches!(pair, ["get" | "fetch" | "download" | "raw", "file"] | ["file", "content" | "contents"]))
}

#[cfg(test)]
mod tests {
    use super::reads_files;

    #[test]
    fn file_readers_are_known_by_name() {
        let readers =
            "read read_file read_text_file read_multiple_files get_file_contents readFile fs-read view_file cat";
        assert_eq!(readers.split(' ').find(|name| !reads_files(name)), None);
        let others = "read_graph search_files get_pull_request_files list_directory write_file read_query bash thread";
        assert_eq!(others.split(' ').find(|name| reads_files(name)), None);
    }
}
