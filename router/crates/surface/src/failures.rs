//! Says why a request has no result: the cause, whether anything ran, and what to do. No submitted value is repeated.

use serde_json::json;
use tool_guardian_core::arguments::{Problems, Unreadable};
use tool_guardian_core::breach::{Breach, Rule};
use tool_guardian_core::catalogue::names::{self, Miss};
use tool_guardian_core::catalogue::{Catalogue, Tool};
use tool_guardian_core::schema::{example, signature};
use tool_guardian_core::{limits, text};
use tool_guardian_engine::backend::SendError;
use tool_guardian_engine::call::{CallError, CallErrorKind, REFUSED_AFTER_REPEATS};
use tool_guardian_engine::config::ConfigError;
use tool_guardian_engine::status::{ServerStatus, Status};
use tool_guardian_engine::tasks;

use crate::calling::ForClient;
use crate::reply::{self, LONG_SIGNATURE, Reply, SHORT_SIGNATURE};
use crate::{Style, Surface};

/// A reply with a signature or an example is made on another thread, since a schema can make that much work.
pub(crate) async fn of_call(surface: &Surface, error: CallError) -> Result<Reply, ForClient> {
    use CallErrorKind::{DisputedArguments, InvalidArguments, UnknownName, UnreadableArguments};
    let (status, style) = (surface.engine().status(), surface.style());
    match (&*error.kind, error.target.as_ref().map(|target| target.server)) {
        (InvalidArguments(_) | DisputedArguments(_) | UnreadableArguments(_), Some(server)) => {
            surface.engine().servers().work_for(server, move || explain(status, style, error)).await
        }
        (UnknownName(_), _) => tasks::blocking(move || explain(status, style, error)).await,
        _ => explain(status, style, error),
    }
}

fn explain(mut status: Status, style: Style, error: CallError) -> Result<Reply, ForClient> {
    let name = error.target.as_ref().map(|target| status.catalogue.full_name(target)).unwrap_or_default();
    let reply = match (*error.kind, error.target) {
        (CallErrorKind::ForClient(outcome), _) => return Err(ForClient(outcome)),
        (CallErrorKind::NoToolNamed { server }, _) => no_tool_named(&status.catalogue, server.as_deref(), style),
        (CallErrorKind::UnknownName(miss), _) => unknown_name(&status, miss).not_sent(),
        (CallErrorKind::Unavailable { server, state }, _) => {
            status.servers[server].state = state;
            unavailable(&status.servers[server]).not_sent()
        }
        (CallErrorKind::Withdrawn, _) => {
            let problem = format!("{name} is no longer offered by its server.");
            Reply::error(problem, "use search_capabilities to find another tool.").not_sent()
        }
        (CallErrorKind::UnreadableArguments(unreadable), Some(target)) => {
            let problems = Problems { lines: vec![unreadable.to_string()], ..Problems::default() };
            wrong_arguments(&name, &target.tool, &problems)
        }
        (kind @ CallErrorKind::ResultNotPassed(_), _) => {
            Reply::error(kind.to_string(), "make the call again with that corrected.").not_sent()
        }
        (CallErrorKind::InvalidArguments(problems), Some(target)) => wrong_arguments(&name, &target.tool, &problems),
        (CallErrorKind::DisputedArguments(problems), Some(target)) => {
            disputed_arguments(&name, &target.tool, &problems)
        }
        (CallErrorKind::ServerBusy { server }, _) => {
            busy(limits::CALLS_PER_SERVER, &format!(" to {}", status.servers[server].name))
        }
        (CallErrorKind::Refused(breach), _) => refused(&breach),
        (CallErrorKind::Looping, _) => looping(&name),
        (CallErrorKind::NoReply(error), Some(target)) => no_reply(&name, &error, &status.servers[target.server]),
        // The engine gives these kinds only with a target.
        (other, None) => Reply::error(format!("{other}."), "tell the user this."),
    };
    Ok(reply)
}

pub fn config(error: &ConfigError) -> Reply {
    Reply::error(
        format!("Tool Guardian has no servers to offer: {error}"),
        "tell the user this, so that they can correct it and restart the client.",
    )
}

pub(crate) fn unreadable_envelope(unreadable: &Unreadable) -> Reply {
    let details =
        json!({"error": "invalid_arguments", "upstream_invoked": false, "problems": [unreadable.to_string()]});
    let reply = Reply::error(format!("{unreadable}."), "make the call again with its arguments as one JSON object.");
    Reply { details: Some(details.into()), ..reply.not_sent() }
}

pub(crate) fn no_tool_named(catalogue: &Catalogue, server: Option<&str>, style: Style) -> Reply {
    let server = server.and_then(|name| names::find_server(catalogue, name).ok());
    let field = if style == Style::Compact { "tool_ref" } else { "tool" };
    Reply::error(
        format!("{field} is missing. {}", reply::alternatives(catalogue, server)),
        format!("make the call again with a tool's name in {field}."),
    )
}

