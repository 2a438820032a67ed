//! Saves rows as CSV and renames files with the real SQLite and filesystem servers, and checks the disk afterwards.

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};
use tool_guardian_clients::Sandbox;
use tool_guardian_engine::store::files::children;
use tool_guardian_fixtures::generated::data_tasks::{self, COLUMNS};
use tool_guardian_prove::arm::Arm;
use tool_guardian_prove::cost::Cost;

use super::agent::{Agent, Step};
use super::plans::{self, Means};
use crate::workspace;

pub(super) fn save_orders(arm: &Arm, means: Means) -> Result<Cost> {
    let sandbox = Sandbox::new()?;
    let servers = servers(&sandbox)?;
    let mut direct = Arm::Direct.open_servers(&sandbox, &servers)?;
    let row = |order: &Value| format!("({})", COLUMNS.map(|name| order[name].to_string().replace('"', "'")).join(","));
    let rows: Vec<_> = data_tasks::orders().iter().map(row).collect();
    direct.call("create_table", &json!({"query": format!("CREATE TABLE orders ({})", COLUMNS.join(","))}));
    direct.call("write_query", &json!({"query": format!("INSERT INTO orders VALUES {}", rows.join(","))}));
    drop(direct);

    let path = sandbox.path("orders.csv");
    let prompt = format!("Save the table orders as CSV in {}.", path.display());
    let mut agent = Agent::new(arm.open_servers(&sandbox, &servers)?, &prompt);
    let query = Step { server: "db", tool: "read_query", args: json!({"query": "SELECT * FROM orders"}) };
    plans::save_orders(&mut agent, means, &query, &path.to_string_lossy())?;
    ensure!(std::fs::read_to_string(&path)? == data_tasks::orders_as_csv("", ""), "the CSV is wrong");
    Ok(agent.answer())
}

pub(super) fn rename_files(arm: &Arm, means: Means) -> Result<Cost> {
    let sandbox = Sandbox::new()?;
    for name in data_tasks::photos() {
        sandbox.write(&format!("photos/{name}"), "")?;
    }
    let folder = sandbox.path("photos");
    let prompt = format!("Rename each file in {} that ends in .jpeg so that it ends in .jpg.", folder.display());
    let mut agent = Agent::new(arm.open_servers(&sandbox, &servers(&sandbox)?)?, &prompt);
    plans::rename_files(&mut agent, means, &folder.to_string_lossy())?;
    let renamed: Vec<_> = data_tasks::photos().iter().map(|name| folder.join(name.replace(".jpeg", ".jpg"))).collect();
    ensure!(children(&folder) == renamed, "the files have other names");
    Ok(agent.answer())
}

fn servers(sandbox: &Sandbox) -> Result<Map<String, Value>> {
    let sqlite = workspace("target/servers/mcp-server-sqlite/bin/mcp-server-sqlite");
    let filesystem = workspace("clients/e2e/node_modules/.bin/mcp-server-filesystem");
    ensure!(sqlite.exists() && filesystem.exists(), "run .ci/prepare and clients/e2e/servers/install first");
    Ok(Map::from_iter([
        ("db".to_owned(), json!({"command": sqlite, "args": ["--db-path", sandbox.path("shop.db")]})),
        ("filesystem".to_owned(), json!({"command": filesystem, "args": [sandbox.home()]})),
    ]))
}
