//! Measures a task of five calls in a client that defers tools, without the router and with what `install` writes.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tool_guardian_fixtures::captured;
use tool_guardian_fixtures::generated::{Planted, logs, tables};
use tool_guardian_fixtures::stub::Reply;

use super::chat_api::{Action, OfferedTool};
use super::client_run::ClientRun;
use super::model::Step;
use super::recipes::Recipe;
use super::turn::{self, Deferral};
use super::{Job, Outcome, TaskCost};

/// Codex defers for this model, and lets it call tools itself.
pub(super) const CODEX_MODEL: &str = "gpt-5.5";
/// Like all of Codex's newer models, this one reaches tools only from scripts.
pub(super) const CODEX_SCRIPT_MODEL: &str = "gpt-6.2-sol";
const ROUTER: &str = "tool-guardian";
const SMALL_RESULT: &str = r#"{"number": 41, "title": "Refunds are rounded twice", "state": "open", "comments": 2}"#;

#[derive(Clone, Copy)]
enum Way {
    /// One search loads all five tools, whose names the model can see.
    ClaudeCode,
    /// Each tool takes a search.
    Codex,
    CodexScripts,
}

#[derive(Clone, Copy)]
enum Servers {
    Seven,
    AllRecorded,
    /// The seven, and one more with this many generated tools.
    WithGenerated(usize),
}

struct Task {
    way: Way,
    servers: Servers,
    /// This is the first call's result, with its name.
    big_result: Option<(&'static str, Planted)>,
}

pub(super) fn run(recipe: &Recipe, job: &Job) -> Vec<Outcome> {
    let ways: &[_] = match recipe.name {
        "claude-code" => &[Way::ClaudeCode],
        "codex" => &[Way::Codex, Way::CodexScripts],
        _ => &[],
    };
    let mut outcomes = Vec::new();
    for &way in ways {
        let small = [Servers::Seven, Servers::AllRecorded, Servers::WithGenerated(400), Servers::WithGenerated(1_000)]
            .map(|servers| (servers, None));
        let with_big = big_results().into_iter().map(|big| (Servers::Seven, Some(big)));
        for (servers, big_result) in small.into_iter().chain(with_big) {
            let task = Task { way, servers, big_result };
            let cost = task.measure(recipe, job);
            outcomes.push(Outcome {
                task: cost.as_ref().ok().cloned(),
                ..Outcome::new(recipe, &task.name(), cost.as_ref().err())
            });
        }
    }
    outcomes
}

/// The generated results are a little under the 50,000 characters that Claude Code lets through. The others are real
/// programs' output, of which the first is under that too.
fn big_results() -> Vec<(&'static str, Planted)> {
    let mut results = vec![
        ("a generated log", logs::log(logs::Style::Service, 540, Some(logs::FAILURES[1]), 21)),
        ("a generated table", tables::table(tables::Format::Array, 265, tables::Oddity::Failed, 21)),
    ];
    for (name, answer) in [("pytest-many", "assert 180 == 181"), ("browser-snapshot", "add_basket")] {
        let text = captured::ALL.iter().find(|captured| captured.name == name).map(|captured| captured.text.to_owned());
        results.extend(text.map(|text| (name, Planted { text, answer: answer.to_owned() })));
    }
    results
}

/// Returns each call's server, tool and arguments.
fn calls() -> [(&'static str, &'static str, Value); 5] {
    [
        ("github", "list_commits", json!({"owner": "acme", "repo": "shop"})),
        ("github", "get_issue", json!({"owner": "acme", "repo": "shop", "issue_number": 41})),
        ("filesystem", "get_file_info", json!({"path": "/shop/refund.py"})),
        ("memory", "open_nodes", json!({"names": ["refunds"]})),
        (
            "github",
            "add_issue_comment",
            json!({"owner": "acme", "repo": "shop", "issue_number": 41, "body": "Found it."}),
        ),
    ]
}

impl Task {
    fn name(&self) -> String {
        let servers = match self.servers {
            Servers::Seven => "the seven".to_owned(),
            Servers::AllRecorded => "all 13 recorded servers".to_owned(),
            Servers::WithGenerated(count) => format!("the seven and {count} generated tools"),
        };
        let results = self.big_result.as_ref().map_or_else(
            || "small results".to_owned(),
            |(name, big)| format!("{name} ({} KB)", big.text.len() / 1_000),
        );
        format!("{}{servers}, {results}", if matches!(self.way, Way::CodexScripts) { "from scripts, " } else { "" })
    }

    fn measure(&self, recipe: &Recipe, job: &Job) -> Result<TaskCost> {
        // The steps depend on the mode, so a first install finds that out.
        let printed = self.prepare(recipe, job, None)?.install(&[])?;
        let mode = printed.split_once("in mode ").and_then(|(_, rest)| rest.split(':').next());
        let mode = mode.with_context(|| format!("install printed: {printed:.600}"))?;
        let (direct, routed) = (self.prepare(recipe, job, None)?, self.prepare(recipe, job, Some(mode))?);
        routed.install(&[])?;
        let approves = |server: &str| format!("mcp_servers.{server}.default_tools_approval_mode='approve'");
        let [direct_shows, routed_shows] = [(&direct, &["github", "filesystem", "memory"][..]), (&routed, &[ROUTER])]
            .map(|(run, servers)| {
                let flags: Vec<_> = match self.way {
                    Way::ClaudeCode => {
                        servers.iter().flat_map(|name| ["--allowedTools".to_owned(), format!("mcp__{name}")]).collect()
                    }
                    _ => servers.iter().flat_map(|name| ["-c".to_owned(), approves(name)]).collect(),
                };
                run.take_turn(&flags.iter().map(String::as_str).collect::<Vec<_>>())?;
                self.shows_answer(run)
            });
        Ok(TaskCost {
            mode: mode.to_owned(),
            tokens: [direct.model.input_tokens(), routed.model.input_tokens()],
            shows_answer: direct_shows.context("loading directly")?.zip(routed_shows?).map(<[_; 2]>::from),
        })
    }

