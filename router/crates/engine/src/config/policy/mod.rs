//! Reads the policy blocks of the config. Any mistake in them is an error, never a rule that is silently off.

mod blocks;
mod entries;
pub(super) mod guard_keys;

use std::path::PathBuf;
use std::time::Duration;

use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tool_guardian_core::catalogue::Selector;
use tool_guardian_core::policy::Policy;
use tool_guardian_core::policy::access::Access;
use tool_guardian_core::policy::injection::Injection;
use tool_guardian_core::policy::params::Restriction;
use tool_guardian_core::policy::rate::{Limits, Rate};
use tool_guardian_core::policy::ssrf::{self, Ssrf};
use tool_guardian_core::text;

use super::reader::scalar;
use super::{ConfigError, Document, Environment, Note};
use crate::store::audit::AuditTarget;
use crate::store::rotating::Rotation;
use blocks::{Action, AuditBlock, InjectionBlock, Output, RateBlock, SsrfBlock, ToolsBlock};

pub(super) const BLOCKS: [&str; 5] = ["tools", "ssrf", "rate_limit", "injection_detection", "audit"];

/// The rules, and the two files that go with them.
pub(super) struct PolicyBlocks {
    pub(super) policy: Policy,
    pub(super) audit: Option<AuditTarget>,
    pub(super) approvals: Option<PathBuf>,
    pub(super) are_any_given: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum PolicyMistake {
    #[error(
        "{key} stands inside the server {server}, where it would guard nothing. An entry takes includeTools, \
         excludeTools, askTools, fixedArgs, sandbox, inheritEnv, clients and disabled, and other policy belongs at the \
         top level"
    )]
    InsideServer { key: String, server: String },
    #[error(
        "toolGuardian.{0} is no setting, and would guard nothing. Policy belongs at the top level, and sandbox and \
         inheritEnv in each server's entry"
    )]
    InsideSettings(String),
    #[error("two servers are called {0}, apart from white space. Rename one")]
    NameTwice(String),
    /// `place` is a path in the config, such as `tools.deny`.
    #[error("{place}: {problem}")]
    WrongValue { place: String, problem: String },
}

fn wrong_value(place: impl ToString, problem: impl ToString) -> PolicyMistake {
    PolicyMistake::WrongValue { place: place.to_string(), problem: problem.to_string() }
}

pub(super) fn resolve(
    document: &Document,
    environment: &Environment,
    notes: &mut Vec<Note>,
) -> Result<PolicyBlocks, ConfigError> {
    all_blocks(document, environment, notes)
        .map_err(|mistake| ConfigError::Policy { path: document.path.clone(), mistake })
}

fn all_blocks(
    document: &Document,
    environment: &Environment,
    notes: &mut Vec<Note>,
) -> Result<PolicyBlocks, PolicyMistake> {
    let tools: ToolsBlock = block(document, "tools")?.unwrap_or_default();
    let policy = Policy {
        access: access(&tools, document, notes)?,
        params: restrictions(&tools)?,
        ssrf: ssrf(document)?,
        rate: rate_limits(document)?,
        injection: injection(document)?,
    };
    Ok(PolicyBlocks {
        policy,
        audit: audit(document, environment, notes)?,
        approvals: tools.require_approval.0.then(|| environment.approvals_file(&document.path)),
        are_any_given: document.policy.values().any(|block| block.as_object().is_some_and(|rules| !rules.is_empty())),
    })
}

fn block<T: DeserializeOwned>(document: &Document, name: &str) -> Result<Option<T>, PolicyMistake> {
    match document.policy.get(name) {
        None | Some(Value::Null) => Ok(None),
        Some(block @ Value::Object(_)) => serde_path_to_error::deserialize(block)
            .map(Some)
            .map_err(|error| wrong_value(format!("{name}.{}", error.path()), error.inner())),
        Some(_) => Err(wrong_value(name, "it must be a block of keys and values")),
    }
}

fn access(tools: &ToolsBlock, document: &Document, notes: &mut Vec<Note>) -> Result<Access, PolicyMistake> {
    let mut access = Access { is_read_only: tools.read_only.0, ..Access::default() };
    // An `allow` whose last entry is commented out is null, and must not turn into "allow all".
    if document.policy.get("tools").is_some_and(|tools| tools.get("allow").is_some()) {
        let allow = tools.allow.as_deref().unwrap_or_default();
        if allow.is_empty() {
            let problem = "tools.allow is empty, so no tool is allowed";
            notes.push(Note::warning_with_fix(problem, "leave it out to allow all"));
        }
        access.allow = Some(selectors("tools.allow", allow)?);
    }
    access.deny = selectors("tools.deny", tools.deny.as_deref().unwrap_or_default())?;
    access.ask = selectors("tools.ask", tools.ask.as_deref().unwrap_or_default())?;
    entries::add_filters(&mut access, document)?;
    Ok(access)
}

fn restrictions(tools: &ToolsBlock) -> Result<Vec<Restriction>, PolicyMistake> {
    let mut restrictions = Vec::new();
    for (tool, arguments) in tools.param_restrictions.iter().flatten() {
        for (argument, typed) in arguments {
            let place = format!("tools.param_restrictions.{tool}.{argument}");
            let pattern = typed.pattern.as_deref().map(Regex::new).transpose();
            restrictions.push(Restriction {
                pattern: pattern
                    .map_err(|error| wrong_value(format!("{place}.pattern"), text::one_line(&error.to_string())))?,
                tools: selector(&place, tool)?,
                argument: argument.clone(),
                is_required: typed.required.0,
                max_length: typed.max_length,
            });
        }
    }
    Ok(restrictions)
}

