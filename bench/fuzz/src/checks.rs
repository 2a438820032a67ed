//! One function for each target. Each panics if the input breaks a rule. Time and memory are the fuzzer's to judge.

use std::sync::{Arc, LazyLock};

use serde_json::value::RawValue;
use tool_guardian_core::arguments::{self, Envelope};
use tool_guardian_core::budget::Budget;
use tool_guardian_core::catalogue::{Catalogue, Server, Tool, names};
use tool_guardian_core::json::{self, Json, Object};
use tool_guardian_core::schema::{example, header_arguments, signature};
use tool_guardian_core::{limits, text_calls};
use tool_guardian_engine::wire::{event_stream, frame};
use tool_guardian_fixtures::Recording;
use tool_guardian_ladder::{Circumstances, Rules};

const SIGNATURE_CHARS: usize = 900;
const CUT_NOTE_CHARS: usize = 60;
const NOTICE_CHARS: usize = 100;

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    let server = |name| Some(Server::of_definitions(name, None, &Recording::named(name)?.definitions()));
    Catalogue { servers: ["everything", "filesystem", "memory"].into_iter().filter_map(server).collect() }
});

/// The input is a stream of lines, or of server-sent events.
pub fn framing(input: &[u8]) {
    let (whole, in_pieces) = (input.len().max(1), 1 + input.len() % 7);
    for limit in [40, usize::MAX] {
        assert_eq!(frame::read_in_chunks(input, whole, limit), frame::read_in_chunks(input, in_pieces, limit));
    }
    assert_eq!(event_stream::read_in_chunks(input, whole), event_stream::read_in_chunks(input, in_pieces));
}

/// The input is what `call_tool` is given.
pub fn envelopes(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let parsed = Json::parse(&text);
    assert_eq!(parsed.is_some(), is_json(&text), "our parser and serde_json disagree");
    // Only JSON gets past the framing, so anything else comes as a string.
    let quoted = json::quote(&text);
    let Ok(given) = arguments::parse_object(parsed.unwrap_or(quoted.as_json())) else { return };
    assert_is_object(arguments::repaired_for_own_tool(given.as_json(), &["server", "tool", "start_line"]).as_json());
    let envelope = Envelope::open(&given.as_json().members(), &CATALOGUE);
    let Some(Ok(located)) = envelope.tool.as_deref().map(|name| names::find_tool(&CATALOGUE, None, name)) else {
        return;
    };
    if let Ok(arguments) = envelope.into_arguments(&located.tool) {
        assert_is_object(arguments.as_json());
        check_repair(&located.tool, arguments.as_json());
    }
}

/// The input is a schema, a line end, and arguments.
pub fn repair(input: &[u8]) {
    let Some((schema, arguments)) = str::from_utf8(input).ok().and_then(|text| text.split_once('\n')) else { return };
    let arguments =
        Json::parse(arguments).filter(|given| given.is_object() && !given.is_deeper_than(limits::ARGUMENT_DEPTH));
    if let (Some(tool), Some(arguments)) = (tool_with_schema(schema), arguments) {
        check_repair(&tool, arguments);
    }
}

/// The input is a schema.
pub fn signatures(input: &[u8]) {
    let Some(tool) = str::from_utf8(input).ok().and_then(tool_with_schema) else { return };
    let line = signature::render(tool.schema(), SIGNATURE_CHARS);
    assert!(line.chars().count() <= SIGNATURE_CHARS + CUT_NOTE_CHARS && !line.contains(char::is_control), "{line:?}");
    let described: Vec<_> = signature::descriptions(tool.schema()).into_iter().map(|(path, _)| path).collect();
    assert!(example::arguments(&tool, &described).is_none_or(|example| example.is_object()));
    let _ = header_arguments::of_tool(&tool);
}

/// The input is a result's text. The small rules let a short input reach every rung.
pub fn ladder(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let circumstances = Circumstances {
        is_error: input.len().is_multiple_of(5),
        notice_chars: NOTICE_CHARS,
        ..Circumstances::default()
    };
    let rules = if input.len().is_multiple_of(2) { Rules::small() } else { Rules::default() };
    if let Some(shortened) = tool_guardian_ladder::shorten(&text, &rules, circumstances) {
        let notice_chars = if shortened.is_complete { 0 } else { NOTICE_CHARS };
        assert!(shortened.text.chars().count() + notice_chars <= text.chars().count(), "it grew");
    }
}

/// The input is a model's reply, in which it may have written calls.
pub fn text_calls(input: &[u8]) {
    let offered: Vec<Arc<Tool>> = CATALOGUE.tools().map(|located| located.tool).collect();
    let repaired = text_calls::repaired(&String::from_utf8_lossy(input), "", &offered);
    for call in repaired["calls"].as_array().into_iter().flatten() {
        assert!(call["arguments"].as_str().and_then(Object::parse).is_some(), "the arguments are no object: {call}");
    }
}

fn check_repair(tool: &Tool, arguments: Json) {
    let Ok(checked) = arguments::check(tool, arguments, &Budget::full()) else { return };
    if let Ok(on_small_budget) = arguments::check(tool, arguments, &Budget::small()) {
        assert_eq!(on_small_budget.repaired, checked.repaired, "the repair depends on the budget");
    }
    assert!(checked.problems.as_ref().is_none_or(|problems| !problems.lines.is_empty()), "a refusal has no reason");
    let Some(repaired) = checked.repaired else { return };
    assert_is_object(repaired.as_json());
    let is_sent = checked.problems.is_none_or(|problems| problems.is_for_server_to_judge);
    if is_sent && let Ok(again) = arguments::check(tool, repaired.as_json(), &Budget::full()) {
        assert_eq!(again.repaired, None, "{repaired} is repaired again");
    }
}

fn tool_with_schema(schema: &str) -> Option<Tool> {
    let name = json::quote("t");
    Tool::of_definition(
        Object::from_iter([("name", name.as_json()), ("inputSchema", Json::parse(schema)?)]).to_json().as_json(),
    )
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<&RawValue>(text).is_ok()
}

fn assert_is_object(arguments: Json) {
    assert!(is_json(arguments.as_str()) && arguments.is_object(), "what would be sent is no object: {arguments}");
}
