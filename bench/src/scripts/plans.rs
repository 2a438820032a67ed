//! How the agent does each task, with each set of means. Every plan is run, and its outcome is checked.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tool_guardian_clients::archive::find_id;
use tool_guardian_fixtures::generated::data_tasks::{self, COLUMNS};

use super::agent::{Agent, Step};

/// What the agent uses.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Means {
    /// It has no router, and works a sum out by itself.
    Direct,
    /// It has plain calls and retrievals, one in each request.
    Calls,
    /// It does the same, but makes the calls for a list in one request.
    ParallelCalls,
    /// It also has filters on a call, and `$result`.
    Filters,
    Scripts,
}

pub(super) fn shop(tool: &'static str) -> Step {
    Step { server: "shop", tool, args: json!({}) }
}

fn files(tool: &'static str, args: Value) -> Step {
    Step { server: "filesystem", tool, args }
}

pub(super) fn rename_files(agent: &mut Agent, means: Means, folder: &str) -> Result<()> {
    agent.look_up("list_directory");
    let list = files("list_directory", json!({"path": folder}));
    let listing = agent.call(&list)?;
    agent.look_up("move_file");
    let rename = |stem: &str| {
        files(
            "move_file",
            json!({"source": format!("{folder}/{stem}.jpeg"), "destination": format!("{folder}/{stem}.jpg")}),
        )
    };
    let stems = listing.lines().filter_map(|line| line.strip_prefix("[FILE] ")?.strip_suffix(".jpeg"));
    let renames: Vec<_> = stems.map(rename).collect();
    match means {
        Means::Scripts => drop(agent.run_script(&format!(
            "const {{content}} = {};\n\
             const paths = content.split('\\n').filter(line => line.endsWith('.jpeg')).map(line => '{folder}/' + line.slice(7));\n\
             for (const source of paths) await tools.filesystem.move_file({{source, destination: source.replace(/jpeg$/, 'jpg')}});\n\
             return paths.length;",
            list.in_script()
        ))?),
        Means::ParallelCalls => drop(agent.call_together(&renames)?),
        _ => renames.iter().try_for_each(|rename| agent.call(rename).map(drop))?,
    }
    Ok(())
}

/// Returns the answer.
pub(super) fn join_orders(agent: &mut Agent, means: Means) -> Result<String> {
    let (customers, orders) = (shop("list_customers"), shop("list_orders"));
    if means == Means::Scripts {
        let (customers, orders) = (customers.in_script(), orders.in_script());
        agent.run_script(&format!("return [{customers}, {orders}].map(all => JSON.stringify(all).slice(0, 200));"))?;
        return agent.run_script(&format!(
            "const ids = new Set(({customers}).filter(c => c.country === 'Norway').map(c => c.id));\n\
             return ({orders}).filter(o => ids.has(o.customer_id)).reduce((sum, o) => sum + o.cents, 0);"
        ));
    }
    let in_norway = |customer: &&Value| customer["country"] == "Norway";
    let ids: Vec<_> = rows(&agent.call(&customers)?)?.iter().filter(in_norway).map(|row| row["id"].clone()).collect();
    let filter = format!(".customer_id | IN({}[])", json!(ids));
    sum_where(agent, means, &filter, |order| ids.contains(&order["customer_id"]))
}

/// Returns the answer.
pub(super) fn sum_orders(agent: &mut Agent, means: Means) -> Result<String> {
    if means != Means::Scripts {
        return sum_where(agent, means, r#".status == "refunded""#, |order| order["status"] == "refunded");
    }
    let orders = shop("list_orders");
    agent.peek(&orders)?;
    let orders = orders.in_script();
    agent.run_script(&format!(
        "return ({orders}).filter(o => o.status === 'refunded').reduce((sum, o) => sum + o.cents, 0);"
    ))
}

/// `filter` says in jq what `counts` says in Rust.
fn sum_where(agent: &mut Agent, means: Means, filter: &str, counts: impl Fn(&Value) -> bool) -> Result<String> {
    let orders = shop("list_orders");
    let reply = if means == Means::Filters { agent.peek(&orders)? } else { agent.call(&orders)? };
    if means == Means::Direct {
        let cents = rows(&reply)?.into_iter().filter(counts).filter_map(|order| order["cents"].as_u64());
        return Ok(cents.sum::<u64>().to_string());
    }
    agent.ask("retrieve_spill", json!({"id": find_id(&reply), "select": format!("map(select({filter}).cents) | add")}))
}

pub(super) fn save_orders(agent: &mut Agent, means: Means, orders: &Step, path: &str) -> Result<()> {
    if orders.args != json!({}) {
        agent.look_up(orders.tool);
    }
    let is_typed = !matches!(means, Means::Filters | Means::Scripts);
    let reply = if is_typed { agent.call(orders)? } else { agent.peek(orders)? };
    agent.look_up("write_file");
    let header = COLUMNS.join(",");
    let content = match means {
        Means::Scripts => {
            let rows = orders.in_script();
            let code = format!(
                "const lines = ({rows}).map(o => [o.id, o.customer_id, o.status, o.cents].join(','));\n\
                 return await tools.filesystem.write_file({{path: '{path}', content: ['{header}', ...lines].join('\\n')}});"
            );
            return agent.run_script(&code).map(drop);
        }
        Means::Filters => {
            let select = format!(r#""{header}", (.[] | [.id, .customer_id, .status, .cents] | join(","))"#);
            json!({"$result": find_id(&reply), "select": select})
        }
        _ => {
            let has_all_rows = data_tasks::orders().iter().all(|order| reply.contains(&order["cents"].to_string()));
            ensure!(has_all_rows, "the agent cannot type rows that it was not shown");
            json!(data_tasks::orders_as_csv("", ""))
        }
    };
    agent.call(&files("write_file", json!({"path": path, "content": content}))).map(drop)
}

/// Reads the JSON at the start of a reply.
fn rows(reply: &str) -> Result<Vec<Value>> {
    Ok(serde_json::Deserializer::from_str(reply).into_iter().next().context("the reply is empty")??)
}
