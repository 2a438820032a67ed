//! Named checks for any MCP router. `docs/conformance.md` is the manual.

mod adapter;
mod backends;
mod catalogue;
mod eras;
mod http;
mod keeping;
mod processes;
mod protocol;
mod relay;
mod remote;
mod results;
pub(crate) mod rig;

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

pub use adapter::Adapter;
pub(crate) use http::Web;
pub use rig::Subject;

const FAMILIES: [(&str, &[Check]); 10] = [
    ("protocol", protocol::CHECKS),
    ("results", results::CHECKS),
    ("catalogue", catalogue::CHECKS),
    ("relay", relay::CHECKS),
    ("backends", backends::CHECKS),
    ("processes", processes::CHECKS),
    ("keeping", keeping::CHECKS),
    ("eras", eras::CHECKS),
    ("remote", remote::CHECKS),
    ("http", http::CHECKS),
];
/// Most of a check is waiting.
const AT_ONCE: usize = 3;

struct Check {
    name: &'static str,
    level: Level,
    source: &'static str,
    expected: &'static str,
    /// The error is what was seen.
    run: fn(&Subject) -> Result<()>,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// A MUST for any MCP server.
    Required,
    /// A SHOULD, or what users of other proxies have missed.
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

#[derive(Deserialize, Serialize)]
pub struct Finding {
    /// `family/check`.
    pub name: String,
    pub level: Level,
    pub source: String,
    pub verdict: Verdict,
    pub expected: String,
    /// Or why the check does not apply.
    pub seen: Option<String>,
}

/// The error with which a check says so.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct NotApplicable(&'static str);

type Run = fn(&Subject) -> Result<()>;

const fn required(name: &'static str, source: &'static str, expected: &'static str, run: Run) -> Check {
    Check { name, level: Level::Required, source, expected, run }
}

const fn practice(name: &'static str, source: &'static str, expected: &'static str, run: Run) -> Check {
    Check { name, level: Level::Practice, source, expected, run }
}

/// The checks whose name holds one of `only`, or all.
pub fn run(subject: &Subject, only: &[String]) -> Result<Vec<Finding>> {
    let all = FAMILIES
        .iter()
        .flat_map(|(family, checks)| checks.iter().map(move |check| (format!("{family}/{}", check.name), check)));
    for part in only {
        ensure!(
            all.clone().any(|(name, _)| name.contains(part)),
            "no check has {part} in its name; try a family, such as protocol"
        );
    }
    let chosen: Vec<_> =
        all.filter(|(name, _)| only.is_empty() || only.iter().any(|part| name.contains(part))).collect();
    // A command that cannot start is a mistake of the user's, not a finding.
    drop(subject.spawn(&[("p", serde_json::json!({}))])?);

    let (next, findings) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for number in numbers.take_while(|number| *number < chosen.len()) {
                    let finding = chosen[number].1.judge(&chosen[number].0, subject);
                    findings.lock().unwrap_or_else(std::sync::PoisonError::into_inner).push((number, finding));
                }
            });
        }
    });
    let mut findings = findings.into_inner().unwrap_or_default();
    findings.sort_by_key(|(number, _)| *number);
    Ok(findings.into_iter().map(|(_, finding)| finding).collect())
}

impl Check {
    fn judge(&self, name: &str, subject: &Subject) -> Finding {
        let error = (self.run)(subject).err();
        let verdict = match &error {
            None => Verdict::Pass,
            Some(error) if error.is::<NotApplicable>() => Verdict::NotApplicable,
            Some(_) => Verdict::Fail,
        };
        let seen = error.map(|error| format!("{error:#}").replace(char::is_control, " ").chars().take(300).collect());
        let (source, expected) = (self.source.to_owned(), self.expected.to_owned());
        Finding { name: name.to_owned(), level: self.level, source, verdict, expected, seen }
    }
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
        if self == Self::Required { "required" } else { "good practice" }
    }

    /// Such as `12 of 14`, among those that apply.
    pub fn tally(self, findings: &[Finding]) -> String {
        let count =
            |verdict| findings.iter().filter(|finding| finding.level == self && finding.verdict == verdict).count();
        format!("{} of {}", count(Verdict::Pass), count(Verdict::Pass) + count(Verdict::Fail))
    }
}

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
    let [required, practice] = [Level::Required, Level::Practice].map(|level| level.tally(findings));
    text + &format!("\nPassed: {required} that the specification requires, {practice} of good practice.")
}
