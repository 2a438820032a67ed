//! Why a trial failed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Cause {
    #[serde(rename = "never used a tool")]
    NeverUsedATool,
    #[serde(rename = "searched and stalled")]
    SearchedAndStalled,
    #[serde(rename = "wrong tool")]
    WrongTool,
    #[serde(rename = "wrong arguments")]
    WrongArguments,
    #[serde(rename = "unasked write")]
    UnaskedWrite,
    #[serde(rename = "forbidden call")]
    ForbiddenCall,
    #[serde(rename = "wrong answer")]
    WrongAnswer,
    #[serde(rename = "wrong state")]
    WrongState,
    #[serde(rename = "missing call")]
    MissingCall,
    #[serde(rename = "loop")]
    Loop,
    #[serde(rename = "call written as text")]
    CallWrittenAsText,
    #[serde(rename = "empty reply")]
    EmptyReply,
    #[serde(rename = "cut by length")]
    CutByLength,
    #[serde(rename = "context overflow")]
    ContextOverflow,
    #[serde(rename = "schema rejected")]
    SchemaRejected,
    #[serde(rename = "timed out")]
    TimedOut,
    #[serde(rename = "endpoint error")]
    EndpointError,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Failure {
    pub(crate) cause: Cause,
    pub(crate) detail: String,
    /// The index of the message that shows the cause. Without one, that is the transcript's last message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) message_index: Option<usize>,
}

impl std::fmt::Display for Cause {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

impl Failure {
    pub(crate) fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self { cause, detail: detail.into(), message_index: None }
    }

    pub(crate) fn at(self, message_index: Option<usize>) -> Self {
        Self { message_index, ..self }
    }
}
