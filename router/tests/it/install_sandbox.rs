//! `install` carries VS Code's sandbox, and leaves a server whose rules the router could not keep.

use serde_json::{Value, json};

use crate::context::*;
use crate::sandbox::has_landlock;

/// The project is the folder `shop`.
fn install(sandbox: Value, shared: Value, flags: &[&str]) -> (Value, String) {
    let home = Home::empty();
    for name in ["shop/out/a", "shop/.git/a", ".ssh/id"] {
        home.write(name, "");
    }
    let entry = merged(stub(json!("time")), json!({"sandboxEnabled": true, "sandbox": sandbox}));
    let plain = merged(stub(json!("fetch")), json!({"sandbox": {"filesystem": {"denyRead": ["/"]}}}));
    home.write(
        "shop/.vscode/mcp.json",
        json!({"servers": {"s": entry, "plain": plain}, "sandbox": shared}).to_string(),
    );
    let config = home.path(CONFIG);
    let args = ["install", "--host", "vscode", "--scope", "project", "--yes", "--config", config.to_str().unwrap()];
    let output = home.command(&[&args, flags].concat()).current_dir(home.path("shop")).output().unwrap();
    let servers: Value = serde_json::from_str(&home.anonymous(&home.read(CONFIG))).unwrap();
    assert!(servers["mcpServers"]["plain"].is_object() && servers["mcpServers"]["plain"]["sandbox"].is_null());
    (servers["mcpServers"]["s"]["sandbox"].clone(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn the_sandbox_is_carried_with_its_project_and_its_writable_paths() {
    if !has_landlock() {
        return;
    }
    let shared = json!({"filesystem": {"denyRead": ["${userHome}/.ssh"]}, "network": {"deniedDomains": ["a.test"]}});
    let (carried, printed) = install(json!({"filesystem": {"allowWrite": ["${workspaceFolder}/out"]}}), shared, &[]);
    assert_eq!(carried, json!({"read": ["~/shop"], "write": ["~/shop/out"], "network": false}));
    assert_has(&printed, &["s keeps a sandbox"]);
    let (carried, _) =
        install(json!({"filesystem": {"allowWrite": ["."]}, "network": {"allowedDomains": ["*"]}}), Value::Null, &[]);
    assert_eq!(carried, json!({"read": [], "write": ["~/shop"], "network": true}));
    assert_eq!(install(Value::Null, Value::Null, &[]).0, json!({"read": ["~/shop"], "write": [], "network": false}));
}

#[test]
fn a_rule_that_would_be_lost_keeps_the_server_in_vs_code() {
    let domains = json!({"network": {"allowedDomains": ["api.test"]}});
    for (sandbox, shared, reason) in [
        (domains.clone(), Value::Null, "only some domains"),
        (json!({"filesystem": {"allowWrite": ["."], "denyWrite": [".git"]}}), Value::Null, "has denyWrite"),
        (json!({}), json!({"filesystem": {"denyRead": ["**/.env"]}}), "has denyRead"),
        (json!({"filesystem": {"denyRead": ["/etc/hosts"]}}), Value::Null, "has denyRead for /etc/hosts"),
        (json!({}), json!({"filesystem": {"allowWrite": ["/tmp"]}}), "only some versions"),
        (json!({"filesystem": {"allowRead": []}}), Value::Null, "sandbox.filesystem.allowRead"),
    ] {
        let (carried, printed) = install(sandbox, shared, &[]);
        assert_eq!(carried, Value::Null);
        assert_has(&printed, &["s stays where it is", reason]);
    }
    if has_landlock() {
        assert_eq!(install(domains, Value::Null, &["--force", "s"]).0["network"], json!([80, 443]));
    }
}
