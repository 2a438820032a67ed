//! The router's own settings. A flag beats a variable, which beats the `toolGuardian` block, which beats the preset.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::bridge::BridgeSettings;
use super::document::Document;
use super::environment::Environment;
use super::ladder::LadderSettings;
use super::semantic::SemanticSettings;
use super::skills::{self, Skill};
use super::sources::{COUNT, Kind, SECONDS, SWITCH, Sources, TEXT};
use super::{Flags, HttpSettings, Mode};
use crate::catalogue::Selector;
use crate::ladder::Rules;
use crate::policy::Policy;
use crate::store::archive::Archive;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) mode: Mode,
    pub(crate) pinned: Vec<Selector>,
    pub(crate) has_read_only_call_tool: bool,
    pub(crate) policy: Arc<Policy>,
    /// Tokens for the whole surface.
    pub(crate) budget: usize,
    /// Whether the surface may spend its budget on tool names.
    pub(crate) names_tools: bool,
    /// Characters for one server in a listing.
    pub(crate) catalogue_chars: usize,
    pub(crate) description_words: usize,
    pub(crate) describe_detail: Detail,
    pub(crate) hints: bool,
    pub(crate) empty_nudge: bool,
    pub(crate) discovery_limit: usize,
    pub(crate) validate_arguments: bool,
    pub(crate) loop_guard: bool,
    /// Each group's name and selectors.
    pub(crate) groups: Vec<(String, Vec<String>)>,
    pub(crate) ladder: LadderSettings,
    /// The same with the defaults of `native`, which `auto` may choose.
    pub(crate) native_ladder: LadderSettings,
    pub(crate) archive: Archive,
    pub(crate) log: Option<PathBuf>,
    pub(crate) call_log: Option<PathBuf>,
    pub(crate) state: Option<PathBuf>,
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) skills: Arc<[Skill]>,
    pub(crate) update_check: UpdateCheck,
    pub(crate) http: HttpSettings,
    pub(crate) bridge: BridgeSettings,
    pub(crate) semantic: SemanticSettings,
    pub(super) start_timeout: Timeout,
    pub(super) call_timeout: Timeout,
}

#[derive(Clone)]
pub(crate) enum UpdateCheck {
    Off,
    NoUrl,
    Daily { url: String, record: PathBuf },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    Compact,
    Full,
}

impl Detail {
    pub(crate) fn parse(text: &str) -> Option<Self> {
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
    /// A server's own limit beats the file's general one, but no variable.
    pub(super) fn beside(self, own: Option<Duration>) -> Duration {
        own.filter(|_| !self.is_from_variable).unwrap_or(self.value)
    }
}

const DETAIL: Kind<Detail> = Kind(Detail::parse, "compact or full");
const MODE: Kind<Mode> = Kind(Mode::parse, "router, compact, extreme, native or auto");
const IS_SMALL: Kind<bool> = Kind(is_small_preset, "default or small");

const USUAL_BUDGET: usize = 680;

impl Settings {
    /// For saying what `auto` would do. The compact modes have a budget that is not its own.
    pub(crate) fn as_auto(&self) -> Self {
        let is_compact = matches!(self.mode, Mode::Compact | Mode::Extreme);
        let (budget, names_tools) = if is_compact { (USUAL_BUDGET, true) } else { (self.budget, self.names_tools) };
        Self { mode: Mode::Auto, budget, names_tools, ..self.clone() }
    }

