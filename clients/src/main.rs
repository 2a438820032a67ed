//! The command line of `tool-guardian-clients`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use tool_guardian_clients::conformance::{self, Adapter, Subject, Verdict};
use tool_guardian_clients::{agents, careless, load, soak};
use tool_guardian_fixtures::stub;

/// Drives an MCP router with scripted and real clients. Exits 1 if a check fails, and 2 if none can run.
#[derive(Parser)]
#[command(name = "tool-guardian-clients", version)]
struct Args {
    /// Print the results as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run the named checks on any router
    #[command(after_help = "Example:\n  tool-guardian-clients conformance -- tool-guardian --config {config}")]
    Conformance {
        /// Only checks with this in their name; may be given several times
        #[arg(long, value_delimiter = ',', value_name = "NAME")]
        only: Vec<String>,
        #[command(flatten)]
        router: Router,
    },
    /// Send many mixed calls while servers are killed at random
    Soak {
        /// How many calls to send
        #[arg(long, default_value = "100000", value_parser = 100..=100_000_000)]
        calls: i64,
        /// The same seed gives the same calls
        #[arg(long, default_value = "1")]
        seed: u64,
        #[command(flatten)]
        router: Router,
    },
    /// Call one router over HTTP from many clients at once
    Load {
        /// How many clients call at once
        #[arg(long, default_value = "200", value_parser = 1..=2_000)]
        clients: i64,
        /// How long the clients keep calling
        #[arg(long, default_value = "60", value_parser = 1..=3_600)]
        seconds: i64,
        #[command(flatten)]
        router: Router,
    },
    /// Drive real clients through Tool Guardian, with a scripted model
    Agents(agents::Options),
    #[command(name = agents::TURN_SUBCOMMAND, hide = true)]
    Turn { job: String },
    #[command(name = stub::SUBCOMMAND, hide = true)]
    Stub { script: String },
    #[command(name = agents::recorder::SUBCOMMAND, hide = true)]
    Recorder {
        server: String,
        #[arg(allow_hyphen_values = true)]
        _recorded: Vec<String>,
    },
    #[command(name = careless::SUBCOMMAND, hide = true)]
    Careless {
        config: PathBuf,
        #[arg(long)]
        http: Option<String>,
    },
}

#[derive(clap::Args)]
struct Router {
    /// How the router names a call: router, compact, extreme, native, auto, mcp-compressor, python-tool-guardian, or a
    /// file [default: router, or another of these if the tool list fits it]
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
    /// How long to wait for each reply
    #[arg(long, default_value = "12", value_name = "SECONDS", value_parser = 1..=3_600)]
    timeout: i64,
    /// The router's command line; {config} stands for its mcpServers file
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

impl Router {
    fn subject(self) -> Result<Subject> {
        Ok(Subject {
            command: self.command,
            adapters: Adapter::candidates(self.adapter.as_deref())?,
            stub: std::env::current_exe()?,
            patience: Duration::from_secs(self.timeout.unsigned_abs()),
        })
    }
}

fn main() -> ExitCode {
    match run(Args::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Returns true if every check passed.
fn run(args: Args) -> Result<bool> {
    let print = |data: serde_json::Value, text: String| {
        let output = if args.json { format!("{data:#}") } else { text };
        writeln!(std::io::stdout(), "{output}")
    };
    match args.command {
        Command::Conformance { only, router } => {
            let findings = conformance::run(&router.subject()?, &only)?;
            print(serde_json::to_value(&findings)?, conformance::table(&findings))?;
            Ok(findings.iter().all(|finding| finding.verdict != Verdict::Fail))
        }
        Command::Soak { calls, seed, router } => {
            let outcome = soak::run(&router.subject()?, calls as usize, seed)?;
            print(serde_json::to_value(&outcome)?, outcome.summary())?;
            Ok(outcome.problems.is_empty())
        }
        Command::Load { clients, seconds, router } => {
            let outcome = load::run(&router.subject()?, clients as usize, seconds.unsigned_abs())?;
            print(serde_json::to_value(&outcome)?, outcome.summary())?;
            Ok(outcome.problems.is_empty())
        }
        Command::Agents(options) => {
            let outcomes = agents::run(&options)?;
            let lines: Vec<_> = outcomes.iter().map(agents::Outcome::line).collect();
            print(serde_json::to_value(&outcomes)?, lines.join("\n"))?;
            agents::have_passed(&outcomes)
        }
        Command::Turn { job } => {
            agents::serve_turn(&job)?;
            Ok(true)
        }
        Command::Stub { script } => {
            stub::serve(&script)?;
            Ok(true)
        }
        Command::Recorder { server, .. } => {
            agents::recorder::serve(&server)?;
            Ok(true)
        }
        Command::Careless { config, http } => {
            careless::serve(&config, http.as_deref())?;
            Ok(true)
        }
    }
}
