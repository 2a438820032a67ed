//! The audit trail: a JSON line for each decision on a call, with names and rules and never a value.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;

use serde::Serialize;

use super::files;
use super::rotating::{Rotation, Writer};
use crate::diagnostics;
use crate::tasks::lock;

#[derive(Clone)]
pub(crate) enum AuditTarget {
    Stderr,
    File(PathBuf, Rotation),
}

/// `None` writes to standard error.
pub(crate) struct Audit(Option<Mutex<Writer>>);

#[derive(Serialize)]
struct Row<'a> {
    ts: &'a str,
    /// `allow`, `deny`, or `flag` for a call that was sent although a rule that only logs objected.
    decision: &'a str,
    server: &'a str,
    tool: &'a str,
    rule: Option<&'a str>,
    reason: Option<&'a str>,
}

impl Audit {
    /// The error is a sentence for the user.
    pub(crate) fn check(target: &AuditTarget) -> Result<(), String> {
        let AuditTarget::File(path, _) = target else { return Ok(()) };
        let unusable =
            |error| format!("the audit file {} cannot be opened: {error}. Correct audit.filePath", path.display());
        files::open_for_append(path).map(drop).map_err(unusable)
    }

    pub(crate) fn open(target: &AuditTarget) -> Self {
        match (target, Self::check(target)) {
            (AuditTarget::File(path, rotation), Ok(())) => Self(Some(Mutex::new(Writer::new(path.clone(), *rotation)))),
            (_, Ok(())) => Self(None),
            (_, Err(cause)) => {
                diagnostics::note(format_args!("error: {cause}; until then decisions go to standard error"));
                Self(None)
            }
        }
    }

    /// `objection` is a rule and its reason.
    pub(crate) fn record(&self, server: &str, tool: &str, decision: &str, objection: Option<(&str, &str)>) {
        let (rule, reason) = objection.unzip();
        let render = |ts: &str, line: &mut Vec<u8>| {
            serde_json::to_writer(line, &Row { ts, decision, server, tool, rule, reason })
        };
        match &self.0 {
            Some(writer) => lock(writer).append(render),
            None => {
                let mut line = Vec::new();
                let _ = render(&diagnostics::timestamp(), &mut line);
                let _ = std::io::stderr().write_all(&[&line, &b"\n"[..]].concat());
            }
        }
    }
}
