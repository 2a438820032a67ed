//! Search by meaning. A scripted endpoint stands in for the model; a unit test checks the real one.

use serde_json::{Value, json};
use tool_guardian_clients::loopback::{Reply, Server};

use crate::context::*;

/// One dimension for what is about differences, one for food, and one for all the rest.
fn endpoint() -> Server {
    let vector = |text: &Value| match text.as_str().unwrap() {
        text if text.contains("git diff:") || text.contains("vary") => json!([2, 0, 0]),
        text if text.contains("pizza") => json!([0, 2, 0]),
        _ => json!([0, 0, 2]),
    };
    Server::start(move |request| {
        let data: Value =
            request.body["input"].as_array().unwrap().iter().map(|text| json!({"embedding": vector(text)})).collect();
        Reply::json(200, &json!({"data": data}))
    })
    .unwrap()
}

fn home_with(semantic: Value) -> Home {
    let policy = json!({"deny": ["git.git_reset"]});
    Home::with_config(json!({"mcpServers": recorded(["git"]), "tools": policy, "toolGuardian": {"semantic": semantic}}))
}

fn first_hit(router: &mut Router, query: &str) -> String {
    router.ok("search_capabilities", json!({"query": query})).split([':', '\n']).next().unwrap().to_owned()
}

#[test]
fn vectors_are_made_in_the_background_cached_and_never_made_for_a_denied_tool() {
    let endpoint = endpoint();
    let home = home_with(json!(false)).env("TOOL_GUARDIAN_SEMANTIC_KEY", "sk-1");
    assert_eq!(home.run(&["setup", "semantic", "--url", &endpoint.origin, "--model", "m"]).code, 0);
    assert_has(&home.run(&["doctor"]).stdout, &["11 of 11 tools have no vector yet"]);

    let mut router = home.serve();
    eventually("search is by meaning", || first_hit(&mut router, "how do they vary") == "git.git_diff");
    assert_eq!(first_hit(&mut router, "git_log"), "git.git_log");
    assert_has(&first_hit(&mut router, "pizza"), &["No tool matches"]);
    assert_has(&home.run(&["index"]).stdout, &["Indexed 11 tools; 0 vectors"]);
    assert_has(&home.run(&["search", "vary", "--explain"]).stdout, &["git.git_diff: meaning 1.00"]);
    assert_has(&home.env("TOOL_GUARDIAN_SEMANTIC", 0).run(&["search", "vary"]).stdout, &["No tool matches"]);

    let requests = endpoint.requests();
    assert!(requests.iter().all(|request| request.path == "/v1/embeddings" && !request.text.contains("git reset")));
    assert_eq!(requests[0].header("authorization"), Some("Bearer sk-1"));
    drop(endpoint);
    assert_eq!(first_hit(&mut router, "switch branches"), "git.git_checkout");
}

#[test]
fn a_damaged_cache_is_filled_again() {
    let endpoint = endpoint();
    let home = home_with(json!({"url": endpoint.origin, "model": "m"}));
    assert_has(&home.run(&["index"]).stdout, &["11 vectors"]);
    let files = std::fs::read_dir(home.path(".tool-guardian/cache")).unwrap().map(|file| file.unwrap().path());
    let cache = files.into_iter().find(|path| path.extension().unwrap() == "bin").unwrap();
    let bytes = std::fs::read(&cache).unwrap();
    std::fs::write(&cache, &bytes[..bytes.len() - 5]).unwrap();
    assert_has(&home.run(&["index"]).stdout, &["1 vector had"]);
}

#[test]
fn without_its_model_serving_downloads_nothing_and_the_doctor_says_so() {
    let hub = Server::start(|_| Reply::json(404, &json!({}))).unwrap();
    let home = home_with(json!(true)).env("HF_ENDPOINT", &hub.origin);
    let mut router = home.serve();
    assert_eq!(first_hit(&mut router, "switch branches"), "git.git_checkout");
    eventually("the user is told", || router.stderr().contains("has not been downloaded"));
    let doctor = home.run(&["doctor"]);
    assert_has(&doctor.stdout, &["search is by words alone", "fix: run `tool-guardian setup semantic`"]);
    assert_eq!((doctor.code, hub.requests().len()), (1, 0));
}

