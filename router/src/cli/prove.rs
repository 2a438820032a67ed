//! `--prove` turns flags, variables and the user's files into a run of the `prove` crate.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;
use serde_json::{Value, json};
use tool_guardian_engine::config::{self, Environment, Flags, Mode};
use tool_guardian_fixtures::generated::data_tasks;
use tool_guardian_fixtures::tasks::{self, Suite};
use tool_guardian_prove::arm::{Arm, PROXY, SCRIPTS};
use tool_guardian_prove::bfcl::{self, Bfcl};
use tool_guardian_prove::task_set::TaskSet;
use tool_guardian_prove::{EndpointOptions, Options, Prover, Verdict};

const INTERRUPTED: u8 = 130;
const DEFAULT_MAX_TURNS: usize = 10;
/// Without a script, one task takes a request for each of its 30 files.
const MAX_TURNS_OF_DATA: usize = 40;

#[derive(clap::Args)]
#[command(next_help_heading = "Testing the router with your model")]
pub(super) struct ProveArgs {
    /// Give your model tasks to do with stub servers, report how it did, and exit (with 1 if a task failed, or 2 if
    /// the endpoint cannot be used)
    #[arg(long, conflicts_with = "selftest")]
    pub(super) prove: bool,
    /// The OpenAI-compatible endpoint that serves the model [default: $TOOL_GUARDIAN_PROVE_URL]
    #[arg(long, alias = "prove-url", requires = "prove")]
    url: Option<String>,
    /// The model's name [default: $TOOL_GUARDIAN_PROVE_MODEL, else the first chat model that the endpoint lists]
    #[arg(long, alias = "prove-model", requires = "prove")]
    model: Option<String>,
    /// The endpoint's API key, sent as a bearer token [default: $TOOL_GUARDIAN_PROVE_KEY]
    #[arg(long, alias = "prove-key", requires = "prove")]
    key: Option<String>,
    /// The tasks to run: quick is three tasks through the router, full is 24 tasks in every mode and without it,
    /// data is four tasks with much data, with scripts and without, and bfcl is the 800 multi-turn tasks of the Berkeley
    /// Function Calling Leaderboard, with the router and without
    #[arg(long, default_value = "quick", requires = "prove")]
    suite: SuiteName,
    /// Run only this many of the tasks, which the seed chooses
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), requires = "prove")]
    sample: Option<u32>,
    /// The setups to compare, with commas between them: any modes, direct for every tool loaded with no router,
    /// scripts for router with --scripts, and proxy for the tools that `tool-guardian proxy` chooses
    #[arg(long, alias = "arm", value_delimiter = ',', requires = "prove")]
    arms: Vec<String>,
    /// Also run the tasks through the router that this command starts. In it, {config} becomes the path of an
    /// mcpServers file
    #[arg(long, value_name = "CMD", requires = "prove")]
    router_command: Option<String>,
    /// Run the tasks in this file instead of a built-in suite
    #[arg(long, value_name = "FILE", requires = "prove")]
    tasks: Option<PathBuf>,
    /// Offer the model the tools that `record` saved in this file; may be given several times
    #[arg(long, alias = "catalog", value_name = "FILE", requires = "prove")]
    catalogue: Vec<PathBuf>,
    /// How many times to run each task
    #[arg(long, value_name = "N", default_value = "1", value_parser = 1..=1000, requires = "prove")]
    repeat: i64,
    /// The seed for the tasks' random values and the model's sampling, to repeat a run [default: a random one]
    #[arg(long, value_name = "N", requires = "prove")]
    seed: Option<u64>,
    /// Send this many tokens before the system prompt, as a real client sends its own prompt and tools
    #[arg(long, value_name = "TOKENS", default_value = "0", value_parser = 0..=200_000, requires = "prove")]
    client_prompt: i64,
    /// The most requests that the model gets for each prompt of a task [default: 10; 20 for bfcl, and 40 for data]
    #[arg(long, value_name = "N", value_parser = 1..=1000, requires = "prove")]
    max_turns: Option<i64>,
    /// The most tokens that the model may use for one reply
    #[arg(long, value_name = "N", default_value = "2048", requires = "prove")]
    max_tokens: u64,
    /// How long to wait for one reply. A task's first reply gets twice as long, since the model may have to load
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = 1..=86_400, requires = "prove")]
    timeout: i64,
    /// The model's sampling temperature
    #[arg(long, value_name = "T", default_value = "0.2", requires = "prove")]
    temperature: f64,
    /// Save the results, the transcripts and report.html in this folder. The same command resumes from there
    #[arg(long, value_name = "DIR", requires = "prove")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum SuiteName {
    Quick,
    Full,
    Data,
    Bfcl,
}

