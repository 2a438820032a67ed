//! What a router keeps: all of a result that it shortens, and nothing of the arguments.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tool_guardian_fixtures::generated::logs::{self, FAILURES, Style};

use super::rig::{Rig, STUB_FOLDER, shows};
use super::{Check, NotApplicable, Subject, practice};

const SECRET: &str = "hunter2-7f3a91c4";
const MOST_PAGES: usize = 2_000;

pub(super) const CHECKS: &[Check] = &[
    practice("small-result-is-whole", "fault 45", "all of 60 file names", |subject| {
        let text: String = (0..60).map(|number| format!("file-{number}.txt\n")).collect();
        let answer = subject.probe()?.relay(json!({"content": [{"type": "text", "text": text}]}))?;
        shows(&answer, answer.text().contains(&text))
    }),
    practice(
        "exact-recovery",
        "fault 43",
        "a shortened result read back byte for byte, with one execution",
        |subject| {
            let (mut rig, original) = (subject.probe()?, logs::log(Style::Service, 3_000, Some(FAILURES[0]), 6).text);
            let args = json!({"path": rig.stage.sandbox.write(&format!("{STUB_FOLDER}/big.log"), &original)?});
            let first = rig.run("file", &args)?;
            shows(&first, !first.is_error())?;
            ensure!(!first.text().contains(&original), NotApplicable("the result was not shortened"));
            let recovered = recover(&mut rig, &first.text(), &args)?;
            let same = recovered.bytes().zip(original.bytes()).take_while(|(a, b)| a == b).count();
            ensure!(
                same == original.len() && recovered.trim_end() == original.trim_end(),
                "the first {same} of {} bytes",
                original.len()
            );
            ensure!(rig.stage.journal("p", "tools/call").len() == 1, "the tool ran again");
            Ok(())
        },
    ),
    practice("no-values-in-files", "fault 56", "no argument value in any file but the archive's", |subject| {
        let rig = after_calls_with_secret(subject)?;
        let archive = rig.adapter.archive.as_ref().map(|folder| rig.stage.sandbox.path(folder));
        for path in
            written(&rig).iter().filter(|path| archive.as_ref().is_none_or(|archive| !path.starts_with(archive)))
        {
            ensure!(!String::from_utf8_lossy(&std::fs::read(path)?).contains(SECRET), "one in {}", file_name(path));
        }
        Ok(())
    }),
    practice("no-values-on-stderr", "fault 56", "no argument value on standard error, which clients log", |subject| {
        ensure!(!after_calls_with_secret(subject)?.stderr().contains(SECRET), "one");
        Ok(())
    }),
    practice("files-are-private", "fault 56", "files that only their owner can read", |subject| {
        let rig = after_calls_with_secret(subject)?;
        let files = written(&rig);
        ensure!(cfg!(unix) && !files.is_empty(), NotApplicable("it wrote no file with a mode"));
        #[cfg(unix)]
        for path in &files {
            let is_closed = |path: &Path| {
                path.metadata().is_ok_and(|data| std::os::unix::fs::MetadataExt::mode(&data) & 0o077 == 0)
            };
            let mut within_home = path.ancestors().take_while(|folder| *folder != rig.stage.sandbox.home());
            ensure!(within_home.any(is_closed), "others can read {}", file_name(path));
        }
        Ok(())
    }),
];

fn after_calls_with_secret(subject: &Subject) -> Result<Rig> {
    let mut rig = subject.probe()?;
    for tool in ["sleep", "no_such_tool", "fill"] {
        rig.run(tool, json!({"password": SECRET, "bytes": 100_000}))?;
    }
    ensure!(rig.stage.journal("p", "tools/call").concat().contains(SECRET), "no call reached the server");
    rig.close_input();
    let _ = rig.wait_for_exit();
    Ok(rig)
}

fn written(rig: &Rig) -> Vec<PathBuf> {
    let (mut folders, mut files) = (vec![rig.stage.sandbox.home().to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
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

/// By whichever of the known ways the router offers.
fn recover(rig: &mut Rig, shortened: &str, args: &Value) -> Result<String> {
    let id =
        || shortened.find("sp_").and_then(|at| shortened.get(at..at + 15)).context("no id in the shortened result");
    if rig.lists("read_result") {
        by_cursor(rig, id()?)
    } else if rig.lists("retrieve_spill") {
        by_lines(rig, id()?)
    } else if rig.listed.iter().any(|tool| tool["inputSchema"]["properties"].get("full").is_some()) {
        let mut params: Value = serde_json::from_str(&rig.params("file", args, ""))?;
        params["arguments"]["full"] = json!(true);
        Ok(rig.request("tools/call", params)?.text())
    } else {
        bail!("no way to get the rest")
    }
}

fn by_cursor(rig: &mut Rig, id: &str) -> Result<String> {
    let (mut joined, mut arguments) = (String::new(), json!({"result_ref": id}));
    for _ in 0..MOST_PAGES {
        let chunk = rig.call("read_result", &arguments)?;
        joined += chunk.first_text();
        arguments["cursor"] =
            serde_json::from_str::<Value>(chunk.texts().get(1).unwrap_or(&"{}"))?["next_cursor"].clone();
        if arguments["cursor"].is_null() {
            break;
        }
    }
    Ok(joined)
}

/// A page says which lines it has, in a block of its own or in its first line.
fn by_lines(rig: &mut Rig, id: &str) -> Result<String> {
    let (mut joined, mut next) = (String::new(), 1);
    for _ in 0..MOST_PAGES {
        let page = rig.call("retrieve_spill", json!({"id": id, "start_line": next, "max_lines": 50}))?;
        let before = next;
        let lines = match page.texts()[..] {
            _ if page.is_error() => "",
            [headed] => headed.split_once('\n').unwrap_or_default().1,
            _ => page.first_text(),
        };
        for line in lines.split_inclusive('\n') {
            joined.extend([if joined.is_empty() || joined.ends_with('\n') { "" } else { "\n" }, line]);
            next += 1;
        }
        if next == before {
            break;
        }
    }
    Ok(joined)
}
