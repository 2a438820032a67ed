//! The shape of each policy block, as the user types it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};
use tool_guardian_core::policy::injection::Sensitivity;

use crate::config::environment::switch;
use crate::config::reader::scalar;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ToolsBlock {
    pub(super) allow: Option<Vec<String>>,
    pub(super) deny: Option<Vec<String>>,
    pub(super) ask: Option<Vec<String>>,
    pub(super) param_restrictions: Option<BTreeMap<String, BTreeMap<String, ParamBlock>>>,
    pub(super) read_only: Switch,
    pub(super) require_approval: Switch,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ParamBlock {
    pub(super) required: Switch,
    pub(super) max_length: Option<usize>,
    pub(super) pattern: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SsrfBlock {
    pub(super) mode: Action,
    pub(super) block_private_ips: Option<Switch>,
    pub(super) allow_domains: Option<Vec<String>>,
    pub(super) block_domains: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RateBlock {
    pub(super) default: Option<Value>,
    #[serde(alias = "per_server")]
    pub(super) servers: Map<String, Value>,
    #[serde(alias = "per_tool")]
    pub(super) tools: Map<String, Value>,
    pub(super) per_agent: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct InjectionBlock {
    pub(super) enabled: Option<Switch>,
    pub(super) sensitivity: Sensitivity,
    pub(super) mode: Action,
    pub(super) exempt_tools: Vec<String>,
    pub(super) exempt_arguments: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct AuditBlock {
    pub(super) output: Output,
    pub(super) file_path: Option<String>,
    pub(super) max_size: Option<Value>,
    pub(super) max_files: Option<usize>,
    pub(super) compress: Switch,
    /// This key is mcp-slim-guard's. It has no effect, since no entry is kept in memory here.
    #[serde(rename = "maxMemoryEntries")]
    _max_memory_entries: Option<usize>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum Action {
    #[default]
    Block,
    Log,
    Off,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Output {
    #[default]
    File,
    /// `stdout` means standard error too, because standard output carries the protocol.
    #[serde(alias = "stdout")]
    Stderr,
}

/// A boolean that may also be written in YAML's older ways, such as `yes` and `on`.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Switch(pub(super) bool);

#[derive(Debug, thiserror::Error)]
#[error("{0} is not true or false")]
pub(super) struct NotASwitch(Value);

impl TryFrom<Value> for Switch {
    type Error = NotASwitch;

    fn try_from(value: Value) -> Result<Self, NotASwitch> {
        scalar(&value).and_then(|text| switch(&text)).map(Self).ok_or(NotASwitch(value))
    }
}
