//! Answers what a script asks for: a tool's result, a stored result, or a pause.

use std::sync::Arc;
use std::time::Duration;

use tool_guardian_core::catalogue::{Located, names};
use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_core::schema::example;
use tool_guardian_core::text;
use tool_guardian_engine::call::{CallContext, CallError, CallRequest, ToolOutput, ToolResult, value_of_text};
use tool_guardian_engine::store::archive::SpillId;
use tool_guardian_engine::store::call_log::CallRow;
use tool_guardian_engine::tasks;
use tool_guardian_script::protocol::Call;

use super::call_list::{CallOutcome, Verdict};
use super::requester::ScriptRequester;
use crate::definitions::RouterTool;
use crate::reply::{self, SHORT_SIGNATURE};
use crate::{ClientState, Surface, calling, failures, retrieval};

const LONGEST_LIKELY_ERROR: usize = 500;

pub(super) struct Requests<'a> {
    pub(super) surface: &'a Surface,
    pub(super) client: &'a ClientState,
    pub(super) requester: Arc<ScriptRequester>,
    pub(super) must_be_read_only: bool,
}

pub(super) struct Answer {
    pub(super) id: u64,
    /// An error is the text that the script's exception gets.
    pub(super) value: Result<JsonBuf, String>,
    /// Only a call of a tool has one.
    pub(super) outcome: Option<CallOutcome>,
}

impl Requests<'_> {
    pub(super) async fn call(&self, Call { id, server, tool, args, .. }: Call) -> Answer {
        let arguments = Json::from(&*args);
        if !arguments.is_object() {
            let outcome = CallOutcome::without_result(Verdict::NotSent, None);
            return Answer {
                id,
                value: Err(self.advice_on_unnamed_arguments(server, tool).await),
                outcome: Some(outcome),
            };
        }
        let request = match server {
            Some(server) => CallRequest::new(Some(&server), &tool, arguments),
            None => calling::direct_request(self.surface, &tool, arguments, false).await,
        };
        let request = CallRequest { must_be_read_only: self.must_be_read_only, is_from_script: true, ..request };
        let mut context = CallContext::new(&self.client.caller, self.requester.clone(), RouterTool::Script.name());
        context.row.arg_keys = calling::logged_keys(arguments.entries().map(|(key, _)| key));
        drop(args);
        let (value, outcome) = match self.surface.engine().invoke(request, &mut context).await {
            Ok(output) => self.of_output(output).await,
            Err(error) => self.of_error(error).await,
        };
        Answer { id, value, outcome: Some(outcome) }
    }

    /// Models write `write_file(path, text)`. Matching those to names by their order would be a guess.
    async fn advice_on_unnamed_arguments(&self, server: Option<String>, tool: String) -> String {
        let status = self.surface.engine().status();
        tasks::blocking(move || {
            let problem = "Not sent: a tool takes one object with named arguments.";
            let catalogue = &status.catalogue;
            let server = server.map(|name| names::find_server(catalogue, &name)).transpose();
            match server.and_then(|server| names::find_tool(catalogue, server, &tool)) {
                Ok(Located { tool, .. }) => {
                    let example =
                        example::arguments(&tool, &[]).map(|example| format!(" Write {}({example}).", tool.name));
                    format!("{problem}{}\n{}", example.unwrap_or_default(), reply::args_line(&tool, SHORT_SIGNATURE))
                }
                Err(miss) => format!("{problem} Besides, {}", failures::unknown_name(&status, miss).text),
            }
        })
        .await
    }

    async fn of_output(&self, output: ToolOutput) -> (Result<JsonBuf, String>, CallOutcome) {
        let ToolOutput { result, target, arguments, follows_restart, .. } = output;
        let mut keys = calling::logged_keys(arguments.as_json().entries().map(|(key, _)| key));
        keys.retain(|key| target.tool.lacks_argument(key));
        let name = self.surface.engine().catalogue().full_name(&target);
        let likely_error = (!result.is_error && result.chars <= LONGEST_LIKELY_ERROR).then(|| text_of(&result));
        let likely_error =
            likely_error.filter(|text| reads_like_error(text)).map(|text| format!("{name} said: {text}"));
        let value = tasks::sized(result.as_json().byte_len(), move || {
            if result.is_error { Err(format!("{name} failed: {}", error_text(&result))) } else { Ok(result.value()) }
        });
        let value = value.await;
        let verdict = match (&value, &likely_error) {
            (Err(_), _) => Verdict::Failed,
            (Ok(_), Some(_)) => Verdict::LikelyFailed,
            (Ok(_), None) => Verdict::Succeeded,
        };
        (value, CallOutcome { verdict, target: Some(target), follows_restart, likely_error, unknown_arguments: keys })
    }

    async fn of_error(&self, error: CallError) -> (Result<JsonBuf, String>, CallOutcome) {
        let verdict = if error.may_have_run() { Verdict::Unknown } else { Verdict::NotSent };
        let outcome = CallOutcome::without_result(verdict, error.target.clone());
        let text = match failures::of_call(self.surface, error).await {
            Ok(reply) => reply.text,
            Err(_) => {
                "The server needs the user to open a link first. Call this tool once outside a script.".to_owned()
            }
        };
        (Err(text), outcome)
    }

    pub(super) async fn read(&self, id: u64, name: String) -> Answer {
        Answer { id, value: self.stored(&name).await, outcome: None }
    }

    async fn stored(&self, name: &str) -> Result<JsonBuf, String> {
        let id = SpillId::parse(name).ok_or("result() takes the id of a shortened result: sp_ and 12 hex digits.")?;
        let original = retrieval::open_original(self.surface.settings(), &id, &mut CallRow::default());
        let text = retrieval::read(original.map_err(|reply| reply.text)?).await.map_err(|reply| reply.text)?;
        Ok(tasks::sized(text.len(), move || value_of_text(&text)).await)
    }
}

pub(super) async fn wait(id: u64, ms: u64) -> Answer {
    tokio::time::sleep(Duration::from_millis(ms)).await;
    Answer { id, value: Ok(Json::NULL.to_buf()), outcome: None }
}

fn text_of(result: &ToolResult) -> String {
    result.texts().collect::<Vec<_>>().join("\n")
}

fn error_text(result: &ToolResult) -> String {
    if result.chars == 0 { result.value().into_string() } else { text_of(result) }
}

/// Some servers answer `Database error: …` and call that a success. A model would read it, and a script does not.
fn reads_like_error(text: &str) -> bool {
    let start = text::prefix(text.trim_start(), 40).to_lowercase();
    let label = start.split_once(':').map_or("", |(label, _)| label);
    ["error ", "failed "].iter().any(|word| start.starts_with(word))
        || ["error", "exception", "failed"].iter().any(|word| label.ends_with(word))
}
