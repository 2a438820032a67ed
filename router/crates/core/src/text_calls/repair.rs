//! Decides which calls in a model's text were meant to be made. Pure.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::{Value, json};

use super::{TextCall, find};
use crate::arguments;
use crate::catalogue::Tool;
use crate::json::JsonBuf;

/// What stands around a call in the forms that models are trained on.
const MARKER: &str = r"</?tool_call>|</?think>|\[(?:END_)?TOOL_REQUEST\]|\[TOOL_CALLS\]|(?:<\|start\|>assistant|<\|channel\|>\w+|<\|\w+\|>)";

static LEAD_IN: LazyLock<Regex> = LazyLock::new(|| fixed(&format!(r"(?:{MARKER}|[\s\[])*$")));
static FILLER: LazyLock<Regex> = LazyLock::new(|| fixed(&format!(r"^(?:{MARKER}|[\s,\[\]]|```\w*)*$")));
static THOUGHT: LazyLock<Regex> = LazyLock::new(|| fixed(r"(?s)^\s*<think>.*?</think>"));
/// The model says what it is about to do.
static INTENDS: LazyLock<Regex> = LazyLock::new(|| {
    fixed(r"(?i)\b(let me|let['’]s|(i|we)(['’]ll| will| need to| must| should)|i(['’]m| am) going to)\b")
});
/// What follows is shown, not done.
static SHOWS: LazyLock<Regex> = LazyLock::new(|| {
    fixed(
        r"(?i)\b(for (example|instance)|(an|some|two) examples?|e\.g|looks? like|like (this|so)|show you|how|demonstrate|illustrate|explain|quote|(not|never|don['’]t) (run|call|execute))\b|例如",
    )
});
static EXPLAINS: LazyLock<Regex> = LazyLock::new(|| {
    fixed(r"(?i)\b(examples?|samples?|format|syntax|template|would|you (can|could|may|write|send))\b")
});

fn fixed(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a fixed pattern")
}

/// The calls, and the text that is left without them. Reasoning counts only when there is no answer.
pub fn repaired(text: &str, reasoning: &str, offered: &[Arc<Tool>]) -> Value {
    let is_answered = !text.trim().is_empty();
    let Some((prose, calls)) = meant(if is_answered { text } else { reasoning }) else { return json!({"calls": []}) };
    let typed = |call: &TextCall| {
        let tool = offered.iter().find(|tool| tool.name == call.name)?;
        let given = JsonBuf::from(call.arguments.clone());
        // From XML every value is text. What cannot be repaired is left for the tool to refuse.
        let arguments = arguments::check(tool, given.clone()).unwrap_or(given).into_string();
        Some(json!({"name": call.name, "arguments": arguments}))
    };
    let calls: Option<Vec<_>> = calls.iter().map(typed).collect();
    json!({"calls": calls.unwrap_or_default(), "text": if is_answered { prose } else { "" }})
}

/// Calls end a reply. Prose may precede them only if they are marked as calls and it does not present them.
fn meant(reply: &str) -> Option<(&str, Vec<TextCall>)> {
    let thought = THOUGHT.find(reply).map(|thought| thought.end()).filter(|end| !reply[*end..].trim().is_empty());
    let text = &reply[thought.unwrap_or(0)..];
    let calls = find(text);
    let start = calls.first()?.span.start;
    let next_starts = calls.iter().skip(1).map(|call| call.span.start).chain([text.len()]);
    if !calls.iter().zip(next_starts).all(|(call, next)| FILLER.is_match(&text[call.span.end..next])) {
        return None;
    }
    if FILLER.is_match(&text[..start]) {
        return Some(("", calls));
    }
    let lead_in = LEAD_IN.find(&text[..start])?;
    let prose = &text[..lead_in.start()];
    let is_marked = !text[start..].starts_with('{') || lead_in.as_str().contains(['<', 'T']);
    (is_marked && !is_quoted(&text[..lead_in.end()], prose) && announces(prose)).then_some((prose, calls))
}

/// `before` is the prose with the white space and markers that follow it.
fn is_quoted(before: &str, prose: &str) -> bool {
    let gap = &before[prose.len()..];
    let gap = &gap[..gap.len() - gap.trim_start().len()];
    let line = before[..prose.len() + gap.len()].rsplit('\n').next().unwrap_or_default();
    let is_open = |text: &str, mark: &str| text.matches(mark).count() % 2 == 1;
    ["```", "~~~"].iter().any(|fence| is_open(prose, fence))
        || ["`", "\""].iter().any(|mark| is_open(line, mark))
        || [">", "    ", "\t"].iter().any(|start| line.starts_with(start))
}

