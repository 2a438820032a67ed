//! Reports on what `tool-guardian-clients` and the official conformance suite find.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tool_guardian_clients::conformance::{Finding, Level, Verdict};
use tool_guardian_clients::{agents, load, soak};

use crate::contenders::{self, COMPRESSOR, COMPRESSOR_FLAGS, PYTHON};
use crate::report::{Report, rounded};
use crate::tasks::MODES;
use crate::{row, workspace};

const CONFORMANCE: &str = "\
Written by `cargo bench --bench evidence -- conformance`, with the packaged binary; `docs/conformance.md` describes the
checks. We wrote our suite beside our router, so it leans toward what ours does: only the checks marked as required come
from a MUST of the specification. A check does not apply, and is not counted, if the router documents the feature as out
of its scope, or does not claim it. The Python router takes and serves stdio only, in revision 2024-11-05. mcp-compressor
takes no server that speaks only 2026-07-28, and follows no change of a tool list. It runs with the settings of the task
report. The last table has every check with its source. Two checks of arguments cite the package of a real server that has
the schema which they test. A few checks depend on timing, so a peer's score can differ by one or two between runs.

The official suite is @modelcontextprotocol/conformance 0.2.0-alpha.12, with the scenarios that it scores. As a server
the router runs in `native` mode over HTTP, in front of a stdio fixture of the revision shown. As a client it reaches the
suite's server, and OAuth goes through `tool-guardian login`. A warning counts as a failure. Many scenarios run in more
than one row. The headline counts each once, and as passed only if it passes in all.

Each real server gets the calls in `clients/e2e/servers/calls.js` three times: directly, in `native` mode and in `router`
mode. Some go through the router with a slip that a model might make, and must still give the direct call's result. We
wrote these calls. The versions are pinned in that folder, and servers that need a web service get a mock on loopback.

The soak kills servers at random under mixed calls, and each must answer again at its end. In the load run half the
clients have sessions and half are stateless, and they are unoptimised and share the cores with the router, so the rate
is a floor. Memory is that of the router and its servers, after a quarter of the run and at its end.";

const CLIENTS: &str = "\
Written by `cargo bench --bench evidence -- clients`, with the packaged binary. Each real client takes one turn with a
**scripted model**, where only loopback exists: it finds a tool, calls it with nested arguments, gets a shortened result
and retrieves a line of it. `docs/dsh.md` has DeepSeek Harness's longer turn. Tools and tokens (cl100k) are those of the
first request, with the client's own tools, in front of the seven: loaded directly, and then routed. For DeepSeek Harness
that is without the bundle and with it. Through the proxy, and with `chooseTools`, the prompt asks for the tool, the model
then asks for another one, and each request's list of tools must begin with the one before it.

For the second table each client takes a turn with awkward entries and guards, before `install` and after it. Each server
must get the same command line, variables, folder and headers, and the same tools must run, one of them silent for 125 s
where the client allows that. An entry that is not moved must stay in the client with a reason. We wrote the entries,
which are in `clients/src/agents/differential/tables`.

The third table counts the cl100k tokens of every request of a task that calls five tools, with no prompt cache. The
client's own deferral is on: Claude Code loads the five with one search, and Codex, set to gpt-5.5, with one for each.
\"From scripts\" is Codex set to gpt-6.2-sol, which calls tools only from its own scripts; those get each result whole, so
nothing is saved. In mode `router` the model looks each tool up. A big result is the first call's. \"Answer shown\" says
whether a line that we chose in it reached the model, without the router and with it; the model reads no more in either.
Claude Code replaces a result of over 50,000 characters by a preview of 2,000, which is cheaper than our summary.
No router can reach 60% where the big result is less than 40% of the task.

For the last table, `clients/src/agents` has each check: `shell.rs`, `approval.rs` and `client_scripts.rs`.";

/// Runs `tool-guardian-clients` against the router.
pub struct Runner {
    router: PathBuf,
    clients: PathBuf,
}

