//! Checks what a router stores. It should keep all of a result that it shortens, and none of a call's arguments.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tool_guardian_fixtures::generated::logs::{self, FAILURES, Style};

use super::expect::expect;
use super::subject::STUB_FOLDER;
use super::{Check, NotApplicable, RunningRouter, Subject, practice, sources};
use crate::archive::find_id;

const SECRET: &str = "hunter2-7f3a91c4";
const MAX_PAGES: usize = 2_000;

pub(super) const CHECKS: &[Check] = &[
    practice("small-result-is-whole", sources::SMALL_RESULT_CUT, "all of 60 file names", |subject| {
        let text: String = (0..60).map(|number| format!("file-{number}.txt\n")).collect();
        let answer = subject.start_default()?.pass_result(json!({"content": [{"type": "text", "text": text}]}))?;
        expect(&answer, answer.text().contains(&text))
    }),
    practice(
        "exact-recovery",
        sources::DEAD_HANDLE,
        "a shortened result read back byte for byte, with one execution",
        exact_recovery,
    ),
    practice(
        "no-values-in-files",
        sources::SECRETS_IN_LOGS,
        "no argument value in any file but the archive's",
        no_values_in_files,
    ),
    practice(
        "no-values-on-stderr",
        sources::SECRETS_IN_LOGS,
        "no argument value on standard error, which clients log",
        |subject| {
            ensure!(!after_calls_with_secret(subject)?.stderr().contains(SECRET), "one");
            Ok(())
        },
    ),
    practice("files-are-private", sources::OPEN_PERMISSIONS, "files that only their owner can read", files_are_private),
];

fn exact_recovery(subject: &Subject) -> Result<()> {
    let mut router = subject.start_default()?;
    let original = logs::log(Style::Service, 3_000, Some(FAILURES[0]), 6).text;
    let args = json!({"path": router.home.sandbox.write(&format!("{STUB_FOLDER}/big.log"), &original)?});
    let first = router.call_stub("file", &args)?;
    expect(&first, !first.is_error())?;
    ensure!(!first.text().contains(&original), NotApplicable("the result was not shortened"));

    let recovered = recover(&mut router, &first.text(), &args)?;
    let equal_bytes = recovered.bytes().zip(original.bytes()).take_while(|(a, b)| a == b).count();
    // A router may add white space at the end, and nothing else.
    let is_exact = equal_bytes == original.len() && recovered.trim_end() == original.trim_end();
    ensure!(is_exact, "the first {equal_bytes} of {} bytes", original.len());
    ensure!(router.home.received("p", "tools/call").len() == 1, "the tool ran again");
    Ok(())
}

fn no_values_in_files(subject: &Subject) -> Result<()> {
    let router = after_calls_with_secret(subject)?;
    let mut files = files_written_by(&router);
    if let Some(folder) = &router.adapter.archive {
        let archive = router.home.sandbox.path(folder);
        files.retain(|path| !path.starts_with(&archive));
    }
    for path in &files {
        let content = std::fs::read(path)?;
        ensure!(!String::from_utf8_lossy(&content).contains(SECRET), "one in {}", file_name(path));
    }
    Ok(())
}

fn files_are_private(subject: &Subject) -> Result<()> {
    let router = after_calls_with_secret(subject)?;
    let files = files_written_by(&router);
    ensure!(cfg!(unix) && !files.is_empty(), NotApplicable("it wrote no file with a mode"));
    #[cfg(unix)]
    for path in &files {
        // A private folder protects the files in it. The home does not count, because the router did not create it.
        let mut file_and_folders = path.ancestors().take_while(|folder| *folder != router.home.sandbox.home());
        ensure!(file_and_folders.any(is_for_owner_only), "others can read {}", file_name(path));
    }
    Ok(())
}

#[cfg(unix)]
fn is_for_owner_only(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    path.metadata().is_ok_and(|metadata| metadata.mode() & 0o077 == 0)
}

