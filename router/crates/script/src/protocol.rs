//! What a script's process and the router say to each other, each message on a line of its own.
//!
//! The router first sends the code as a JSON string. It then answers each request with a line from [`answer`].

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// A message from the script. `prelude.js` writes all but [`Message::Failed`].
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Message {
    Call(Call),
    /// Asks for a stored result.
    Read {
        id: u64,
        name: String,
    },
    /// Asks for an answer after some time.
    Wait {
        id: u64,
        ms: u64,
    },
    Log(String),
    Done(Done),
    Failed(Failure),
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Call {
    pub id: u64,
    pub line: Option<usize>,
    pub server: Option<String>,
    pub tool: String,
    /// Whether other calls were under way when it was made, so that its place in the order depends on their speed.
    pub is_timed_by_others: bool,
    /// This is `null` if the script gave anything but one object.
    pub args: Box<RawValue>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Done {
    /// What the script returned, as text.
    pub value: Option<String>,
    /// How many calls were still under way when it returned. They have ended since.
    pub late_calls: usize,
    /// The fields that it read from a result which has them nowhere.
    pub missing_fields: Vec<String>,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub struct Failure {
    pub line: Option<usize>,
    /// The model is shown this.
    pub cause: String,
}

/// Returns the line that answers a request. `value` is JSON on one line: the result, or else the error's text.
pub fn answer(id: u64, is_ok: bool, value: &str) -> String {
    format!("{id} {is_ok} {value}\n")
}

pub(crate) fn read_answer(line: &str) -> Option<(f64, bool, &str)> {
    let (id, rest) = line.split_once(' ')?;
    let (is_ok, value) = rest.split_once(' ')?;
    Some((id.parse().ok()?, is_ok.parse().ok()?, value))
}
