//! Named checks for any MCP router. `docs/conformance.md` is the manual.
//!
//! Each check starts the router afresh, in front of stub servers. The first stub is named `p`, and a second one `q`.
//! The tools that checks call on them, such as `echo`, `sleep` and `die`, are the stub's probes in the fixtures crate.

mod adapter;
mod arguments;
mod backends;
mod catalogue;
mod eras;
mod expect;
mod extensions;
mod http;
mod isolation;
mod keeping;
mod odd_servers;
mod processes;
mod protocol;
mod relay;
mod remote;
mod results;
mod router;
mod sources;
mod subject;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

pub use adapter::Adapter;
pub(crate) use http::HttpSetup;
pub(crate) use router::RunningRouter;
pub use subject::Subject;

const FAMILIES: [(&str, &[Check]); 14] = [
    ("protocol", protocol::CHECKS),
    ("results", results::CHECKS),
    ("catalogue", catalogue::CHECKS),
    ("arguments", arguments::CHECKS),
    ("relay", relay::CHECKS),
    ("backends", backends::CHECKS),
    ("isolation", isolation::CHECKS),
    ("processes", processes::CHECKS),
    ("keeping", keeping::CHECKS),
    ("eras", eras::CHECKS),
    ("extensions", extensions::CHECKS),
    ("remote", remote::CHECKS),
    ("odd-servers", odd_servers::CHECKS),
    ("http", http::CHECKS),
];
/// A check spends most of its time waiting, so several can run at once even on a small machine.
const PARALLEL_CHECKS: usize = 3;

struct Check {
    name: &'static str,
    level: Level,
    /// A link to a part of a specification, or to a public report of the fault.
    source: &'static str,
    /// What a router that passes does, in the words of the report.
    expected: &'static str,
    run: CheckFn,
}

/// Returns `Ok` if the router passes. The error's text is reported as what was seen instead.
type CheckFn = fn(&Subject) -> Result<()>;

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The specification says that every MCP server MUST do this.
    Required,
    /// The specification says SHOULD, or users of other proxies have missed it.
    Practice,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Verdict {
    #[serde(rename = "PASS")]
    Pass,
    #[serde(rename = "FAIL")]
    Fail,
    #[serde(rename = "n/a")]
    NotApplicable,
}

/// The outcome of one check.
#[derive(Deserialize, Serialize)]
pub struct Finding {
    /// The check's name, written as `family/check`.
    pub name: String,
    pub level: Level,
    pub source: String,
    pub verdict: Verdict,
    pub expected: String,
    /// What the router did instead, or why the check does not apply. This is `None` for a pass.
    pub seen: Option<String>,
}

/// A check returns this error, with the reason, if it does not apply to the router.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct NotApplicable(&'static str);

const fn required(name: &'static str, source: &'static str, expected: &'static str, run: CheckFn) -> Check {
    Check { name, level: Level::Required, source, expected, run }
}

const fn practice(name: &'static str, source: &'static str, expected: &'static str, run: CheckFn) -> Check {
    Check { name, level: Level::Practice, source, expected, run }
}

/// Runs the checks whose name contains one of `only`, or all checks if `only` is empty.
pub fn run(subject: &Subject, only: &[String]) -> Result<Vec<Finding>> {
    let checks = select_checks(only)?;
    // A command that cannot start is the user's mistake, and must not be reported as a router that fails every check.
    let initialized = subject.spawn_default()?.initialize(router::REVISION, &serde_json::json!({}));
    let server_info = initialized.map(|response| response.result()["serverInfo"].clone()).unwrap_or_default();
    let adapter = subject.adapters.iter().find(|adapter| adapter.is_for(&server_info));
    Ok(run_in_parallel(subject, adapter.or(subject.adapters.first()), &checks))
}

/// Returns each selected check with its full name.
fn select_checks(only: &[String]) -> Result<Vec<(String, &'static Check)>> {
    let mut checks = Vec::new();
    for (family, members) in FAMILIES {
        for check in members {
            checks.push((format!("{family}/{}", check.name), check));
        }
    }
    for part in only {
        let is_known = checks.iter().any(|(name, _)| name.contains(part));
        ensure!(is_known, "no check has {part} in its name; try a family, such as protocol");
    }
    if !only.is_empty() {
        checks.retain(|(name, _)| only.iter().any(|part| name.contains(part)));
    }
    Ok(checks)
}

