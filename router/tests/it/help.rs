//! Each command's help shows the global flags that make a difference to it, and no others.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use tool_guardian_clients::loopback::{Reply, Server};

use crate::context::*;

/// Each has a value that changes what a command prints, if the command reads the flag.
const GLOBAL_FLAGS: [&str; 11] = [
    "--config=other.json",
    "--env-file=other.env",
    "--budget=10",
    "--mode=compact",
    "--http=no-port",
    "--read-only",
    "--read-only-call-tool",
    "--scripts",
    "--selftest",
    "--json",
    DEMO,
];
/// It conflicts with `--config` and `--env-file`, and so is tried apart from them.
const DEMO: &str = "--demo";
const SPILL_ID: &str = "sp_0123456789ab";

/// What differs from one home to the next: the names of backups, and the times that `spill list` prints.
static UNSTABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new("backups.[0-9a-f]+|[0-9-]{10} [0-9:]{8}").unwrap());
static FLAG_ENTRY: LazyLock<Regex> = LazyLock::new(|| Regex::new("(?m)^(?:  -[a-zA-Z], | {6})(--[a-z-]+)").unwrap());

/// One way to run a command.
#[derive(Default)]
struct Invocation {
    command: &'static str,
    arguments: &'static [&'static str],
    /// More top-level keys for the config.
    config: Option<Value>,
    prepare: Option<fn(&Home)>,
}

fn invocations(endpoint: &str) -> Vec<Invocation> {
    let plain = |command, arguments| Invocation { command, arguments, ..Invocation::default() };
    let remote = json!({"servers": {"far": {"url": format!("{endpoint}/mcp")}}});
    let semantic = json!({"toolGuardian": {"semantic": {"url": endpoint, "model": "m"}}});
    let approval = json!({"tools": {"require_approval": true}});
    vec![
        plain("plan", &["--host", "cursor"]),
        plain("install", &["--host", "cursor", "--yes"]),
        plain("verify", &["--host", "cursor"]),
        plain("rollback", &["--host", "cursor"]),
        plain("doctor", &[]),
        plain("setup import", &["--yes"]),
        plain("setup add", &["added", "--", BINARY, "internal-stub", "tools.json"]),
        plain("setup remove", &["memory"]),
        plain("setup list", &[]),
        plain("setup semantic", &["--off"]),
        Invocation { config: Some(remote.clone()), ..plain("login", &["far", "--no-browser"]) },
        Invocation { config: Some(remote), ..plain("logout", &["far"]) },
        plain("tools", &[]),
        plain("call", &["memory.set_time"]),
        plain("call", &["memory.read_graph"]),
        plain("search", &["clock"]),
        Invocation { config: Some(semantic), ..plain("index", &[]) },
        Invocation { prepare: Some(start_servers_once), ..plain("stats", &[]) },
        plain("init", &[]),
        plain("validate", &[]),
        Invocation { config: Some(approval), prepare: Some(change_a_tool), ..plain("approve", &["--yes"]) },
        plain("record", &["memory"]),
        plain("record", &["any", "--", BINARY, "internal-stub", "tools.json"]),
        plain("spill list", &[]),
        plain("spill show", &[SPILL_ID]),
        plain("spill prune", &["--all"]),
        plain("completions", &["elvish"]),
    ]
}

fn start_servers_once(home: &Home) {
    assert!(home.command(&["validate"]).output().unwrap().status.success());
}

fn change_a_tool(home: &Home) {
    start_servers_once(home);
    home.write("tools.json", home.read("tools.json").replace("Set the clock", "Change the clock"));
}

/// Embeds every text alike, and knows no other path.
fn endpoint() -> Server {
    let server = Server::start(|request| match request.body["input"].as_array() {
        Some(texts) => Reply::json(200, &json!({"data": vec![json!({"embedding": [1]}); texts.len()]})),
        None => Reply::json(404, &json!({})),
    });
    server.unwrap()
}

impl Invocation {
    /// Runs it in a new home, and returns its exit code and what it printed.
    fn outcome(&self, flags: &[&str]) -> (i32, String) {
        // The demo has a server called `memory` too.
        let server = stub(json!("tools.json"));
        let more = self.config.clone().unwrap_or(json!({}));
        let home = Home::with_config(merged(json!({"mcpServers": {"memory": server}}), more));
        let reading =
            json!({"name": "get_time", "description": "Read the clock", "annotations": {"readOnlyHint": true}});
        let writing = json!({"name": "set_time", "description": "Set the clock"});
        home.write("tools.json", json!({"tools": [reading, writing]}).to_string());
        home.write(".cursor/mcp.json", json!({"mcpServers": recorded(["fetch"])}).to_string());
        home.write(&format!(".tool-guardian/spill/{SPILL_ID}.txt"), "An archived result.");
        let other = json!({"mcpServers": {"other": server}, "toolGuardian": {"spillDir": "other"}});
        home.write("other.json", other.to_string());
        home.write("other.env", "TOOL_GUARDIAN_CONFIG=other.json\nTOOL_GUARDIAN_SEMANTIC=1");
        if let Some(prepare) = self.prepare {
            prepare(&home);
        }
        let output = home.command(&[&words(self.command), flags, self.arguments].concat()).output().unwrap();
        // Only the home's own name differs between runs. Unlike a Windows path, JSON does not escape it.
        let name_of_home = home.path("").file_name().unwrap().to_str().unwrap().to_owned();
        let printed = String::from_utf8(output.stdout).unwrap().replace(&name_of_home, "home");
        (output.status.code().unwrap(), UNSTABLE.replace_all(&printed, "").into_owned())
    }
}

