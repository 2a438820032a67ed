//! Measures how often the proxy forwards a right tool, and how much time it adds to a request.

mod delay;

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tool_guardian_clients::Sandbox;
use tool_guardian_clients::loopback::{Reply, Server};
use tool_guardian_clients::proxy::RunningProxy;
use tool_guardian_core::tokens;

use crate::report::{Report, percent, rounded};
use crate::search::{OWN, Set};
use crate::{contenders, row};

const PATH: &str = "/v1/chat/completions";
const HELD_OUT_COLUMN: usize = 2;

const METHOD: &str = "\
Written by `cargo bench --bench proxy`, which runs the packaged binary's [proxy](../docs/proxy.md) with its default budget
of 1,200 tokens in front of a scripted endpoint. No model takes part; [prove.md](prove.md) has the real ones.

The sets and their halves are those of the [search report](search.md), which credits them and says how to repeat it.
Each request offers all of a set's tools, named `server__tool`, and has one query as the user's message. It counts if a
right tool is among those that reach the endpoint. The choice was tuned on the odd queries. The even ones are the
held-out half, which is small in two of the sets: there one query is 2 or 4 points. Its queries were never read. But its
totals were seen four times, and decided one thing: a tool's size does not count against it. So they may be a little too
good. Tokens are counted with cl100k, and include the proxy's own tool.

For the times, a request has 250 tools of the recorded servers, and the endpoint only reads it and answers at once.
Requests through the proxy and straight to the endpoint take turns, and each figure is a median of 200. The choice is by
words. The proxy keeps the index of a list of tools, so only a client's first request pays for building it.";

/// What reached the endpoint for one query.
struct Forwarded {
    is_held_out: bool,
    has_right_tool: bool,
    tools: usize,
    tokens: usize,
}

pub fn report(router: &Path, sets: &[Set]) -> Result<Report> {
    let mut report = Report::new("proxy", "The proxy's choice of tools", METHOD);
    let mut rows = Vec::new();
    let semantic = contenders::semantic_config(router)?;
    for (choice, config, what) in
        [("words", &json!({}), "by words alone"), ("blended", &semantic, "with `setup semantic`")]
    {
        let mut figures = Vec::new();
        for set in sets {
            let row = set_row(set, choice, &forwarded(router, config, set)?);
            if set.name != OWN {
                figures.push(format!("{}% ({})", row[HELD_OUT_COLUMN], set.name));
            }
            rows.push(row);
        }
        report.headline(
            &format!("A right tool among those that the proxy forwards, {what}, on held-out queries"),
            figures.join(", "),
        );
    }
    let columns = [
        "Set",
        "Choice",
        "Held-out half, %",
        "Tuning half, %",
        "Tools offered",
        "Tools forwarded",
        "Tokens",
        "Most tokens",
    ];
    report.table("A right tool is forwarded", &columns, rows);
    delay::add_to(&mut report, router)?;
    Ok(report)
}

fn forwarded(router: &Path, config: &Value, set: &Set) -> Result<Vec<Forwarded>> {
    // The endpoint answers with what it was sent.
    let endpoint = Server::start(|request| Reply::json(200, &request.body["tools"]))?;
    let sandbox = Sandbox::new()?;
    let mut command = sandbox.command(router);
    let proxy = RunningProxy::start(
        command.arg("--config").arg(sandbox.write("mcp.json", config.to_string())?),
        &endpoint.origin,
    )?;
    let client = reqwest::blocking::Client::builder().no_proxy().timeout(None).build()?;
    let tools = chat_tools(&set.servers);
    let mut all = Vec::new();
    for (line_number, query) in (1usize..).zip(&set.queries).filter(|(_, query)| !query.relevant.is_empty()) {
        let request = json!({"messages": [{"role": "user", "content": query.query}], "tools": tools});
        let sent: Value = client.post(format!("{}{PATH}", proxy.origin)).json(&request).send()?.json()?;
        let list = sent.as_array().context("the endpoint got no tools")?;
        let is_right = |tool: &Value| {
            query.relevant.iter().any(|right| tool["function"]["name"] == format!("{}__{}", right.server, right.tool))
        };
        all.push(Forwarded {
            is_held_out: line_number.is_multiple_of(2),
            has_right_tool: list.iter().any(is_right),
            tools: list.len(),
            tokens: tokens::exact(&sent.to_string()),
        });
    }
    anyhow::ensure!(!proxy.log().contains("warning"), "{:.600}", proxy.log());
    Ok(all)
}

fn set_row(set: &Set, choice: &str, all: &[Forwarded]) -> Vec<Value> {
    let share = |is_held_out: bool| {
        let half = || all.iter().filter(|forwarded| forwarded.is_held_out == is_held_out);
        percent(half().filter(|forwarded| forwarded.has_right_tool).count(), half().count())
    };
    let tools = rounded(all.iter().map(|forwarded| forwarded.tools).sum::<usize>() as f64 / all.len() as f64, 1);
    let tokens = || all.iter().map(|forwarded| forwarded.tokens);
    let offered = chat_tools(&set.servers).len();
    row![
        set.name,
        choice,
        share(true),
        share(false),
        offered,
        tools,
        tokens().sum::<usize>() / all.len().max(1),
        tokens().max()
    ]
}

/// Takes each server's name and recording.
fn chat_tools(servers: &[(String, Value)]) -> Vec<Value> {
    let mut tools = Vec::new();
    for (server, recording) in servers {
        for tool in recording["tools"].as_array().into_iter().flatten() {
            let name = format!("{server}__{}", tool["name"].as_str().unwrap_or_default());
            let function = json!({"name": name, "description": tool["description"], "parameters": tool["inputSchema"]});
            tools.push(json!({"type": "function", "function": function}));
        }
    }
    tools
}
