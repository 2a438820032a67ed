//! Words what a script did. Its output goes through the ladder, and the router's own lines follow that whole.

use std::collections::BTreeMap;

use tool_guardian_core::json::JsonBuf;
use tool_guardian_core::text;
use tool_guardian_engine::call::ToolResult;
use tool_guardian_engine::tasks;
use tool_guardian_script::protocol::Failure;

use super::Run;
use super::ledger::{Ledger, Verdict};
use crate::definitions::RouterTool;
use crate::reply::{self, SHORT_SIGNATURE};
use crate::returns::Returns;
use crate::shortening::Shortener;
use crate::{ModelResult, Style, Surface, calling};

/// The output stands under this server's name in the archive and in the ladder's settings.
const OWN_NAME: &str = "tool-guardian";
/// A longer cause is a tool's own output, and joins the script's.
const LONGEST_CAUSE: usize = 5_000;
const MOST_SHAPES: usize = 5;

pub(super) async fn of(surface: &Surface, Run { ending, log, ledger }: Run) -> ModelResult {
    let mut output = Vec::from_iter((!log.is_empty()).then(|| log.join("\n")));
    let calls = ledger.lines(&surface.engine().catalogue()).join("\n");
    let mut notes = restart_warnings(surface, &ledger);
    let has_failed = ending.is_err();
    match ending {
        Ok(done) => {
            output.extend(done.value.filter(|value| !value.is_empty()));
            if output.is_empty() {
                let made =
                    if calls.is_empty() { ", and made no call.".to_owned() } else { format!(". Its calls:\n{calls}") };
                notes.push(format!("The script returned and logged nothing{made}"));
            } else if ledger.outcomes().any(|outcome| outcome.verdict != Verdict::Succeeded) {
                notes.push(format!("NOTE: the script went on after a call failed. Its calls:\n{calls}"));
            }
            if done.late_calls > 0 {
                let late = text::counted(done.late_calls, "call");
                notes.push(format!("NOTE: it returned before {late} had ended, so an await may be missing."));
            }
        }
        Err(failure) => {
            output.extend(Some(failure.cause.clone()).filter(|cause| cause.chars().count() > LONGEST_CAUSE));
            let calls = if calls.is_empty() {
                "No call was sent.".to_owned()
            } else {
                format!("Its calls, counted in each line. No others were sent, and none is undone:\n{calls}")
            };
            notes.push([vec![failure_line(&failure), calls], shape_lines(surface, &ledger).await].concat().join("\n"));
        }
    }

    let mut result = shortened(surface, &output).await;
    if has_failed {
        result.mark_as_error();
    }
    for note in notes {
        result.push_text(&note);
    }
    let style = surface.style();
    if surface.settings().hints && has_failed && style != Style::Native {
        result.push_text(&reply::hint(
            "use run_script again with the script corrected, and leave out the changes that have been made.",
        ));
    } else if surface.settings().hints && style == Style::Router {
        result.push_text(&reply::hint(calling::next_step_after(&result)));
    }
    result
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

fn failure_line(Failure { line, cause }: &Failure) -> String {
    let cause = if cause.chars().count() > LONGEST_CAUSE { &*text::clip(cause, 200) } else { cause };
    match line {
        Some(line) => format!("The script failed at line {line}: {cause}"),
        None => format!("The script failed: {cause}"),
    }
}

/// Most scripts fail because the model has guessed what a result looks like.
async fn shape_lines(surface: &Surface, ledger: &Ledger) -> Vec<String> {
    let catalogue = surface.engine().catalogue();
    let answered = ledger.outcomes().filter(|outcome| outcome.verdict == Verdict::Succeeded);
    let tools: BTreeMap<_, _> = answered
        .filter_map(|outcome| outcome.target.as_ref())
        .map(|target| {
            (catalogue.full_name(target), (Returns::of_server(surface.engine(), target.server), target.tool.clone()))
        })
        .collect();
    tasks::blocking(move || {
        let lines = tools.iter().filter_map(|(name, (returns, tool))| {
            Some(format!("{name} returns: {}", returns.shape(tool, SHORT_SIGNATURE)?))
        });
        lines.take(MOST_SHAPES).collect()
    })
    .await
}

fn restart_warnings(surface: &Surface, ledger: &Ledger) -> Vec<String> {
    let catalogue = surface.engine().catalogue();
    let restarted =
        ledger.outcomes().filter(|outcome| outcome.follows_restart).filter_map(|outcome| outcome.target.as_ref());
    restarted.map(|target| calling::restart_warning(catalogue.server_name(target))).collect()
}
