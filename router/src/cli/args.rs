//! The command line, as typed. `help.rs` says which of the global flags each command's help shows.

use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use tool_guardian_engine::config::{Environment, Flags, Mode};
use tool_guardian_engine::{sandbox, script_process, select};
use tool_guardian_fixtures::stub;

use super::call::{Call, Tools};
use super::prove::ProveArgs;
use super::setup::{Setup, Shared};
use super::shell::{Run, Shorten};
use super::spill::Retrieval;
use super::usage::UsageArgs;

const EXAMPLES: &str = "\
Examples:
  tool-guardian --selftest --demo         See how many tokens the router saves on seven recorded servers
  tool-guardian install --host cursor     Put a client's servers behind the router; rollback undoes that
  tool-guardian doctor                    Check the config and each server
  tool-guardian --config mcp.json         Serve on stdio; this is the command to give a client
  tool-guardian help install              See the flags and examples of one command";

/// An MCP router: one small set of tools in front of all your MCP servers.
///
/// With no command it serves MCP on standard input and output, and the options below apply.
#[derive(clap::Parser)]
#[command(name = "tool-guardian", bin_name = "tool-guardian", version, after_help = EXAMPLES)]
pub(super) struct Args {
    /// The config file, in JSON or YAML [default: $TOOL_GUARDIAN_CONFIG, else this project's after `init`, else
    /// ~/.tool-guardian/mcp.json]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<std::ffi::OsString>,

    /// A file of variables to load [default: $TOOL_GUARDIAN_ENV, else the nearest .env in or above the config's folder]
    #[arg(long, global = true, value_name = "FILE")]
    env_file: Option<PathBuf>,

    /// How many tokens the definitions of the router's own tools may cost [default: 680; in modes compact and
    /// extreme, 230]
    #[arg(long, global = true, value_name = "TOKENS")]
    budget: Option<usize>,

    /// How the tools are shown to the model [default: the config's mode, else router]
    #[arg(long, global = true, value_parser = mode_parser())]
    mode: Option<Mode>,

    /// Serve Streamable HTTP at /mcp instead of stdio. ADDR is a port on 127.0.0.1 (8765 if left out), or HOST:PORT
    #[arg(long, global = true, value_name = "ADDR", num_args = 0..=1, default_missing_value = "8765")]
    pub(super) http: Option<String>,

    /// Hide every tool that its server does not mark as read-only
    #[arg(long, global = true)]
    read_only: bool,

    /// Add call_read_only_tool, which runs only read-only tools, so that a client can allow it without asking
    #[arg(long, global = true)]
    read_only_call_tool: bool,

    /// Add run_script, with which the model can call tools from JavaScript, so that their data need not pass through it
    #[arg(long, global = true)]
    scripts: bool,

    /// Start the servers, print how many tokens their tools cost and the router saves, and exit (with 1 if a server
    /// failed)
    #[arg(long, global = true)]
    pub(super) selftest: bool,

    /// With --selftest or --prove, print the report as JSON
    #[arg(long, global = true)]
    pub(super) json: bool,

    /// Use seven recorded servers instead of a config. They repeat a call back and run nothing
    #[arg(long, global = true, conflicts_with_all = ["config", "env_file"])]
    pub(super) demo: bool,

    /// Print arguments, variables, headers and addresses in full, where they are otherwise masked
    #[arg(long, global = true)]
    pub(super) show_secrets: bool,

    /// Serve only the config's servers that are for this client, or for every client
    #[arg(long, global = true, value_name = "NAME")]
    client: Option<String>,

    /// Leave out this server of the config; may be given several times
    #[arg(long, global = true, value_name = "SERVER")]
    without: Vec<String>,

    /// Variables that the client passes on for some servers, and that the other installed servers must not inherit
    #[arg(long, global = true, value_name = "NAMES", value_delimiter = ',')]
    forwarded: Vec<String>,

    /// Load the config of --config only while its servers are those that you agreed to with `init`
    #[arg(long, global = true)]
    adopted: bool,

    #[command(subcommand)]
    pub(super) command: Option<Subcommand>,

    #[command(flatten)]
    pub(super) usage: UsageArgs,

    #[command(flatten)]
    pub(super) proving: ProveArgs,
}

#[derive(clap::Subcommand)]
pub(super) enum Subcommand {
    /// Serve MCP on stdio or HTTP, in compact mode by default and with this project's config if `init` has made one
    Start,
    /// Stand between a client and a local model server, and show the model only the tools that fit the user's words
    Proxy(Proxy),
    #[command(flatten)]
    Shared(Shared),
    /// Import, add, remove and list the servers in the router's config
    #[command(subcommand)]
    Setup(Setup),
    /// Log in to a remote server with OAuth
    Login {
        /// The server's name in the config
        server: String,
        /// Print the login address, and do not open a browser
        #[arg(long)]
        no_browser: bool,
    },
    /// Delete the tokens that `login` stored for a remote server
    Logout {
        /// The server's name in the config
        server: String,
    },
    /// List the servers' tools, or describe one
    Tools(Tools),
    /// Call one tool, print its whole result, and exit with 1 if the call failed
    Call(Call),
    /// Run a command, and print its output shortened if that is long and does not go to a terminal
    Run(Run),
    /// Print standard input shortened if it is long and does not go to a terminal
    Shorten(Shorten),
    /// Search the tools, and show the answer that the model would get
    Search(Search),
    /// Compute the tools' embeddings now, so that search by meaning is ready when the router starts
    Index,
    /// Show the tokens saved, the most used tools, and each server's failures and response times
    Stats {
        /// Write a page with charts, unused tools and the settings to change, in place of the text
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
    },
    /// Allow the servers of this project's tool-guardian.yml to run, first creating it from a client's config if needed
    Init,
    /// Check the config, and list the tools that it allows and denies
    Validate,
    /// Show the new and changed tools that tools.require_approval holds back, and approve them
    Approve {
        /// Approve them without asking
        #[arg(long, short)]
        yes: bool,
    },
    /// Save a server's tool definitions as JSON, for use with --prove --catalogue
    Record(Record),

