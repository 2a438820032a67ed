//! Tests the router with real MCP clients, such as Claude Code and Codex.
//!
//! Each client takes one turn: it gets a prompt, makes the calls that a scripted model on loopback asks for, and exits.

mod approval;
mod chat_api;
mod client_run;
mod client_scripts;
mod differential;
mod dsh;
mod install;
mod isolation;
mod model;
mod proxy;
mod recipes;
mod shell;
mod task_cost;
mod turn;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub use differential::recorder;
use recipes::{RECIPES, Recipe};

/// The hidden command that runs one client, inside the network namespace.
pub const TURN_SUBCOMMAND: &str = "internal-turn";

#[derive(clap::Args)]
pub struct Options {
    /// claude-code, codex, opencode, cline, continue, gemini or dsh [default: all]
    names: Vec<String>,
    /// The binary [default: $TOOL_GUARDIAN_BIN, else the tool-guardian beside this program]
    #[arg(long, value_name = "FILE")]
    router: Option<PathBuf>,
    /// Where the clients are installed [default: agents, in the folder above this program's]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Use the config that `tool-guardian install` writes, not the example
    #[arg(long)]
    installed: bool,
    /// Check that each server of a table of awkward entries and guards gets the same before and after `install`
    #[arg(long, conflicts_with = "installed")]
    differential: bool,
    /// Measure a task's cost without the router and after `install`, and check `--shell`, approvals and the client's own
    /// scripts [default clients: claude-code, codex, opencode and gemini]
    #[arg(long, conflicts_with_all = ["installed", "differential"])]
    daily_use: bool,
    /// With --differential, also make a call that is silent for 125 seconds
    #[arg(long, requires = "differential")]
    slow: bool,
}

/// The input of [`TURN_SUBCOMMAND`], which gets it as JSON.
#[derive(Deserialize, Serialize)]
struct Job {
    /// The name of the client's recipe.
    name: String,
    router: PathBuf,
    /// The folder in which the client is installed.
    folder: PathBuf,
    /// Whether `tool-guardian install` writes the client's config.
    uses_install: bool,
    is_differential: bool,
    is_daily_use: bool,
    makes_slow_call: bool,
}

/// The result of testing one client in one setup.
#[derive(Default, Deserialize, Serialize)]
pub struct Outcome {
    pub client: String,
    pub version: String,
    /// The router's mode, and whatever else sets this run apart.
    pub setup: String,
    /// This is `PASS`, `FAIL` or `NOT RUN`.
    pub verdict: String,
    /// Why the client failed or was not run.
    pub reason: Option<String>,
    /// Whether the client ran in a network namespace, where it could reach only loopback.
    pub is_isolated: bool,
    /// The size of the first request when the client loads the servers itself.
    pub direct: Option<Size>,
    /// The size of the first request when the client goes through the router.
    pub routed: Option<Size>,
    /// How much was found to be the same before and after `install`.
    pub compared: Option<Compared>,
    pub task: Option<TaskCost>,
}

/// The input tokens of a whole task. Each pair has the figure without the router first.
#[derive(Clone, Deserialize, Serialize)]
pub struct TaskCost {
    /// `install` wrote this mode.
    pub mode: String,
    pub tokens: [usize; 2],
    /// Whether the line that the task is after reached the model. This is `None` if all results are small.
    pub shows_answer: Option<[bool; 2]>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Compared {
    pub entries: usize,
    /// The other entries stayed in the client.
    pub moved: usize,
    pub calls: usize,
    /// The client's guards kept this many of the calls from running.
    pub blocked: usize,
}

#[derive(Clone, Copy)]
enum Verdict {
    Pass,
    Fail,
    NotRun,
}

/// The size of the first request that offers tools to the model. Tokens are counted with cl100k.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Size {
    pub tools: usize,
    pub tool_tokens: usize,
    pub request_tokens: usize,
}

/// Installs and tests each of the chosen clients.
pub fn run(options: &Options) -> Result<Vec<Outcome>> {
    let recipes = options.recipes()?;
    let own_program = std::env::current_exe()?;
    let router = options.router_path(&own_program)?;
    let cache = options.cache_folder(&own_program)?;

    let mut outcomes = Vec::new();
    for recipe in recipes {
        eprintln!("running {} {}", recipe.name, recipe.version);
        let folder = match install::client(recipe, &cache) {
            Ok(folder) => folder,
            Err(error) => {
                outcomes.push(Outcome::not_run(recipe, error));
                continue;
            }
        };
        let job = Job {
            name: recipe.name.to_owned(),
            router: router.clone(),
            folder,
            uses_install: options.installed,
            is_differential: options.differential,
            is_daily_use: options.daily_use,
            makes_slow_call: options.slow,
        };
        match isolation::run(&own_program, &job) {
            Ok(of_client) => outcomes.extend(of_client),
            Err(error) => outcomes.push(Outcome::new(recipe, recipe.mode, Some(&error))),
        }
    }
    Ok(outcomes)
}

