//! The reports on what `tool-guardian-clients` and the official conformance suite find.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tool_guardian_clients::conformance::{Finding, Level, Verdict};
use tool_guardian_clients::{agents, load, soak};

use crate::contenders::{self, COMPRESSOR, PYTHON};
use crate::report::{Report, rounded};
use crate::tasks::MODES;
use crate::{row, workspace};

const CONFORMANCE: &str = "\
Written by `cargo bench --bench evidence -- conformance`, with the release binary; `docs/conformance.md` describes the
checks. We wrote our suite beside our router, so it leans toward what ours does. A check that does not apply, such as one
for HTTP on a router that serves none, is not counted. mcp-compressor runs with `--shrinkfit`.

The official suite is @modelcontextprotocol/conformance 0.2.0-alpha.12, with the scenarios that it scores. As a server
the router runs in `native` mode over HTTP, in front of a stdio fixture of the revision shown. As a client it reaches the
suite's server, and OAuth goes through `tool-guardian login`. A warning counts as a failure.

The soak kills servers at random under mixed calls. In the load run half the clients have sessions and half are stateless,
and they are unoptimised and share the cores with the router, so the rate is a floor. Memory is that of the router and its servers, after a quarter of the run and at
its end.";

const CLIENTS: &str = "\
Written by `cargo bench --bench evidence -- clients`, with the release binary. Each real client takes one turn with a
**scripted model**, where only loopback exists: it finds a tool, calls it with nested arguments, gets a shortened result
and retrieves a line of it. `docs/dsh.md` has DeepSeek Harness's longer turn. Tools and tokens (cl100k) are those of the
first request, with the client's own tools, in front of the seven: loaded directly, and then routed. For DeepSeek Harness
that is without the bundle and with it.";

/// Both binaries.
pub struct Runner {
    router: PathBuf,
    clients: PathBuf,
}

impl Runner {
    /// Builds them. Only the router is measured, so the other is left unoptimised.
    pub fn new() -> Result<Self> {
        contenders::run(contenders::cargo().args(["build", "--workspace", "--bins"]))?;
        Ok(Self {
            router: contenders::release_binary()?,
            clients: contenders::target()?.join("debug/tool-guardian-clients"),
        })
    }

    fn ask<T: DeserializeOwned>(&self, args: &[&str], router: Option<(&Path, &[&str])>) -> Result<T> {
        let mut command = Command::new(&self.clients);
        command.arg("--json").args(args);
        if let Some((program, flags)) = router {
            command.arg("--").arg(program).args(flags).args(["--config", "{config}"]);
        }
        self.json_of(&mut command)
    }

    fn json_of<T: DeserializeOwned>(&self, command: &mut Command) -> Result<T> {
        eprintln!("running {command:?}");
        let output = command.env("TOOL_GUARDIAN_BIN", &self.router).stderr(Stdio::inherit()).output()?;
        serde_json::from_slice(&output.stdout).with_context(|| format!("{command:?} gave no result"))
    }

    pub fn conformance(&self, [python, compressor]: &[PathBuf; 2]) -> Result<Report> {
        let mut report = Report::new("conformance", "Conformance, soak and load", CONFORMANCE);
        let check = |program: &Path, flags: &[&str]| self.ask::<Vec<Finding>>(&["conformance"], Some((program, flags)));
        let mut runs = Vec::new();
        for mode in MODES {
            runs.push((format!("ours, {mode}"), check(&self.router, &["start", "--mode", mode])?));
        }
        runs.extend([
            (PYTHON.to_owned(), check(python, &[])?),
            (COMPRESSOR.to_owned(), check(compressor, &["--shrinkfit"])?),
        ]);
        let totals = runs.iter().map(|(name, all)| {
            row![name, passed(all, |one| one.level == Level::Required), passed(all, |one| one.level == Level::Practice)]
        });
        report.table("Our suite", &["Router", "Required by the specification", "Good practice"], totals.collect());
        let (ours, python, compressor) = (&runs[0].1, &runs[MODES.len()].1, &runs[MODES.len() + 1].1);
        let mut families: Vec<_> = ours.iter().filter_map(|finding| finding.name.split('/').next()).collect();
        families.dedup();
        let family = |name: &&str| {
            let [ours, python, compressor] =
                [ours, python, compressor].map(|all| passed(all, |one| one.name.starts_with(name)));
            row![name, ours, python, compressor]
        };
        report.table(
            "By family",
            &["Family", "Ours, router", PYTHON, COMPRESSOR],
            families.iter().map(family).collect(),
        );
        self.official(&mut report)?;
        self.endurance(&mut report)?;
        Ok(report)
    }

