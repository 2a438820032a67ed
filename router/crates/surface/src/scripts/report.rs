//! Words what a script did. Its output goes through the ladder, and the router's own lines follow that whole.

use std::collections::{BTreeMap, BTreeSet};

use tool_guardian_core::catalogue::{Catalogue, Located};
use tool_guardian_core::json::JsonBuf;
use tool_guardian_core::text;
use tool_guardian_engine::call::ToolResult;
use tool_guardian_engine::tasks;
use tool_guardian_script::protocol::{Done, Failure};

use super::Run;
use super::call_list::{CallList, Verdict};
use crate::definitions::RouterTool;
use crate::reply::{self, SHORT_SIGNATURE};
use crate::returns::Returns;
use crate::shortening::Shortener;
use crate::{ModelResult, Style, Surface, presenting};

/// The output stands under this server's name in the archive and in the ladder's settings.
const OWN_NAME: &str = "tool-guardian";
const MOST_TOOLS: usize = 5;

/// What follows a script's output.
#[derive(Default)]
struct Notes {
    texts: Vec<String>,
    /// This replaces the usual hint.
    next_step: Option<&'static str>,
}

pub(super) async fn of(surface: &Surface, Run { ending, log, call_list }: Run) -> ModelResult {
    let mut output = Vec::from_iter((!log.is_empty()).then(|| log.join("\n")));
    let notes = match &ending {
        Ok(done) => notes_on_success(surface, done, &call_list, !log.is_empty()).await,
        Err(failure) => notes_on_failure(surface, failure, &call_list).await,
    };
    let has_failed = ending.is_err();
    output.extend(match ending {
        Ok(done) => done.value.filter(|value| !value.is_empty()),
        Err(failure) => Some(failure.cause).filter(|cause| is_long(cause)),
    });
    let mut result = shortened(surface, &output).await;
    if has_failed {
        result.mark_as_error();
    }
    for text in restart_warnings(surface, &call_list).iter().chain(&notes.texts) {
        result.push_text(text);
    }
    let next_step = match surface.style() {
        Style::Router => Some(notes.next_step.unwrap_or(presenting::next_step_after(&result))),
        Style::Compact => notes.next_step.filter(|_| has_failed),
        Style::Native => None,
    };
    if let Some(next_step) = next_step.filter(|_| surface.settings().hints) {
        result.push_text(&reply::hint(next_step));
    }
    result
}

async fn notes_on_success(surface: &Surface, done: &Done, call_list: &CallList, has_logged: bool) -> Notes {
    let mut notes = Notes::default();
    let catalogue = surface.engine().catalogue();
    if done.value.as_deref().is_none_or(str::is_empty) && !has_logged {
        let made = if call_list.is_empty() { ", and made no call" } else { "" };
        notes.texts.push(format!("The script returned and logged nothing{made}."));
    }
    // A script may catch its own failure and only log it, so the calls are always named.
    if call_list.outcomes().any(|outcome| outcome.verdict != Verdict::Succeeded) {
        let calls = call_list.lines(&catalogue).join("\n");
        notes.texts.push(format!(
            "WARNING: the script went on after a call failed. Its calls:\n{calls}{}",
            likely_error(call_list)
        ));
    } else if !call_list.is_empty() {
        notes.texts.push(format!("[Calls that ran: {}]", call_list.counts(&catalogue)));
    }
    if done.late_calls > 0 {
        let late = text::counted(done.late_calls, "call");
        notes.texts.push(format!("NOTE: it returned before {late} had ended, so its output does not count them."));
    }
    let doubts = doubts(done, call_list, &catalogue);
    if doubts.is_empty() {
        return notes;
    }
    notes.texts.push(doubts.join("\n") + &tools_used(surface, call_list).await);
    notes.next_step = Some(
        "if the script fits these tools, answer the user; else use run_script now with the right arguments and fields, and repeat no change.",
    );
    notes
}

