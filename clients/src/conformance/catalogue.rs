//! Checks that every valid tool of a server can be called, however the server lists it.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::expect::expect_result;
use super::{Check, Subject, practice, sources};

const LAST_PAGE: &str = "a working call to a tool of the last page";

pub(super) const CHECKS: &[Check] = &[
    practice("pages", sources::PAGINATION, LAST_PAGE, |subject| reads_all_pages(subject, "absent")),
    practice("repeating-cursor", sources::ODD_CURSORS, LAST_PAGE, |subject| reads_all_pages(subject, "repeated")),
    practice("empty-cursor", sources::ODD_CURSORS, LAST_PAGE, |subject| reads_all_pages(subject, "empty")),
    practice("endless-cursors", sources::ODD_CURSORS, LAST_PAGE, |subject| reads_all_pages(subject, "endless")),
    practice(
        "list-changed",
        sources::STALE_TOOL_LIST,
        "a new listing after list_changed, and a working call to the new tool",
        follows_list_change,
    ),
    practice("tool-without-name", sources::ONE_TOOL_SPOILS_LIST, "the other tools work", |subject| {
        works_beside(subject, json!({"description": "?"}))
    }),
    practice("tool-without-schema", sources::TOOL_WITHOUT_SCHEMA, "the other tools work", |subject| {
        works_beside(subject, json!({"name": "bare"}))
    }),
    practice(
        "schema-that-does-not-compile",
        sources::SCHEMA_BLOCKS_CALLS,
        "the call goes through unchecked",
        |subject| {
            let schema = json!({"type": "object", "properties": {"mark": {"$ref": "#/$defs/absent"}}});
            let mut router = subject.start(&[("p", json!({"tools": [{"name": "odd", "inputSchema": schema}]}))])?;
            expect_result(&router.call_stub("odd", json!({"mark": "reached"}))?, "reached")
        },
    ),
    practice("one-name-in-two-servers", sources::ARCHITECTURE, "the call at the named server alone", |subject| {
        let mut router = subject.start(&[("p", json!({})), ("q", json!({}))])?;
        router.call_stub("q.echo", "{}")?;
        let at_other = router.home.received("p", "tools/call").len();
        let at_named = router.home.received("q", "tools/call").len();
        ensure!(at_other == 0 && at_named == 1, "the other server got {at_other}, and the named one {at_named}");
        Ok(())
    }),
];

fn reads_all_pages(subject: &Subject, last_cursor: &str) -> Result<()> {
    let mut router = subject.start(&[("p", json!({"page_size": 3, "last_cursor": last_cursor}))])?;
    expect_result(&router.call_stub("whoami", "{}")?, "cwd")?;
    // A router that forwards any name would pass without having seen the tool.
    let pages = router.home.received("p", "tools/list").len();
    ensure!(pages >= 4, "it asked for {pages} of the 4 pages");
    Ok(())
}

fn follows_list_change(subject: &Subject) -> Result<()> {
    let mut router = subject.start_default()?;
    router.expect_working()?;
    let before = router.home.received("p", "tools/list").len();
    router.call_stub("add_tool", json!({"name": "newcomer"}))?;
    router.refresh_tools()?;
    expect_result(&router.call_stub("newcomer", json!({"mark": "reached"}))?, "reached")?;
    router.wait_until("the server was not listed again", || router.home.received("p", "tools/list").len() > before)
}

fn works_beside(subject: &Subject, broken_tool: Value) -> Result<()> {
    subject.start(&[("p", json!({"tools": [broken_tool]}))])?.expect_working()
}
