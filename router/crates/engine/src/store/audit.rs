//! The audit trail: a JSON line for each decision on a call, with names and rules and never a value.

use std::path::PathBuf;
use std::sync::Mutex;

use serde::Serialize;
use tool_guardian_core::breach::Breach;

use super::files;
use super::rotating::{RotatingFile, Rotation};
use crate::diagnostics;
use crate::tasks::lock;

#[derive(Clone)]
pub enum AuditTarget {
    Stderr,
    File(PathBuf, Rotation),
}

#[derive(Debug, thiserror::Error)]
#[error("the audit file {} cannot be opened: {cause}. Correct audit.filePath", .path.display())]
pub struct UnusableAuditFile {
    path: PathBuf,
    cause: std::io::Error,
}

pub(crate) struct Audit {
    /// With no file, the rows go to standard error.
    file: Option<Mutex<RotatingFile>>,
}

#[derive(Serialize)]
struct Row<'a> {
    ts: &'a str,
    /// This is `allow`, `deny`, or `flag` for a call that was sent although a rule that only logs objected.
    decision: &'a str,
    server: &'a str,
    tool: &'a str,
    rule: Option<&'a str>,
    reason: Option<&'a str>,
}

impl AuditTarget {
    pub fn check(&self) -> Result<(), UnusableAuditFile> {
        if let Self::File(path, _) = self {
            files::open_for_append(path).map_err(|cause| UnusableAuditFile { path: path.clone(), cause })?;
        }
        Ok(())
    }
}

impl Audit {
    pub(crate) fn open(target: &AuditTarget) -> Self {
        let AuditTarget::File(path, rotation) = target else { return Self { file: None } };
        if let Err(error) = target.check() {
            diagnostics::error(format_args!("{error}; until then decisions go to standard error"));
            return Self { file: None };
        }
        Self { file: Some(Mutex::new(RotatingFile::new(path.clone(), *rotation))) }
    }

    pub(crate) fn record(&self, server: &str, tool: &str, breach: Option<&Breach>) {
        let decision = match breach {
            None => "allow",
            Some(breach) if breach.blocks => "deny",
            Some(_) => "flag",
        };
        let rule = breach.map(|breach| breach.rule.name());
        let reason = breach.map(|breach| breach.reason.as_str());
        let render = |ts: &str, line: &mut Vec<u8>| {
            serde_json::to_writer(line, &Row { ts, decision, server, tool, rule, reason })
        };
        match &self.file {
            Some(file) => lock(file).append(render),
            None => {
                let mut line = Vec::new();
                let _ = render(&diagnostics::timestamp(), &mut line);
                line.push(b'\n');
                diagnostics::write_to_stderr(line);
            }
        }
    }
}
