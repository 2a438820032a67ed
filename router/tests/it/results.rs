//! A server's result reaches the client as it was sent.

use serde_json::json;

use crate::context::*;

#[test]
fn every_kind_of_block_and_member_keeps_its_text_and_place() {
    let blocks = r#"{"type":"image","data":"AAAA","mimeType":"image/png","annotations":{"priority":0.60}},{"type":"text","text":"a\u00e9 \ud83d"},{"type":"audio","data":"BBBB","mimeType":"audio/wav"},{"type":"resource","resource":{"uri":"x:y","text":"t"}},{"type":"hologram","z":1,"a":2}"#;
    let rest = r#"],"structuredContent":{"id":18446744073709551617,"price":1.10},"_meta":{"k":[]},"future":true}"#;
    let answer = Home::with_probe().serve().relay(format!(r#"{{"content":[{blocks}{rest}"#));
    let hint = r#",{"type":"text","text":"NEXT STEP: "#;
    assert_has(&answer.line, &[&format!(r#""result":{{"content":[{blocks}{hint}"#), rest]);
}

#[test]
fn with_raw_results_nothing_is_added() {
    let answer = Home::with_probe().env("TOOL_GUARDIAN_RAW_RESULTS", 1).serve().relay(r#"{"content":[]}"#);
    assert_eq!(answer.result(), &json!({"content": []}));
}

#[test]
fn failures_keep_their_flag_and_their_detail() {
    let mut router = Home::with_probe().serve();
    let flagged = router.relay(json!({"content": [], "isError": true, "structuredContent": {"why": "quota"}}));
    assert!(flagged.is_error());
    assert_has(&flagged.text(), &["quota"]);
    let error = json!({"code": -32000, "message": "no such row", "data": {"row": 7}}).to_string();
    assert_has(
        &router.refused("call_tool", json!({"tool": "raw", "error": error})),
        &["no such row", "-32000", r#"{"row":7}"#],
    );
}

#[test]
fn an_empty_result_is_said_to_prove_nothing() {
    let mut router = Home::with_probe().serve();
    for (text, is_empty) in [
        ("", true),
        ("[]", true),
        (r#"{"total":0,"items":[]}"#, true),
        ("0", false),
        ("[1]", false),
        (r#"{"ok":true,"errors":[]}"#, false),
    ] {
        let answer = router.relay(json!({"content": [{"type": "text", "text": text}]}));
        assert_eq!((answer.first_text(), answer.text().contains("does not prove")), (text, is_empty));
    }
}

#[test]
fn data_that_is_only_structured_is_also_given_as_text() {
    let rows = json!({"rows": vec!["a row of data"; 20]});
    let answer = Home::with_probe()
        .serve()
        .relay(json!({"content": [{"type": "text", "text": "20 items"}], "structuredContent": rows}));
    assert_eq!(answer.texts()[..2], ["20 items", &rows.to_string()]);
    assert_eq!(answer.result()["structuredContent"], rows);
}

#[test]
fn a_result_with_a_warning_gives_its_structured_data_as_text() {
    let mut router = Home::with_probe().serve();
    let result = json!({"content": [{"type": "text", "text": "done"}], "structuredContent": {"n": 6}});
    let answers: Vec<_> = (0..3).map(|_| router.relay(&result)).collect();
    assert_eq!(answers[1].result()["structuredContent"], json!({"n": 6}));
    assert!(answers[2].result().get("structuredContent").is_none());
    assert_has(&answers[2].text(), &["done", r#"{"n":6}"#, "WARNING"]);
}

#[test]
fn invalid_bytes_are_replaced_and_an_unparsable_reply_fails_at_once() {
    let mut router = Home::with_probe().env("TOOL_GUARDIAN_CALL_TIMEOUT", 3600).serve();
    assert_eq!(router.relay(r#"{"content":[{"type":"text","text":"a¤b"}]}"#).first_text(), "a\u{fffd}b");
    let broken = router.relay(r#"{"content":[],"structuredContent":{"x":NaN}}"#);
    assert!(broken.is_error());
    assert_has(&broken.text(), &["may have run", "not valid JSON"]);
    assert!(!router.run("echo", "{}").is_error());
}

#[test]
fn a_reply_of_several_megabytes_comes_through() {
    let mut router = Home::with_probe().env("TOOL_GUARDIAN_RAW_RESULTS", 1).serve();
    assert_eq!(router.run("fill", json!({"bytes": 5_000_000})).first_text().len(), 5_000_000);
}
