//! `{"$result": …}` in a call's arguments.

use serde_json::{Value, json};
use tool_guardian_clients::archive::find_id;

use crate::context::*;

const ROWS: &str = "[\n {\"id\": 12345678901234567890, \"url\": \"http://a.example\", \"n\": 1.10},\n {\"id\": 2, \"url\": \"drop it\", \"n\": 3}\n]";

/// The tool `save` returns its arguments.
fn home(blocks: Value) -> Home {
    let properties = json!({"text": {"type": "string"}, "rows": {"type": "array"}, "count": {"type": "integer"}});
    let save = json!({"name": "save", "inputSchema": {"type": "object", "properties": properties}});
    Home::with_config(merged(json!({"mcpServers": {"p": probe(json!({"tools": [save]}))}}), blocks))
}

fn stored(router: &mut Router, text: &str) -> String {
    let path = router.home.write("stored", text);
    let reply = router.ok("call_tool", json!({"tool": "file", "args": {"path": path}, "max_chars": 1}));
    find_id(&reply).unwrap().to_owned()
}

#[test]
fn it_is_text_where_a_string_is_wanted_and_otherwise_json() {
    let mut router = home(json!({})).serve();
    let (id, csv) = (stored(&mut router, ROWS), stored(&mut router, "a,b\r\n1,x\r\n2,y\r\n"));
    let part = |filter: &str| json!({"$result": id, "select": filter});
    for (args, sent) in [
        (json!({"text": {"$result": id}}), json!({"text": ROWS}).to_string()),
        (json!({"text": part(".[].url")}), r#"{"text":"http://a.example\ndrop it"}"#.to_owned()),
        (json!({"text": part(".[] | [.id, .n] | @csv")}), r#"{"text":"12345678901234567890,1.10\n2,3"}"#.to_owned()),
        (json!({"rows": [0, {"ids": part(".[].id")}]}), r#"{"rows":[0,{"ids":[12345678901234567890,2]}]}"#.to_owned()),
        (json!({"rows": {"$result": csv}}), r#"{"rows":[{"a":1,"b":"x"},{"a":2,"b":"y"}]}"#.to_owned()),
        (json!({"count": part("length | tostring")}), r#"{"count":2}"#.to_owned()),
        (part("{count: length}"), r#"{"count":2}"#.to_owned()),
        (json!({"own": {"$result": "ok"}}), r#"{"own":{"$result":"ok"}}"#.to_owned()),
    ] {
        assert_eq!(router.run("save", &args).first_text(), sent, "{args}");
    }
    assert_has(
        &router.run("save", json!({"text": part(".[].id")})).text(),
        &["stood for a text of 22 chars in 2 lines"],
    );
    let whole = router.run("save", json!({"rows": {"$result": id}}));
    assert_has(whole.first_text(), &[r#"{"rows":[{"id":12345678901234567890,"url":"http://a.example","n":1.10},"#]);
}

#[test]
fn a_notice_teaches_it_in_every_mode_and_no_definition_does() {
    for mode in MODES {
        let mut router = home(json!({})).start(mode);
        let shortened = router.use_tool("p", "fill", json!({"bytes": 40_000})).text();
        assert_has(&shortened, &[r#"{"$result":"<id>"}"#]);
        assert_lacks(&json!(router.tools()).to_string(), &["$result"]);
        router.use_tool("p", "save", json!({"text": {"$result": find_id(&shortened)}}));
        assert_has(&router.home.journal("tools/call")[1], &[&"x".repeat(40_000)]);
    }
}

#[test]
fn the_policy_judges_what_is_filled_in() {
    let mut router = home(json!({"tools": {"param_restrictions": {"p.save": {"text": {"max_length": 10}}}}})).serve();
    let id = stored(&mut router, ROWS);
    let call =
        |row: usize| json!({"tool": "save", "args": {"text": {"$result": id, "select": format!(".[{row}].url")}}});
    assert_has(&router.refused("call_tool", call(0)), &["Not sent", "param_restrictions"]);
    assert_has(&router.ok("call_tool", call(1)), &["drop it"]);
}

#[test]
fn one_that_cannot_be_filled_in_sends_nothing() {
    let mut router = home(json!({})).serve();
    let (id, prose) = (stored(&mut router, ROWS), stored(&mut router, "Only words."));
    for (args, cause) in [
        (json!({"text": {"$result": "sp_000000000000"}}), "not in the archive"),
        (json!({"text": {"$result": "<id>"}}), "has no id"),
        (json!({"text": {"$result": "sp_../../mcp"}}), "has no id"),
        (json!({"text": {"$result": id, "select": ".["}}), "not a valid jq filter"),
        (json!({"text": {"$result": id, "select": ".[0].misspelt"}}), "only null"),
        (json!({"text": {"$result": id, "grep": "x"}}), "takes only select"),
        (json!({"rows": {"$result": prose}}), "this result is text"),
        (json!({"$result": id, "select": "length"}), "must give an object"),
        (json!({"rows": vec![json!({"$result": id}); 257]}), "a call may have 256"),
    ] {
        assert_has(&router.refused("call_tool", json!({"tool": "save", "args": args})), &["Not sent", cause]);
    }
    assert_eq!(router.home.journal("tools/call").len(), 2);
}

#[test]
fn a_text_stays_text_and_what_is_filled_in_is_not_read_again() {
    let mut router = home(json!({})).serve();
    let reference = json!({"$result": stored(&mut router, ROWS)});
    let quoted = router.run("save", json!({"text": reference.to_string()}));
    assert_eq!(quoted.first_text(), json!({"text": reference.to_string()}).to_string());
    assert_has(&quoted.text(), &["WARNING", "without quotes"]);
    let outer = stored(&mut router, &json!([reference]).to_string());
    assert_eq!(
        router.run("save", json!({"rows": {"$result": outer}})).first_text(),
        json!({"rows": [reference]}).to_string()
    );
}
