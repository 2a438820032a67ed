//! Whether every good tool of a server can be called, however it is listed.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::rig::holds;
use super::{Check, Subject, practice};

const LAST_PAGE: &str = "a working call to a tool of the last page";

pub(super) const CHECKS: &[Check] = &[
    practice("pages", "MCP: pagination", LAST_PAGE, |subject| paged(subject, "absent")),
    practice("repeating-cursor", "fault 20", LAST_PAGE, |subject| paged(subject, "repeated")),
    practice("empty-cursor", "fault 20", LAST_PAGE, |subject| paged(subject, "empty")),
    practice("endless-cursors", "fault 20", LAST_PAGE, |subject| paged(subject, "endless")),
    practice(
        "list-changed",
        "fault 24",
        "a new listing after list_changed, and a working call to the new tool",
        |subject| {
            let mut rig = subject.probe()?;
            rig.still_works()?;
            let before = rig.stage.journal("p", "tools/list").len();
            rig.run("add_tool", json!({"name": "newcomer"}))?;
            rig.list()?;
            holds(&rig.run("newcomer", json!({"mark": "reached"}))?, "reached")?;
            rig.until("the server was not listed again", || rig.stage.journal("p", "tools/list").len() > before)
        },
    ),
    practice("tool-without-name", "fault 35", "the other tools work", |subject| {
        beside(subject, json!({"description": "?"}))
    }),
    practice("tool-without-schema", "fault 35", "the other tools work", |subject| {
        beside(subject, json!({"name": "bare"}))
    }),
    practice("schema-that-does-not-compile", "fault 35", "the call goes through unchecked", |subject| {
        let schema = json!({"type": "object", "properties": {"mark": {"$ref": "#/$defs/absent"}}});
        let mut rig = subject.start(&[("p", json!({"tools": [{"name": "odd", "inputSchema": schema}]}))])?;
        holds(&rig.run("odd", json!({"mark": "reached"}))?, "reached")
    }),
    practice("one-name-in-two-servers", "fault 36", "the call at the named server alone", |subject| {
        let mut rig = subject.start(&[("p", json!({})), ("q", json!({}))])?;
        rig.run("q.echo", "{}")?;
        let calls = ["p", "q"].map(|server| rig.stage.journal(server, "tools/call").len());
        ensure!(calls == [0, 1], "the other server got {}, and the named one {}", calls[0], calls[1]);
        Ok(())
    }),
];

fn paged(subject: &Subject, last_cursor: &str) -> Result<()> {
    let mut rig = subject.start(&[("p", json!({"page_size": 3, "last_cursor": last_cursor}))])?;
    holds(&rig.run("whoami", "{}")?, "cwd")?;
    // A router that forwards any name would pass without having seen the tool.
    let pages = rig.stage.journal("p", "tools/list").len();
    ensure!(pages >= 4, "it asked for {pages} of the 4 pages");
    Ok(())
}

fn beside(subject: &Subject, broken: Value) -> Result<()> {
    subject.start(&[("p", json!({"tools": [broken]}))])?.still_works()
}