impl Runner {
    /// Builds both binaries. Only the router is measured, so the other is left unoptimised.
    pub fn new() -> Result<Self> {
        contenders::run(contenders::cargo().args(["build", "--workspace", "--bins"]))?;
        Ok(Self {
            router: contenders::packaged_binary()?,
            clients: contenders::target()?.join("debug/tool-guardian-clients"),
        })
    }

    /// Returns a subcommand of `tool-guardian-clients` that prints JSON.
    fn clients_command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.clients);
        command.arg("--json").args(args);
        command
    }

    /// Runs the subcommand `check` against `router`, which is started with `flags`.
    fn check_router<T: DeserializeOwned>(&self, check: &str, router: &Path, flags: &[&str]) -> Result<T> {
        let mut command = self.clients_command(&[check]);
        command.arg("--").arg(router).args(flags).args(["--config", "{config}"]);
        self.json_of(&mut command)
    }

    fn json_of<T: DeserializeOwned>(&self, command: &mut Command) -> Result<T> {
        eprintln!("running {command:?}");
        let output = command.env("TOOL_GUARDIAN_BIN", &self.router).stderr(Stdio::inherit()).output()?;
        serde_json::from_slice(&output.stdout).with_context(|| format!("{command:?} gave no result"))
    }

    pub fn conformance(&self, peers: &[PathBuf; 2]) -> Result<Report> {
        let mut report = Report::new("conformance", "Conformance, soak and load", CONFORMANCE);
        let each_check = self.add_our_suite(&mut report, peers)?;
        self.add_official_suite(&mut report)?;
        self.add_real_servers(&mut report)?;
        let soak: soak::Outcome = self.check_router("soak", &self.router, &[])?;
        add_soak(&mut report, &soak);
        let load: load::Outcome = self.check_router("load", &self.router, &["start", "--mode", "router"])?;
        add_load(&mut report, &load);
        report.table("Every check", &["Check and its source", "Level", "Ours, router", PYTHON, COMPRESSOR], each_check);
        for problem in soak.problems.iter().chain(&load.problems) {
            eprintln!("problem: {problem}");
        }
        Ok(report)
    }

    /// Adds the totals, and returns a row for each check.
    fn add_our_suite(&self, report: &mut Report, [python, compressor]: &[PathBuf; 2]) -> Result<Vec<Vec<Value>>> {
        let check = |router: &Path, flags: &[&str]| self.check_router::<Vec<Finding>>("conformance", router, flags);
        let mut ours = Vec::new();
        for mode in MODES {
            ours.push(check(&self.router, &["start", "--mode", mode])?);
        }
        let python = check(python, &[])?;
        let compressor = check(compressor, COMPRESSOR_FLAGS)?;

        let mut totals = Vec::new();
        for (mode, findings) in MODES.iter().zip(&ours) {
            totals.push(totals_row(&format!("ours, {mode}"), findings));
        }
        totals.push(totals_row(PYTHON, &python));
        totals.push(totals_row(COMPRESSOR, &compressor));
        report.table("Our suite", &["Router", "Required by the specification", "Good practice"], totals);

        let in_router_mode = &ours[0];
        let mut families: Vec<_> = in_router_mode.iter().filter_map(|finding| finding.name.split('/').next()).collect();
        families.dedup();
        let mut rows = Vec::new();
        for family in families {
            let passed_in = |findings: &[Finding]| passed(findings, |finding| finding.name.starts_with(family));
            rows.push(row![family, passed_in(in_router_mode), passed_in(&python), passed_in(&compressor)]);
        }
        report.table("By family", &["Family", "Ours, router", PYTHON, COMPRESSOR], rows);
        let check_row = |((ours, python), compressor): ((&Finding, &Finding), &Finding)| {
            let link = format!("[{}]({})", ours.name, ours.source);
            row![link, ours.level.label(), ours.verdict, python.verdict, compressor.verdict]
        };
        Ok(in_router_mode.iter().zip(&python).zip(&compressor).map(check_row).collect())
    }

    fn add_official_suite(&self, report: &mut Report) -> Result<()> {
        let suites: Vec<Value> =
            self.json_of(Command::new("node").arg("official/run.js").current_dir(workspace("clients/e2e")))?;
        let mut rows = Vec::new();
        let mut failed = Vec::new();
        let mut passes_everywhere = HashMap::new();
        for suite in &suites {
            let names = |key: &str| suite[key].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
            let [scenarios, failures]: [Vec<_>; 2] = ["scenarios", "failed"].map(names);
            for name in &scenarios {
                *passes_everywhere.entry((&suite["role"], *name)).or_insert(true) &= !failures.contains(name);
            }
            let score = format!("{} of {}", scenarios.len() - failures.len(), scenarios.len());
            failed.extend(failures.into_iter().map(|name| row![name, suite["cannotPass"][name]]));
            rows.push(row![suite["role"], suite["revision"], suite["backend"], score]);
        }
        report.table("The official suite", &["Role", "Revision", "Backend", "Scenarios passed"], rows);
        report.table("Official scenarios that fail", &["Scenario", "Why it cannot pass"], failed);
        report.headline(
            "Distinct scenarios of the official conformance suite, as a server and as a client",
            format!("{} of {}", passes_everywhere.values().filter(|passes| **passes).count(), passes_everywhere.len()),
        );
        Ok(())
    }

    fn add_real_servers(&self, report: &mut Report) -> Result<()> {
        let servers: Vec<Value> =
            self.json_of(Command::new("node").arg("servers/compare.js").current_dir(workspace("clients/e2e")))?;
        let differences = |server: &Value| server["differences"].as_array().map_or(0, Vec::len);
        let rows =
            servers.iter().map(|server| row![server["server"], server["calls"], server["slips"], differences(server)]);
        report.table("Real servers", &["Server", "Calls", "With a slip", "Results that differ"], rows.collect());
        Ok(())
    }

    pub fn clients(&self) -> Result<Report> {
        let mut outcomes: Vec<agents::Outcome> = self.json_of(&mut self.clients_command(&["agents"]))?;
        let mut installed = self.clients_command(&["agents", "--installed", "claude-code", "codex", "opencode"]);
        outcomes.extend(self.json_of::<Vec<_>>(&mut installed)?);
        let compared: Vec<agents::Outcome> =
            self.json_of(&mut self.clients_command(&["agents", "--differential", "--slow"]))?;
        let daily: Vec<agents::Outcome> = self.json_of(&mut self.clients_command(&["agents", "--daily-use"]))?;
        for outcome in outcomes.iter().chain(&compared).chain(&daily) {
            if outcome.reason.is_some() {
                eprintln!("{}", outcome.line());
            }
        }
        ensure!(
            outcomes.iter().chain(&compared).chain(&daily).all(|outcome| outcome.is_isolated),
            "a client was not run, or not without a network"
        );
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
        report.table("The first request", &columns, outcomes.iter().map(client_row).collect());
        let columns = ["Client", "Version", "The same", "Entries", "Moved", "Calls", "Blocked by guards"];
        report.table("Before and after `install`", &columns, compared.iter().map(compared_row).collect());
        add_daily_use(&mut report, &daily);
        Ok(report)
    }
}

