//! The folder of `--prove --out`: resuming from it, and its page.

use serde_json::{Value, json};
use tool_guardian_clients::loopback::{Reply, Server};

use crate::context::*;
use crate::scripted_model::*;

fn prove_into_folder(home: &Home, server: &Server, flags: &[&str]) -> Output {
    home.run(&[&["--prove", "--url", &server.origin, "--model", "scripted", "--out", "saved"], flags].concat())
}

fn chat_requests(server: &Server) -> usize {
    server.requests().iter().filter(|request| request.body.is_object()).count()
}

#[test]
fn a_run_goes_on_where_it_stopped_with_its_own_seed() {
    let home = Home::empty();
    let dying = endpoint(|request| {
        if request.to_string().contains("refunded, and") { Reply::json(401, &json!({})) } else { competent(request) }
    });
    let first = prove_into_folder(&home, &dying, &[]);
    assert_has(
        &first.stdout,
        &["3 trials to come.", "2 trials to come, which will take about", "Stopped after 1 of 3"],
    );
    let seed = |home: &Home| serde_json::from_str::<Value>(&home.read("saved/results.json")).unwrap()["seed"].clone();
    let first_seed = seed(&home);
    home.write(
        "saved/trials.jsonl",
        format!("\u{feff}{}{{\"task\":", home.read("saved/trials.jsonl").replace('\n', "\r\n")),
    );

    let server = endpoint(competent);
    let second = prove_into_folder(&home, &server, &[]);
    assert_has(&second.stdout, &["which has 1 of the 3 trials", "2 trials to come, which will take about", "3 of 3"]);
    assert_eq!((second.code, chat_requests(&server), seed(&home)), (0, 4, first_seed));
    assert_has(&second.stdout, &["that are no trial: 1.", "unreadable-lines.txt"]);
    assert_eq!(home.read("saved/unreadable-lines.txt"), "{\"task\":\n");

    let third = prove_into_folder(&home, &server, &[]);
    assert_has(&third.stdout, &["Every trial is already in saved", "3 of 3"]);
    assert_has(&prove_into_folder(&home, &server, &["--repeat", "2"]).stdout, &["3 trials to come", "6 of 6"]);
    assert_eq!(chat_requests(&server), 4 + 6);
}

#[test]
fn a_trial_that_the_endpoint_failed_is_run_again_and_one_that_the_model_failed_is_not() {
    let home = Home::empty();
    let flaky = endpoint(|request| {
        if request.to_string().contains("refunded, and") { Reply::json(400, &json!({})) } else { says("No.") }
    });
    assert_has(&prove_into_folder(&home, &flaky, &[]).stdout, &["endpoint error 1, never used a tool 2"]);
    assert_has(&prove_into_folder(&home, &endpoint(competent), &[]).stdout, &["1 trial to come", "1 of 3"]);
}

#[test]
fn a_run_with_other_settings_is_neither_mixed_in_nor_lost() {
    let home = Home::empty();
    home.write("saved/001-notes.txt", "mine");
    assert_eq!(prove_into_folder(&home, &endpoint(competent), &[]).code, 0);
    let second = prove_into_folder(&home, &endpoint(|_| says("No.")), &["--max-tokens", "99"]);
    assert_has(&second.stdout, &["differs in: max tokens", "0 of 3"]);
    assert_has(&home.read("saved/earlier-1/summary.md"), &["3 of 3"]);
    assert_has(&home.read("saved/earlier-1/003-stalled-router.txt"), &["PASS"]);
    assert_eq!(home.read("saved/earlier-1/trials.jsonl").lines().count(), 4);
    assert_eq!(home.read("saved/001-notes.txt"), "mine");

    let back = prove_into_folder(&home, &endpoint(|_| says("No.")), &[]);
    assert_has(&back.stdout, &["earlier-2", "Every trial is already", "3 of 3"]);
    assert!(!home.path("saved/earlier-1").exists());

    home.write("saved/trials.jsonl", "something else\n");
    let third = prove_into_folder(&home, &endpoint(competent), &[]);
    assert!(third.code == 2 && third.stderr.contains("name another folder"), "{}", third.stderr);
    assert_eq!(home.read("saved/trials.jsonl"), "something else\n");
}

/// `clients/e2e/report.test.js` opens the page in a browser.
#[test]
fn the_page_marks_the_cause_and_keeps_a_models_markup_as_text() {
    let home = Home::empty();
    let markup = "</pre><script>alert(1)</script>";
    let server = endpoint(once("call_tool", json!({"tool": "create_entities", "args": {"entities": [], "x": markup}})));
    prove_into_folder(&home, &server, &[]);
    let page = home.read("saved/report.html");
    assert_has(
        &page,
        &["&lt;/pre&gt;&lt;script&gt;", "<summary>assistant <mark>unasked write</mark></summary><pre>(calls)"],
    );
    assert_lacks(&page, &["<script"]);
}
