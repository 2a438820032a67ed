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
use super::chat_api::ModelRequest;
use super::model::{Model, Step};
use super::recipes::{PROMPT, Recipe};
use crate::wait::wait_until;

const LONGEST_TURN: Duration = Duration::from_secs(300);
const LOG_LINES: usize = 3_000;
/// The start of an ordinary line of the long log. Shortening has no reason to keep it, so the model must retrieve it.
pub(super) const WANTED_LINE: &str = "check 1777 ";

pub(super) struct ClientRun<'a> {
    pub(super) recipe: &'a Recipe,
    pub(super) job: &'a Job,
    pub(super) sandbox: Sandbox,
    pub(super) model: Model,
    /// The client takes this for its model's address. It is the model's own unless a proxy stands before it.
    pub(super) origin: String,
    pub(super) servers: Map<String, Value>,
    pub(super) variables: Vec<(String, String)>,
    /// The random code at the end of `WANTED_LINE`. It can reach the model only by way of the stub's result.
    pub(super) code: String,
}

/// Returns the arguments to which the stub's `github.push_files` replies with the long log.
pub(super) fn push_files_arguments() -> Value {
    let files = json!([{"path": "a.md", "content": "alpha"}]);
    json!({"owner": "acme", "repo": "shop", "branch": "main", "message": "Add", "files": files})
}

impl<'a> ClientRun<'a> {
    /// Creates the home and starts the model. The client is not yet configured or started.
    pub(super) fn new(recipe: &'a Recipe, job: &'a Job, steps: Vec<Step>) -> Result<Self> {
        let sandbox = Sandbox::new()?;
        let log: String = (1..=LOG_LINES)
            .map(|number| format!("check {number} passed with code {}\n", fastrand::u32(10_000_000..100_000_000)))
            .collect();
        let wanted_line = log.lines().find(|line| line.starts_with(WANTED_LINE)).context("no such line")?;
        let code = wanted_line.rsplit(' ').next().unwrap_or_default().to_owned();
        let reply = Reply {
            tool: "push_files".to_owned(),
            args: push_files_arguments(),
            text: log,
            is_error: false,
            exits: false,
        };
        let replies = sandbox.write("replies.json", json!([reply]).to_string())?;
        let stub = sandbox.stub_program(&std::env::current_exe()?)?;
        let entry = |name: &str| stub_entry(&stub, &json!({"catalogue": name, "replies": replies}));
        let servers = SEVEN.into_iter().map(|name| (name.to_owned(), entry(name))).collect();
        std::fs::create_dir(sandbox.path("project"))?;
        let model = Model::start(steps)?;
        Ok(Self {
            recipe,
            job,
            sandbox,
            origin: model.origin().to_owned(),
            model,
            servers,
            variables: Vec::new(),
            code,
        })
    }

    /// Runs `tool-guardian install`, as a new user would, and returns what it printed.
    pub(super) fn install(&self, more_args: &[&str]) -> Result<String> {
        let args = [&["install", "--yes", "--host", self.recipe.name], more_args].concat();
        let printed = self.execute(&self.job.router, &args)?;
        let (config_path, _) = self.recipe.config;
        let config = std::fs::read_to_string(self.sandbox.path(config_path))?;
        ensure!(
            !config.contains("stub-server"),
            "install left servers in the client's config, and printed: {printed:.600}"
        );
        Ok(printed)
    }

    /// Returns the entry of a stub server that follows this script.
    pub(super) fn stub(&self, script: &Value) -> Value {
        stub_entry(&self.sandbox.path("stub-server"), script)
    }

    pub(super) fn configure_directly(&self) -> Result<()> {
        self.configure(&(self.recipe.direct)(&self.servers))
    }

    pub(super) fn configure_routed(&self) -> Result<()> {
        self.sandbox.write(".tool-guardian/mcp.json", json!({"mcpServers": self.servers}).to_string())?;
        self.configure(self.recipe.example)
    }

