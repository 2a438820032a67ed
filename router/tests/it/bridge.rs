//! What the DeepSeek Harness bundle asks of the binary.

use serde_json::{Value, json};
use tool_guardian_clients::Client;

use crate::context::{Home, assert_has, assert_lacks, id_in, recorded};

struct Bridge(Client);

impl Bridge {
    fn start(home: &Home, settings: Value) -> Self {
        let mut bridge = Self(Client::spawn(&mut home.command(&["internal-bridge"])).unwrap());
        assert_eq!(bridge.ask("configure", json!({"settings": settings})), json!({"version": 1, "problems": []}));
        bridge
    }

    fn ask(&mut self, method: &str, mut params: Value) -> Value {
        let tool = |name: &str| json!({"name": name, "description": "One of the host's.", "inputSchema": {}});
        params["tools"] = json!(["bash", "job_kill", "job_list"].map(tool));
        let answer = self.0.request(&format!("bridge/{method}"), params).unwrap();
        assert!(answer.result().is_object(), "{}", answer.line);
        answer.result().clone()
    }

    fn call(&mut self, conversation: &str, name: &str, arguments: Value) -> (String, Value) {
        let answer = self.ask("call", json!({"conversation": conversation, "name": name, "arguments": arguments}));
        (answer["result"]["content"].to_string(), answer["activated"].clone())
    }
}

fn with_time_and_memory() -> Home {
    Home::with_servers(recorded(["time", "memory"]))
}

#[test]
fn a_group_stays_out_until_it_is_activated_and_is_then_only_offered_to_the_next_conversation() {
    let home = with_time_and_memory();
    home.write(
        ".tool-guardian/state.json",
        r#"{"version": 1, "sessions": [{"id": "python", "active_groups": ["memory"]}]}"#,
    );
    let mut bridge = Bridge::start(&home, json!({"builtinGroups": {"jobs": ["job_*"]}}));
    let before = bridge.ask("view", json!({"conversation": "a"}));
    assert_lacks(&before.to_string(), &["tg__"]);
    assert_eq!(before["hidden"], json!(["job_kill", "job_list"]));
    assert_has(
        &bridge.call("a", "list_groups_with_costs", json!({})).0,
        &["jobs: 2 tools", "last conversation had memory"],
    );

    let (said, activated) = bridge.call("a", "activate_group", json!({"group": "time"}));
    assert_has(&said, &["Activated time: 2 tools, ~", "tokens on every request"]);
    assert_eq!(activated, json!(["time"]));
    let after = bridge.ask("view", json!({"conversation": "a", "activated": ["time", "jobs"]}));
    assert_eq!((&after["own"][0]["name"], &after["hidden"]), (&json!("tg__time__get_current_time"), &json!([])));

    let mut next = Bridge::start(&home, json!({}));
    assert_eq!(next.ask("view", json!({"conversation": "b"}))["own"], json!([]));
    assert_eq!(next.call("b", "restore_groups", json!({})).1, json!(["time"]));
    assert_has(&home.read(".tool-guardian/state.json"), &["python"]);
}

#[test]
fn settings_apply_at_once_and_variables_beat_them() {
    let home = with_time_and_memory().env("TOOL_GUARDIAN_BYPASS_MODE", "deny").env("TOOL_GUARDIAN_STATE", "");
    let mut bridge = Bridge::start(&home, json!({"bypass": {"mode": "log"}, "configPath": "", "callTimeoutMs": 5000}));
    assert_lacks(&bridge.ask("view", json!({})).to_string(), &["tg__", "restore_groups"]);
    assert_eq!(bridge.ask("bypass", json!({"name": "bash", "text": "read_graph --all"}))["mode"], "deny");
    assert_eq!(bridge.ask("bypass", json!({"name": "bash", "text": "grep read_graph notes"})), json!({}));

    bridge.ask("configure", json!({"settings": {"activeGroups": ["memory"], "callTimeoutMs": 5000}}));
    assert_has(&bridge.ask("view", json!({}))["shared"].to_string(), &["tg__memory__read_graph"]);
    let status = bridge.ask("command", json!({"text": " ", "restarts": 2}))["text"].to_string();
    assert_has(
        &status,
        &[
            "memory: OK, 9 tools",
            "active groups: memory",
            "bypass (deny): 1",
            "2 of the router, 0 of servers",
            "update:",
        ],
    );
    assert_has(
        &bridge.ask("command", json!({"text": " bypass last"}))["text"].to_string(),
        &["1x bash ran read_graph"],
    );
}

#[test]
fn the_hosts_results_are_shortened_and_recovered_even_with_no_server() {
    let home = Home::empty();
    let mut bridge = Bridge::start(&home, json!({"ladder": {"skipTools": ["grep"]}}));
    assert_eq!(bridge.ask("view", json!({}))["shared"].as_array().unwrap().len(), 1);
    let log: String = (1..=900).map(|number| format!("step {number} is done\n")).collect();
    let result = json!({"content": [{"type": "text", "text": log}]});
    for exempt in ["read", "skill", "grep"] {
        assert_eq!(bridge.ask("shorten", json!({"name": exempt, "result": result}))["result"], Value::Null);
    }
    let short = bridge.ask("shorten", json!({"name": "bash", "result": result}))["result"].to_string();
    assert_lacks(&short, &["step 444 "]);
    let id = id_in(&short);
    assert_has(&bridge.call("a", "retrieve_spill", json!({"id": id, "grep": "step 444 "})).0, &["step 444 is done"]);
    assert_has(&bridge.ask("command", json!({}))["text"].to_string(), &["ladder: 1 result shortened"]);
}

#[test]
fn an_ordinary_router_has_no_bridge() {
    let home = with_time_and_memory();
    let mut client = Client::spawn(&mut home.command(&[])).unwrap();
    assert_eq!(client.request("bridge/configure", "{}").unwrap().json()["error"]["code"], -32601);
}

#[test]
fn the_settings_hold_when_the_config_cannot_be_read() {
    let home = Home::with_config("{broken");
    let mut bridge = Bridge(Client::spawn(&mut home.command(&["internal-bridge"])).unwrap());
    let settings = json!({"textCalls": false, "builtinGroups": {"jobs": ["job_kill"]}});
    assert_has(&bridge.ask("configure", json!({"settings": settings}))["problems"].to_string(), &["line 1"]);
    assert_eq!(bridge.ask("text_calls", json!({"text": r#"{"name": "bash", "arguments": {}}"#}))["calls"], json!([]));
    assert_eq!(bridge.ask("view", json!({}))["hidden"], json!(["job_kill"]));
}
