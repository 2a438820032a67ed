//! Resources, prompts, completion and logging through the router.

use serde_json::{Value, json};

use crate::context::*;

/// `a` speaks an older revision, and `b` revision 2026-07-28.
fn two_libraries() -> Router {
    Home::with_servers(
        json!({"a": probe(json!({"library": "a"})), "b": probe(json!({"library": "b", "stateless": true}))}),
    )
    .serve()
}

fn listed(router: &mut Router, method: &str, member: &str, key: &str) -> Value {
    router.request(method, "{}").unwrap().result()[member]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item[key].clone())
        .collect()
}

fn read(router: &mut Router, uri: &str) -> Value {
    router.request("resources/read", json!({"uri": uri})).unwrap().result()["contents"][0].clone()
}

/// Makes a server link to the resource that all have, and returns the URI that the client gets.
fn link_to_shared(router: &mut Router, server: &str) -> String {
    let result = json!({"content": [{"type": "resource_link", "uri": "note://shared", "name": "n"}]});
    let answer = router.run(&format!("{server}.raw"), json!({"result": result.to_string()}));
    answer.result()["content"][0]["uri"].as_str().unwrap().to_owned()
}

#[test]
fn names_stay_unless_they_clash_and_each_leads_to_its_own_server() {
    let (mut router, renamed) = (two_libraries(), "tool-guardian://b/note://shared");
    assert_eq!(read(&mut router, "note://b/7")["text"], "note://b/7 of b");
    let uris = json!(["note://shared", "note://a/own", renamed, "note://b/own"]);
    assert_eq!(listed(&mut router, "resources/list", "resources", "uri"), uris);
    assert_eq!(read(&mut router, renamed), json!({"uri": renamed, "text": "note://shared of b"}));
    assert_eq!(router.request("resources/read", json!({"uri": "x://y"})).unwrap().json()["error"]["code"], -32002);

    assert_has(&router.request("prompts/get", json!({"name": "b_greet"})).unwrap().line, &["greet of b"]);
    assert_eq!(listed(&mut router, "prompts/list", "prompts", "name"), json!(["greet", "b_greet"]));
    let completion = json!({"ref": {"type": "ref/prompt", "name": "b_greet"}, "argument": {"name": "n", "value": ""}});
    assert_eq!(
        router.request("completion/complete", completion).unwrap().result()["completion"]["values"],
        json!(["b"])
    );
}

#[test]
fn a_link_in_a_result_leads_to_the_server_that_gave_it() {
    let mut router = two_libraries();
    let link = link_to_shared(&mut router, "b");
    assert_eq!(read(&mut router, &link)["text"], "note://shared of b");
}

#[test]
fn a_server_that_starts_late_does_not_take_over_a_link() {
    let home = Home::with_servers(
        json!({"a": probe(json!({"library": "a", "held_by": "hold"})), "b": probe(json!({"library": "b"}))}),
    );
    let hold = home.write("hold", "");
    let mut router = home.serve();
    let link = link_to_shared(&mut router, "b");
    std::fs::remove_file(hold).unwrap();
    let late_link = link_to_shared(&mut router, "a");
    assert_eq!(read(&mut router, &link)["text"], "note://shared of b");
    assert_eq!(read(&mut router, &late_link)["text"], "note://shared of a");
    let uris = json!([late_link, "note://a/own", link, "note://b/own"]);
    assert_eq!(listed(&mut router, "resources/list", "resources", "uri"), uris);
}

#[test]
fn a_server_that_is_busy_does_not_hold_up_anothers_resource() {
    let mut router = two_libraries();
    router.begin("a.freeze", json!({"ms": 600_000}));
    eventually("it is frozen", || router.home.journal("tools/call").len() == 1);
    assert_eq!(read(&mut router, "unlisted://b")["text"], "unlisted://b of b");
}

#[test]
fn updates_and_logs_reach_a_client_that_asked_for_them() {
    let mut router = two_libraries();
    router.request("logging/setLevel", json!({"level": "warning"})).unwrap();
    for (server, uri) in [("a", "note://shared"), ("b", "tool-guardian://b/note://shared")] {
        assert!(!router.request("resources/subscribe", json!({"uri": uri})).unwrap().is_error());
        let mut notify = |method: &str, params: Value| {
            router.run(&format!("{server}.notify"), json!({"method": method, "params": params}))
        };
        notify("notifications/resources/updated", json!({"uri": "note://unwatched"}));
        notify("notifications/resources/updated", json!({"uri": "note://shared"}));
        notify("notifications/message", json!({"level": "info", "data": "quiet"}));
        notify("notifications/message", json!({"level": "error", "data": "loud"}));
        notify("notifications/prompts/list_changed", json!({}));
        assert_eq!(router.incoming("notifications/resources/updated").unwrap().json()["params"]["uri"], uri);
        assert_has(&router.incoming("notifications/message").unwrap().line, &["loud"]);
        router.incoming("notifications/prompts/list_changed").unwrap();
    }
    assert_has(&router.home.journal("logging/setLevel")[0], &["warning"]);
    router.request("resources/unsubscribe", json!({"uri": "note://shared"})).unwrap();
    eventually("the server is told", || router.home.journal("resources/unsubscribe").len() == 1);
}

#[test]
fn they_add_no_tool_and_are_not_declared_once_no_server_is_known_to_have_them() {
    let with = |script: Value| Home::with_servers(json!({"p": probe(script)}));
    let (plain, rich) = (with(json!({})), with(json!({"library": "p"})));
    assert_eq!(plain.serve().tools(), rich.serve().tools());
    let declared = |home: Home| {
        home.spawn(&[]).initialize("2025-11-25", &json!({})).unwrap().result()["capabilities"]
            .as_object()
            .unwrap()
            .len()
    };
    assert_eq!((declared(plain), declared(rich)), (1, 5));
}