pub(super) fn run(args: &ProveArgs, flags: &Flags, as_json: bool) -> anyhow::Result<ExitCode> {
    let environment = Environment::of_process();
    let given = |flag: &Option<String>, name: &str| {
        flag.clone().filter(|value| !value.is_empty()).or_else(|| environment.filled(name).map(str::to_owned))
    };
    let url = given(&args.url, "TOOL_GUARDIAN_PROVE_URL").context(
        "no endpoint is named.\nfix: set TOOL_GUARDIAN_PROVE_URL or --url; Ollama's is http://127.0.0.1:11434/v1",
    )?;
    let program = environment.own_program()?;
    let arms = arms(args, flags, &program)?;
    let (world, default_max_turns): (Box<dyn tool_guardian_prove::Suite>, _) = if args.suite == SuiteName::Bfcl {
        ensure!(
            args.tasks.is_none() && args.catalogue.is_empty(),
            "the suite bfcl has its own tasks and servers; leave out --tasks and --catalogue"
        );
        (Box::new(Bfcl::installed()?), bfcl::MAX_REQUESTS)
    } else {
        let max_turns = if args.suite == SuiteName::Data { MAX_TURNS_OF_DATA } else { DEFAULT_MAX_TURNS };
        (Box::new(TaskSet::new(&suite(args)?, catalogues(&args.catalogue)?, program)?), max_turns)
    };
    let options = Options {
        endpoint: EndpointOptions {
            url,
            model: given(&args.model, "TOOL_GUARDIAN_PROVE_MODEL"),
            key: given(&args.key, "TOOL_GUARDIAN_PROVE_KEY"),
            timeout: Duration::from_secs(args.timeout.unsigned_abs()),
            max_tokens: args.max_tokens,
            temperature: args.temperature,
        },
        arms,
        world,
        repeat: args.repeat.unsigned_abs(),
        seed: args.seed,
        max_turns: args.max_turns.map_or(default_max_turns, |turns| turns as usize),
        as_json,
        out: args.out.clone(),
    };
    let prover = Prover::new(args.sample.map(|size| size as usize), args.client_prompt as usize);
    ctrlc::set_handler(prover.interrupter())?;
    Ok(match prover.run(options)? {
        Verdict::AllPassed => ExitCode::SUCCESS,
        Verdict::SomeFailed => ExitCode::FAILURE,
        Verdict::Interrupted => ExitCode::from(INTERRUPTED),
    })
}

/// Returns the setups to compare.
fn arms(args: &ProveArgs, &Flags { mode, has_scripts, .. }: &Flags, program: &Path) -> anyhow::Result<Vec<Arm>> {
    let arm_named = |name: &str| Arm::Mode { program: program.to_owned(), mode: name.to_owned() };
    let arm_of = |mode: Mode| arm_named(mode.name());
    let has_other_router = args.router_command.is_some();
    let mut arms = Vec::new();
    if !args.arms.is_empty() {
        for name in args.arms.iter().filter(|name| *name != "other") {
            arms.push(match Mode::parse(name) {
                Some(mode) => arm_of(mode),
                None if name.trim() == "direct" => Arm::Direct,
                None if [PROXY, SCRIPTS].contains(&name.trim()) => arm_named(name.trim()),
                None => bail!(
                    "there is no arm {name}; choose from direct, proxy, scripts, router, compact, extreme, native and auto"
                ),
            });
        }
    } else if args.suite != SuiteName::Quick || args.tasks.is_some() {
        arms.push(Arm::Direct);
        if mode.is_none() && !has_other_router && matches!(args.suite, SuiteName::Quick | SuiteName::Full) {
            arms.extend(Mode::ALL.map(arm_of));
        } else {
            arms.push(arm_of(mode.unwrap_or(Mode::Router)));
        }
    } else if mode.is_some() || !has_other_router {
        arms.push(arm_of(mode.unwrap_or(Mode::Router)));
    }
    if has_scripts || args.arms.is_empty() && args.suite == SuiteName::Data {
        arms.push(arm_named(SCRIPTS));
    }
    if let Some(command) = &args.router_command {
        let words = shlex::split(command).filter(|words| !words.is_empty());
        arms.push(Arm::Other(words.context("--router-command is empty, or has an open quote")?));
    }
    let mut seen = HashSet::new();
    arms.retain(|arm| seen.insert(arm.name().to_owned()));
    ensure!(!arms.is_empty(), "the arm other needs --router-command");
    Ok(arms)
}

fn suite(args: &ProveArgs) -> anyhow::Result<String> {
    let Some(path) = &args.tasks else {
        return Ok(match args.suite {
            SuiteName::Quick => tasks::QUICK.to_owned(),
            SuiteName::Data => data_tasks::suite(),
            SuiteName::Full | SuiteName::Bfcl => tasks::FULL.to_owned(),
        });
    };
    let typed = config::read_value(path)?;
    let suite = if typed.is_array() { json!({"tasks": typed}) } else { typed };
    if let Err(error) = serde_path_to_error::deserialize::<_, Suite>(&suite) {
        bail!("{}: {error}. docs/prove.md describes a task", path.display());
    }
    Ok(suite.to_string())
}

fn catalogues(paths: &[PathBuf]) -> anyhow::Result<BTreeMap<String, Value>> {
    let mut catalogues = BTreeMap::new();
    for path in paths {
        let file = config::read_value(path)?;
        for recording in file["servers"].as_array().map_or(std::slice::from_ref(&file), Vec::as_slice) {
            ensure!(
                recording["tools"].is_array(),
                "{} has no list of tools; make it with `tool-guardian record`",
                path.display()
            );
            let stem = || path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let server = recording["server"].as_str().map_or_else(stem, str::to_owned);
            let kept = json!({"instructions": recording["instructions"].as_str(), "tools": recording["tools"]});
            ensure!(
                catalogues.insert(server.clone(), kept).is_none(),
                "two catalogues are for the server {server}; give only one"
            );
        }
    }
    Ok(catalogues)
}
