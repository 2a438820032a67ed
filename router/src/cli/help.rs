//! What each command's help shows: the global flags that the command uses, and its examples.
//!
//! Every command accepts every global flag, because scripts and clients' configs pass them. Showing only some of
//! them takes a second description of the command line, which is built only when help or completions are asked for.

use clap::error::ErrorKind;
use clap::{Arg, Command, CommandFactory, Parser};

use super::args::Args;

/// Puts a command's own flags before the global ones.
const FIRST_GLOBAL_POSITION: usize = 100;

/// One command's help. A flag is named by its field in the struct that it is parsed into.
struct Page {
    command: &'static str,
    global_flags: &'static [&'static str],
    /// Flags of its own that the command accepts and does not use.
    unused_flags: &'static [&'static str],
    /// Help texts for flags that mean something particular here.
    reworded_flags: &'static [(&'static str, &'static str)],
    /// Command lines without the program's name.
    examples: &'static [&'static str],
}

const BLANK: Page = Page { command: "", global_flags: &[], unused_flags: &[], reworded_flags: &[], examples: &[] };

const CONFIG_TO_FILL: (&str, &str) = (
    "config",
    "The config to move the servers into [default: the one installed before, else this project's after `init`, else \
     ~/.tool-guardian/mcp.json; with --scope project, a file in ~/.tool-guardian/projects]",
);
const MODE_TO_INSTALL: (&str, &str) = (
    "mode",
    "How the router shows the tools to this client [default: a mode that you chose before, else whichever of native \
     and router costs it less]",
);
const CONFIG_TO_EDIT: (&str, &str) = (
    "config",
    "The config to change [default: $TOOL_GUARDIAN_CONFIG, else this project's after `init`, else \
     ~/.tool-guardian/mcp.json]",
);