    fn official(&self, report: &mut Report) -> Result<()> {
        let suites: Vec<Value> =
            self.json_of(Command::new("node").arg("official/run.js").current_dir(workspace("clients/e2e")))?;
        let counts = |suite: &Value| {
            let scenarios = suite["scenarios"].as_u64().unwrap_or_default();
            (scenarios - suite["failed"].as_array().map_or(0, Vec::len) as u64, scenarios)
        };
        let row = |suite: &Value| {
            let failed =
                suite["failed"].as_array().filter(|failed| !failed.is_empty()).map(|_| suite["failed"].to_string());
            row![
                suite["role"],
                suite["revision"],
                suite["backend"],
                format!("{} of {}", counts(suite).0, counts(suite).1),
                failed
            ]
        };
        report.table(
            "The official suite",
            &["Role", "Revision", "Backend", "Scenarios passed", "Failed"],
            suites.iter().map(row).collect(),
        );
        let (passed, all) = suites.iter().map(counts).fold((0, 0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
        report.headline(
            "Scenarios of the official conformance suite, as a server and as a client",
            format!("{passed} of {all}"),
        );
        Ok(())
    }

    fn endurance(&self, report: &mut Report) -> Result<()> {
        let memory = |bytes: [u64; 2]| format!("{:.1}, {:.1}", bytes[0] as f64 / 1e6, bytes[1] as f64 / 1e6);
        let soak: soak::Outcome = self.ask(&["soak"], Some((&self.router, &[])))?;
        let files = format!("{}, {}", soak.open_files[0], soak.open_files[1]);
        let row = row![
            soak.requests,
            soak.succeeded,
            soak.refused,
            soak.kills,
            soak.problems.len(),
            memory(soak.resident_bytes),
            files
        ];
        report.table(
            "Soak",
            &["Requests", "Succeeded", "Rightly refused", "Kills", "Problems", "Memory, MB", "Open files"],
            vec![row],
        );

        let load: load::Outcome = self.ask(&["load"], Some((&self.router, &["start", "--mode", "router"])))?;
        let (rate, p50, p99) = (load.calls as u64 / load.seconds, rounded(load.p50_ms, 1), rounded(load.p99_ms, 1));
        let row = row![load.clients, load.seconds, rate, p50, p99, load.problems.len(), memory(load.resident_bytes)];
        report.table(
            "Load over HTTP",
            &["Clients", "Seconds", "Calls a second", "p50, ms", "p99, ms", "Problems", "Memory, MB"],
            vec![row],
        );
        soak.problems.iter().chain(&load.problems).for_each(|problem| eprintln!("problem: {problem}"));
        Ok(())
    }

    pub fn clients(&self) -> Result<Report> {
        let mut outcomes: Vec<agents::Outcome> = self.ask(&["agents"], None)?;
        outcomes.extend(self.ask::<Vec<_>>(&["agents", "--installed", "claude-code", "codex", "opencode"], None)?);
        outcomes.iter().filter(|outcome| outcome.reason.is_some()).for_each(|outcome| eprintln!("{}", outcome.line()));
        ensure!(outcomes.iter().all(|outcome| outcome.is_isolated), "a client was not run, or not without a network");
        let row = |outcome: &agents::Outcome| {
            let both = |figure: fn(agents::Size) -> usize| [outcome.direct.map(figure), outcome.routed.map(figure)];
            let sizes = [both(|size| size.tools), both(|size| size.tool_tokens), both(|size| size.request_tokens)];
            [
                row![outcome.client, outcome.version, outcome.setup, outcome.verdict],
                sizes.concat().into_iter().map(Value::from).collect(),
            ]
            .concat()
        };
        let columns = [
            "Client",
            "Version",
            "Mode",
            "Turn",
            "Tools",
            "routed",
            "Definitions",
            "routed",
            "Whole request",
            "routed",
        ];
        let mut report = Report::new("clients", "Real clients", CLIENTS);
        report.table("The first request", &columns, outcomes.iter().map(row).collect());
        Ok(report)
    }
}

fn passed(findings: &[Finding], is_meant: impl Fn(&Finding) -> bool) -> String {
    let run: Vec<_> =
        findings.iter().filter(|finding| is_meant(finding) && finding.verdict != Verdict::NotApplicable).collect();
    format!("{} of {}", run.iter().filter(|finding| finding.verdict == Verdict::Pass).count(), run.len())
}
