//! Why a request has no result: the cause, whether anything ran, and what to do. No submitted value is repeated.

use super::Surface;
use super::reply::{LONG_SIGNATURE, Reply, SHORT_SIGNATURE, args_line, trouble};
use crate::arguments::{Problems, Unreadable};
use crate::backend::{CallError, Status};
use crate::call::Failure;
use crate::catalogue::names::{self, Miss};
use crate::catalogue::{Located, Tool};
use crate::policy::Breach;
use crate::schema::{example, signature};
use crate::text;
use crate::wire::message::Outcome;

pub(super) fn config(error: &str) -> Reply {
    Reply::error(
        format!("Tool Guardian has no servers to offer: {error}"),
        "tell the user this, so that they can correct it and restart the client.",
    )
}

pub(super) fn unreadable_envelope(unreadable: &Unreadable) -> Reply {
    let details = serde_json::json!({"error": "invalid_arguments", "upstream_invoked": false, "problems": [unreadable.to_string()]});
    let reply = Reply::error(format!("{unreadable}."), "make the call again with its arguments as one JSON object.");
    Reply { details: Some(details.into()), ..reply.not_sent() }
}

pub(super) fn refused(breach: &Breach) -> Reply {
    let text = format!("the policy rule {} refused this call, so nothing was sent: {}.", breach.rule, breach.reason);
    let may_pass_later = ["rate_limit", "tools.param_restrictions", "read-only"].contains(&breach.rule);
    Reply::error(
        text,
        if may_pass_later {
            "keep to the rule, or tell the user."
        } else {
            "tell the user; do not look for a way around the rule."
        },
    )
    .not_sent()
}

impl Surface {
    pub(super) fn no_tool_named(&self, server: Option<&str>) -> Reply {
        let catalogue = self.fleet.catalogue();
        let server = server.and_then(|name| names::find_server(&catalogue, name).ok());
        let field = if self.style() == super::Style::Compact { "tool_ref" } else { "tool" };
        Reply::error(
            format!("{field} is missing. {}", self.alternatives(&catalogue, server)),
            format!("make the call again with a tool's name in {field}."),
        )
    }

    pub(super) fn missing(&self, miss: Miss) -> Reply {
        let catalogue = self.fleet.catalogue();
        let (problem, near, server) = match miss {
            Miss::Server { near } => {
                let all = text::list_within(catalogue.servers.iter().map(|server| &server.name), 2_000);
                let guess = near.first().map(|name| format!(" Did you mean {name}?")).unwrap_or_default();
                return Reply::error(
                    format!("no server has that name.{guess} Servers: {all}."),
                    "ask again with one of these servers.",
                );
            }
            Miss::Ambiguous(candidates) => {
                let problem = format!("that name fits several tools: {}.", text::list_within(candidates, 2_000));
                return Reply::error(problem, "ask again with the server and the tool's exact name.");
            }
            Miss::Tool { server: Some(server), near } => {
                (format!("{} has no such tool.", catalogue.servers[server].name), near, Some(server))
            }
            Miss::Tool { server: None, near } => ("no known tool has that name.".to_owned(), near, None),
        };
        let mut lines = vec![problem];
        if near.is_empty() {
            lines.push(self.alternatives(&catalogue, server));
        } else {
            lines.push("Did you mean:".to_owned());
        }
        for (rank, name) in near.iter().enumerate() {
            lines.push(name.clone());
            lines.extend(
                names::find_tool(&catalogue, None, name)
                    .ok()
                    .filter(|_| rank == 0)
                    .map(|near| args_line(&near.tool, SHORT_SIGNATURE)),
            );
        }
        lines.extend(self.troubles(&catalogue, server));
        Reply::error(
            lines.join("\n"),
            "use call_tool with the exact name if one of these fits, or else search_capabilities.",
        )
    }

    pub(super) fn unavailable(&self, server: usize, status: &Status) -> Reply {
        let server = &self.fleet.catalogue().servers[server];
        let next_step = if status.is_failed() {
            "tell the user that this server is unavailable, and why."
        } else {
            "ask again in a moment."
        };
        Reply::error(trouble(&server.name, status, server.listing.is_some()).unwrap_or_default(), next_step)
    }

    /// The error is not to be worded at all.
    pub(super) fn failed(&self, target: &Located, failure: Failure) -> Result<Reply, Outcome> {
        let name = self.fleet.catalogue().full_name(target);
        Ok(match failure {
            Failure::Interim(outcome) => return Err(outcome),
            Failure::Unavailable(status) => self.unavailable(target.server, &status).not_sent(),
            Failure::Withdrawn => Reply::error(
                format!("{name} is no longer offered by its server."),
                "use search_capabilities to find another tool.",
            )
            .not_sent(),
            Failure::Unreadable(unreadable) => wrong_arguments(
                &name,
                &target.tool,
                &Problems { lines: vec![unreadable.to_string()], ..Problems::default() },
            ),
            Failure::Refused(breach) => refused(&breach),
            Failure::Invalid(problems) => wrong_arguments(&name, &target.tool, &problems),
            Failure::Looping => Reply::error(
                format!(
                    "{name} gave the same result to this same call 4 times in a row. If you mean to repeat \
                    it, ask again and it will run."
                ),
                "use the result that you have, try something else, or tell the user what blocks you.",
            )
            .not_sent(),
            Failure::Failed(error) => lost(&name, &error, &self.fleet.status(target.server)),
        })
    }
}

fn wrong_arguments(name: &str, tool: &Tool, problems: &Problems) -> Reply {
    let mut lines = vec![format!("the args do not fit {name}.")];
    lines.extend(problems.lines.iter().map(|problem| format!("- {problem}")));
    lines.extend((problems.omitted > 0).then(|| format!("- and {} more", problems.omitted)));
    lines.push(args_line(tool, LONG_SIGNATURE));
    let example = example::arguments(tool, &problems.keys);
    lines.extend(example.as_ref().map(|example| format!("  example: {example}")));
    // Some decoders can fill an open object with nothing but `{}`.
    let other_route =
        if problems.were_none_given { " If args keeps arriving empty, send it as a JSON string." } else { "" };
    let details = serde_json::json!({"error": "invalid_arguments", "upstream_invoked": false, "tool_ref": name, "problems": problems.lines,
"signature": signature::render(tool.schema(), LONG_SIGNATURE), "example": example});
    let reply = Reply::error(lines.join("\n"), format!("use call_tool again with corrected args.{other_route}"));
    Reply { details: Some(details.into()), ..reply.not_sent() }
}

fn lost(name: &str, error: &CallError, status: &Status) -> Reply {
    let (may_have_run, what) = match error {
        CallError::Ended { may_have_run, cause } => {
            (*may_have_run, format!("Its server stopped and is {}. {cause}", status.label()))
        }
        CallError::TimedOut { may_have_run, .. } | CallError::Lost { may_have_run, .. } => {
            (*may_have_run, error.to_string())
        }
        CallError::Unreadable(_) => (true, error.to_string()),
    };
    if may_have_run {
        Reply::error(
            format!("{name} gave no result, and may have run. {what}"),
            "check whether it took effect before you repeat it, or tell the user.",
        )
    } else {
        Reply::error(format!("{name} was never sent. {what}"), "make the call again, or tell the user.")
    }
}