fn ssrf(document: &Document) -> Result<Option<Ssrf>, PolicyMistake> {
    let Some(typed) = block::<SsrfBlock>(document, "ssrf")?.filter(|typed| typed.mode != Action::Off) else {
        return Ok(None);
    };
    Ok(Some(Ssrf {
        blocks: typed.mode == Action::Block,
        blocks_private: typed.block_private_ips.is_none_or(|switch| switch.0),
        allow_domains: domains("ssrf.allow_domains", typed.allow_domains)?,
        block_domains: domains("ssrf.block_domains", typed.block_domains)?,
    }))
}

fn domains(place: &str, typed: Option<Vec<String>>) -> Result<Vec<Selector>, PolicyMistake> {
    let domain = |typed: &String| match ssrf::domain(typed) {
        Some(domain) => selector(place, &domain),
        // A glob such as `10.*` is no host, and is compared as it is.
        None if typed.contains('*') && !typed.contains('/') => selector(place, &typed.to_lowercase()),
        None => {
            Err(wrong_value(place, format!("\"{typed}\" is not a host; write it like example.com or *.example.com")))
        }
    };
    typed.iter().flatten().map(domain).collect()
}

fn rate_limits(document: &Document) -> Result<Limits, PolicyMistake> {
    let typed: RateBlock = block(document, "rate_limit")?.unwrap_or_default();
    if !typed.per_agent.is_empty() {
        let problem = "a router has one client. Remove it, and set rate_limit.default for that client";
        return Err(wrong_value("rate_limit.per_agent", problem));
    }
    let mut limits = Limits::default();
    if let Some(value) = typed.default.filter(|value| value != "") {
        limits.default = Some(rate("default", &value)?);
    }
    for (name, value) in typed.tools.iter().chain(&typed.servers) {
        limits.particular.push((selector("rate_limit", name)?, rate(name, value)?));
    }
    Ok(limits)
}

fn rate(name: &str, value: &Value) -> Result<Rate, PolicyMistake> {
    let of_numbers = |calls: Option<u64>, milliseconds: Option<u64>| {
        Some(Rate { calls: calls? as usize, window: Duration::from_millis(milliseconds?) })
    };
    let rate = match value {
        Value::String(text) => Rate::parse(text),
        Value::Object(members) if members.len() == 2 => {
            of_numbers(value["max_requests"].as_u64(), value["window_ms"].as_u64())
        }
        // A bare number is calls a second.
        _ => of_numbers(value.as_u64(), Some(1_000)),
    };
    rate.filter(|rate| rate.calls > 0 && !rate.window.is_zero()).ok_or_else(|| {
        wrong_value(
            "rate_limit",
            format!(r#"{name} is {value}; write a rate above 0 such as "60/min", "10/s" or "100/hour""#),
        )
    })
}

fn injection(document: &Document) -> Result<Option<Injection>, PolicyMistake> {
    let is_on = |typed: &InjectionBlock| typed.enabled.is_none_or(|switch| switch.0) && typed.mode != Action::Off;
    let Some(typed) = block(document, "injection_detection")?.filter(is_on) else { return Ok(None) };
    let mut injection = Injection::new(typed.sensitivity);
    injection.blocks = typed.mode == Action::Block;
    injection.exempt_tools = selectors("injection_detection.exempt_tools", &typed.exempt_tools)?;
    injection.exempt_arguments = selectors("injection_detection.exempt_arguments", &typed.exempt_arguments)?;
    Ok(Some(injection))
}

fn audit(
    document: &Document,
    environment: &Environment,
    notes: &mut Vec<Note>,
) -> Result<Option<AuditTarget>, PolicyMistake> {
    let Some(typed) = block::<AuditBlock>(document, "audit")? else { return Ok(None) };
    if typed.compress.0 {
        notes.push(Note::Info("audit.compress has no effect: rotated files stay plain".to_owned()));
    }
    let bytes = match &typed.max_size {
        Some(size) => size_in_bytes(size).ok_or_else(|| wrong_value("audit.maxSize", "write a size such as 10MB"))?,
        None => 10 << 20,
    };
    let rotation = Rotation { bytes, old_files: typed.max_files.unwrap_or(5).clamp(1, 1_000) };
    let path = match typed.file_path {
        Some(path) => document.folder().join(environment.expand_home(path)),
        None => environment.data_dir().join("audit.jsonl"),
    };
    Ok(Some(match typed.output {
        Output::Stderr => AuditTarget::Stderr,
        Output::File => AuditTarget::File(path, rotation),
    }))
}

/// Reads a size such as `10MB`, `512k` or `4096`.
fn size_in_bytes(typed: &Value) -> Option<u64> {
    let size = scalar(typed)?.to_ascii_uppercase();
    let (number, unit) = size.split_at(size.find(char::is_alphabetic).unwrap_or(size.len()));
    let power = ["", "K", "M", "G"].iter().position(|known| *known == unit.trim_end_matches('B'))?;
    let bytes = (number.trim().parse::<f64>().ok()? * 1024f64.powi(power as i32)) as u64;
    (bytes > 0).then_some(bytes)
}

fn selector(place: &str, typed: &str) -> Result<Selector, PolicyMistake> {
    Selector::checked(typed.trim()).map_err(|error| wrong_value(place, error))
}

fn selectors(place: &str, typed: &[String]) -> Result<Vec<Selector>, PolicyMistake> {
    typed.iter().map(|typed| selector(place, typed)).collect()
}