/// Runs [`TURN_SUBCOMMAND`]: tests one client, and prints its outcomes as JSON.
pub fn serve_turn(job: &str) -> Result<()> {
    let job: Job = serde_json::from_str(job)?;
    let recipe = find_recipe(&job.name)?;
    let outcomes = if job.is_differential {
        Vec::from_iter(differential::run(recipe, &job))
    } else if job.is_daily_use {
        [task_cost::run, client_scripts::run, shell::run, approval::run]
            .iter()
            .flat_map(|run| run(recipe, &job))
            .collect()
    } else {
        turn::run(recipe, &job)
    };
    Ok(serde_json::to_writer(std::io::stdout(), &outcomes)?)
}

/// Returns true if no client failed, and an error if none was run at all.
pub fn have_passed(outcomes: &[Outcome]) -> Result<bool> {
    ensure!(outcomes.iter().any(|outcome| !outcome.is(Verdict::NotRun)), "no client could be run");
    Ok(!outcomes.iter().any(|outcome| outcome.is(Verdict::Fail)))
}

/// A client may also be named by its program, and with `-cli` at the end.
fn find_recipe(name: &str) -> Result<&'static Recipe> {
    let wanted = name.trim_end_matches("-cli");
    RECIPES.iter().find(|recipe| recipe.name == wanted || recipe.program == wanted).with_context(|| {
        let names: Vec<_> = RECIPES.iter().map(|recipe| recipe.name).collect();
        format!("there is no client {name}; choose from {}", names.join(", "))
    })
}

impl Options {
    fn recipes(&self) -> Result<Vec<&'static Recipe>> {
        if self.names.is_empty() && self.daily_use {
            return ["claude-code", "codex", "opencode", "gemini"].into_iter().map(find_recipe).collect();
        }
        if self.names.is_empty() {
            // `install` does not support DeepSeek Harness.
            return Ok(RECIPES.iter().filter(|recipe| !self.differential || recipe.name != "dsh").collect());
        }
        self.names.iter().map(|name| find_recipe(name)).collect()
    }

    fn router_path(&self, own_program: &Path) -> Result<PathBuf> {
        let path = if let Some(path) = &self.router {
            path.clone()
        } else if let Some(path) = std::env::var_os("TOOL_GUARDIAN_BIN") {
            PathBuf::from(path)
        } else {
            own_program.with_file_name("tool-guardian")
        };
        path.canonicalize()
            .with_context(|| format!("no router at {}; build it, or name it with --router", path.display()))
    }

    fn cache_folder(&self, own_program: &Path) -> Result<PathBuf> {
        let folder = match &self.cache {
            Some(folder) => folder.clone(),
            None => own_program.parent().context("name a folder with --cache")?.with_file_name("agents"),
        };
        Ok(std::path::absolute(folder)?)
    }
}

impl Verdict {
    fn label(self) -> &'static str {
        match self {
            Self::Pass => "PASS",
            Self::Fail => "FAIL",
            Self::NotRun => "NOT RUN",
        }
    }
}

impl Outcome {
    /// The outcome is a pass if there is no `failure`.
    fn new(recipe: &Recipe, setup: &str, failure: Option<&anyhow::Error>) -> Self {
        let verdict = if failure.is_some() { Verdict::Fail } else { Verdict::Pass };
        Self {
            client: recipe.name.to_owned(),
            version: recipe.version.to_owned(),
            setup: setup.to_owned(),
            verdict: verdict.label().to_owned(),
            reason: failure.map(|error| format!("{error:#}")),
            ..Self::default()
        }
    }

    /// The outcome is a pass if both requests could be measured.
    fn of_sizes(recipe: &Recipe, setup: &str, direct: &Result<Size>, routed: Result<Size>) -> Self {
        let failure = direct.as_ref().err().or(routed.as_ref().err());
        Self {
            direct: direct.as_ref().ok().copied(),
            routed: routed.as_ref().ok().copied(),
            ..Self::new(recipe, setup, failure)
        }
    }

    fn not_run(recipe: &Recipe, reason: anyhow::Error) -> Self {
        Self { verdict: Verdict::NotRun.label().to_owned(), ..Self::new(recipe, recipe.mode, Some(&reason)) }
    }

    fn is(&self, verdict: Verdict) -> bool {
        self.verdict == verdict.label()
    }

    /// Returns the outcome as a line for the terminal, with a second line for the reason if there is one.
    pub fn line(&self) -> String {
        let Self { client, version, setup, verdict, .. } = self;
        let mut line = format!("{verdict:<7} {client} {version}, {setup}");
        if let (Some(direct), Some(routed)) = (self.direct, self.routed) {
            line += &format!(": tool definitions {} tokens direct, {} routed", direct.tool_tokens, routed.tool_tokens);
        }
        if let Some(Compared { entries, moved, calls, blocked }) = self.compared {
            line += &format!(": {moved} of {entries} entries moved, {blocked} of {calls} calls blocked");
        }
        if let Some(TaskCost { mode, tokens: [direct, routed], .. }) = &self.task {
            line += &format!(": {direct} tokens direct, {routed} in {mode}");
        }
        if !self.is_isolated && !self.is(Verdict::NotRun) {
            line += " (no network namespace)";
        }
        if let Some(reason) = &self.reason {
            line += &format!("\n        {reason}");
        }
        line
    }
}
