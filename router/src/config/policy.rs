//! The policy blocks of the config. Any mistake in them is an error, never a rule that is silently off.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::document::Document;
use super::environment::{Environment, switch};
use super::sources::scalar;
use crate::catalogue::Selector;
use crate::policy::Policy;
use crate::policy::injection::{Injection, Sensitivity};
use crate::policy::params::Restriction;
use crate::policy::rate::Rate;
use crate::policy::ssrf::{self, Ssrf};
use crate::store::audit::AuditTarget;
use crate::store::rotating::Rotation;

pub(super) const BLOCKS: [&str; 5] = ["tools", "ssrf", "rate_limit", "injection_detection", "audit"];

/// Whether a key that is none of the blocks was likely meant as policy.
pub(super) fn is_misplaced(key: &str) -> bool {
    const INNER: [&str; 7] =
        ["allow", "deny", "param_restrictions", "read_only", "require_approval", "policy", "injection"];
    let letters = |name: &str| name.matches(char::is_alphabetic).collect::<String>().to_lowercase();
    BLOCKS.iter().chain(&INNER).any(|name| strsim::osa_distance(&letters(key), &letters(name)) <= 1 + name.len() / 8)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tools {
    allow: Option<Vec<String>>,
    deny: Option<Vec<String>>,
    param_restrictions: Option<BTreeMap<String, BTreeMap<String, Param>>>,
    read_only: Switch,
    require_approval: Switch,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Param {
    required: Switch,
    max_length: Option<usize>,
    pattern: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SsrfBlock {
    mode: Action,
    block_private_ips: Option<Switch>,
    allow_domains: Option<Vec<String>>,
    block_domains: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RateBlock {
    default: Option<Value>,
    #[serde(alias = "per_server")]
    servers: Map<String, Value>,
    #[serde(alias = "per_tool")]
    tools: Map<String, Value>,
    per_agent: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct InjectionBlock {
    enabled: Option<Switch>,
    sensitivity: Sensitivity,
    mode: Action,
    exempt_tools: Vec<String>,
    exempt_arguments: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct AuditBlock {
    output: Output,
    file_path: Option<String>,
    max_size: Option<Value>,
    max_files: Option<usize>,
    compress: Switch,
    /// mcp-slim-guard's. No entry is kept in memory here.
    #[serde(rename = "maxMemoryEntries")]
    _max_memory_entries: Option<usize>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Action {
    #[default]
    Block,
    Log,
    Off,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Output {
    #[default]
    File,
    /// Standard output is the protocol.
    #[serde(alias = "stdout")]
    Stderr,
}

/// `true`, or YAML's older `yes` and `on`.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "Value")]
struct Switch(bool);

impl TryFrom<Value> for Switch {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        scalar(&value).and_then(|text| switch(&text)).map(Self).ok_or_else(|| format!("{value} is not true or false"))
    }
}

/// The error names the block and the mistake.
pub(super) fn resolve(
    document: &Document,
    environment: &Environment,
    notes: &mut Vec<String>,
) -> Result<Policy, String> {
    let mut policy = Policy::default();
    for (server, entry) in &document.servers {
        // Some clients keep a list of names under `tools`.
        let is_rule = |(key, value): &(&String, &Value)| {
            BLOCKS.contains(&key.as_str()) && value.is_object() || ["allow", "deny"].contains(&key.as_str())
        };
        if let Some((key, _)) = entry.as_object().into_iter().flatten().find(is_rule) {
            return Err(format!("{key} stands inside the server {server}, and policy belongs at the top level"));
        }
    }
    let mut tools: Tools = block(document, "tools")?.unwrap_or_default();
    // As when its last entry is commented out.
    if document.policy.get("tools").and_then(|tools| tools.get("allow")).is_some() {
        tools.allow.get_or_insert_default();
    }
    if tools.allow.as_ref().is_some_and(Vec::is_empty) {
        notes.push("warning: tools.allow is empty, so no tool is allowed; leave it out to allow all".to_owned());
    }
    policy.access.allow = tools.allow.map(|allow| selectors("tools.allow", &allow)).transpose()?;
    policy.access.deny = selectors("tools.deny", &tools.deny.unwrap_or_default())?;
    for (server, entry) in &document.servers {
        policy
            .access
            .deny
            .extend(filter(server, entry, &["excludeTools", "disabled_tools", "disabledTools"])?.unwrap_or_default());
        let included = filter(server, entry, &["includeTools", "enabled_tools"])?;
        policy.access.included.extend(included.map(|tools| (server.clone(), tools)));
    }
    policy.access.is_read_only = tools.read_only.0;
    policy.approvals = tools.require_approval.0.then(|| environment.approvals_file(&document.path));
    for (tool, arguments) in tools.param_restrictions.unwrap_or_default() {
        for (argument, Param { required, max_length, pattern }) in arguments {
            let place = format!("tools.param_restrictions.{tool}.{argument}");
            let pattern = pattern.map(|pattern| regex::Regex::new(&pattern)).transpose();
            let pattern =
                pattern.map_err(|error| format!("{place}.pattern: {}", crate::text::one_line(&error.to_string())))?;
            policy.params.push(Restriction {
                tools: selector(&place, &tool)?,
                argument,
                is_required: required.0,
                max_length,
                pattern,
            });
        }
    }

    if let Some(block) = block::<SsrfBlock>(document, "ssrf")?.filter(|block| block.mode != Action::Off) {
        policy.ssrf = Some(Ssrf {
            blocks: block.mode == Action::Block,
            blocks_private: block.block_private_ips.is_none_or(|switch| switch.0),
            allow_domains: domains("ssrf.allow_domains", block.allow_domains)?,
            block_domains: domains("ssrf.block_domains", block.block_domains)?,
        });
    }

    let rates: RateBlock = block(document, "rate_limit")?.unwrap_or_default();
    if !rates.per_agent.is_empty() {
        return Err(
            "rate_limit.per_agent: a router has one client. Remove it, and set rate_limit.default for that client"
                .to_owned(),
        );
    }
    policy.rate.default = rates.default.filter(|value| value != "").map(|value| rate("default", &value)).transpose()?;
    for (name, value) in rates.tools.iter().chain(&rates.servers) {
        policy.rate.particular.push((selector("rate_limit", name)?, rate(name, value)?));
    }

    let is_on = |block: &InjectionBlock| block.enabled.is_none_or(|switch| switch.0) && block.mode != Action::Off;
    if let Some(block) = block(document, "injection_detection")?.filter(is_on) {
        let injection = policy.injection.insert(Injection::new(block.sensitivity));
        injection.blocks = block.mode == Action::Block;
        injection.exempt_tools = selectors("injection_detection.exempt_tools", &block.exempt_tools)?;
        injection.exempt_arguments = selectors("injection_detection.exempt_arguments", &block.exempt_arguments)?;
    }

    if let Some(block) = block::<AuditBlock>(document, "audit")? {
        notes.extend(block.compress.0.then(|| "audit.compress has no effect: rotated files stay plain".to_owned()));
        policy.audit = Some(audit(block, document, environment)?);
    }
    Ok(policy)
}

fn block<T: DeserializeOwned>(document: &Document, name: &str) -> Result<Option<T>, String> {
    let value = document.policy.get(name).filter(|value| !value.is_null());
    if value.is_some_and(|value| !value.is_object()) {
        return Err(format!("{name}: it must be a block of keys and values"));
    }
    let placed = |error: serde_path_to_error::Error<_>| format!("{name}.{}: {}", error.path(), error.inner());
    value.map(serde_path_to_error::deserialize).transpose().map_err(placed)
}

/// A list of tools in a server's own entry.
fn filter(server: &str, entry: &Value, keys: &[&str]) -> Result<Option<Vec<Selector>>, String> {
    let Some((key, typed)) = keys.iter().find_map(|key| Some((key, entry.get(key).filter(|list| !list.is_null())?)))
    else {
        return Ok(None);
    };
    let place = format!("{server}.{key}");
    let tools = super::sources::texts(typed).ok_or_else(|| format!("{place}: it must be a list of tool names"))?;
    selectors(&place, &tools.iter().map(|tool| format!("{server}.{tool}")).collect::<Vec<_>>()).map(Some)
}

fn selector(place: &str, typed: &str) -> Result<Selector, String> {
    Selector::checked(typed.trim()).map_err(|error| format!("{place}: {error}"))
}

fn selectors(place: &str, typed: &[String]) -> Result<Vec<Selector>, String> {
    typed.iter().map(|typed| selector(place, typed)).collect()
}

fn domains(place: &str, typed: Option<Vec<String>>) -> Result<Vec<Selector>, String> {
    let domain = |typed: &String| {
        // A glob such as `10.*` is no host, and is compared as it is.
        let glob = typed.contains('*').then(|| typed.to_lowercase()).filter(|glob| !glob.contains('/'));
        let spelt = ssrf::domain(typed)
            .or(glob)
            .ok_or_else(|| format!("{place}: \"{typed}\" is not a host; write it like example.com or *.example.com"))?;
        selector(place, &spelt)
    };
    typed.iter().flatten().map(domain).collect()
}

/// A bare number is calls a second.
fn rate(name: &str, value: &Value) -> Result<Rate, String> {
    let of_numbers = |calls: Option<u64>, milliseconds: Option<u64>| {
        Some(Rate { calls: calls? as usize, window: Duration::from_millis(milliseconds?) })
    };
    let rate = match value {
        Value::String(text) => Rate::parse(text),
        Value::Object(members) if members.len() == 2 => {
            of_numbers(value["max_requests"].as_u64(), value["window_ms"].as_u64())
        }
        _ => of_numbers(value.as_u64(), Some(1_000)),
    };
    let rate = rate.filter(|rate| rate.calls > 0 && !rate.window.is_zero());
    rate.ok_or_else(|| {
        format!("rate_limit: {name} is {value}; write a rate above 0 such as \"60/min\", \"10/s\" or \"100/hour\"")
    })
}

fn audit(block: AuditBlock, document: &Document, environment: &Environment) -> Result<AuditTarget, String> {
    let bytes = |size: &Value| {
        let size = scalar(size)?.to_ascii_uppercase();
        let (number, unit) = size.split_at(size.find(char::is_alphabetic).unwrap_or(size.len()));
        let power = ["", "K", "M", "G"].iter().position(|known| *known == unit.trim_end_matches('B'))?;
        Some((number.trim().parse::<f64>().ok()? * 1024f64.powi(power as i32)) as u64).filter(|bytes| *bytes > 0)
    };
    let bytes = block
        .max_size
        .as_ref()
        .map(|size| bytes(size).ok_or("audit.maxSize: write a size such as 10MB"))
        .transpose()?;
    let rotation =
        Rotation { bytes: bytes.unwrap_or(10 << 20), old_files: block.max_files.unwrap_or(5).clamp(1, 1_000) };
    let path = block.file_path.map(|path| document.folder().join(environment.expand_home(path)));
    Ok(match block.output {
        Output::Stderr => AuditTarget::Stderr,
        Output::File => AuditTarget::File(path.unwrap_or_else(|| environment.data_dir().join("audit.jsonl")), rotation),
    })
}
