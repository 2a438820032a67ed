//! The `update:` line. No one is asked unless a release URL is configured, and then at most once a day.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::config::{Settings, UpdateCheck};
use crate::store::ledger::Ledger;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const DAY: u64 = 86_400;
const TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) fn line(settings: &Settings) -> String {
    let (url, record) = match &settings.update_check {
        UpdateCheck::Off => return "update: the check is off (GUARDIAN_NO_UPDATE_CHECK)".to_owned(),
        UpdateCheck::NoUrl => return "update: no release URL is configured, so no one was asked".to_owned(),
        UpdateCheck::Daily { url, record } => (url, Ledger(record.clone())),
    };
    let (key, now) =
        (crate::text::digest(url, 12), SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs());
    let is_recent = |check: &Value| check["at"].as_u64().is_some_and(|at| at.abs_diff(now) < DAY);
    let check = record.read().ok().and_then(|mut checks| checks.remove(&key)).filter(is_recent).unwrap_or_else(|| {
        let check = json!({"at": now, "latest": latest(url)});
        let _ = record.update(|checks| drop(checks.insert(key, check.clone())));
        check
    });
    match check["latest"].as_str() {
        Some(latest) if numbers(latest) > numbers(VERSION) => {
            format!("update: {latest} is available; this is {VERSION}")
        }
        Some(_) => format!("update: {VERSION} is the latest"),
        None => "update: not known today".to_owned(),
    }
}

/// From plain text, or from the JSON of GitHub, crates.io or PyPI.
fn latest(url: &str) -> Option<String> {
    let client = reqwest::blocking::Client::builder().user_agent("tool-guardian").timeout(TIMEOUT).build().ok()?;
    let text = client.get(url).send().ok()?.error_for_status().ok()?.text().ok()?;
    let data: Value = serde_json::from_str(&text).unwrap_or_default();
    let places = [&data["tag_name"], &data["version"], &data["crate"]["max_stable_version"], &data["info"]["version"]];
    let version = places.into_iter().find_map(Value::as_str).unwrap_or(&text).trim().trim_start_matches('v');
    numbers(version).map(|_| version.to_owned())
}

fn numbers(version: &str) -> Option<Vec<u64>> {
    version.split('.').map(|part| part.parse().ok()).collect()
}
