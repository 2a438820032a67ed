//! Answers Gemini CLI's `AfterTool` event for a shell command.
//!
//! A hook can replace a result only with an error. So only the output of a command that has failed is shortened.

use serde_json::{Value, json};

use super::shortener::{Ending, Shortener};

pub(crate) const TOOL: &str = "run_shell_command";

const OUTPUT_LABEL: &str = "Output: ";
/// Gemini CLI has this line only for a code that is not 0.
const FAILURE_LABEL: &str = "\nExit Code: ";
/// That line is among the few with which Gemini CLI ends the result.
const LONGEST_TRAILER: usize = 500;

pub(crate) fn command(event: &Value) -> &str {
    event["tool_input"]["command"].as_str().unwrap_or_default()
}

/// Returns `None` if the result stays as it is. What Gemini CLI has put around the output stays.
pub(crate) fn answer(event: &Value, shortener: &Shortener) -> Option<Value> {
    let result = event["tool_response"]["llmContent"].as_str().filter(|_| event["tool_name"] == TOOL)?;
    let (before, rest) = result.split_once(OUTPUT_LABEL)?;
    let (output, after) = rest.rsplit_once(FAILURE_LABEL)?;
    if after.len() > LONGEST_TRAILER || after.starts_with('0') {
        return None;
    }
    let summary = shortener.logged_summary(output.as_bytes(), Ending::Failure)?;
    let reason = [before, OUTPUT_LABEL, summary.trim_end(), FAILURE_LABEL, after].concat();
    Some(json!({"decision": "deny", "reason": reason}))
}
