//! Checks the later parts of the protocol: tasks, a sign-in by URL, structured data of any type, and MCP Apps.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::expect::{expect, expect_result};
use super::router::RunningRouter;
use super::{Check, NotApplicable, Subject, practice, required, sources};

const URL: &str = "http://127.0.0.1:9/sign-in";

pub(super) const CHECKS: &[Check] = &[
    practice("task", sources::TASKS, "the task's result, for a client without tasks", |subject| {
        expect_result(&start_with_task(subject, false)?.call_stub("as_task", "{}")?, "the task is done")
    }),
    practice("task-of-new-server", sources::TASKS_EXTENSION, "the task's question, and then its result", |subject| {
        let mut router = start_with_task(subject, true)?;
        let id = router.start_call("as_task", json!({"asks": true}))?;
        let question = router.incoming("elicitation/create")?;
        router.answer(&question, json!({"action": "decline"}))?;
        expect_result(&router.response(id)?, "decline")
    }),
    practice("task-is-cancelled", sources::TASKS, "tasks/cancel at the server", |subject| {
        let mut router = start_with_task(subject, false)?;
        let id = router.start_call("as_task", json!({"endless": true}))?;
        router.wait_until("no tasks/get", || !router.home.received("p", "tasks/get").is_empty())?;
        router.notify("notifications/cancelled", json!({"requestId": id}))?;
        router.wait_until("no tasks/cancel", || !router.home.received("p", "tasks/cancel").is_empty())
    }),
    practice(
        "sign-in-error",
        sources::ELICITATION,
        "the error -32042, or its question, at a client that shows URLs",
        |subject| {
            let mut router = subject.spawn_default()?.handshake(&json!({"elicitation": {"url": {}}}))?;
            let id = router.start_call("raw", sign_in_error())?;
            let message = router.wait_for(|message| message.id == id || message.line.contains("elicitation/create"))?;
            expect(&message, message.line.contains(URL) && message.result().is_null())
        },
    ),
    practice("sign-in-error-stays-from-others", sources::ELICITATION, "a failure without the URL", |subject| {
        let answer = subject.start_default()?.call_stub("raw", sign_in_error())?;
        expect(&answer, answer.is_error() && !answer.line.contains(URL))
    }),
    required(
        "url-question-stays-from-others",
        sources::ELICITATION,
        "no such question at a client with only forms",
        |subject| {
            let mut router = subject.spawn_default()?.handshake(&json!({"elicitation": {}}))?;
            let id = router.start_call("ask", json!({"method": "elicitation/create", "params": question_by_url()}))?;
            let message =
                router.wait_for(|message| message.method.is_none() && message.id == id || message.line.contains(URL));
            ensure!(!router.home.received("p", "ask").is_empty(), "the call did not reach the server");
            // To ignore the question breaks no MUST. The check `relay/unserved-request` is about that.
            message.map_or(Ok(()), |message| expect(&message, message.method.is_none()))
        },
    ),
    required(
        "array-as-structured-data",
        sources::OLDER_TOOLS,
        "the data, and no structuredContent but an object",
        |subject| {
            let result = json!({"content": [{"type": "text", "text": "[4711]"}], "structuredContent": [4711]});
            let answer = subject.start_default()?.pass_result(result)?;
            expect_result(&answer, "4711")?;
            expect(&answer, answer.result().get("structuredContent").is_none_or(Value::is_object))
        },
    ),
    practice("app-only-tool", sources::APPS, "no mention of it for a client without apps, and no call", |subject| {
        let mut router = start_with_app(subject, &json!({}))?;
        ensure!(!json!(router.tools).to_string().contains("poll_for_app"), "its name in the tool list");
        router.call_stub("poll_for_app", "{}")?;
        ensure!(router.home.received("p", "poll_for_app").is_empty(), "it ran");
        Ok(())
    }),
    practice("app", sources::APPS, "the capability at the server, the app's own tool, and its data whole", app),
];

fn start_with_task(subject: &Subject, is_stateless: bool) -> Result<RunningRouter> {
    let tool = json!({"name": "as_task", "description": "Work.", "inputSchema": {"type": "object"}, "execution": {"taskSupport": "required"}});
    subject
        .spawn(&[("p", json!({"tools": [tool], "runs_tasks": true, "stateless": is_stateless}))])?
        .handshake(&json!({"elicitation": {}}))
}

fn question_by_url() -> Value {
    json!({"mode": "url", "elicitationId": "e", "url": URL, "message": "Sign in."})
}

fn sign_in_error() -> Value {
    json!({"error": json!({"code": -32042, "message": "Sign in.", "data": {"elicitations": [question_by_url()]}}).to_string()})
}

/// The stub's own `raw` is listed after this one, so the tool with the app can answer with any result.
fn start_with_app(subject: &Subject, capabilities: &Value) -> Result<RunningRouter> {
    let tool = |name: &str, ui: Value| json!({"name": name, "description": "A tool.", "inputSchema": {"type": "object"}, "_meta": {"ui": ui}});
    let tools =
        [tool("raw", json!({"resourceUri": "ui://p/chart"})), tool("poll_for_app", json!({"visibility": ["app"]}))];
    subject.spawn(&[("p", json!({"tools": tools}))])?.handshake(capabilities)
}

fn app(subject: &Subject) -> Result<()> {
    let apps = json!({"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}});
    let mut router = start_with_app(subject, &apps)?;
    ensure!(router.has_tool("raw"), NotApplicable("it shows no server's tool directly"));
    ensure!(!router.home.received("p", "io.modelcontextprotocol/ui").is_empty(), "no capability at the server");
    let data = json!({"points": (0..20_000).collect::<Vec<_>>()});
    let answer =
        router.pass_result(json!({"content": [{"type": "text", "text": "Shown."}], "structuredContent": data}))?;
    expect(&answer, answer.result()["structuredContent"] == data && answer.text() == "Shown.")?;
    ensure!(router.has_tool("poll_for_app"), "the app's own tool is not listed");
    for _ in 0..6 {
        let answer = router.call("poll_for_app", "{}")?;
        expect(&answer, answer.text() == "{}")?;
    }
    Ok(())
}
