//! `run_script`: starts a script, makes the calls that it asks for, and shows the model what came of it.

mod call_list;
mod report;
mod requester;
mod requests;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::{Instant, sleep_until, timeout};
use tool_guardian_core::arguments;
use tool_guardian_core::json::Json;
use tool_guardian_engine::clients::Requester;
use tool_guardian_engine::script_process::{ProcessError, ScriptProcess};
use tool_guardian_script::LIMITS;
use tool_guardian_script::protocol::{Done, Failure, Message};

use crate::reply::Reply;
use crate::{ClientState, ModelResult, Surface};
use call_list::CallList;
use requester::ScriptRequester;
use requests::{Answer, Requests};

const LONGEST_RUN: Duration = Duration::from_secs(600);
/// When a script fails, its calls that are under way get this long, so that the reply can say what became of them.
const WAIT_FOR_LAST_CALLS: Duration = Duration::from_secs(3);
const MOST_LOGGED_BYTES: usize = 3 * LIMITS.output_chars;

/// All that a script did.
struct Run {
    ending: Result<Done, Failure>,
    log: Vec<String>,
    call_list: CallList,
}

/// Dropping the future kills the script and cancels its calls.
pub(crate) async fn run_script(
    surface: &Surface,
    arguments: Json<'_>,
    must_be_read_only: bool,
    client: &ClientState,
    requester: Arc<dyn Requester>,
) -> ModelResult {
    let given = arguments::repaired_for_own_tool(arguments, &["code"]);
    let code = ["code", "script"].iter().find_map(|key| given.as_json().get(key)?.string());
    let Some(code) = code.filter(|code| !code.trim().is_empty()) else {
        return surface
            .deliver(Reply::error("code is missing.", "use run_script with JavaScript as the text of code."));
    };
    client.note_call();
    let requests = Requests { surface, client, requester: ScriptRequester::new(requester), must_be_read_only };
    let run = match ScriptProcess::start(&code) {
        Ok(process) => Exchange::new(process, &requests).run().await,
        Err(error) => Run { ending: Err(stopped_by(&error)), log: Vec::new(), call_list: CallList::default() },
    };
    report::of(surface, run).await
}

fn stopped_by(error: &ProcessError) -> Failure {
    Failure { line: None, cause: error.to_string() }
}

/// The messages to and from one script's process.
struct Exchange<'a> {
    process: ScriptProcess,
    requests: &'a Requests<'a>,
    under_way: FuturesUnordered<BoxFuture<'a, Answer>>,
    log: Vec<String>,
    call_list: CallList,
}

impl<'a> Exchange<'a> {
    fn new(process: ScriptProcess, requests: &'a Requests<'a>) -> Self {
        Self { process, requests, under_way: FuturesUnordered::new(), log: Vec::new(), call_list: CallList::default() }
    }

    async fn run(mut self) -> Run {
        let ending = self.until_the_end().await;
        let Self { process, mut under_way, log, mut call_list, .. } = self;
        drop(process);
        let last_calls = async {
            while call_list.has_open_calls()
                && let Some(mut answer) = under_way.next().await
            {
                call_list.close(&mut answer);
            }
        };
        let _ = timeout(WAIT_FOR_LAST_CALLS, last_calls).await;
        Run { ending, log, call_list }
    }

    async fn until_the_end(&mut self) -> Result<Done, Failure> {
        let deadline = Instant::now() + LONGEST_RUN;
        let mut logged = 0;
        loop {
            let line = tokio::select! {
                biased;
                () = sleep_until(deadline) => {
                    let cause = format!("it ran for {} s, which is the limit.", LONGEST_RUN.as_secs());
                    return Err(Failure { line: self.call_list.line_of_open_call(), cause });
                }
                Some(answer) = self.under_way.next() => {
                    self.pass_on(answer);
                    continue;
                }
                line = self.process.next_line() => line.map_err(|error| stopped_by(&error))?,
            };
            match line.parse().await.map_err(|error| stopped_by(&error))? {
                Message::Call(call) => {
                    self.call_list.open(&call);
                    self.under_way.push(Box::pin(self.requests.call(call)));
                }
                Message::Read { id, name } => self.under_way.push(Box::pin(self.requests.read(id, name))),
                Message::Wait { id, ms } => self.under_way.push(Box::pin(requests::wait(id, ms))),
                Message::Log(text) => {
                    logged += text.len() + 1;
                    self.log.push(text);
                }
                Message::Done(done) => return Ok(done),
                Message::Failed(failure) => return Err(failure),
            }
            // The process keeps to the limits itself, unless the script has changed the built-ins that it counts with.
            if self.call_list.len() > LIMITS.calls
                || self.under_way.len() > 3 * LIMITS.calls
                || logged > MOST_LOGGED_BYTES
            {
                return Err(stopped_by(&ProcessError::Stopped));
            }
        }
    }

    fn pass_on(&mut self, mut answer: Answer) {
        self.call_list.close(&mut answer);
        self.requests.requester.report_progress(None);
        self.process.answer(answer.id, answer.value.as_ref().map(|value| value.as_json()).map_err(String::as_str));
    }
}