/// Passes a secret in a call that works, one that fails and one with a large result. Then lets the router exit, so that
/// it has written all that it will.
fn after_calls_with_secret(subject: &Subject) -> Result<RunningRouter> {
    let mut router = subject.start_default()?;
    for tool in ["sleep", "no_such_tool", "fill"] {
        router.call_stub(tool, json!({"password": SECRET, "bytes": 100_000}))?;
    }
    ensure!(router.home.received("p", "tools/call").concat().contains(SECRET), "no call reached the server");
    router.close_input();
    let _ = router.wait_for_exit();
    Ok(router)
}

fn files_written_by(router: &RunningRouter) -> Vec<PathBuf> {
    let mut folders = vec![router.home.sandbox.home().to_owned()];
    let mut files = Vec::new();
    while let Some(folder) = folders.pop() {
        let Ok(entries) = std::fs::read_dir(folder) else { continue };
        for entry in entries.flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && entry.file_name() != STUB_FOLDER => folders.push(entry.path()),
                Ok(kind) if kind.is_file() => files.push(entry.path()),
                _ => {}
            }
        }
    }
    files
}

fn file_name(path: &Path) -> std::ffi::os_str::Display<'_> {
    path.file_name().unwrap_or_default().display()
}

/// Gets the whole of a shortened result, in whichever of the known ways the router offers.
fn recover(router: &mut RunningRouter, shortened: &str, args: &Value) -> Result<String> {
    let id = find_id(shortened).context("no id in the shortened result");
    if router.has_tool("read_result") {
        read_by_cursor(router, id?)
    } else if router.has_tool("retrieve_spill") {
        read_by_lines(router, id?)
    } else if router.tools.iter().any(|tool| tool["inputSchema"]["properties"].get("full").is_some()) {
        let mut params: Value = serde_json::from_str(&router.call_params("file", args, ""))?;
        params["arguments"]["full"] = json!(true);
        Ok(router.request("tools/call", params)?.text())
    } else {
        bail!("no way to get the rest")
    }
}

fn read_by_cursor(router: &mut RunningRouter, id: &str) -> Result<String> {
    let mut joined = String::new();
    let mut arguments = json!({"result_ref": id});
    for _ in 0..MAX_PAGES {
        let page = router.call("read_result", &arguments)?;
        joined += page.first_text();
        // The second block says where the next page starts.
        let position: Value = serde_json::from_str(page.texts().get(1).unwrap_or(&"{}"))?;
        if position["next_cursor"].is_null() {
            break;
        }
        arguments["cursor"] = position["next_cursor"].clone();
    }
    Ok(joined)
}

fn read_by_lines(router: &mut RunningRouter, id: &str) -> Result<String> {
    let mut joined = String::new();
    let mut next_line = 1;
    for _ in 0..MAX_PAGES {
        let page = router.call("retrieve_spill", json!({"id": id, "start_line": next_line, "max_lines": 50}))?;
        // A page says which lines it has, either in its first line or in a block of its own.
        let lines = match page.texts()[..] {
            [only_block] => lines_of_page(only_block),
            _ => page.first_text(),
        };
        if page.is_error() || lines.is_empty() {
            break;
        }
        if !joined.is_empty() && !joined.ends_with('\n') {
            joined.push('\n');
        }
        joined += lines;
        next_line += lines.lines().count();
    }
    Ok(joined)
}

/// Removes the heading from a page, and the advice that the Python router puts after it.
fn lines_of_page(page: &str) -> &str {
    let without_advice = page.rsplit_once("\n\nNEXT STEP: ").map_or(page, |(before, _advice)| before);
    without_advice.split_once('\n').map_or("", |(_heading, lines)| lines)
}

#[cfg(test)]
mod tests {
    use super::lines_of_page;

    #[test]
    fn a_routers_advice_is_no_part_of_the_result() {
        assert_eq!(lines_of_page("[sp_1: lines 1-2 of 9]\none\ntwo\n\nNEXT STEP: go on"), "one\ntwo");
        assert_eq!(lines_of_page("[sp_1: no lines]\n\nNEXT STEP: go back"), "");
    }
}