/// In doubt it is no call: a missed one costs a turn, and a wrong one runs.
fn announces(prose: &str) -> bool {
    let last = prose.trim_end_matches(['.', ':', '!']).rsplit(['\n', '。']).next().unwrap_or_default();
    let last = last.rsplit(". ").next().unwrap_or_default();
    if INTENDS.is_match(last) {
        return !SHOWS.is_match(last);
    }
    prose.ends_with(['.', '!', '。', '…']) && !SHOWS.is_match(prose) && !EXPLAINS.is_match(prose)
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSON: &str = r#"{"name": "head", "arguments": {"lines": 3}}"#;

    fn repair(text: &str, reasoning: &str) -> Value {
        let tool =
            json!({"name": "head", "inputSchema": {"type": "object", "properties": {"lines": {"type": "integer"}}}});
        repaired(text, reasoning, &[Arc::new(Tool::of_definition(JsonBuf::from(tool).as_json()).unwrap())])
    }

    #[test]
    fn each_form_becomes_a_typed_call_alone_after_prose_and_in_reasoning() {
        let call = json!([{"name": "head", "arguments": r#"{"lines":3}"#}]);
        for form in [
            format!("<tool_call>\n{JSON}\n</tool_call>"),
            format!("[TOOL_REQUEST]{JSON}[END_TOOL_REQUEST]"),
            "<tool_call>\n<function=head>\n<parameter=lines>\n3\n</parameter>\n</function>\n</tool_call>".to_owned(),
            "<function=head><parameter=lines>3</parameter></function></tool_call>".to_owned(),
            r#"<|channel|>commentary to=functions.head <|constrain|>json<|message|>{"lines":3}<|call|>"#.to_owned(),
            r#"<|start|>assistant to=functions.head<|channel|>analysis<|message|>{"lines":3}"#.to_owned(),
            r#"[TOOL_CALLS]head[ARGS]{"lines":3}"#.to_owned(),
            r#"[TOOL_CALLS]head[CALL_ID]abc123xyz[ARGS]{"lines":3}"#.to_owned(),
            format!("[TOOL_CALLS][{JSON}]"),
        ] {
            assert_eq!(repair(&form, ""), json!({"calls": call, "text": ""}), "{form}");
            assert_eq!(
                repair(&format!("I will look.\n{form}"), ""),
                json!({"calls": call, "text": "I will look."}),
                "{form}"
            );
            assert_eq!(repair("", &format!("It needs a look. {form}"))["calls"], call, "{form}");
        }
        for prose in [
            "I could not find it, so I will look.",
            "Let me check the syntax error:",
            "Let me read `main.py`",
            "Checking.",
        ] {
            assert_eq!(repair(&format!("{prose}\n<tool_call>{JSON}</tool_call>"), "")["calls"], call, "{prose}");
        }
        for whole in [
            JSON.to_owned(),
            format!("```json\n{JSON}\n```"),
            format!("[{JSON}]"),
            format!("<think>Hm.</think>\n{JSON}"),
        ] {
            assert_eq!(repair(&whole, "")["calls"], call, "{whole}");
        }
        assert_eq!(
            repair(&format!("<tool_call>{JSON}</tool_call>\n").repeat(2), "")["calls"].as_array().unwrap().len(),
            2
        );
    }

    #[test]
    fn an_example_and_a_tool_that_was_not_offered_stay_text() {
        let marked = format!("<tool_call>{JSON}</tool_call>");
        for answer in [
            format!("The request is {JSON}"),
            format!("Here it is:\n```\n{marked}\n```"),
            format!("It wrote `{marked}`"),
            format!("It wrote:\n> {marked}"),
            format!("A call looks like this:\n\n{marked}"),
            format!("For example: {marked}"),
            format!("{marked} is how Hermes writes it."),
            format!("Here are two examples:\n{marked}"),
            format!("For example, it replies:\n```\n<think>ok</think>\n{marked}\n```"),
            format!("Don’t run this:\n{marked}"),
            format!("The log contained this line:\n{marked}"),
            format!("例如：\n{marked}"),
            format!("It was sent.\n~~~\n{marked}"),
            format!("It was sent.\n\n    {marked}"),
            format!("Let me show you how Hermes writes it:\n{marked}"),
            r#"In Mistral, one writes head[ARGS]{"lines":3}"#.to_owned(),
            marked.replace("head", "tail"),
            format!("{marked}{}", marked.replace("head", "tail")),
        ] {
            assert_eq!(repair(&answer, "")["calls"], json!([]), "{answer}");
        }
        assert_eq!(repair("There are three.", &marked)["calls"], json!([]));
    }
}