#[test]
fn a_model_that_cannot_be_had_or_used_changes_nothing() {
    let hub = Server::start(|request| match request.path.contains("other/kind") {
        true => Reply::json(200, &json!({"model_type": "mpnet"})).with_header("x-repo-commit", "abc123"),
        false => Reply::json(401, &json!({})),
    })
    .unwrap();
    let home = home_with(json!(false)).env("HF_ENDPOINT", &hub.origin);
    let before = home.read(CONFIG);
    for (model, words) in [("no/such", "has no model no/such"), ("other/kind", "no BERT"), ("./missing", "cannot read")]
    {
        let output = home.run(&["setup", "semantic", "--model", model]);
        assert_has(&output.stderr, &[words]);
        assert_eq!((output.code, home.read(CONFIG)), (2, before.clone()));
    }
    assert!(hub.requests().iter().all(|request| request.path.ends_with("config.json")));
}

#[test]
fn a_download_follows_redirects_to_storage_without_the_token() {
    let content = json!({"model_type": "mpnet", "padding": "x".repeat(1 << 20)});
    let expected = content.to_string();
    let storage = Server::start(move |request| match request.path.as_str() {
        "/first" => Reply::json(302, &json!({})).with_header("location", "/second"),
        _ => Reply::json(200, &content),
    })
    .unwrap();
    let first = format!("{}/first", storage.origin);
    let to_storage = move |_: &_| {
        Reply::json(302, &json!({})).with_header("location", &first).with_header("x-repo-commit", "abc123")
    };
    let hub = Server::start(to_storage).unwrap();
    let home = home_with(json!(false)).env("HF_ENDPOINT", &hub.origin).env("HF_TOKEN", "hf-1");
    assert_has(&home.run(&["setup", "semantic", "--model", "other/kind"]).stderr, &["no BERT"]);

    assert!(home.read(".cache/huggingface/hub/models--other--kind/snapshots/abc123/config.json") == expected);
    assert!(hub.requests().iter().all(|request| request.header("authorization") == Some("Bearer hf-1")));
    let has_token: Vec<_> =
        storage.requests().iter().map(|request| request.header("authorization").is_some()).collect();
    assert_eq!(has_token, [false, false]);
}

#[test]
fn an_endpoint_that_has_moved_gets_the_texts_but_another_origin_never_gets_the_key() {
    let moved = endpoint();
    let new_url = format!("{}/v1/embeddings", moved.origin);
    let old = Server::start(move |request| {
        let location = if request.path == "/v1/embeddings" { "/v2" } else { &new_url };
        Reply::json(307, &json!({})).with_header("location", location)
    })
    .unwrap();
    let home = home_with(json!({"url": old.origin, "model": "m"})).env("TOOL_GUARDIAN_SEMANTIC_KEY", "sk-1");
    assert_has(&home.run(&["index"]).stdout, &["11 vectors"]);
    assert!(old.requests().iter().all(|request| request.header("authorization") == Some("Bearer sk-1")));
    assert!(moved.requests().iter().all(|request| request.header("authorization").is_none()));
}

#[test]
fn search_shows_what_the_model_gets_in_each_mode() {
    let home = home_with(json!(false));
    let routed = home.serve().ok("search_capabilities", json!({"query": "make a branch"}));
    assert_eq!(home.run(&["search", "make", "a", "branch"]).stdout.trim_end(), routed);
    assert_has(
        &home.run(&["search", "make a branch", "--explain"]).stdout,
        &["git.git_create_branch: words", "make as creat"],
    );
    assert_has(&home.run(&["search", "branch", "--mode", "compact"]).stdout, &[r#"{"matches":"#]);
}

#[test]
fn an_endpoint_that_fails_at_the_start_is_tried_again() {
    let mut requests = 0;
    let endpoint = Server::start(move |request| {
        requests += 1;
        let data: Value = request.body["input"].as_array().unwrap().iter().map(|_| json!({"embedding": [1]})).collect();
        Reply::json(if requests == 1 { 500 } else { 200 }, &json!({"data": data}))
    })
    .unwrap();
    let router = home_with(json!({"url": endpoint.origin, "model": "m"})).serve();
    eventually("it has recovered", || router.stderr().contains("by words and meaning"));
    assert_has(&router.stderr(), &["HTTP 500"]);
}

#[test]
fn an_endpoint_that_limits_the_rate_is_asked_again() {
    let mut requests = 0;
    let endpoint = Server::start(move |request| {
        requests += 1;
        let data: Value =
            request.body["input"].as_array().unwrap().iter().map(|_| json!({"embedding": [1, 2]})).collect();
        Reply::json(if requests == 1 { 429 } else { 200 }, &json!({"data": data})).with_header("retry-after", "0")
    })
    .unwrap();
    assert_has(&home_with(json!({"url": endpoint.origin, "model": "m"})).run(&["index"]).stdout, &["Indexed 11 tools"]);
}
