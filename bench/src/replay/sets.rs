//! Reads three public sets of recorded agent runs, each from its own layout.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tool_guardian_core::string_literal::StringLiteral;

use crate::chat::{self, Call, Message};
use crate::checkouts::{Checkout, Repository};
use crate::livemcp;

/// Toolathlon's client ends a result that it cut with a notice, which starts like this and names a file.
const TOOLATHLON_NOTICE: &str = " ...\n\n(The output of the tool call (shortuuid";
/// One of these stands before the string of each text block.
const TOOLATHLON_OPENINGS: [&str; 2] = [r#"{"type":"text","text":"#, r#"{"type": "text", "text": "#];
const TAU_RUNS: &str = "historical_trajectories/gpt-4o-airline.json";
const TAU_SERVER: &str = "airline";
/// tau-bench's definitions are literals in Python files. This prints them, and runs none of those files.
const PRINT_TAU_TOOLS: &str = "\
import ast, json, pathlib, sys
trees = [ast.parse(path.read_bytes()) for path in sorted(pathlib.Path(sys.argv[1]).glob('*.py'))]
getters = [node for tree in trees for node in ast.walk(tree) if getattr(node, 'name', '') == 'get_info']
print(json.dumps([ast.literal_eval(getter.body[-1].value)['function'] for getter in getters]))";

pub(crate) const TOOLATHLON: Repository = Repository { name: "WaitHZ/toolathlon-traj-website", has: "trajs" };

pub(super) struct Set {
    pub(super) name: &'static str,
    pub(super) repository: Repository,
    pub(super) licence: &'static str,
    /// Without them, neither definitions nor look-ups can be counted.
    pub(super) has_definitions: bool,
    pub(super) read: fn(&Checkout) -> Result<Vec<Run>>,
}

pub(super) const SETS: [Set; 3] = [
    Set {
        name: "Toolathlon",
        repository: TOOLATHLON,
        licence: "None stated",
        has_definitions: false,
        read: toolathlon,
    },
    Set {
        name: "LiveMCPBench",
        repository: livemcp::REPOSITORY,
        licence: "Apache-2.0",
        has_definitions: true,
        read: livemcp_bench,
    },
    Set {
        name: "tau-bench",
        repository: Repository { name: "sierra-research/tau-bench", has: TAU_RUNS },
        licence: "MIT",
        has_definitions: true,
        read: tau_bench,
    },
];

/// One conversation. A call to a server is named `server.tool`, and one to a tool of the client's own has no dot.
pub(crate) struct Run {
    /// This is empty in a set on which nothing was tuned.
    pub(crate) task: String,
    pub(crate) messages: Vec<Message>,
    /// The recording of each server that the run calls.
    pub(super) servers: BTreeMap<String, Value>,
}

/// A file is named after its model and its task.
pub(crate) fn toolathlon(checkout: &Checkout) -> Result<Vec<Run>> {
    let mut paths: Vec<_> = checkout.folder.join("trajs").read_dir()?.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    let read_run = |path: PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let task = name.split_once('_').map_or(&*name, |(_model, task)| task).to_owned();
        Ok(Run { task, ..toolathlon_run(&checkout.json::<Value>(&path)?["messages"]) })
    };
    paths.into_iter().map(read_run).collect()
}

/// A tool's name starts with its server's. Those that start with `local` are the client's own.
pub(super) fn toolathlon_run(recorded: &Value) -> Run {
    let mut tools = BTreeMap::<_, BTreeSet<_>>::new();
    let messages = with_calls(with_notices_apart(chat::messages(recorded)), |mut call| {
        call.name = livemcp::plain_name(&call.name);
        if let Some((server, tool)) = call.name.rsplit_once('-').filter(|_| !call.name.starts_with("local-")) {
            tools.entry(server.to_owned()).or_default().insert(tool.to_owned());
            call.name = format!("{server}.{tool}");
            let envelope = call.result.trim_start_matches('[');
            if let Some(opening) = TOOLATHLON_OPENINGS.iter().find(|opening| envelope.starts_with(*opening)) {
                call.result = text_of_blocks(&call.result, opening);
            }
        }
        Some(call)
    });
    let recording = |names: BTreeSet<String>| {
        let tools = names.iter().map(|name| json!({"name": name, "inputSchema": {"type": "object"}}));
        json!({"tools": tools.collect::<Vec<_>>()})
    };
    Run {
        task: String::new(),
        messages,
        servers: tools.into_iter().map(|(server, names)| (server, recording(names))).collect(),
    }
}

/// The client adds its notice after any router, so that becomes a message of its own, which no router can hide.
fn with_notices_apart(messages: Vec<Message>) -> Vec<Message> {
    let split = |mut message: Message| {
        let mut notices = Vec::new();
        if let Message::Reply { calls, .. } = &mut message {
            for Call { result, .. } in calls {
                notices.extend(result.rfind(TOOLATHLON_NOTICE).map(|start| Message::User(result.split_off(start))));
            }
        }
        std::iter::once(message).chain(notices)
    };
    messages.into_iter().flat_map(split).collect()
}

