//! The sizes at which the ladder acts on the results of one tool.

use crate::words;

#[derive(Clone, Debug)]
pub struct Rules {
    /// The caller checks this, and does not call [`crate::shorten`] if it is false.
    pub is_enabled: bool,
    /// A shorter text is left alone.
    pub compact_above_chars: usize,
    /// The caller leaves a result alone up to this size if it comes from a tool that [`reads_files`].
    pub exact_read_chars: usize,
    /// A longer error is summarised, to about this size.
    pub error_summary_chars: usize,
    /// A shorter log is not summarised.
    pub shell_min_chars: usize,
    /// Shorter JSON or CSV is not summarised.
    pub struct_min_chars: usize,
    /// A longer text is cut even if it cannot be summarised, and no shortened text is longer.
    pub ceiling_chars: usize,
    /// How many of a log's first lines are shown. With `None`, a few are shown if the summary is short enough.
    pub shell_head_lines: Option<usize>,
    /// How many of a log's last lines are shown. `None` works as it does for the first lines.
    pub shell_tail_lines: Option<usize>,
    /// How many rows are shown at each end of a table. `None` works as it does for a log's first lines.
    pub struct_keep_items: Option<usize>,
    /// How many unchanged lines a diff keeps on each side of a change.
    pub diff_context_lines: usize,
    /// A shortened text that saves less than this is thrown away.
    pub least_saving_percent: usize,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            is_enabled: true,
            compact_above_chars: 1_200,
            exact_read_chars: 32_000,
            error_summary_chars: 2_000,
            shell_min_chars: 8_000,
            struct_min_chars: 8_000,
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
    /// Returns the rules for a model with a context window of about 8,000 tokens.
    pub fn small() -> Self {
        Self { ceiling_chars: 4_000, exact_read_chars: 8_000, ..Self::default() }
    }

    /// Returns the rules for a shell command's output, which passes exactly unless it is long.
    pub fn for_shell(self) -> Self {
        Self { compact_above_chars: self.shell_min_chars.min(self.ceiling_chars) + 1, ..self }
    }
}

/// Returns whether a tool's name says that it returns a file's text. The model may go on to edit that file, and then
/// needs the text exactly.
pub fn reads_files(tool: &str) -> bool {
    let words = words::of_identifier(tool);
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));

    let ends_in_verb = matches!(words[..], [.., "read" | "cat" | "readfile"] | ["view"]);
    let has_verb_and_noun =
        has_any(&["read", "view", "open", "cat", "show"]) && has_any(&["file", "files", "skill", "notebook", "source"]);
    // These verbs count only right before `file`, because `get_pull_request_files` returns a list.
    let has_phrase = words
        .windows(2)
        .any(|pair| matches!(pair, ["get" | "fetch" | "download" | "raw", "file"] | ["file", "content" | "contents"]));
    ends_in_verb || has_verb_and_noun || has_phrase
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
