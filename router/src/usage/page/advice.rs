//! Chooses the setting that the page suggests for each of its rows.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tool_guardian_core::catalogue::Selector;
use tool_guardian_core::text::{counted, thousands};
use tool_guardian_engine::config::{Launch, ServerConfig, Settings};
use tool_guardian_engine::store::history::Row;

use crate::usage::stats::{Retrieved, ServerStats};

const SUGGESTED_IDLE_SECONDS: u64 = 600;
/// With fewer calls than this, a tool that has always failed may only have been called wrongly.
const MIN_FAILURES: usize = 3;

pub(super) struct Advice {
    pub(super) reason: String,
    /// A member to put into the config, as JSON.
    pub(super) setting: Option<String>,
}

impl Advice {
    fn set(reason: impl Into<String>, key: &str, value: &Value) -> Self {
        Self { reason: reason.into(), setting: Some(format!(r#""{key}": {value}"#)) }
    }

    fn keep(reason: &str) -> Self {
        Self { reason: reason.to_owned(), setting: None }
    }
}

pub(super) fn for_savings(settings: &Settings) -> Advice {
    if settings.ladder.is_used() {
        Advice::set(
            "If your model has a small context window, this preset shortens more than the default:",
            "toolGuardian",
            &json!({"preset": "small"}),
        )
    } else {
        Advice::set("Shortening is off. This switches it on:", "toolGuardian", &json!({"ladder": {"enabled": true}}))
    }
}

pub(super) fn for_used_server(stats: &ServerStats, config: Option<&ServerConfig>, rows: &[Row]) -> Advice {
    let Some(config) = config else { return Advice::keep("It is disabled, or not in this config.") };
    let calls: Vec<_> = rows.iter().filter(|row| row.is_call() && row.server == stats.server).collect();
    let timed_out = calls.iter().filter(|row| !row.ok && u128::from(row.ms) >= config.call_timeout.as_millis()).count();
    if timed_out > 0 {
        let reason = format!("{} failed at its time limit. This doubles the limit:", counted(timed_out, "call"));
        return Advice::set(reason, "callTimeout", &json!((2.0 * config.call_timeout.as_secs_f64()).ceil() as u64));
    }
    let mut outcomes = BTreeMap::<_, Vec<_>>::new();
    for row in calls.iter().filter(|row| !row.target.is_empty()) {
        outcomes.entry(row.target.as_str()).or_default().push(row.ok);
    }
    outcomes.retain(|_, outcomes| outcomes.len() >= MIN_FAILURES && !outcomes.contains(&true));
    let mostly_fails = stats.failures >= MIN_FAILURES && 2 * stats.failures > stats.calls;
    if mostly_fails && (outcomes.is_empty() || stats.failures == stats.calls) {
        Advice::set("Most calls failed. Run tool-guardian doctor, or leave the server out:", "disabled", &json!(true))
    } else if !outcomes.is_empty() {
        let failing: Vec<_> = outcomes.into_keys().collect();
        Advice::set("Every call of these tools failed. This hides them:", "excludeTools", &patterns(&failing))
    } else if !matches!(config.launch, Launch::Stdio(_)) {
        Advice::keep("Nothing to change.")
    } else if !config.lazy {
        Advice::set("It starts with every client. This starts it on its first call:", "lazy", &json!(true))
    } else if config.idle_timeout.is_none() {
        let reason = "This stops it after ten unused minutes, which frees its memory and loses its state:";
        Advice::set(reason, "idleTimeout", &json!(SUGGESTED_IDLE_SECONDS))
    } else {
        Advice::keep("Nothing to change.")
    }
}

pub(super) fn for_unused_server(config: &ServerConfig) -> Advice {
    if config.lazy {
        Advice::keep("Nothing to change. It is lazy, so it uses no memory.")
    } else {
        Advice::set("It was never called, but starts with every client. This waits for a call:", "lazy", &json!(true))
    }
}

/// Gives whichever list is shorter.
pub(super) fn for_unused_tools(used: &[&str], unused: &[&str]) -> Advice {
    if used.is_empty() {
        Advice::set("This leaves the server out:", "disabled", &json!(true))
    } else if used.len() < unused.len() {
        Advice::set("This offers only the tools that were used:", "includeTools", &patterns(used))
    } else {
        Advice::set("This hides them:", "excludeTools", &patterns(unused))
    }
}

/// An exempt tool's results pass whole only up to a size, so for longer ones shortening must be switched off.
pub(super) fn for_retrieved(tool: &Retrieved, settings: &Settings) -> Advice {
    let verdict = if tool.is_often() { "Most of its summaries were not enough." } else { "That is seldom so far." };
    let limit = settings.ladder.general.exact_read_chars;
    if tool.longest_chars <= limit as u64 {
        let reason = format!("{verdict} This passes its results whole up to {} characters:", thousands(limit));
        Advice::set(reason, "toolGuardian", &json!({"ladder": {"exempt_tools": patterns(&[&tool.tool])}}))
    } else {
        let [limit, longest] = [limit, tool.longest_chars as usize].map(thousands);
        let reason = format!(
            "{verdict} One had {longest} characters, and exempt_tools passes only {limit}. This passes all of them whole:"
        );
        Advice::set(
            reason,
            "toolGuardian",
            &json!({"ladder": {"tools": {Selector::escape(&tool.tool): {"enabled": false}}}}),
        )
    }
}

fn patterns(names: &[&str]) -> Value {
    names.iter().map(|name| Selector::escape(name)).collect()
}