/// Returns the findings in the order of `checks`.
fn run_in_parallel(subject: &Subject, adapter: Option<&Adapter>, checks: &[(String, &Check)]) -> Vec<Finding> {
    let next_index = AtomicUsize::new(0);
    let findings = Mutex::new(Vec::new());
    let run_remaining_checks = || {
        loop {
            let index = next_index.fetch_add(1, Ordering::Relaxed);
            let Some((name, check)) = checks.get(index) else { break };
            let finding = match adapter.and_then(|adapter| adapter.reason_to_skip(name)) {
                Some(reason) => check.finding(name, Verdict::NotApplicable, Some(reason.to_owned())),
                None => check.judge(name, subject),
            };
            findings.lock().unwrap_or_else(PoisonError::into_inner).push((index, finding));
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..PARALLEL_CHECKS {
            scope.spawn(run_remaining_checks);
        }
    });
    let mut findings = findings.into_inner().unwrap_or_default();
    findings.sort_by_key(|(index, _)| *index);
    findings.into_iter().map(|(_, finding)| finding).collect()
}

impl Check {
    fn judge(&self, name: &str, subject: &Subject) -> Finding {
        let error = (self.run)(subject).err();
        let verdict = match &error {
            None => Verdict::Pass,
            Some(error) if error.is::<NotApplicable>() => Verdict::NotApplicable,
            Some(_) => Verdict::Fail,
        };
        self.finding(name, verdict, error.as_ref().map(as_short_line))
    }

    fn finding(&self, name: &str, verdict: Verdict, seen: Option<String>) -> Finding {
        Finding {
            name: name.to_owned(),
            level: self.level,
            source: self.source.to_owned(),
            verdict,
            expected: self.expected.to_owned(),
            seen,
        }
    }
}

fn as_short_line(error: &anyhow::Error) -> String {
    format!("{error:#}").replace(char::is_control, " ").chars().take(300).collect()
}

impl Verdict {
    pub fn label(self) -> &'static str {
        match self {
            Self::Pass => "PASS",
            Self::Fail => "FAIL",
            Self::NotApplicable => "n/a",
        }
    }
}

impl Level {
    pub fn label(self) -> &'static str {
        match self {
            Self::Required => "required",
            Self::Practice => "good practice",
        }
    }

    /// Returns how many of this level's checks passed among those that apply, such as `12 of 14`.
    pub fn tally(self, findings: &[Finding]) -> String {
        let count =
            |verdict| findings.iter().filter(|finding| finding.level == self && finding.verdict == verdict).count();
        format!("{} of {}", count(Verdict::Pass), count(Verdict::Pass) + count(Verdict::Fail))
    }
}

/// Formats the findings for a terminal: a line for each check, the details of each failure, and the totals.
pub fn table(findings: &[Finding]) -> String {
    let mut text = String::new();
    for Finding { name, level, source, verdict, expected, seen } in findings {
        text += &format!("{:<5} {name:<40} {:<14} {source}\n", verdict.label(), level.label());
        match (verdict, seen) {
            (Verdict::Fail, Some(seen)) => text += &format!("      expected: {expected}\n      seen:     {seen}\n"),
            (_, Some(reason)) => text += &format!("      not applicable: {reason}\n"),
            (_, None) => {}
        }
    }
    let required = Level::Required.tally(findings);
    let practice = Level::Practice.tally(findings);
    text + &format!("\nPassed: {required} that the specification requires, {practice} of good practice.")
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_check_cites_a_link() {
        for (name, check) in super::select_checks(&[]).unwrap() {
            assert!(check.source.starts_with("https://"), "{name}");
        }
    }

    #[test]
    fn each_peer_has_an_adapter_that_skips_some_checks_and_cites_why() {
        let adapters = super::Adapter::candidates(None).unwrap();
        for (name, version) in [("tool-guardian", "0.8.1"), ("mcp-compressor", "0.38.2")] {
            let server_info = serde_json::json!({"name": name, "version": version});
            let adapter = adapters.iter().find(|adapter| adapter.is_for(&server_info)).unwrap();
            assert!(adapter.reason_to_skip("eras/old-client-new-server").unwrap().contains("https://"), "{name}");
            assert_eq!(adapter.reason_to_skip("results/image"), None);
        }
    }
}