fn words(command: &str) -> Vec<&str> {
    command.split_whitespace().collect()
}

fn name_of(flag: &str) -> &str {
    flag.split('=').next().unwrap()
}

fn help(args: &[&str]) -> String {
    let output = Home::empty().command(args).output().unwrap();
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn short_help(command: &str) -> String {
    help(&[words(command), vec!["-h"]].concat())
}

/// Returns the flags that a help page has an entry for.
fn listed_flags(page: &str) -> BTreeSet<String> {
    FLAG_ENTRY.captures_iter(page).map(|found| found[1].to_owned()).collect()
}

/// Returns each visible command below `parent`, with its short help.
fn pages_below(parent: &str, page: &str) -> Vec<(String, String)> {
    let mut pages = Vec::new();
    let listed = page.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for name in listed.map(|line| words(line)[0]).filter(|name| *name != "help") {
        let command = format!("{parent} {name}").trim().to_owned();
        let own = short_help(&command);
        let below = pages_below(&command, &own);
        pages.push((command, own));
        pages.extend(below);
    }
    pages
}

#[test]
fn a_global_flag_is_in_a_commands_help_exactly_if_it_changes_the_outcome() {
    let endpoint = endpoint();
    let invocations = invocations(&endpoint.origin);
    for same_command in invocations.chunk_by(|one, next| one.command == next.command) {
        let command = same_command[0].command;
        let listed = listed_flags(&short_help(command));
        let (mut unproven, hidden): (Vec<_>, Vec<_>) =
            GLOBAL_FLAGS.into_iter().partition(|flag| listed.contains(name_of(flag)));
        for invocation in same_command {
            let usual = invocation.outcome(&[]);
            let others: Vec<_> = hidden.iter().copied().filter(|flag| *flag != DEMO).collect();
            assert_eq!(invocation.outcome(&others), usual, "{command} uses one of {others:?}");
            // The demo has no remote server, cache or policy, so a command that needs one can only fail with it.
            let has_use_for_demo = || {
                let with_demo = invocation.outcome(&[DEMO]);
                with_demo != usual && with_demo.0 == 0
            };
            assert!(!hidden.contains(&DEMO) || !has_use_for_demo(), "{command} uses {DEMO}");
            unproven
                .retain(|flag| if *flag == DEMO { !has_use_for_demo() } else { invocation.outcome(&[flag]) == usual });
        }
        assert!(unproven.is_empty(), "the help of {command} lists {unproven:?}, which made no difference");
    }
}

#[test]
fn every_form_of_help_lists_the_same_flags_and_every_command_is_checked() {
    let checked = invocations("");
    let globals: BTreeSet<_> = GLOBAL_FLAGS.iter().map(|flag| name_of(flag).to_owned()).collect();
    let mut all_pages = String::new();
    for (command, page) in pages_below("", &short_help("")) {
        let listed = listed_flags(&page);
        assert_eq!(listed_flags(&help(&[words(&command), vec!["--help"]].concat())), listed, "{command}");
        assert_eq!(listed_flags(&help(&[vec!["help"], words(&command)].concat())), listed, "{command}");
        // These two serve until they are stopped, so their flags are tested with them.
        if command == "start" {
            assert!(listed.is_superset(&globals), "{page}");
        } else if command == "proxy" {
            assert!(listed.intersection(&globals).eq(["--budget", "--config", "--env-file"].iter()), "{page}");
        } else if ["run", "shorten"].contains(&command.as_str()) {
            // Only long output shows the config's effect, and `shell.rs` has that.
            assert!(listed.intersection(&globals).eq(["--config", "--env-file"].iter()), "{page}");
        } else if page.contains("\nCommands:") {
            assert!(listed.is_disjoint(&globals), "{page}");
        } else if !checked.iter().any(|invocation| invocation.command == command) {
            let twin = command.strip_prefix("setup ").unwrap_or_else(|| panic!("{command} needs an invocation"));
            assert_eq!(listed, listed_flags(&short_help(twin)), "{command}");
            continue;
        }
        all_pages += &format!("$ tool-guardian {command} -h\n{page}\n");
    }
    insta::assert_snapshot!("commands", all_pages);
}

#[test]
fn a_hidden_flag_may_stand_before_help_and_is_not_completed() {
    assert_eq!(help(&["--selftest", "stats", "--http", "-h"]), short_help("stats"));
    assert_lacks(&Home::empty().run(&["setup"]).stderr, &["--http"]);
    let script = help(&["completions", "fish"]);
    let of_stats: String = script.lines().filter(|line| line.contains("using_subcommand stats\"")).collect();
    assert_has(&of_stats, &["-l json"]);
    assert_lacks(&of_stats, &["-l http", "-l selftest"]);
}
