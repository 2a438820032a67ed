//! The router's own settings. A flag beats a variable, which beats the `toolGuardian` block, which beats the preset.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::document::Document;
use super::fixed_arguments::FixedByServer;
use super::ladder::LadderSettings;
use super::policy::PolicyBlocks;
use super::reader::{COUNT, IDLE_TIMEOUT, SECONDS, SWITCH, SettingsReader, TEXT, ValueKind};
use super::semantic::SemanticSettings;
use super::skills::{self, Skill};
use super::{Flags, HttpSettings, Mode, ValidationSettings};
use crate::store::archive::Archive;
use crate::store::audit::AuditTarget;
use tool_guardian_core::catalogue::{Catalogue, Selector};
use tool_guardian_core::policy::Policy;
use tool_guardian_ladder::Rules;

#[derive(Clone)]
pub struct Settings {
    pub mode: Mode,
    pub pinned: Vec<Selector>,
    pub has_read_only_call_tool: bool,
    pub has_scripts: bool,
    pub policy: Arc<Policy>,
    pub audit: Option<AuditTarget>,
    /// Where approved definitions are kept, if new and changed tools are held back.
    pub approvals: Option<PathBuf>,
    /// The tokens that the router's own tools may cost.
    pub budget: usize,
    /// Whether the budget may be spent on the names of the servers' tools.
    pub names_tools: bool,
    /// The most characters for one server in a listing.
    pub catalogue_chars: usize,
    pub description_words: usize,
    pub describe_detail: Detail,
    pub hints: bool,
    pub empty_nudge: bool,
    pub discovery_limit: usize,
    pub validation: ValidationSettings,
    pub loop_guard: bool,
    /// Each group has a name, and selectors that pick its tools.
    pub groups: Vec<(String, Vec<String>)>,
    pub ladder: LadderSettings,
    /// The ladder's settings with the defaults of `native`, which `auto` may choose.
    pub native_ladder: LadderSettings,
    /// The same with the defaults for a shell command's output.
    pub shell_ladder: LadderSettings,
    pub archive: Archive,
    pub log: Option<PathBuf>,
    pub call_log: Option<PathBuf>,
    pub state: Option<PathBuf>,
    pub cache_dir: Option<PathBuf>,
    pub skills: Arc<[Skill]>,
    pub update_check: UpdateCheck,
    pub http: HttpSettings,
    pub semantic: SemanticSettings,
    pub(crate) fixed_arguments: FixedByServer,
    /// These two hold for each server whose entry does not say otherwise.
    pub(super) lazy: bool,
    pub(super) idle_timeout: Option<Duration>,
    pub(super) start_timeout: Timeout,
    pub(super) call_timeout: Timeout,
}

#[derive(Clone)]
pub enum UpdateCheck {
    Off,
    NoUrl,
    Daily { url: String, record: PathBuf },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Compact,
    Full,
}

impl Detail {
    pub fn parse(text: &str) -> Option<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "compact" => Some(Self::Compact),
            "full" => Some(Self::Full),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Timeout {
    pub(super) value: Duration,
    is_from_variable: bool,
}

impl Timeout {
    /// A server's own limit beats the file's general one, and a variable beats both.
    pub(super) fn for_server(self, own: Option<Duration>) -> Duration {
        own.filter(|_| !self.is_from_variable).unwrap_or(self.value)
    }
}

const DETAIL: ValueKind<Detail> = ValueKind { parse: Detail::parse, expected: "compact or full" };
const MODE: ValueKind<Mode> = ValueKind { parse: Mode::parse, expected: "router, compact, extreme, native or auto" };
const IS_SMALL: ValueKind<bool> = ValueKind { parse: is_small_preset, expected: "default or small" };

pub const DEFAULT_START_SECONDS: u64 = 90;
pub const DEFAULT_CALL_SECONDS: u64 = 120;

const USUAL_BUDGET: usize = 680;
const SMALL_BUDGET: usize = 400;
const COMPACT_BUDGET: usize = 230;

impl Settings {
    /// Returns the settings that `auto` would have. The compact modes have a budget of their own, which it would not.
    pub fn as_auto(&self) -> Self {
        let (budget, names_tools) =
            if self.mode.is_compact() { (USUAL_BUDGET, true) } else { (self.budget, self.names_tools) };
        Self { mode: Mode::Auto, budget, names_tools, ..self.clone() }
    }