/// Returns the signs that a script which ended well has guessed at its tools, and so may give a wrong answer.
fn doubts(done: &Done, call_list: &CallList, catalogue: &Catalogue) -> Vec<String> {
    let list = |names: &[String]| text::list_within(names.iter().map(|name| text::one_line(name)), 200);
    let ignored = call_list.outcomes().filter(|outcome| !outcome.unknown_arguments.is_empty()).filter_map(|outcome| {
        let (name, keys) = (catalogue.full_name(outcome.target.as_ref()?), list(&outcome.unknown_arguments));
        Some(format!("WARNING: {name} has no argument {keys}, and has probably ignored it."))
    });
    let mut doubts: Vec<_> = ignored.collect::<BTreeSet<_>>().into_iter().take(MOST_TOOLS).collect();
    // A list or a text that was taken for an object gives one of these, and has no fields that could be watched.
    let is_blank = done.value.as_deref().is_some_and(|value| ["", "0", "[]", "{}", "null", "NaN"].contains(&value));
    if !done.missing_fields.is_empty() {
        doubts
            .push(format!("NOTE: the script read fields that its data does not have: {}.", list(&done.missing_fields)));
    } else if is_blank && !call_list.is_empty() {
        doubts.push("NOTE: that is empty, which may mean that the script does not fit its data.".to_owned());
    }
    doubts
}

async fn notes_on_failure(surface: &Surface, Failure { line, cause }: &Failure, call_list: &CallList) -> Notes {
    let place = line.map(|line| format!(" at line {line}")).unwrap_or_default();
    let cause = if is_long(cause) { &*text::clip(cause, 200) } else { cause };
    let calls = call_list.lines(&surface.engine().catalogue()).join("\n");
    let (calls, next_step) = if call_list.is_empty() {
        ("No call was sent.".to_owned(), "use run_script now with the script corrected.")
    } else {
        (
            format!(
                "Its calls, counted in each line. No others were sent, and none is undone:\n{calls}{}",
                likely_error(call_list)
            ),
            "use run_script now with the script corrected, and repeat no change that has been made.",
        )
    };
    let text = format!("The script failed{place}: {cause}\n{calls}{}", tools_used(surface, call_list).await);
    Notes { texts: vec![text], next_step: Some(next_step) }
}

/// Returns the first result that reads like an error, after a line break.
fn likely_error(call_list: &CallList) -> String {
    let first = call_list.outcomes().find_map(|outcome| outcome.likely_error.as_ref());
    first.map(|said| format!("\n{said}")).unwrap_or_default()
}

/// A long cause is a tool's own output, and so goes through the ladder with the script's.
fn is_long(cause: &str) -> bool {
    cause.chars().count() > 5_000
}

async fn shortened(surface: &Surface, texts: &[String]) -> ModelResult {
    let mut result = ToolResult::of_json(JsonBuf::empty_object());
    for text in texts {
        result.push_text(text);
    }
    let (name, archive) = (RouterTool::Script.name(), &surface.settings().archive);
    match Shortener::for_result(&result, OWN_NAME, name, surface.ladder(), archive, surface.style()) {
        Some(shortener) => shortener.shorten(result, JsonBuf::empty_object()).await,
        None => result.into(),
    }
}

/// Most scripts go wrong because the model has guessed what a tool takes or returns. Each line starts with a line break.
async fn tools_used(surface: &Surface, call_list: &CallList) -> String {
    let catalogue = surface.engine().catalogue();
    let answered = call_list.outcomes().filter(|outcome| outcome.verdict == Verdict::Succeeded);
    let entry = |target: &Located| {
        (catalogue.full_name(target), (Returns::of_server(surface.engine(), target.server), target.tool.clone()))
    };
    let tools: BTreeMap<_, _> = answered.filter_map(|outcome| outcome.target.as_ref()).map(entry).collect();
    tasks::blocking(move || {
        let entries = tools.into_iter().take(MOST_TOOLS);
        entries
            .map(|(name, (returns, tool))| {
                format!("\n{name}\n{}", returns.args_and_returns_lines(&tool, SHORT_SIGNATURE))
            })
            .collect()
    })
    .await
}

fn restart_warnings(surface: &Surface, call_list: &CallList) -> Vec<String> {
    let catalogue = surface.engine().catalogue();
    let restarted =
        call_list.outcomes().filter(|outcome| outcome.follows_restart).filter_map(|outcome| outcome.target.as_ref());
    restarted.map(|target| presenting::restart_warning(catalogue.server_name(target))).collect()
}
