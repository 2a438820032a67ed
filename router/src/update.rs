//! The `update:` line. No one is asked unless a release URL is configured, and then at most once a day.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use tool_guardian_core::text;
use tool_guardian_engine::config::{Settings, UpdateCheck};
use tool_guardian_engine::store::entries_file::EntriesFile;
use tool_guardian_engine::tasks;
use tool_guardian_engine::web::{self, ClientOptions, Redirects};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SECONDS_PER_DAY: u64 = 86_400;
const TIMEOUT: Duration = Duration::from_secs(3);

/// Returns one line that says whether there is a newer release. A check that fails is no error.
pub(crate) async fn line(settings: &Settings) -> String {
    let latest = match &settings.update_check {
        UpdateCheck::Off => return "update: the check is off (GUARDIAN_NO_UPDATE_CHECK)".to_owned(),
        UpdateCheck::NoUrl => return "update: no release URL is configured, so no one was asked".to_owned(),
        UpdateCheck::Daily { url, record } => latest_today(url, record).await,
    };
    match latest {
        Some(latest) if numbers(&latest) > numbers(VERSION) => {
            format!("update: {latest} is available; this is {VERSION}")
        }
        Some(_) => format!("update: {VERSION} is the latest"),
        None => "update: not known today".to_owned(),
    }
}

/// A failed check is recorded too, so that a machine without a network waits only once a day.
async fn latest_today(url: &str, record: &Path) -> Option<String> {
    let key = text::digest(url, 12);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let file = EntriesFile(record.to_owned());
    if let Ok(checks) = tasks::blocking(move || file.read()).await
        && let Some(check) = checks.get(&key)
        && check["at"].as_u64().is_some_and(|at| at.abs_diff(now) < SECONDS_PER_DAY)
    {
        return check["latest"].as_str().map(str::to_owned);
    }

    let latest = fetch_latest(url).await;
    let check = json!({"at": now, "latest": latest});
    let file = EntriesFile(record.to_owned());
    // If the record cannot be written, the only cost is another request next time.
    let _ = tasks::blocking(move || {
        file.update(|checks| {
            checks.insert(key, check);
        })
    })
    .await;
    latest
}

async fn fetch_latest(url: &str) -> Option<String> {
    // Building a client reads the system's certificates.
    let client = tasks::blocking(|| web::client(ClientOptions::new(Redirects::Never))).await.ok()?;
    let response =
        web::send_following(client.get(url).timeout(TIMEOUT), |_| true).await.ok()?.error_for_status().ok()?;
    version_in(&response.text().await.ok()?)
}

/// The body is plain text, or the JSON of GitHub, crates.io or PyPI.
fn version_in(body: &str) -> Option<String> {
    let data: Value = serde_json::from_str(body).unwrap_or_default();
    let places = [&data["tag_name"], &data["version"], &data["crate"]["max_stable_version"], &data["info"]["version"]];
    let version = places.into_iter().find_map(Value::as_str).unwrap_or(body).trim().trim_start_matches('v');
    if numbers(version).is_some() { Some(version.to_owned()) } else { None }
}

fn numbers(version: &str) -> Option<Vec<u64>> {
    version.split('.').map(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_found_in_each_kind_of_answer() {
        for body in [
            "1.20.3\n",
            r#"{"tag_name": "v1.20.3"}"#,
            r#"{"crate": {"max_stable_version": "1.20.3"}}"#,
            r#"{"info": {"version": "1.20.3"}}"#,
        ] {
            assert_eq!(version_in(body).unwrap(), "1.20.3");
        }
        assert_eq!(version_in("<html>"), None);
    }
}