fn totals_row(router: &str, findings: &[Finding]) -> Vec<Value> {
    let passed_at = |level: Level| passed(findings, |finding| finding.level == level);
    row![router, passed_at(Level::Required), passed_at(Level::Practice)]
}

/// Returns a score such as `3 of 4`. A check that does not apply is left out of both numbers.
fn passed(findings: &[Finding], is_counted: impl Fn(&Finding) -> bool) -> String {
    let run: Vec<_> =
        findings.iter().filter(|finding| is_counted(finding) && finding.verdict != Verdict::NotApplicable).collect();
    format!("{} of {}", run.iter().filter(|finding| finding.verdict == Verdict::Pass).count(), run.len())
}

fn add_soak(report: &mut Report, soak: &soak::Outcome) {
    let memory = megabytes(soak.resident_bytes);
    let files = format!("{}, {}", soak.open_files[0], soak.open_files[1]);
    let row = row![soak.requests, soak.succeeded, soak.refused, soak.kills, soak.problems.len(), memory, files];
    let columns = ["Requests", "Succeeded", "Rightly refused", "Kills", "Problems", "Memory, MB", "Open files"];
    report.table("Soak", &columns, vec![row]);
}

fn add_load(report: &mut Report, load: &load::Outcome) {
    let rate = load.calls as u64 / load.seconds;
    let p50 = rounded(load.p50_ms, 1);
    let p99 = rounded(load.p99_ms, 1);
    let row = row![load.clients, load.seconds, rate, p50, p99, load.problems.len(), megabytes(load.resident_bytes)];
    let columns = ["Clients", "Seconds", "Calls a second", "p50, ms", "p99, ms", "Problems", "Memory, MB"];
    report.table("Load over HTTP", &columns, vec![row]);
}

