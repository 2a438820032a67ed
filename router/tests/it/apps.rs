//! MCP Apps beside pinned tools and a policy. The conformance suite has them in `native` mode.

use serde_json::{Value, json};

use crate::context::*;

fn serve(settings: Value, capabilities: Value) -> Router {
    let tool = |name: &str, ui: Value| json!({"name": name, "inputSchema": {"type": "object"}, "_meta": {"ui": ui}});
    let for_app = json!({"visibility": ["app"]});
    let tools =
        [tool("chart", json!({"resourceUri": "ui://p/chart"})), tool("poll", for_app.clone()), tool("buy", for_app)];
    Home::with_config(merged(json!({"mcpServers": {"p": probe(json!({"tools": tools}))}}), settings))
        .serve_with(&[], capabilities)
}

fn apps() -> Value {
    json!({"extensions": {"io.modelcontextprotocol/ui": {}}})
}

fn lists(router: &mut Router, name: &str) -> bool {
    router.tools().iter().any(|tool| tool["name"] == name)
}

#[test]
fn a_pinned_tool_brings_its_apps_tools_which_the_model_cannot_reach_and_the_policy_can() {
    let mut router = serve(json!({"pinned": ["p.chart"], "tools": {"deny": ["buy"]}}), apps());
    assert!(lists(&mut router, "poll") && !lists(&mut router, "buy"));
    assert_eq!(["chart", "poll"].map(|tool| router.ok(tool, "{}")), ["{}", "{}"]);
    assert_has(&router.refused("buy", "{}"), &["tools.deny"]);
    assert_has(&router.refused("call_tool", json!({"tool": "p.poll"})), &["only for its server's app"]);
    assert_lacks(&(router.descriptions() + &router.ok("list_capabilities", json!({"server": "p"}))), &["poll"]);
}

#[test]
fn without_a_pinned_tool_or_a_client_with_apps_no_app_is_offered() {
    for (settings, capabilities) in [(json!({}), apps()), (json!({"pinned": ["p.chart"]}), json!({}))] {
        let mut router = serve(settings, capabilities);
        assert!(!lists(&mut router, "poll"));
        router.refused("poll", "{}");
        assert_lacks(&router.home.read("journal"), &["modelcontextprotocol/ui", "tools/call"]);
    }
}