    /// Returns a warning for each rule of the policy, and each name in `validateArgs` or `fixedArgs`, that applies to nothing.
    pub fn unmatched_rules(&self, catalogue: &Catalogue) -> Vec<String> {
        [
            self.policy.unmatched_rules(catalogue),
            self.validation.unmatched(catalogue),
            self.unmatched_fixed_arguments(catalogue),
        ]
        .concat()
    }

    pub fn unmatched_fixed_arguments(&self, catalogue: &Catalogue) -> Vec<String> {
        self.fixed_arguments.unmatched(catalogue)
    }

    pub fn names_of_fixed_arguments(&self, server: &str) -> Vec<&str> {
        let fixed = self.fixed_arguments.0.get(server).into_iter().flat_map(|fixed| &fixed.0);
        fixed.map(|(name, _)| name.as_str()).collect()
    }

    /// Returns whether a client can see any server's tool directly, and so can show its app.
    pub fn can_show_apps(&self) -> bool {
        matches!(self.mode, Mode::Native | Mode::Auto) || !self.pinned.is_empty()
    }

    /// Removes the policy, for a command that must see every tool that a server has.
    pub fn remove_policy(&mut self) {
        self.policy = Arc::default();
        self.fixed_arguments = FixedByServer::default();
        self.audit = None;
        self.approvals = None;
    }

    pub(super) fn apply_policy(&mut self, mut blocks: PolicyBlocks, flags: &Flags) {
        blocks.policy.access.is_read_only |= flags.is_read_only;
        self.validation.has_policy = blocks.are_any_given;
        self.policy = Arc::new(blocks.policy);
        self.audit = blocks.audit;
        self.approvals = blocks.approvals;
    }

