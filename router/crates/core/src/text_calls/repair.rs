//! Turns the calls in a model's text into calls to the tools that it was offered.

use std::ops::Range;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{TextCall, intent};
use crate::arguments;
use crate::budget::Budget;
use crate::catalogue::Tool;
use crate::json::{Json, JsonBuf};

pub struct Rescued {
    /// This part of the text is prose. Only a thought can stand before it, and the calls follow it.
    pub prose: Range<usize>,
    pub calls: Vec<RescuedCall>,
}

pub struct RescuedCall {
    pub name: String,
    pub arguments: JsonBuf,
}

/// Returns the calls that a reply was meant to make. The reasoning is read only if there is no answer. If any call names
/// a tool that `offered` does not know, none is returned.
pub fn rescue<'t>(text: &str, reasoning: &str, offered: impl Fn(&str) -> Option<&'t Tool>) -> Option<Rescued> {
    let is_answered = !text.trim().is_empty();
    let reply = if is_answered { text } else { reasoning };
    let (prose, calls) = intent::prose_and_calls(reply)?;
    let rescued = |call: TextCall| {
        let arguments = repaired_arguments(&call, &reply[prose.start..][call.span.clone()], offered(&call.name)?);
        Some(RescuedCall { name: call.name, arguments })
    };
    let calls = calls.into_iter().map(rescued).collect::<Option<_>>()?;
    Some(Rescued { prose: if is_answered { prose } else { 0..0 }, calls })
}

/// Gives the result of [`rescue`] as JSON: the `calls`, and the `text` that is left without them.
pub fn repaired(text: &str, reasoning: &str, offered: &[Arc<Tool>]) -> Value {
    let find = |name: &str| offered.iter().find(|tool| tool.name == name).map(|tool| &**tool);
    let Some(Rescued { prose, calls }) = rescue(text, reasoning, find) else { return json!({"calls": []}) };
    let call = |call: RescuedCall| json!({"name": call.name, "arguments": call.arguments.as_str()});
    json!({"calls": calls.into_iter().map(call).collect::<Vec<_>>(), "text": text[prose]})
}

fn repaired_arguments(call: &TextCall, written: &str, tool: &Tool) -> JsonBuf {
    let given = as_written(call, written).unwrap_or_else(|| call.arguments.clone().into());
    // XML gives every value as a string. What cannot be repaired is left for the tool to refuse.
    let checked = arguments::check(tool, given.as_json(), &Budget::full()).unwrap_or_default();
    checked.repaired.filter(|_| checked.problems.is_none()).unwrap_or(given)
}

/// Finds the arguments' own text in the call's, because a tree has rounded any big number.
fn as_written(call: &TextCall, written: &str) -> Option<JsonBuf> {
    let object = Json::parse(&written[written.find('{')?..])?;
    let members = object.get("function").filter(|inner| inner.is_object()).unwrap_or(object).entries();
    members.map(|(_, value)| value).chain([object]).find_map(|value| {
        let text = value.string_or_text();
        Json::parse(&text).filter(|given| given.to_tree().as_ref() == Some(&call.arguments)).map(Json::compact)
    })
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
    fn numbers_stay_as_they_were_written() {
        let arguments = r#"{"id":18446744073709551617,"price":1.10}"#;
        for form in [format!(r#"{{"name": "head", "arguments": {arguments}}}"#), format!("head[ARGS]{arguments}")] {
            assert_eq!(repair(&form, "")["calls"][0]["arguments"], arguments);
        }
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
