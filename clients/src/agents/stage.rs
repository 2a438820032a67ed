//! One run of a client: its throw-away home, the seven stub servers, and the model that it talks to.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use tool_guardian_fixtures::SEVEN;
use tool_guardian_fixtures::harness::{Sandbox, stub_entry};
use tool_guardian_fixtures::stub::Reply;

use super::Job;
use super::dialect::Seen;
use super::model::{Model, Step};
use super::recipes::Recipe;
use crate::conformance::rig::until;

const LONGEST_TURN: Duration = Duration::from_secs(180);
const CHECKS: usize = 3_000;
/// An ordinary line of the big result, which no summary has a reason to show.
pub(super) const WANTED_LINE: &str = "check 1777 ";

pub(super) struct Stage<'a> {
    pub(super) recipe: &'a Recipe,
    pub(super) job: &'a Job,
    pub(super) sandbox: Sandbox,
    pub(super) model: Model,
    pub(super) servers: Map<String, Value>,
    pub(super) variables: Vec<(&'static str, String)>,
    /// What `WANTED_LINE` ends with. Only the stub knows it.
    pub(super) code: String,
}

/// For `github.push_files`, which answers them with a long log.
pub(super) fn nested_arguments() -> Value {
    json!({"owner": "acme", "repo": "shop", "branch": "main", "message": "Add", "files": [{"path": "a.md", "content": "alpha"}]})
}

impl<'a> Stage<'a> {
    pub(super) fn set(recipe: &'a Recipe, job: &'a Job, steps: Vec<Step>) -> Result<Self> {
        let sandbox = Sandbox::new()?;
        let log: String = (1..=CHECKS)
            .map(|number| format!("check {number} passed with code {}\n", fastrand::u32(10_000_000..100_000_000)))
            .collect();
        let code = log
            .lines()
            .find_map(|line| line.strip_prefix(WANTED_LINE)?.rsplit(' ').next())
            .context("no such line")?
            .to_owned();
        let reply =
            Reply { tool: "push_files".to_owned(), args: nested_arguments(), text: log, is_error: false, exits: false };
        let replies = sandbox.write("replies.json", json!([reply]).to_string())?;
        let stub = sandbox.stub_program(&std::env::current_exe()?)?;
        let entry = |name: &str| stub_entry(&stub, &json!({"catalogue": name, "replies": replies}));
        let servers = SEVEN.into_iter().map(|name| (name.to_owned(), entry(name))).collect();
        std::fs::create_dir(sandbox.path("project"))?;
        Ok(Self { recipe, job, sandbox, model: Model::start(steps)?, servers, variables: Vec::new(), code })
    }

    pub(super) fn configure_directly(&self) -> Result<()> {
        self.configure(&(self.recipe.direct)(&self.servers))
    }

    pub(super) fn configure_routed(&self) -> Result<()> {
        self.sandbox.write(".tool-guardian/mcp.json", json!({"mcpServers": self.servers}).to_string())?;
        self.configure(self.recipe.example)
    }

    fn configure(&self, servers: &str) -> Result<()> {
        let (path, base) = self.recipe.config;
        let text = if path.ends_with(".json") {
            let mut members: Map<String, Value> = serde_json::from_str(base)?;
            members.extend(serde_json::from_str::<Map<_, _>>(servers)?);
            format!("{:#}", Value::from(members))
        } else {
            [base, servers].concat()
        };
        let mut files = [(path, text.as_str())].into_iter().chain(self.recipe.other_files.iter().copied());
        files.try_for_each(|(path, text)| self.sandbox.write(path, self.filled(text)).map(drop))
    }

    /// Runs the client to its end. Its exit code says nothing, so it is not looked at.
    pub(super) fn take_turn(&self, more: &[&str]) -> Result<()> {
        if !self.recipe.login.is_empty() {
            self.run(Path::new(self.recipe.program), self.recipe.login)?;
        }
        self.run(Path::new(self.recipe.program), &[self.recipe.turn, more].concat()).map(drop)
    }

    /// Gives what the program printed.
    pub(super) fn run(&self, program: &Path, args: &[&str]) -> Result<String> {
        let output = File::create(self.sandbox.path("output.txt"))?;
        let mut command = self.command(program)?;
        command
            .args(args.iter().map(|arg| self.filled(arg)))
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output);
        let mut child = command.spawn().with_context(|| format!("cannot start {}", program.display()))?;
        let ended = until(LONGEST_TURN, "the client still ran", || !matches!(child.try_wait(), Ok(None)));
        let _ = child.kill();
        child.wait()?;
        ended.map(|()| self.output())
    }

    fn command(&self, program: &Path) -> Result<Command> {
        let own =
            [self.job.folder.join("node_modules/.bin")].into_iter().chain(self.job.router.parent().map(Path::to_owned));
        let path =
            std::env::join_paths(own.chain(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())))?;
        let mut command = self.sandbox.command(program);
        command.env("PATH", path).env("DO_NOT_TRACK", "1").current_dir(self.sandbox.path("project"));
        command
            .envs(self.recipe.variables.iter().map(|(name, value)| (name, self.filled(value))))
            .envs(self.variables.clone());
        Ok(command)
    }

    pub(super) fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.sandbox.path("output.txt")).unwrap_or_default()).into_owned()
    }

    /// The request with the most results, which must have `count`.
    pub(super) fn last_request(&self, count: usize) -> Result<Seen> {
        let last = self.model.requests().into_iter().max_by_key(|seen| seen.results.len());
        let got = last.as_ref().map_or(0, |seen| seen.results.len());
        ensure!(
            got >= count,
            "the model got {got} of {count} results; the client printed: {:.600}",
            self.output().trim()
        );
        last.with_context(|| format!("the model got no request; the client printed: {:.600}", self.output().trim()))
    }

    pub(super) fn call_log(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.sandbox.path(".tool-guardian/calls.jsonl")).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub(super) fn filled(&self, text: &str) -> String {
        text.replace("{origin}", self.model.origin())
    }
}