pub(crate) fn unknown_name(status: &Status, miss: Miss) -> Reply {
    match miss {
        Miss::Server { near } => {
            let all = text::list_within(status.servers.iter().map(|server| &server.name), 2_000);
            let guess = near.first().map(|name| format!(" Did you mean {name}?")).unwrap_or_default();
            Reply::error(
                format!("no server has that name.{guess} Servers: {all}."),
                "make the call again now, with one of these servers.",
            )
        }
        Miss::Ambiguous(candidates) => {
            let problem = format!("that name fits several tools: {}.", text::list_within(candidates, 2_000));
            Reply::error(problem, "make the call again now, with the server and the tool's exact name.")
        }
        Miss::Tool { server, near } => unknown_tool(status, server, &near),
    }
}

fn unknown_tool(status: &Status, server: Option<usize>, near: &[String]) -> Reply {
    let mut lines = vec![match server {
        Some(server) => format!("{} has no such tool.", status.servers[server].name),
        None => "no known tool has that name.".to_owned(),
    }];
    if let Some((nearest, others)) = near.split_first() {
        lines.extend(["Did you mean:".to_owned(), nearest.clone()]);
        if let Ok(located) = names::find_tool(&status.catalogue, None, nearest) {
            lines.push(reply::args_line(&located.tool, SHORT_SIGNATURE));
        }
        lines.extend_from_slice(others);
    } else {
        lines.push(reply::alternatives(&status.catalogue, server));
    }
    lines.extend(reply::server_warnings(status, server));
    Reply::error(
        lines.join("\n"),
        "use call_tool with the exact name if one of these fits, or else search_capabilities.",
    )
}

pub(crate) fn unavailable(server: &ServerStatus) -> Reply {
    let next_step = if server.state.is_failed() {
        "tell the user that this server is unavailable, and why."
    } else {
        "ask again in a moment."
    };
    Reply::error(reply::server_warning(server).unwrap_or_default(), next_step)
}

/// `whose` is empty, or words such as ` to github`.
pub(crate) fn busy(limit: usize, whose: &str) -> Reply {
    let problem = format!("{limit} calls{whose} are already in flight, which is the limit.");
    Reply::error(problem, "wait for some of them to finish, then make this call again.").not_sent()
}

fn refused(Breach { rule, reason, .. }: &Breach) -> Reply {
    if *rule == Rule::AppOnly {
        return Reply::error(format!("{reason}, and a model may not call it."), "use another tool, or tell the user.")
            .not_sent();
    }
    let next_step = match rule {
        Rule::RateLimit | Rule::ParamRestrictions | Rule::FixedArgs | Rule::ReadOnly => {
            "keep to the rule, or tell the user."
        }
        _ => "tell the user; do not look for a way around the rule.",
    };
    Reply::error(format!("the policy rule {rule} refused this call, so nothing was sent: {reason}."), next_step)
        .not_sent()
}

fn looping(name: &str) -> Reply {
    let problem = format!(
        "{name} gave the same result to this same call {REFUSED_AFTER_REPEATS} times in a row. If you mean to repeat \
         it, ask again and it will run."
    );
    Reply::error(problem, "make the same call again if you mean to repeat it; else use the result that you have.")
        .not_sent()
}

/// The promise is part of the text, because `native` mode has no hints.
fn disputed_arguments(name: &str, tool: &Tool, problems: &Problems) -> Reply {
    let mut reply = wrong_arguments(name, tool, problems);
    reply.text += "\nThe server may accept these args all the same. Sending the call again unchanged will pass it on.";
    reply.next_step = "use call_tool again, with corrected args or with the same ones if they are right.".to_owned();
    reply
}

fn wrong_arguments(name: &str, tool: &Tool, problems: &Problems) -> Reply {
    let mut lines = vec![format!("the args do not fit {name}.")];
    lines.extend(problems.lines.iter().map(|problem| format!("- {problem}")));
    if problems.omitted > 0 {
        lines.push(format!("- and {} more", problems.omitted));
    }
    lines.push(reply::args_line(tool, LONG_SIGNATURE));
    let example = example::arguments(tool, &problems.keys);
    if let Some(example) = &example {
        lines.push(format!("  example: {example}"));
    }
    // Some constrained decoders can fill an open object with nothing but `{}`.
    let other_way =
        if problems.were_none_given { " If args keeps arriving empty, send it as a JSON string." } else { "" };
    let details = json!({
        "error": "invalid_arguments",
        "upstream_invoked": false,
        "tool_ref": name,
        "problems": problems.lines,
        "signature": signature::render(tool.schema(), LONG_SIGNATURE),
        "example": example,
    });
    let reply = Reply::error(lines.join("\n"), format!("use call_tool again with corrected args.{other_way}"));
    Reply { details: Some(details.into()), ..reply.not_sent() }
}

fn no_reply(name: &str, error: &SendError, server: &ServerStatus) -> Reply {
    let cause = match error {
        SendError::ServerStopped(cause) => format!("Its server stopped and is {}. {cause}", server.state.label()),
        SendError::RequestFailed(cause) => cause.to_string(),
    };
    if error.cause().may_have_run {
        Reply::error(
            format!("{name} gave no result, and may have run. {cause}"),
            "check whether it took effect before you repeat it, or tell the user.",
        )
    } else {
        Reply::error(format!("{name} was never sent. {cause}"), "make the call again, or tell the user.")
    }
}