    /// List, print and remove the archived originals of results that the router has shortened
    #[command(subcommand)]
    Spill(Spill),
    /// Print a completion script for a shell
    Completions {
        /// The shell that will run the script
        shell: clap_complete::Shell,
    },
    /// Writes a man page for each command, for the packages. Not a stable interface.
    #[command(name = "internal-manual", hide = true)]
    Manual {
        /// The folder to write them to
        folder: PathBuf,
    },
    /// Serves the DeepSeek Harness bundle. Not a stable interface.
    #[command(name = "internal-bridge", hide = true)]
    Bridge,
    /// Runs a jq filter for `retrieve_spill`. Not a stable interface.
    #[command(name = select::SUBCOMMAND, hide = true)]
    Select {
        /// The filter to apply to standard input
        filter: String,
    },
    /// Runs one script for `run_script`. Not a stable interface.
    #[command(name = script_process::SUBCOMMAND, hide = true)]
    Script,
    /// Confines itself, and becomes a sandboxed server. Not a stable interface.
    #[command(name = sandbox::SUBCOMMAND, hide = true)]
    Sandbox {
        /// What the server may reach, as JSON
        plan: String,
        /// The server's program and arguments
        #[arg(last = true)]
        command: Vec<String>,
    },
    /// The stub server behind the demo and the tests. Not a stable interface.
    #[command(name = stub::SUBCOMMAND, hide = true)]
    Stub {
        /// A recorded server's name, or a JSON object that describes the server
        script: String,
    },
}

#[derive(clap::Args)]
pub(super) struct Proxy {
    /// The model server's address, such as http://127.0.0.1:11434 for Ollama
    #[arg(long, value_name = "URL")]
    pub(super) upstream: String,
    /// The port on 127.0.0.1 at which clients reach the proxy
    #[arg(long, value_name = "PORT", default_value = "11435")]
    pub(super) listen: String,
}

#[derive(clap::Args)]
pub(super) struct Search {
    /// A few words for what the tool should do
    #[arg(required = true)]
    pub(super) query: Vec<String>,
    /// Search only this server's tools
    #[arg(long, value_name = "NAME")]
    pub(super) server: Option<String>,
    /// How many tools to show [default: 5]
    #[arg(long, value_name = "N")]
    pub(super) limit: Option<usize>,
    /// Also show each tool's score, and the words that matched
    #[arg(long)]
    pub(super) explain: bool,
}

#[derive(clap::Subcommand)]
pub(super) enum Spill {
    /// List the archived results, newest first
    List,
    /// Print an archived result byte for byte, or a part of it
    Show {
        /// The result's id, as `spill list` and the shortened result give it
        id: String,
        #[command(flatten)]
        part: Retrieval,
    },
    /// Remove the oldest archived results
    Prune {
        /// How many of the newest results to keep [default: the config's spillKeep, else 500]
        #[arg(long, value_name = "COUNT")]
        keep: Option<usize>,
        /// Remove every result
        #[arg(long, conflicts_with = "keep")]
        all: bool,
    },
}

#[derive(clap::Args)]
pub(super) struct Record {
    /// The server's name in the config, or the name to record COMMAND under
    pub(super) server: String,

    /// The file to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    pub(super) out: Option<PathBuf>,

    /// Note in the recording which package the server comes from
    #[arg(long, value_name = "NAME")]
    pub(super) package: Option<String>,

    /// Note the package's version in the recording
    #[arg(long, value_name = "VERSION")]
    pub(super) package_version: Option<String>,

    /// Note the package's licence in the recording
    #[arg(long, alias = "licence", value_name = "LICENCE")]
    pub(super) license: Option<String>,

    /// The command that starts the server, if the server is not in the config
    #[arg(last = true)]
    pub(super) command: Vec<String>,
}

fn mode_parser() -> impl TypedValueParser<Value = Mode> {
    let names = Mode::ALL.map(|mode| PossibleValue::new(mode.name()).help(mode.summary()));
    PossibleValuesParser::new(names).try_map(|name| Mode::parse(&name).ok_or("there is no such mode"))
}

impl Args {
    pub(super) fn environment(&self) -> Environment {
        let mut environment = Environment::of_process();
        environment.shows_secrets = self.show_secrets;
        environment
    }

    pub(super) fn flags(&self) -> Flags {
        Flags {
            config: self.config.clone().map(PathBuf::from),
            env_file: self.env_file.clone(),
            budget: self.budget,
            mode: self.mode,
            is_read_only: self.read_only,
            has_read_only_call_tool: self.read_only_call_tool,
            has_scripts: self.scripts,
            needs_consent: self.adopted,
            forwarded_variables: self.forwarded.clone(),
            client: self.client.clone(),
            left_out_servers: self.without.clone(),
            shows_secrets: self.show_secrets,
            is_start: matches!(self.command, Some(Subcommand::Start)),
            expects_project_config: matches!(
                self.command,
                Some(
                    Subcommand::Start
                        | Subcommand::Shared(Shared::Doctor)
                        | Subcommand::Setup(Setup::Shared(Shared::Doctor))
                        | Subcommand::Search(_)
                        | Subcommand::Index
                        | Subcommand::Call(_)
                        | Subcommand::Tools(_)
                        | Subcommand::Validate
                        | Subcommand::Approve { .. }
                )
            ),
        }
    }
}