    pub(super) fn resolve(
        flags: &Flags,
        document: Option<&Document>,
        environment: &Environment,
        notes: &mut Vec<String>,
    ) -> Self {
        let skills = skills::find(environment, notes).into();
        let mut from = Sources::new(document, environment, notes);
        let small = from.get("TOOL_GUARDIAN_PRESET", "preset", IS_SMALL).unwrap_or(false);
        let by_preset = |usual: usize, for_small: usize| if small { for_small } else { usual };
        let raw_results = from.variable("TOOL_GUARDIAN_RAW_RESULTS", &SWITCH).unwrap_or(false);
        let budget = from.get("TOOL_GUARDIAN_BUDGET", "budget", COUNT);
        let catalogue_chars =
            from.get("TOOL_GUARDIAN_CATALOGUE_CHARS", "catalogueChars", COUNT).unwrap_or(by_preset(0, 1500));
        let shortens = from.variable("TOOL_GUARDIAN_LADDER", &SWITCH).or(raw_results.then_some(false));
        let mode = from.get("TOOL_GUARDIAN_MODE", "mode", MODE);
        let mode = flags.mode.or(mode).unwrap_or(if flags.is_start { Mode::Compact } else { Mode::Router });
        let is_compact = matches!(mode, Mode::Compact | Mode::Extreme);
        let preset = if small { Rules::small() } else { Rules::default() };
        let mut policy = Policy::default();
        policy.access.is_read_only = flags.is_read_only;
        let settings = Self {
            mode,
            pinned: from.list("pinned").iter().map(|typed| Selector::new(typed)).collect(),
            has_read_only_call_tool: from.key("readOnlyCallTool", &SWITCH).unwrap_or(false)
                || flags.has_read_only_call_tool,
            policy: Arc::new(policy),
            budget: flags.budget.or(budget).unwrap_or(if is_compact { 230 } else { by_preset(USUAL_BUDGET, 400) }),
            names_tools: !small && !is_compact,
            catalogue_chars: if catalogue_chars == 0 { usize::MAX } else { catalogue_chars },
            description_words: from
                .get("TOOL_GUARDIAN_DESC_WORDS", "descWords", COUNT)
                .unwrap_or(by_preset(12, 6))
                .max(1),
            describe_detail: from
                .get("TOOL_GUARDIAN_DESCRIBE_DETAIL", "describeDetail", DETAIL)
                .unwrap_or(Detail::Compact),
            hints: from.get("TOOL_GUARDIAN_HINTS", "hints", SWITCH).unwrap_or(!raw_results),
            empty_nudge: from.get("TG_EMPTY_NUDGE", "emptyNudge", SWITCH).unwrap_or(!raw_results),
            discovery_limit: from.key("discoveryLimit", &COUNT).filter(|limit| *limit > 0).unwrap_or(8),
            validate_arguments: from.get("TG_VALIDATE_ARGS", "validateArgs", SWITCH).unwrap_or(true),
            loop_guard: from.get("TG_LOOP_GUARD", "loopGuard", SWITCH).unwrap_or(true),
            groups: from.groups("groups"),
            ladder: LadderSettings::resolve(&mut from, mode.rules(preset.clone()), shortens),
            native_ladder: LadderSettings::resolve(
                &mut Sources::new(document, environment, &mut Vec::new()),
                Mode::Native.rules(preset),
                shortens,
            ),
            archive: archive(&mut from, environment),
            log: from.path("TOOL_GUARDIAN_LOG", "log", None),
            call_log: from.path("TOOL_GUARDIAN_CALL_LOG", "callLog", Some("calls.jsonl")),
            state: from.path("TOOL_GUARDIAN_STATE", "state", Some("state.json")),
            cache_dir: from.path("TOOL_GUARDIAN_CACHE_DIR", "cacheDir", Some("cache")),
            skills,
            http: HttpSettings::resolve(&mut from),
            bridge: BridgeSettings::resolve(&mut from),
            semantic: SemanticSettings::resolve(&mut from, environment, document.map(Document::folder)),
            update_check: update_check(&mut from, environment),
            start_timeout: timeout(&mut from, "TOOL_GUARDIAN_START_TIMEOUT", "startTimeout", 90),
            call_timeout: timeout(&mut from, "TOOL_GUARDIAN_CALL_TIMEOUT", "callTimeout", 120),
        };
        from.warn_of_the_rest();
        settings
    }
}

fn timeout(from: &mut Sources, variable: &str, key: &str, default_seconds: u64) -> Timeout {
    let from_file = from.key(key, &SECONDS);
    let from_variable = from.variable(variable, &SECONDS);
    let value = from_variable.or(from_file).unwrap_or(Duration::from_secs(default_seconds));
    Timeout { value, is_from_variable: from_variable.is_some() }
}

fn update_check(from: &mut Sources, environment: &Environment) -> UpdateCheck {
    match from.get("TOOL_GUARDIAN_UPDATE_URL", "updateUrl", TEXT) {
        _ if from.variable("GUARDIAN_NO_UPDATE_CHECK", &SWITCH) == Some(true) => UpdateCheck::Off,
        Some(url) => UpdateCheck::Daily { url, record: environment.data_dir().join("release-check.json") },
        None => UpdateCheck::NoUrl,
    }
}

fn archive(from: &mut Sources, environment: &Environment) -> Archive {
    let folder = from.path("TOOL_GUARDIAN_SPILL_DIR", "spillDir", None);
    Archive {
        folder: folder.unwrap_or_else(|| environment.data_dir().join("spill")),
        keep: from.key("spillKeep", &COUNT).filter(|keep| *keep > 0).unwrap_or(500),
        max_bytes: from.key("spillMaxBytes", &COUNT).map_or(1 << 30, |bytes| bytes as u64),
    }
}

fn is_small_preset(text: &str) -> Option<bool> {
    ["default", "small"].iter().position(|name| text.trim().eq_ignore_ascii_case(name)).map(|index| index == 1)
}
