//! Times a script against the same calls made one by one through `call_tool`.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};
use tool_guardian_clients::{Sandbox, stub_entry};
use tool_guardian_fixtures::generated::data_tasks;
use tool_guardian_prove::arm::SCRIPTS;

use crate::report::{median, milliseconds, rounded};
use crate::{row, tasks};

pub(super) const COLUMNS: [&str; 4] = ["Calls", "Through call_tool, ms", "In a script, ms", "Added, ms"];
const ROUNDS: usize = 101;

pub(super) fn rows(router: &Path) -> Result<Vec<Vec<Value>>> {
    let sandbox = Sandbox::new()?;
    let servers = Map::from_iter([("p".to_owned(), stub_entry(router, &json!({"probes": true})))]);
    let mut plain = tasks::mode(router, "router").open_servers(&sandbox, &servers)?;
    let mut scripting = tasks::mode(router, SCRIPTS).open_servers(&sandbox, &servers)?;
    let path = sandbox.write("orders.json", json!(data_tasks::orders()).to_string())?;
    let mut rows = Vec::new();
    for (label, calls, tool) in
        [("1 small", 1, "echo"), ("30 small", 30, "echo"), ("1 that returns 459 rows", 1, "file")]
    {
        let (mut by_calls, mut by_script) = (Vec::new(), Vec::new());
        for round in 0..ROUNDS {
            let started = Instant::now();
            for number in 0..calls {
                // `max_chars` keeps the ladder's time out of the comparison, and the numbers the loop guard.
                let args = json!({"path": path, "round": round, "number": number});
                let reply =
                    plain.call("call_tool", &json!({"tool": format!("p.{tool}"), "args": args, "max_chars": 100_000}));
                ensure!(reply.starts_with(['{', '[']), "{reply}");
            }
            by_calls.push(milliseconds(started.elapsed()));
            let code = format!(
                "for (let number = 0; number < {calls}; number++) await tools.p.{tool}({{path: {}, number}}); 'done'",
                json!(path)
            );
            let started = Instant::now();
            let reply = scripting.call("run_script", &json!({"code": code}));
            by_script.push(milliseconds(started.elapsed()));
            ensure!(reply.starts_with("done"), "{reply}");
        }
        let (by_calls, by_script) = (median(&by_calls), median(&by_script));
        rows.push(row![label, rounded(by_calls, 1), rounded(by_script, 1), rounded(by_script - by_calls, 1)]);
    }
    Ok(rows)
}