    pub(super) fn resolve(flags: &Flags, reader: &mut SettingsReader) -> Self {
        let SettingsReader { document, environment, .. } = *reader;
        let skills = skills::find(environment, reader.notes).into();
        let small = reader.get("TOOL_GUARDIAN_PRESET", "preset", IS_SMALL).unwrap_or(false);
        let by_preset = |usual: usize, for_small: usize| if small { for_small } else { usual };
        let raw_results = reader.variable("TOOL_GUARDIAN_RAW_RESULTS", &SWITCH).unwrap_or(false);
        let budget = reader.get("TOOL_GUARDIAN_BUDGET", "budget", COUNT);
        let catalogue_chars =
            reader.get("TOOL_GUARDIAN_CATALOGUE_CHARS", "catalogueChars", COUNT).unwrap_or(by_preset(0, 1500));
        let shortens = reader.variable("TOOL_GUARDIAN_LADDER", &SWITCH).or(raw_results.then_some(false));
        let mode = reader.get("TOOL_GUARDIAN_MODE", "mode", MODE);
        let mode = flags.mode.or(mode).unwrap_or(if flags.is_start { Mode::Compact } else { Mode::Router });
        let is_compact = mode.is_compact();
        let preset = if small { Rules::small() } else { Rules::default() };
        // The block is read several times, and its mistakes are noted only once.
        let ladder_with = |defaults| {
            LadderSettings::resolve(
                &mut SettingsReader::new(document, environment, &mut Vec::new()),
                defaults,
                shortens,
            )
        };
        let mut policy = Policy::default();
        policy.access.is_read_only = flags.is_read_only;
        Self {
            mode,
            pinned: reader.list("pinned").iter().map(|typed| Selector::new(typed)).collect(),
            has_read_only_call_tool: reader.key("readOnlyCallTool", &SWITCH).unwrap_or(false)
                || flags.has_read_only_call_tool,
            has_scripts: reader.key("scripts", &SWITCH).unwrap_or(false) || flags.has_scripts,
            policy: Arc::new(policy),
            audit: None,
            approvals: None,
            budget: flags.budget.or(budget).unwrap_or(if is_compact {
                COMPACT_BUDGET
            } else {
                by_preset(USUAL_BUDGET, SMALL_BUDGET)
            }),
            names_tools: !small && !is_compact,
            catalogue_chars: if catalogue_chars == 0 { usize::MAX } else { catalogue_chars },
            description_words: reader
                .get("TOOL_GUARDIAN_DESC_WORDS", "descWords", COUNT)
                .unwrap_or(by_preset(12, 6))
                .max(1),
            describe_detail: reader
                .get("TOOL_GUARDIAN_DESCRIBE_DETAIL", "describeDetail", DETAIL)
                .unwrap_or(Detail::Compact),
            hints: reader.get("TOOL_GUARDIAN_HINTS", "hints", SWITCH).unwrap_or(!raw_results),
            empty_nudge: reader.get("TG_EMPTY_NUDGE", "emptyNudge", SWITCH).unwrap_or(!raw_results),
            discovery_limit: reader.key("discoveryLimit", &COUNT).filter(|limit| *limit > 0).unwrap_or(8),
            validation: ValidationSettings::resolve(reader),
            loop_guard: reader.get("TG_LOOP_GUARD", "loopGuard", SWITCH).unwrap_or(true),
            groups: reader.groups("groups"),
            ladder: LadderSettings::resolve(reader, mode.rules(preset.clone()), shortens),
            native_ladder: ladder_with(Mode::Native.rules(preset.clone())),
            shell_ladder: ladder_with(preset.for_shell()),
            archive: archive(reader),
            log: reader.path("TOOL_GUARDIAN_LOG", "log", None),
            call_log: reader.path("TOOL_GUARDIAN_CALL_LOG", "callLog", Some("calls.jsonl")),
            state: reader.path("TOOL_GUARDIAN_STATE", "state", Some("state.json")),
            cache_dir: reader.path("TOOL_GUARDIAN_CACHE_DIR", "cacheDir", Some("cache")),
            skills,
            http: HttpSettings::resolve(reader),
            semantic: SemanticSettings::resolve(reader, environment, document.map(Document::folder)),
            update_check: update_check(reader),
            fixed_arguments: FixedByServer::default(),
            lazy: reader.key("lazy", &SWITCH).unwrap_or(false),
            idle_timeout: reader.key("idleTimeout", &IDLE_TIMEOUT).flatten(),
            start_timeout: timeout(reader, "TOOL_GUARDIAN_START_TIMEOUT", "startTimeout", DEFAULT_START_SECONDS),
            call_timeout: timeout(reader, "TOOL_GUARDIAN_CALL_TIMEOUT", "callTimeout", DEFAULT_CALL_SECONDS),
        }
    }
}

fn timeout(reader: &mut SettingsReader, variable: &str, key: &str, default_seconds: u64) -> Timeout {
    let from_file = reader.key(key, &SECONDS);
    let from_variable = reader.variable(variable, &SECONDS);
    let value = from_variable.or(from_file).unwrap_or(Duration::from_secs(default_seconds));
    Timeout { value, is_from_variable: from_variable.is_some() }
}

fn update_check(reader: &mut SettingsReader) -> UpdateCheck {
    match reader.get("TOOL_GUARDIAN_UPDATE_URL", "updateUrl", TEXT) {
        _ if reader.variable("GUARDIAN_NO_UPDATE_CHECK", &SWITCH) == Some(true) => UpdateCheck::Off,
        Some(url) => UpdateCheck::Daily { url, record: reader.environment.data_dir().join("release-check.json") },
        None => UpdateCheck::NoUrl,
    }
}

fn archive(reader: &mut SettingsReader) -> Archive {
    let folder = reader.path("TOOL_GUARDIAN_SPILL_DIR", "spillDir", None);
    Archive {
        folder: folder.unwrap_or_else(|| reader.environment.data_dir().join("spill")),
        keep: reader.key("spillKeep", &COUNT).filter(|keep| *keep > 0).unwrap_or(500),
        max_bytes: reader.key("spillMaxBytes", &COUNT).map_or(1 << 30, |bytes| bytes as u64),
    }
}

fn is_small_preset(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "default" => Some(false),
        "small" => Some(true),
        _ => None,
    }
}
