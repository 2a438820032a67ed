//! The replay charges a router for what it hides, on a conversation that is small enough to count by hand.

use serde_json::{Value, json};
use tool_guardian_bench::{replay, tasks};
use tool_guardian_prove::arm::Arm;

const ROUTER: &str = env!("CARGO_BIN_EXE_bench-router");

/// The model gets a log of 1,000 like lines, which fill four pages, and answers with the job of one of them.
fn conversation(tool: &str, job: usize) -> Value {
    let log: String = (0..1_000).map(|number| format!("INFO job-{number:04} finished in good time\n")).collect();
    json!([
        {"role": "user", "content": "Which job?"},
        {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": tool, "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "a", "content": json!({"type": "text", "text": log}).to_string()},
        {"role": "assistant", "content": format!("It was job-{job:04}.")},
    ])
}

#[test]
fn a_hidden_value_costs_the_requests_that_recover_it() {
    let costs = |arm: &Arm, tool, job| replay::costs(&conversation(tool, job), arm, ROUTER.as_ref()).unwrap();
    let [direct, _] = costs(&Arm::Direct, "ci-logs", 600);
    assert_eq!(direct.requests, 2);
    for mode in ["router", "compact"] {
        let router = tasks::mode(ROUTER.as_ref(), mode);
        let [shown, _] = costs(&router, "ci-logs", 999);
        assert!(shown.requests == 2 && shown.price() < direct.price() / 10.0, "{shown:?}");

        let [right_page, all_pages] = costs(&router, "ci-logs", 600);
        assert_eq!((right_page.requests, all_pages.requests), (2 + 1, 2 + 1));
        assert!(right_page.price() < direct.price() && direct.price() < all_pages.price());

        assert_eq!(costs(&router, "local-shell", 600), costs(&Arm::Direct, "local-shell", 600));
    }
}
