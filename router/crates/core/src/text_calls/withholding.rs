//! Decides how much of a streaming reply may be shown. Text that may turn out to be a call is withheld, and nothing else.

use std::sync::LazyLock;

use regex::Regex;

use super::intent;

const MARKERS: [&str; 8] = [
    "<tool_call>",
    "<function=",
    "[TOOL_REQUEST]",
    "[TOOL_CALLS]",
    "<|channel|>",
    "<|start|>",
    "<|python_tag|>",
    "<|tool_call|>",
];
/// What decides whether a reply begins with a call in JSON lies within this many bytes.
const OPENING_BYTES: usize = 200;
/// A reply that has shown this many markers is about calls, and is not making one.
const MOST_SHOWN_MARKERS: usize = 8;
/// In Mistral's form the name comes first, and servers often remove the marker before it.
const AFTER_BARE_NAME: &str = "[ARGS]";

/// Matches a text that has not yet come to the end of the first key of a JSON object, or of a `name` under it.
static BEFORE_FIRST_KEY: LazyLock<Regex> = LazyLock::new(|| {
    intent::compile(r#"^\s*(`{1,2}|```\w*|(```\w*\s*)?(\[\s*)?(\{\s*("\w*|"name"\s*(:\s*("[\w.-]*)?)?)?)?)$"#)
});
static JSON_CALL: LazyLock<Regex> = LazyLock::new(|| {
    intent::compile(
        r#"^\s*(```\w*\s*)?(\[\s*)?\{\s*("name"\s*:\s*"(?<name>[\w.-]+)"|"(function|arguments|parameters)"|"id"(\s*(:\s*("\w*("\s*(,\s*("\w*)?)?)?)?)?$|\s*:\s*"\w*"\s*,\s*"(name|type|function)")|"type"(\s*(:\s*("[a-z]*)?)?$|\s*:\s*"function"))"#,
    )
});
/// Matches prose right after a marker, or after the end of a call. The reply then only speaks of calls.
static PROSE_AFTER_MARKER: LazyLock<Regex> =
    LazyLock::new(|| intent::compile(r"(</?tool_call>|</function>|\[(END_)?TOOL_REQUEST\])\s*[^\s<\[{`,]"));

#[derive(Default)]
pub struct Withholding {
    /// This many bytes at the start of the reply have been let through.
    shown: usize,
    /// The text from `shown` on is a call as far as this.
    checked: Option<usize>,
    shown_markers: usize,
}

impl Withholding {
    /// Takes the whole reply so far, and returns how many of its bytes may be shown. That number never falls.
    pub fn showable<'t>(&mut self, reply: &str, tools: impl Iterator<Item = &'t str> + Clone) -> usize {
        self.shown = self.end_of_prose(reply, tools).max(self.shown);
        self.shown
    }

    fn end_of_prose<'t>(&mut self, reply: &str, tools: impl Iterator<Item = &'t str> + Clone) -> usize {
        if let Some(checked) = self.checked {
            let unchecked = &reply[reply.floor_char_boundary(checked.saturating_sub(32).max(self.shown))..];
            self.checked = (!PROSE_AFTER_MARKER.is_match(unchecked)).then_some(reply.len());
            return if self.checked.is_some() { self.shown } else { reply.len() };
        }
        if let Some(start) = self.start_of_answer(reply) {
            let opening = &reply[start..reply.floor_char_boundary(start + OPENING_BYTES)];
            let is_call = |found: regex::Captures| {
                found.name("name").is_none_or(|name| tools.clone().any(|tool| tool == name.as_str()))
            };
            let may_be_bare_call = |tool: &str| match opening.trim_start().strip_prefix(tool) {
                Some(rest) => AFTER_BARE_NAME.starts_with(rest) || rest.starts_with(AFTER_BARE_NAME),
                None => tool.starts_with(opening.trim_start()),
            };
            if BEFORE_FIRST_KEY.is_match(opening) && opening.len() < OPENING_BYTES
                || JSON_CALL.captures(opening).is_some_and(is_call)
                || tools.clone().any(may_be_bare_call)
            {
                return start;
            }
        }
        for at in reply[self.shown..].match_indices(['<', '[']).map(|(at, _)| self.shown + at) {
            let rest = &reply[at..];
            if self.shown_markers == MOST_SHOWN_MARKERS {
                break;
            } else if MARKERS.iter().any(|marker| rest.starts_with(marker)) {
                if intent::may_precede_call(&reply[..at]) && !PROSE_AFTER_MARKER.is_match(rest) {
                    self.checked = Some(reply.len());
                    return at;
                }
                self.shown_markers += 1;
            } else if MARKERS.iter().any(|marker| marker.starts_with(rest)) {
                return at;
            }
        }
        reply.len()
    }

    /// Returns where the answer begins, after any thought, if nothing of it has been shown yet.
    fn start_of_answer(&self, reply: &str) -> Option<usize> {
        const END_OF_THOUGHT: &str = "</think>";
        let recent = reply.floor_char_boundary(self.shown.saturating_sub(END_OF_THOUGHT.len()));
        match reply[recent..].find(END_OF_THOUGHT) {
            Some(at) => Some(recent + at + END_OF_THOUGHT.len()),
            None => (self.shown == 0).then_some(0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: &str = r#"{"name": "head", "arguments": {"text": "é <b> [1]"}}"#;

    /// Returns what is shown when the reply comes in pieces of this many characters.
    fn shown(reply: &str, piece: usize) -> String {
        let mut withholding = Withholding::default();
        let ends = reply.char_indices().map(|(at, _)| at).step_by(piece).chain([reply.len()]);
        let showable = ends.map(|end| withholding.showable(&reply[..end], ["head"].into_iter())).max();
        reply[..showable.unwrap()].to_owned()
    }

    #[test]
    fn a_call_is_withheld_however_it_is_cut_up() {
        for (prose, call) in [
            ("", CALL.to_owned()),
            ("", format!("\n```json\n[{CALL}]\n```")),
            ("<think>Use <b>.</think>", format!("\n{CALL}")),
            ("I will look.\n", format!("<tool_call>\n{CALL}\n</tool_call>\n<tool_call>{CALL}")),
            ("", r#"head[ARGS]{}"#.to_owned()),
            ("", format!("<|python_tag|>{CALL}")),
            ("", format!("```tool_call\n{CALL}\n```")),
            ("", CALL.replacen('{', r#"{"id": "1", "#, 1)),
            ("<think>Not <tool_call> yet.</think>Let me look.", format!("<tool_call>{CALL}")),
            ("", "<function=head><parameter=a>1</parameter></function>".to_owned()),
            ("", r#"[TOOL_CALLS]head[ARGS]{}"#.to_owned()),
        ] {
            for piece in [1, 2, 3, 7, 1_000] {
                assert_eq!(shown(&format!("{prose}{call}"), piece), prose, "{call} in pieces of {piece}");
            }
        }
    }

    #[test]
    fn everything_else_is_shown_before_the_reply_ends() {
        for reply in [
            "1 < 2 and [a](b) <div>".to_owned(),
            "```python\nprint(1)".to_owned(),
            r#"{"name": "Ada", "age"#.to_owned(),
            r#"{"type": "car", "age"#.to_owned(),
            "[1, 2".to_owned(),
            "head is".to_owned(),
            r#"{"id": 7"#.to_owned(),
            format!("For example:\n<tool_call>{CALL}"),
            format!("<tool_call>{CALL}</tool_call> is how"),
            "<tool_call> is a tag".to_owned(),
        ] {
            for piece in [1, 2, 3, 7, 1_000] {
                assert_eq!(shown(&reply, piece), reply, "in pieces of {piece}");
            }
        }
    }
}
