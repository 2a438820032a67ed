//! The command line, as typed.

use std::path::PathBuf;

use tool_guardian_fixtures::stub;

use super::prove::ProveArgs;
use super::setup::{Setup, Shared};
use super::usage::UsageArgs;
use crate::config::{Flags, Mode};
use crate::recovery::select;

const EXAMPLES: &str = "\
Examples:
  tool-guardian --selftest --demo         See what it saves on seven recorded servers
  tool-guardian install --host cursor     Put a client's servers behind it; rollback undoes that
  tool-guardian doctor                    Check the config and each server
  tool-guardian --config mcp.json         Serve on stdio; this is the command to give a client";

/// An MCP router: one small set of tools in front of all your MCP servers.
///
/// With no command it serves MCP on standard input and output.
#[derive(clap::Parser)]
#[command(name = "tool-guardian", version, after_help = EXAMPLES)]
pub(super) struct Args {
    /// The config, in JSON or YAML [default: $TOOL_GUARDIAN_CONFIG, else ~/.tool-guardian/mcp.json]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<std::ffi::OsString>,

    /// The .env to load [default: $TOOL_GUARDIAN_ENV, else the nearest at or above the config]
    #[arg(long, global = true, value_name = "FILE")]
    env_file: Option<PathBuf>,

    /// Tokens that the router's own tools may cost [default: 680; in compact and extreme, 230]
    #[arg(long, global = true, value_name = "TOKENS")]
    budget: Option<usize>,

    /// How the tools are shown [default: router; with start, compact]
    #[arg(long, global = true)]
    mode: Option<Mode>,

    /// Serve Streamable HTTP at /mcp instead of stdio: a port on loopback, or HOST:PORT
    #[arg(long, global = true, value_name = "ADDR", num_args = 0..=1, default_missing_value = "8765")]
    pub(super) http: Option<String>,

    /// Hide every tool that is not annotated as read-only
    #[arg(long, global = true)]
    read_only: bool,

    /// Add a second call tool that runs only read-only tools, so that a client can always allow it
    #[arg(long, global = true)]
    read_only_call_tool: bool,

    /// Start the servers, print what each costs and what the router saves, and exit (1 if a server failed)
    #[arg(long, global = true)]
    pub(super) selftest: bool,

    /// Print the report as JSON
    #[arg(long, global = true)]
    pub(super) json: bool,

    /// Use seven recorded servers instead of a config; their calls are echoed, not run
    #[arg(long, global = true, conflicts_with_all = ["config", "env_file"])]
    pub(super) demo: bool,

    #[command(subcommand)]
    pub(super) command: Option<Subcommand>,

    #[command(flatten)]
    pub(super) usage: UsageArgs,

    #[command(flatten)]
    pub(super) proving: ProveArgs,
}

#[derive(clap::Subcommand)]
pub(super) enum Subcommand {
    /// Serve MCP on standard input and output or with --http, with this project's config if `init` has made one
    Start,
    #[command(flatten)]
    Shared(Shared),
    /// Import, add, remove and list servers
    #[command(subcommand)]
    Setup(Setup),
    /// Log in to a remote server with OAuth
    Login {
        server: String,
        /// Only print the address to open
        #[arg(long)]
        no_browser: bool,
    },
    /// Forget a remote server's tokens
    Logout { server: String },
    /// Show what the model would get for a search
    Search(Search),
    /// Compute the tools' vectors for search by meaning, ahead of time
    Index,
    /// Show tokens saved, the most used tools, and failures and times by server
    Stats,
    /// Write tool-guardian.yml from this project's MCP config, or adopt the one that is here, and
    /// agree to run its servers
    Init,
    /// Check the config, and list the tools that it allows and denies
    Validate,
    /// Show how the tools that are held back have changed, and release them
    Approve {
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Save a server's tool catalogue as JSON
    Record(Record),

    /// Look at the archive of shortened results
    #[command(subcommand)]
    Spill(Spill),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Serves the DeepSeek Harness bundle. Not a stable interface.
    #[command(name = "internal-bridge", hide = true)]
    Bridge,
    /// Runs a jq filter for `retrieve_spill`. Not a stable interface.
    #[command(name = select::SUBCOMMAND, hide = true)]
    Select { filter: String },
    /// The stub server behind the demo and the tests. Not a stable interface.
    #[command(name = stub::SUBCOMMAND, hide = true)]
    Stub { script: String },
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  tool-guardian search show what changed --explain")]
pub(super) struct Search {
    #[arg(required = true)]
    pub(super) query: Vec<String>,
    /// Only this server's tools
    #[arg(long, value_name = "NAME")]
    pub(super) server: Option<String>,
    /// How many tools to show [default: 5]
    #[arg(long, value_name = "N")]
    pub(super) limit: Option<usize>,
    /// Show each hit's scores too
    #[arg(long)]
    pub(super) explain: bool,
}

#[derive(clap::Subcommand)]
pub(super) enum Spill {
    /// List the archived results, newest first
    List,
    /// Print one, byte for byte
    Show { id: String },
    /// Remove the oldest
    Prune {
        /// How many to keep [default: spillKeep, which is 500]
        #[arg(long, value_name = "COUNT")]
        keep: Option<usize>,
        /// Keep none
        #[arg(long, conflicts_with = "keep")]
        all: bool,
    },
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  tool-guardian record time --out time.json -- uvx mcp-server-time")]
pub(super) struct Record {
    /// A server of the config, or the name to give to COMMAND
    pub(super) server: String,

    /// Where to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    pub(super) out: Option<PathBuf>,

    /// The package that the server comes from
    #[arg(long, value_name = "NAME")]
    pub(super) package: Option<String>,

    /// That package's version
    #[arg(long, value_name = "VERSION")]
    pub(super) package_version: Option<String>,

    /// That package's licence
    #[arg(long, alias = "licence", value_name = "LICENCE")]
    pub(super) license: Option<String>,

    /// The server's command line, instead of its entry in the config
    #[arg(last = true)]
    pub(super) command: Vec<String>,
}

impl Args {
    pub(super) fn flags(&self) -> Flags {
        Flags {
            config: self.config.clone().map(PathBuf::from),
            env_file: self.env_file.clone(),
            budget: self.budget,
            mode: self.mode,
            is_read_only: self.read_only,
            has_read_only_call_tool: self.read_only_call_tool,
            is_start: matches!(self.command, Some(Subcommand::Start)),
            expects_project_config: matches!(
                self.command,
                Some(
                    Subcommand::Start
                        | Subcommand::Shared(Shared::Doctor)
                        | Subcommand::Setup(Setup::Shared(Shared::Doctor))
                        | Subcommand::Search(_)
                        | Subcommand::Index
                        | Subcommand::Validate
                        | Subcommand::Approve { .. }
                )
            ),
        }
    }
}
