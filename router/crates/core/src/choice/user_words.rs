//! Finds the user's own words in a message to which a client has added reminders, rules and the state of the editor.

use std::sync::LazyLock;

use regex::Regex;

/// Clients put the user's words into an element of one of these names.
const TAGS_OF_WORDS: [&str; 8] =
    ["user_query", "userRequest", "user_input", "user_message", "task", "feedback", "answer", "command-args"];
/// An element whose name has one of these is the client's, even if the message has nothing else.
const PARTS_OF_CLIENT_TAGS: [&str; 9] =
    ["reminder", "context", "instruction", "environment", "system", "command", "notification", "aborted", "rules"];
/// Codex and DeepSeek Harness begin a text of their own with one of these.
const CLIENT_OPENINGS: [&str; 2] = ["# AGENTS.md instructions", "Current runtime context."];
/// A request stands before or after what was pasted, so only the two ends of a long text are read.
const BYTES_AT_EACH_END: usize = 1_500;
const LONGEST_UNKNOWN_ELEMENT: usize = 300;
const MOST_UNCLOSED_TAGS: usize = 16;

static OPENING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<([A-Za-z][\w-]*)(?: [^<>\n]*)?>|(?m:^```)").expect("a fixed pattern"));

/// Returns an empty text if the user wrote nothing.
pub fn user_words(text: &str) -> String {
    if CLIENT_OPENINGS.iter().any(|opening| text.trim_start().starts_with(opening)) {
        return String::new();
    }
    let (outside, elements) = split_off_elements(text);
    let contents = |is_wanted: &dyn Fn(&str, &str) -> bool| {
        let wanted = elements.iter().filter(|(name, content)| is_wanted(name, content));
        wanted.map(|(_, content)| *content).collect::<Vec<_>>().join("\n")
    };
    let is_of_client = |name: &str| PARTS_OF_CLIENT_TAGS.iter().any(|part| name.to_lowercase().contains(part));
    // People put a request into a tag or a code block too, but what is long there or names its language was pasted.
    let is_words = |name: &str, content: &str| {
        let is_code = name.is_empty() && content.starts_with(char::is_alphanumeric);
        TAGS_OF_WORDS.contains(&name) || !is_of_client(name) && !is_code && content.len() <= LONGEST_UNKNOWN_ELEMENT
    };
    let words = format!("{}\n{}", outside.trim(), contents(&is_words));
    both_ends(if words.trim().is_empty() { contents(&|name, _| !is_of_client(name)) } else { words }.trim())
}

/// Returns the text outside all elements and code blocks, and the name and content of each of those.
fn split_off_elements(text: &str) -> (String, Vec<(&str, &str)>) {
    let (mut outside, mut elements) = (String::new(), Vec::new());
    let mut rest = text;
    let mut unclosed = 0;
    while let Some(opening) = OPENING.captures(rest).filter(|_| unclosed < MOST_UNCLOSED_TAGS) {
        let name = opening.get(1).map_or("", |name| name.as_str());
        let closing = if name.is_empty() { "\n```".to_owned() } else { format!("</{name}>") };
        let (before, after) = (&rest[..opening.get_match().start()], &rest[opening.get_match().end()..]);
        outside.extend([before, "\n"]);
        rest = match after.split_once(&closing) {
            Some((content, after)) => {
                elements.push((name, content));
                after
            }
            None => {
                unclosed += 1;
                after
            }
        };
    }
    (outside + rest, elements)
}

fn both_ends(text: &str) -> String {
    if text.len() <= 2 * BYTES_AT_EACH_END {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(BYTES_AT_EACH_END)];
    format!("{start}\n{}", &text[text.ceil_char_boundary(text.len() - BYTES_AT_EACH_END)..])
}

#[cfg(test)]
mod tests {
    use super::user_words;

    #[test]
    fn what_clients_add_is_passed_over() {
        for text in [
            "Open an issue",
            "<system-reminder>\nTake <b>screenshots</b>.\n</system-reminder>\nOpen an issue",
            "<task>\nOpen an issue\n</task>\n<environment_details>\n# Open tabs\n</environment_details>",
            "<context>A browser</context><userRequest>Open an issue</userRequest>",
            "<user_input mode=\"act\">Open an issue</user_input>",
            "<question>Open an issue</question><rules>Be brief.</rules>",
            "Open an issue\n```rust\nfn click_button() {}\n```",
        ] {
            assert_eq!(user_words(text), "Open an issue", "{text}");
        }
        assert_eq!(user_words("Do this: <request>open an issue</request>"), "Do this:\nopen an issue");
        assert_eq!(user_words("Do this:\n```\nopen an issue\n```"), "Do this:\n\nopen an issue");
        for text in [
            "<environment_context>\n  <cwd>/p</cwd>\n</environment_context>",
            "# AGENTS.md instructions for /p\n\n<INSTRUCTIONS>\nTake screenshots.\n</INSTRUCTIONS>",
        ] {
            assert_eq!(user_words(text), "", "{text}");
        }
    }

    #[test]
    fn a_long_text_keeps_both_ends_and_an_open_tag_hides_nothing() {
        let words = user_words(&format!("Read this: {} Then open an issue", "語<a> ".repeat(100_000)));
        assert!(words.starts_with("Read this") && words.ends_with("open an issue") && words.len() < 3_100);
    }
}