/// The searches through the benchmark's own router are left out, and so is a call to a tool that does not exist.
fn livemcp_bench(checkout: &Checkout) -> Result<Vec<Run>> {
    let known: BTreeMap<_, _> = livemcp::servers(checkout)?.into_iter().collect();
    let read_run = |run: Value| {
        let mut servers = BTreeMap::new();
        let messages = with_calls(chat::messages(&run["messages"]), |call| {
            let [server, tool] = ["server_name", "tool_name"].map(|key| livemcp::name(&call.args[key]));
            let recording = known.get(&server)?;
            recording["tools"].as_array()?.iter().find(|own| own["name"] == tool)?;
            servers.insert(server.clone(), recording.clone());
            // The benchmark's router wrote the server's whole result as JSON into a text block of its own.
            let relayed = text_of_blocks(&call.result, "TextContent(type='text', text=");
            Some(Call {
                name: format!("{server}.{tool}"),
                args: call.args["params"].as_object().cloned().unwrap_or_default().into(),
                result: text_of_blocks(&relayed, "\n      \"text\": "),
                has_failed: call.result.contains("isError=True") || relayed.contains("\n  \"isError\": true"),
            })
        });
        Run { task: String::new(), messages, servers }
    };
    Ok(checkout.json::<Vec<Value>>(livemcp::RUNS)?.into_iter().map(read_run).collect())
}

fn tau_bench(checkout: &Checkout) -> Result<Vec<Run>> {
    let folder = checkout.folder.join("tau_bench/envs/airline/tools");
    let output = Command::new("python3")
        .args(["-I", "-c", PRINT_TAU_TOOLS])
        .arg(&folder)
        .output()
        .context("cannot start python3")?;
    let functions: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap_or_default();
    ensure!(!functions.is_empty(), "{} has no tools. {}", folder.display(), String::from_utf8_lossy(&output.stderr));
    let tool = |function: &Value| {
        let (name, description) = (&function["name"], &function["description"]);
        json!({"name": name, "description": description, "inputSchema": function["parameters"]})
    };
    let servers =
        BTreeMap::from([(TAU_SERVER.to_owned(), json!({"tools": functions.iter().map(tool).collect::<Vec<_>>()}))]);
    let read_run = |run: Value| Run {
        task: String::new(),
        messages: with_calls(chat::messages(&run["traj"]), |call| {
            Some(Call { name: format!("{TAU_SERVER}.{}", call.name), ..call })
        }),
        servers: servers.clone(),
    };
    Ok(checkout.json::<Vec<Value>>(TAU_RUNS)?.into_iter().map(read_run).collect())
}

/// Changes or drops each call. A reply whose calls are all dropped is dropped too.
fn with_calls(mut messages: Vec<Message>, mut change: impl FnMut(Call) -> Option<Call>) -> Vec<Message> {
    messages.retain_mut(|message| match message {
        Message::Reply { calls, .. } if !calls.is_empty() => {
            *calls = std::mem::take(calls).into_iter().filter_map(&mut change).collect();
            !calls.is_empty()
        }
        _ => true,
    });
    messages
}

/// Returns the text that the server sent, from a result that was recorded as JSON or as Python prints it. `opening`
/// stands before each block's string. A long result was cut off in the middle, so no parser takes it.
fn text_of_blocks(recorded: &str, opening: &str) -> String {
    let blocks: Vec<_> = recorded.split(opening).skip(1).map(|block| StringLiteral::at_start_of(block).value).collect();
    if blocks.is_empty() { recorded.to_owned() } else { blocks.join("\n") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clients_notice_is_no_part_of_a_result() {
        let call = json!({"id": "1", "function": {"name": "files-read", "arguments": "{}"}});
        let content = format!(r#"[{{"type": "text", "text": "a\nb{TOOLATHLON_NOTICE} x7) is in x7.json"#);
        let run = toolathlon_run(&json!([
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": content},
        ]));
        let [Message::Reply { calls, .. }, Message::User(notice)] = &run.messages[..] else { panic!("other messages") };
        assert_eq!(calls[0].result, "a\nb");
        assert!(notice.ends_with("x7.json"));
    }

    #[test]
    fn a_result_is_taken_out_of_its_envelope_even_if_it_was_cut_off() {
        let json = r#"[{"type":"text","text":"a \"b\"\n\u00e9","annotations":null},{"type":"text","text":"cut o"#;
        assert_eq!(text_of_blocks(json, r#"{"type":"text","text":"#), "a \"b\"\né\ncut o");
        assert_eq!(text_of_blocks(r#"[Text(text='it\'s "x"\xa0', meta=None)]"#, "text="), "it's \"x\"\u{a0}");
        assert_eq!(text_of_blocks("Tool call timed out.", "text="), "Tool call timed out.");
    }
}