    /// Writes the client's files. `servers` is the part of its config that lists MCP servers.
    pub(super) fn configure(&self, servers: &str) -> Result<()> {
        let (path, base) = self.recipe.config;
        let text = if path.ends_with(".json") {
            let mut members: Map<String, Value> = serde_json::from_str(base)?;
            members.extend(serde_json::from_str::<Map<_, _>>(servers)?);
            format!("{:#}", Value::from(members))
        } else {
            [base, servers].concat()
        };
        self.sandbox.write(path, self.with_origin(&text))?;
        for (path, text) in self.recipe.other_files {
            self.sandbox.write(path, self.with_origin(text))?;
        }
        Ok(())
    }

    /// Runs the client to its end. Its exit code does not show whether the calls worked, so it is ignored.
    pub(super) fn take_turn(&self, more_args: &[&str]) -> Result<()> {
        self.take_turn_on(PROMPT, more_args)
    }

    pub(super) fn take_turn_on(&self, prompt: &str, more_args: &[&str]) -> Result<()> {
        let args = self.recipe.turn.iter().map(|arg| if *arg == PROMPT { prompt } else { arg });
        self.take_turn_with(&args.chain(more_args.iter().copied()).collect::<Vec<_>>())
    }

    /// Does the same with other arguments than the recipe's.
    pub(super) fn take_turn_with(&self, args: &[&str]) -> Result<()> {
        if !self.recipe.login.is_empty() {
            self.execute(Path::new(self.recipe.program), self.recipe.login)?;
        }
        self.execute(Path::new(self.recipe.program), args)?;
        Ok(())
    }

    /// Runs a program in the project folder, and returns what it printed on both of its outputs.
    pub(super) fn execute(&self, program: &Path, args: &[&str]) -> Result<String> {
        let output = File::create(self.sandbox.path("output.txt"))?;
        let mut command = self.command(program)?;
        command
            .args(args.iter().map(|arg| self.with_origin(arg)))
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output);
        let mut child = command.spawn().with_context(|| format!("cannot start {}", program.display()))?;
        let ended = wait_until(LONGEST_TURN, "the client still ran", || !matches!(child.try_wait(), Ok(None)));
        let _ = child.kill();
        child.wait()?;
        ended?;
        Ok(self.output())
    }

    pub(super) fn command(&self, program: &Path) -> Result<Command> {
        // The client and the router under test come before any that the user has installed.
        let mut folders = vec![self.job.folder.join("node_modules/.bin")];
        if let Some(router_folder) = self.job.router.parent() {
            folders.push(router_folder.to_owned());
        }
        folders.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));

        let mut command = self.sandbox.command(program);
        command.current_dir(self.sandbox.path("project"));
        command.env("PATH", std::env::join_paths(folders)?).env("DO_NOT_TRACK", "1");
        for (name, value) in self.recipe.variables {
            command.env(name, self.with_origin(value));
        }
        command.envs(self.variables.clone());
        Ok(command)
    }

    /// Returns what the latest program printed.
    pub(super) fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.sandbox.path("output.txt")).unwrap_or_default()).into_owned()
    }

    /// Returns the request with the most tool results, and fails if it has fewer than `count`.
    pub(super) fn last_request(&self, count: usize) -> Result<ModelRequest> {
        let last = self.model.requests().into_iter().max_by_key(|request| request.results.len());
        let got = last.as_ref().map_or(0, |request| request.results.len());
        ensure!(
            got >= count,
            "the model got {got} of {count} results; the client printed: {:.600}",
            self.output().trim()
        );
        last.with_context(|| format!("the model got no request; the client printed: {:.600}", self.output().trim()))
    }

    /// Returns the rows of the router's call log.
    pub(super) fn call_log(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.sandbox.path(".tool-guardian/calls.jsonl")).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub(super) fn with_origin(&self, text: &str) -> String {
        text.replace("{origin}", &self.origin)
    }
}