/// A command that has no page uses no global flag. A command that also exists under `setup`, as `plan` does, has one
/// page for both.
const PAGES: &[Page] = &[
    Page {
        command: "start",
        global_flags: &[
            "config",
            "env_file",
            "budget",
            "mode",
            "http",
            "read_only",
            "read_only_call_tool",
            "scripts",
            "selftest",
            "json",
            "demo",
            "show_secrets",
            "client",
            "without",
            "forwarded",
            "adopted",
        ],
        reworded_flags: &[
            ("mode", "How the tools are shown to the model [default: the config's mode, else compact]"),
            ("json", "With --selftest, print the report as JSON"),
        ],
        examples: &["start --mode router", "start --http 8765"],
        ..BLANK
    },
    Page {
        command: "proxy",
        global_flags: &["config", "env_file", "budget"],
        reworded_flags: &[(
            "budget",
            "How many tokens the chosen tools may cost, besides the client's basic and pinned ones [default: 1200]",
        )],
        examples: &["proxy --upstream http://127.0.0.1:11434", "proxy --upstream http://127.0.0.1:8080 --listen 8081"],
        ..BLANK
    },
    Page {
        command: "plan",
        global_flags: &["config", "mode", "show_secrets"],
        reworded_flags: &[CONFIG_TO_FILL, MODE_TO_INSTALL, ("yes", "Start a project's servers without asking first")],
        examples: &["plan --host cursor"],
        ..BLANK
    },
    Page {
        command: "install",
        global_flags: &["config", "mode", "show_secrets"],
        reworded_flags: &[CONFIG_TO_FILL, MODE_TO_INSTALL],
        examples: &["install --host cursor", "install --host claude-code --scope project --hook deny"],
        ..BLANK
    },
    Page {
        command: "verify",
        global_flags: &["show_secrets"],
        unused_flags: &["yes"],
        examples: &["verify --host cursor"],
        ..BLANK
    },
    Page { command: "rollback", unused_flags: &["yes"], examples: &["rollback --host cursor"], ..BLANK },
    Page {
        command: "doctor",
        global_flags: &["config", "env_file", "read_only", "json", "show_secrets"],
        reworded_flags: &[
            ("read_only", "Count only the tools that their servers mark as read-only"),
            ("json", "Print the findings as JSON"),
        ],
        examples: &["doctor", "doctor --config mcp.json --json"],
        ..BLANK
    },
    Page { command: "setup", examples: &["setup import", "setup add time -- uvx mcp-server-time"], ..BLANK },
    Page {
        command: "setup import",
        global_flags: &["config", "show_secrets"],
        reworded_flags: &[("config", "The same as --to")],
        examples: &["setup import", "setup import --from .cursor/mcp.json --yes"],
        ..BLANK
    },
    Page {
        command: "setup add",
        global_flags: &["config", "env_file", "read_only"],
        reworded_flags: &[
            CONFIG_TO_EDIT,
            ("read_only", "When checking the server, count only the tools that it marks as read-only"),
        ],
        examples: &[
            "setup add time -- uvx mcp-server-time",
            "setup add github --env 'GITHUB_TOKEN=${GITHUB_TOKEN}' -- npx -y @modelcontextprotocol/server-github",
            "setup add docs --url https://example.com/mcp --header 'Authorization: Bearer ${DOCS_KEY}'",
        ],
        ..BLANK
    },
    Page {
        command: "setup remove",
        global_flags: &["config"],
        reworded_flags: &[CONFIG_TO_EDIT],
        examples: &["setup remove time"],
        ..BLANK
    },
    Page {
        command: "setup list",
        global_flags: &["config", "json", "show_secrets"],
        reworded_flags: &[("json", "Print the list as JSON")],
        ..BLANK
    },
    Page {
        command: "setup semantic",
        global_flags: &["config", "env_file"],
        reworded_flags: &[CONFIG_TO_EDIT],
        examples: &["setup semantic", "setup semantic --url http://127.0.0.1:11434/v1 --model nomic-embed-text"],
        ..BLANK
    },
    Page { command: "login", global_flags: &["config", "env_file"], examples: &["login docs"], ..BLANK },
    Page { command: "logout", global_flags: &["config", "env_file"], examples: &["logout docs"], ..BLANK },
    Page {
        command: "tools",
        global_flags: &["config", "env_file", "read_only", "json", "demo"],
        reworded_flags: &[("json", "Print the definitions as a JSON list, each with its server's name")],
        examples: &["tools", "tools memory", "tools memory.search_nodes"],
        ..BLANK
    },
    Page {
        command: "call",
        global_flags: &["config", "env_file", "read_only", "json", "demo"],
        reworded_flags: &[
            ("json", "Print the server's result as JSON, with its images in it"),
            ("read_only", "Refuse the call unless its server marks the tool as read-only"),
        ],
        examples: &[
            "call memory.search_nodes query=Ada",
            r#"call memory.open_nodes --args '{"names": ["Ada"]}' --json"#,
            "call playwright.browser_snapshot --url 8765 --shorten",
        ],
        ..BLANK
    },
    Page { command: "run", global_flags: &["config", "env_file"], examples: &["run -- cargo test"], ..BLANK },
    Page {
        command: "shorten",
        global_flags: &["config", "env_file"],
        examples: &["shorten < build.log > short.log"],
        ..BLANK
    },
    Page {
        command: "search",
        global_flags: &["config", "env_file", "mode", "read_only", "demo"],
        reworded_flags: &[("mode", "Answer as the router does in this mode [default: the config's mode, else router]")],
        examples: &["search show what changed --explain", "search --demo open an issue"],
        ..BLANK
    },
    Page { command: "index", global_flags: &["config", "env_file", "read_only"], ..BLANK },
    Page {
        command: "stats",
        global_flags: &["config", "env_file", "budget", "mode", "read_only", "read_only_call_tool", "scripts", "json"],
        reworded_flags: &[
            ("budget", "Work out the saving on tool definitions for this token budget"),
            ("mode", "Work out the saving on tool definitions for this mode [default: the config's mode, else router]"),
            ("read_only", "Work out the saving on tool definitions for the read-only tools alone"),
            ("read_only_call_tool", "Work out the saving on tool definitions with call_read_only_tool added"),
            ("scripts", "Work out the saving on tool definitions with run_script added"),
            ("json", "Print the statistics as JSON"),
        ],
        examples: &["stats", "stats --html usage.html", "stats --json"],
        ..BLANK
    },
    Page {
        command: "init",
        global_flags: &["config"],
        reworded_flags: &[(
            "config",
            "The file to copy the servers from [default: a client's config in this folder, such as .mcp.json]",
        )],
        examples: &["init", "init --config .cursor/mcp.json"],
        ..BLANK
    },
    Page {
        command: "validate",
        global_flags: &["config", "env_file", "read_only", "demo", "show_secrets"],
        examples: &["validate", "validate --config tool-guardian.yml"],
        ..BLANK
    },
    Page { command: "approve", global_flags: &["config", "env_file", "read_only"], examples: &["approve"], ..BLANK },
    Page {
        command: "record",
        global_flags: &["config", "env_file", "read_only", "demo"],
        reworded_flags: &[("read_only", "With COMMAND, record only the tools that the server marks as read-only")],
        examples: &["record time --out time.json -- uvx mcp-server-time"],
        ..BLANK
    },
    Page { command: "spill", examples: &["spill list", "spill show sp_7cf6fe7c12b6"], ..BLANK },
    Page { command: "spill list", global_flags: &["config", "env_file"], ..BLANK },
    Page {
        command: "spill show",
        global_flags: &["config", "env_file"],
        examples: &["spill show sp_7cf6fe7c12b6 > original.txt", "spill show sp_7cf6fe7c12b6 --grep error --context 5"],
        ..BLANK
    },
    Page {
        command: "spill prune",
        global_flags: &["config", "env_file"],
        examples: &["spill prune --keep 50"],
        ..BLANK
    },
    Page { command: "completions", examples: &["completions bash > tool-guardian.bash"], ..BLANK },
];

