//! Decides whether the calls in a model's text were meant to be made, or are only quoted or shown.
//!
//! In doubt they are not made, because a missed call only costs a turn and a wrong one runs.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{TextCall, find};

/// A marker stands before or after a call in the forms that models are trained on.
const MARKER: &str = r"</?tool_call>|</?think>|\[(?:END_)?TOOL_REQUEST\]|\[TOOL_CALLS\]|(?:<\|start\|>assistant|<\|channel\|>\w+|<\|\w+\|>)";

static TRAILING_MARKERS: LazyLock<Regex> = LazyLock::new(|| compile(&format!(r"(?:{MARKER}|[\s\[])*$")));
static ONLY_MARKUP: LazyLock<Regex> = LazyLock::new(|| compile(&format!(r"^(?:{MARKER}|[\s,\[\]]|```\w*)*$")));
static LEADING_THOUGHT: LazyLock<Regex> = LazyLock::new(|| compile(r"(?s)^\s*<think>.*?</think>"));
/// With these words the model says what it is about to do.
static INTENT_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"(?i)\b(let me|let['’]s|(i|we)(['’]ll| will| need to| must| should)|i(['’]m| am) going to)\b")
});
/// These words say that what follows is only being shown.
static EXAMPLE_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?i)\b(for (example|instance)|(an|some|two) examples?|e\.g|looks? like|like (this|so)|show you|how|demonstrate|illustrate|explain|quote|(not|never|don['’]t) (run|call|execute))\b|例如",
    )
});
/// These words suggest an explanation, but are ignored where the model states an intent.
static EXPLANATION_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"(?i)\b(examples?|samples?|format|syntax|template|would|you (can|could|may|write|send))\b")
});

/// Returns where the prose stands and the calls after it, or `None` if the reply has no calls that were meant to be made.
/// The calls' spans count from the start of the prose.
///
/// Such calls end the reply. Prose may precede them only if they are marked as calls, and it announces them rather than
/// quoting or showing them.
pub(super) fn prose_and_calls(reply: &str) -> Option<(Range<usize>, Vec<TextCall>)> {
    let text = without_leading_thought(reply);
    let offset = reply.len() - text.len();
    let calls = find(text);
    let start = calls.first()?.span.start;
    if !is_only_markup_after_each(&calls, text) {
        return None;
    }
    if ONLY_MARKUP.is_match(&text[..start]) {
        return Some((offset..offset, calls));
    }
    let markers = TRAILING_MARKERS.find(&text[..start])?;
    let prose = &text[..markers.start()];
    let is_json = text[start..].starts_with('{');
    // White space and `[` match too, but every real marker has a `<` or the `T` of `TOOL`.
    let has_marker = markers.as_str().contains(['<', 'T']);
    if is_json && !has_marker {
        return None;
    }
    if is_quoted(&text[..markers.end()], prose) || !announces_call(prose) {
        return None;
    }
    Some((offset..offset + prose.len(), calls))
}

/// Returns whether a marked call would be made, if it came after this start of a reply.
pub(super) fn may_precede_call(start: &str) -> bool {
    let text = LEADING_THOUGHT.find(start).map_or(start, |thought| &start[thought.end()..]);
    let prose = TRAILING_MARKERS.find(text).map_or(text, |markers| &text[..markers.start()]);
    ONLY_MARKUP.is_match(text) || !is_quoted(text, prose) && announces_call(prose)
}

/// A thought with nothing after it stays, because the calls may be inside it.
fn without_leading_thought(reply: &str) -> &str {
    let Some(thought) = LEADING_THOUGHT.find(reply) else { return reply };
    let rest = &reply[thought.end()..];
    if rest.trim().is_empty() { reply } else { rest }
}

fn is_only_markup_after_each(calls: &[TextCall], text: &str) -> bool {
    let next_starts = calls.iter().skip(1).map(|call| call.span.start).chain([text.len()]);
    calls.iter().zip(next_starts).all(|(call, next_start)| ONLY_MARKUP.is_match(&text[call.span.end..next_start]))
}

/// Returns whether the call stands in a code block, in quotation marks or in a block quote. `before_call` is the prose
/// with the white space and markers that follow it.
fn is_quoted(before_call: &str, prose: &str) -> bool {
    let markers = before_call[prose.len()..].trim_start();
    let before_markers = &before_call[..before_call.len() - markers.len()];
    let line = before_markers.rsplit('\n').next().unwrap_or_default();
    let is_open = |text: &str, mark: &str| text.matches(mark).count() % 2 == 1;
    ["```", "~~~"].iter().any(|fence| is_open(prose, fence))
        || ["`", "\""].iter().any(|mark| is_open(line, mark))
        || [">", "    ", "\t"].iter().any(|start| line.starts_with(start))
}

fn announces_call(prose: &str) -> bool {
    let sentence = last_sentence(prose);
    if INTENT_WORDS.is_match(sentence) {
        return !EXAMPLE_WORDS.is_match(sentence);
    }
    prose.ends_with(['.', '!', '。', '…']) && !EXAMPLE_WORDS.is_match(prose) && !EXPLANATION_WORDS.is_match(prose)
}

fn last_sentence(prose: &str) -> &str {
    let last_line = prose.trim_end_matches(['.', ':', '!']).rsplit(['\n', '。']).next().unwrap_or_default();
    last_line.rsplit(". ").next().unwrap_or_default()
}

pub(super) fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a fixed pattern")
}