    /// Fails unless every call was answered by its server.
    fn shows_answer(&self, run: &ClientRun) -> Result<Option<bool>> {
        let results = run.last_request(calls().len())?.results;
        let small = results.iter().filter(|result| result.contains("Refunds are rounded twice")).count();
        ensure!(
            small == calls().len() - usize::from(self.big_result.is_some()),
            "the calls gave {:.900}",
            json!(results).to_string()
        );
        Ok(self.big_result.as_ref().map(|(_, big)| results.iter().any(|result| result.contains(&big.answer))))
    }

    /// `mode` is `None` for the run without the router.
    fn prepare<'a>(&self, recipe: &'a Recipe, job: &'a Job, mode: Option<&str>) -> Result<ClientRun<'a>> {
        let mut run = turn::prepare(recipe, job, Some(Deferral::On), self.steps(mode))?;
        run.variables.push(("CLAUDE_CODE_MCP_STARTUP_WAIT_MS".to_owned(), "30000".to_owned()));
        let replies = calls().into_iter().enumerate().map(|(number, (_, tool, args))| {
            let text =
                self.big_result.as_ref().filter(|_| number == 0).map_or(SMALL_RESULT, |(_, big)| &big.text).to_owned();
            Reply { tool: tool.to_owned(), args, text, is_error: false, exits: false }
        });
        run.sandbox.write("replies.json", json!(replies.collect::<Vec<_>>()).to_string())?;
        let more = match self.servers {
            Servers::Seven => Vec::new(),
            Servers::AllRecorded => {
                tool_guardian_fixtures::names().map(|name| (name, json!({"catalogue": name}))).collect()
            }
            Servers::WithGenerated(count) => vec![("generated", json!({"generated_tools": count}))],
        };
        for (name, script) in more {
            let entry = run.stub(&script);
            run.servers.entry(name).or_insert(entry);
        }
        run.configure_directly()?;
        match self.way {
            Way::ClaudeCode => {}
            Way::Codex => use_codex_model(&run, CODEX_MODEL)?,
            Way::CodexScripts => use_codex_model(&run, CODEX_SCRIPT_MODEL)?,
        }
        Ok(run)
    }

    fn steps(&self, mode: Option<&str>) -> Vec<Step> {
        let mut made = Vec::new();
        for (server, tool, arguments) in calls() {
            match mode {
                None => made.push((server, tool, arguments)),
                Some("native") => made.push((ROUTER, tool, arguments)),
                Some(_) => made.extend([
                    (ROUTER, "search_capabilities", json!({"query": tool.replace('_', " ")})),
                    (ROUTER, "call_tool", json!({"server": server, "tool": tool, "args": arguments})),
                ]),
            }
        }
        let mut steps = Vec::new();
        if matches!(self.way, Way::ClaudeCode) && mode.is_none_or(|mode| mode == "native") {
            let names: Vec<_> = made.iter().map(|(server, tool, _)| format!("mcp__{server}__{tool}")).collect();
            steps.push(super::model::call(
                "ToolSearch",
                move |_| json!({"query": format!("select:{}", names.join(","))}),
            ));
        }
        steps.extend(
            made.into_iter().flat_map(|(server, tool, arguments)| self.way.steps_of_call(server, tool, &arguments)),
        );
        steps
    }
}

impl Way {
    fn steps_of_call(self, server: &str, tool: &str, arguments: &Value) -> Vec<Step> {
        let namespace = format!("mcp__{}", server.replace('-', "_"));
        let call = |name, namespace| Action::Call(OfferedTool { name, namespace }, arguments.clone());
        let actions = match self {
            Self::ClaudeCode => vec![call(format!("mcp__{server}__{tool}"), None)],
            Self::Codex => vec![Action::Search(tool.to_owned()), call(tool.to_owned(), Some(namespace))],
            Self::CodexScripts => vec![
                Action::Script(format!("text(ALL_TOOLS.filter(tool => tool.name.endsWith('__{tool}')))")),
                Action::Script(format!("text(await tools.{namespace}__{tool}({arguments}))")),
            ],
        };
        actions.into_iter().map(super::model::always).collect()
    }
}

/// `install` reads the model from the config, so it is not given on the command line.
pub(super) fn use_codex_model(run: &ClientRun, model: &str) -> Result<()> {
    let (path, _) = run.recipe.config;
    let config = std::fs::read_to_string(run.sandbox.path(path))?;
    run.sandbox.write(path, config.replace("model = 'mock'", &format!("model = '{model}'")))?;
    Ok(())
}