fn megabytes([early_bytes, final_bytes]: [u64; 2]) -> String {
    format!("{:.1}, {:.1}", early_bytes as f64 / 1e6, final_bytes as f64 / 1e6)
}

fn add_daily_use(report: &mut Report, outcomes: &[agents::Outcome]) {
    let (mut tasks, mut checks) = (Vec::new(), Vec::new());
    let mut of_the_seven = BTreeMap::<&str, Vec<String>>::new();
    for outcome in outcomes {
        let Some(agents::TaskCost { mode, tokens: [direct, routed], shows_answer }) = &outcome.task else {
            checks.push(row![outcome.client, outcome.version, outcome.setup, outcome.verdict]);
            continue;
        };
        let percent = rounded(100.0 * *routed as f64 / *direct as f64, 1);
        let target = if shows_answer.is_some() { 60.0 } else { 103.0 };
        let verdict = format!("{target}, {}", if percent <= target { "met" } else { "missed" });
        let answer = shows_answer.map(|shown| shown.map(|is_shown| if is_shown { "yes" } else { "no" }).join(", "));
        tasks.push(row![outcome.client, outcome.setup, mode, direct, routed, percent, verdict, answer]);
        if outcome.setup.starts_with("the seven,") {
            of_the_seven.entry(&outcome.client).or_default().push(format!("{percent:.0}%"));
        }
    }
    for (client, percents) in of_the_seven {
        let what = format!("Input tokens of five calls in the real {client} against no router, scripted model");
        report.headline(
            &what,
            format!("{} with small results; {} with one of four big ones", percents[0], percents[1..].join(", ")),
        );
    }
    let columns = ["Client", "Task", "Mode", "No router", "After `install`", "%", "Target, at most", "Answer shown"];
    report.table("A task of five calls in a client that defers", &columns, tasks);
    report.table(
        "Shell output, approvals and the clients' scripts",
        &["Client", "Version", "Check", "Verdict"],
        checks,
    );
}

fn compared_row(outcome: &agents::Outcome) -> Vec<Value> {
    let count = |pick: fn(agents::Compared) -> usize| outcome.compared.map(pick);
    row![
        outcome.client,
        outcome.version,
        outcome.verdict,
        count(|all| all.entries),
        count(|all| all.moved),
        count(|all| all.calls),
        count(|all| all.blocked)
    ]
}

fn client_row(outcome: &agents::Outcome) -> Vec<Value> {
    row![
        outcome.client,
        outcome.version,
        outcome.setup,
        outcome.verdict,
        outcome.direct.map(|size| size.tools),
        outcome.routed.map(|size| size.tools),
        outcome.direct.map(|size| size.tool_tokens),
        outcome.routed.map(|size| size.tool_tokens),
        outcome.direct.map(|size| size.request_tokens),
        outcome.routed.map(|size| size.request_tokens),
    ]
}
