//! Real clients, each driven through one whole turn by a scripted model on loopback.

mod dialect;
mod dsh;
mod install;
mod isolation;
mod model;
mod recipes;
mod stage;
mod turn;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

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
}

/// What the run inside the namespace needs to know.
#[derive(Deserialize, Serialize)]
struct Job {
    name: String,
    router: PathBuf,
    /// The client's own install.
    folder: PathBuf,
    uses_install: bool,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Outcome {
    pub client: String,
    pub version: String,
    /// The mode, and whatever else sets this run apart.
    pub setup: String,
    /// `PASS`, `FAIL` or `NOT RUN`.
    pub verdict: String,
    pub reason: Option<String>,
    pub is_isolated: bool,
    pub direct: Option<Size>,
    pub routed: Option<Size>,
}

/// Of the first request that offers tools, in cl100k tokens.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Size {
    pub tools: usize,
    pub tool_tokens: usize,
    pub request_tokens: usize,
}

pub fn run(options: &Options) -> Result<Vec<Outcome>> {
    let chosen: Vec<_> = match &options.names[..] {
        [] => RECIPES.iter().collect(),
        names => names.iter().map(|name| recipe(name)).collect::<Result<_>>()?,
    };
    let own = std::env::current_exe()?;
    let router = options.router.clone().or_else(|| std::env::var_os("TOOL_GUARDIAN_BIN").map(PathBuf::from));
    let router = router.unwrap_or_else(|| own.with_file_name("tool-guardian"));
    let router = router
        .canonicalize()
        .with_context(|| format!("no router at {}; build it, or name it with --router", router.display()))?;
    let cache = options
        .cache
        .clone()
        .or_else(|| Some(own.parent()?.with_file_name("agents")))
        .context("name a folder with --cache")?;

    let mut outcomes = Vec::new();
    for recipe in chosen {
        eprintln!("running {} {}", recipe.name, recipe.version);
        outcomes.extend(match install::client(recipe, &std::path::absolute(&cache)?) {
            Ok(folder) => {
                let job = Job {
                    name: recipe.name.to_owned(),
                    router: router.clone(),
                    folder,
                    uses_install: options.installed,
                };
                isolation::run(&own, &job).unwrap_or_else(|error| vec![Outcome::of(recipe, recipe.mode, Err(error))])
            }
            Err(error) => {
                vec![Outcome { verdict: "NOT RUN".to_owned(), ..Outcome::of(recipe, recipe.mode, Err(error)) }]
            }
        });
    }
    Ok(outcomes)
}

pub fn serve_turn(job: &str) -> Result<()> {
    let job: Job = serde_json::from_str(job)?;
    Ok(serde_json::to_writer(std::io::stdout(), &turn::run(recipe(&job.name)?, &job))?)
}

pub fn have_passed(outcomes: &[Outcome]) -> Result<bool> {
    ensure!(outcomes.iter().any(|outcome| outcome.verdict != "NOT RUN"), "no client could be run");
    Ok(outcomes.iter().all(|outcome| outcome.verdict != "FAIL"))
}

fn recipe(name: &str) -> Result<&'static Recipe> {
    let names = || RECIPES.iter().map(|recipe| recipe.name).collect::<Vec<_>>().join(", ");
    let is_meant = |recipe: &&Recipe| [recipe.name, recipe.program].contains(&name.trim_end_matches("-cli"));
    RECIPES.iter().find(is_meant).with_context(|| format!("there is no client {name}; choose from {}", names()))
}

impl Outcome {
    fn of(recipe: &Recipe, setup: &str, result: Result<()>) -> Self {
        Self {
            client: recipe.name.to_owned(),
            version: recipe.version.to_owned(),
            setup: setup.to_owned(),
            verdict: if result.is_ok() { "PASS" } else { "FAIL" }.to_owned(),
            reason: result.err().map(|error| format!("{error:#}")),
            ..Self::default()
        }
    }

    pub fn line(&self) -> String {
        let Self { client, version, setup, verdict, .. } = self;
        let sizes = self.direct.zip(self.routed).map(|(direct, routed)| {
            format!(": tool definitions {} tokens direct, {} routed", direct.tool_tokens, routed.tool_tokens)
        });
        let network = if self.is_isolated || verdict == "NOT RUN" { "" } else { " (no network namespace)" };
        let reason = self.reason.as_ref().map(|reason| format!("\n        {reason}"));
        format!(
            "{verdict:<7} {client} {version}, {setup}{}{network}{}",
            sizes.unwrap_or_default(),
            reason.unwrap_or_default()
        )
    }
}