/// What becomes of a global flag in a command that does not use it.
#[derive(Clone, Copy, PartialEq)]
enum UnusedGlobalFlags {
    /// The flag still parses, so that it may stand before `--help`.
    Hidden,
    /// Completion scripts offer hidden flags too.
    LeftOut,
}

/// Parses this process's arguments. On a mistake, or after printing help or the version, it exits.
pub(super) fn parse() -> Args {
    let error = match Args::try_parse() {
        Ok(args) => return args,
        Err(error) => error,
    };
    if matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand)
        && let Err(help) = described(UnusedGlobalFlags::Hidden).try_get_matches()
    {
        help.exit();
    }
    error.exit()
}

/// Returns the command line in which each command has only the global flags that it uses, for completions and man pages.
pub(super) fn for_generated_files() -> Command {
    described(UnusedGlobalFlags::LeftOut)
}

fn described(unused: UnusedGlobalFlags) -> Command {
    let root = Args::command();
    let globals: Vec<Arg> = root.get_arguments().filter(|arg| arg.is_global_set()).cloned().collect();
    // Each command gets its own copies, so clap must not hand these down as well.
    root.mut_args(|arg| arg.global(false)).mut_subcommands(|command| describe(command, "", &globals, unused))
}

fn describe(mut command: Command, parent: &str, globals: &[Arg], unused: UnusedGlobalFlags) -> Command {
    let name = format!("{parent} {}", command.get_name()).trim_start().to_owned();
    let page = page_of(&name);
    for (index, flag) in globals.iter().enumerate() {
        let is_used = page.global_flags.contains(&flag.get_id().as_str());
        if is_used || unused == UnusedGlobalFlags::Hidden {
            command =
                command.arg(flag.clone().global(false).hide(!is_used).display_order(FIRST_GLOBAL_POSITION + index));
        }
    }
    for flag in page.unused_flags {
        command = command.mut_arg(flag, |arg| arg.hide(true));
    }
    for (flag, text) in page.reworded_flags {
        command = command.mut_arg(flag, |arg| arg.help(text));
    }
    if !page.examples.is_empty() {
        command = command.after_help(examples(page.examples));
    }
    command.mut_subcommands(|subcommand| describe(subcommand, &name, globals, unused))
}

fn page_of(command: &str) -> &'static Page {
    let is_meant = |page: &&Page| page.command == command || command.strip_prefix("setup ") == Some(page.command);
    PAGES.iter().find(is_meant).unwrap_or(&BLANK)
}

fn examples(lines: &[&str]) -> String {
    let mut text = if lines.len() == 1 { "Example:" } else { "Examples:" }.to_owned();
    for line in lines {
        text.push_str("\n  tool-guardian ");
        text.push_str(line);
    }
    text
}
