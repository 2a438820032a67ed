//! `call` and `tools`.

use std::time::Duration;

use serde_json::{Value, json};
use tool_guardian_clients::web::Served;

use crate::context::*;

fn home() -> Home {
    let other = stub(json!({"catalogue": "time", "pid_file": "other-started"}));
    let home =
        Home::with_config(json!({"mcpServers": {"p": probe(json!({})), "time": other}, "tools": {"deny": ["die"]}}));
    home.write("log", build_log());
    home
}

#[test]
fn a_call_starts_only_its_server_and_prints_the_whole_result() {
    let home = home();
    let output = home.run(&["call", "p.file", "path=log"]);
    assert!(output.code == 0 && output.stdout == build_log() && output.stderr.is_empty(), "{}", output.stderr);
    assert!(!home.path("other-started").exists());
    assert_eq!(
        home.with_input(&["call", "p.echo", "b=x", "--args", "-"], "\u{feff}{\"a\": 1.10}\r\n"),
        "{\"a\":1.10,\"b\":\"x\"}\n"
    );
    assert_eq!(home.done(&["call", "p.echo", "--json"]), "{\"content\":[{\"type\":\"text\",\"text\":\"{}\"}]}\n");

    let shortened = home.done(&["call", "p.file", "path=log", "--shorten"]);
    assert_has(&shortened, &[BUILD_ERROR, "spill show"]);
    assert!(home.done(&["spill", "show", id_in(&shortened)]) == build_log());
}

#[test]
fn a_failed_call_exits_with_1_and_a_wrong_command_line_with_2() {
    let failure = json!({"content": [{"type": "text", "text": "No such order."}], "isError": true});
    let failure = json!({"result": failure.to_string()}).to_string();
    for (args, code, words) in [
        (&["p.raw", "--args", &failure][..], 1, "No such order."),
        (&["p.die"], 1, "tools.deny"),
        (&["p.ecoh"], 1, "p.echo"),
        (&["time.convert_time"], 1, "source_timezone is required"),
        (&["nobody.echo"], 1, "p, time"),
        (&["p.echo", "hunter2"], 2, "KEY=VALUE"),
        (&["p.echo", "a=1", "a=2"], 2, "twice"),
        (&["p.echo", "--args", "[1]"], 2, "one JSON object"),
    ] {
        let output = home().run(&[&["call"], args].concat());
        assert_eq!(output.code, code, "{args:?}");
        assert_has(&(output.stdout + &output.stderr), &[words]);
    }
}

#[test]
fn an_image_is_saved_and_data_that_no_text_has_is_printed() {
    let home = home();
    let image = |media_type| json!({"type": "image", "mimeType": media_type, "data": "iVBORw=="});
    let result = json!({"content": [image("image/png"), image("image/../../x")], "structuredContent": {"n": 1}});
    let printed = home.done(&[
        "call",
        "p.raw",
        "--save-to",
        "shots",
        "--args",
        &json!({"result": result.to_string()}).to_string(),
    ]);
    let [data, png, other] = printed.lines().collect::<Vec<_>>()[..] else { panic!("{printed}") };
    assert!(data == r#"{"n":1}"# && png.ends_with(".png") && other.ends_with(".bin"), "{printed}");
    let repeated = json!({"content": [image("image/png")], "structuredContent": {"content": [image("image/png")]}});
    assert_lacks(
        &home.done(&[
            "call",
            "p.raw",
            "--save-to",
            "shots",
            "--args",
            &json!({"result": repeated.to_string()}).to_string(),
        ]),
        &["iVBOR"],
    );
    assert_eq!(std::fs::read(home.path(png.strip_prefix("Saved ~/").unwrap())).unwrap(), b"\x89PNG");
}

#[test]
fn tools_lists_and_describes_what_the_policy_allows() {
    let home = home();
    assert_has(&home.done(&["tools", "p"]), &["p.echo: Return the arguments", "args:"]);
    assert!(!home.path("other-started").exists());
    let all = home.done(&["tools"]);
    assert_has(&all, &["p.echo", "time.convert_time"]);
    assert_lacks(&all, &["p.die", "args:"]);
    assert_has(&home.done(&["tools", "time.convert_time"]), &["source_timezone: Source IANA"]);
    let listed: Value = serde_json::from_str(&home.done(&["tools", "time", "--json"])).unwrap();
    assert_eq!([&listed[1]["server"], &listed[1]["name"]], ["time", "convert_time"]);
    assert_eq!([home.run(&["tools", "p.die"]).code, home.run(&["tools", "nobody"]).code], [1, 1]);

    let broken =
        Home::with_servers(json!({"p": probe(json!({})), "gone": {"command": "no-such-program"}})).run(&["tools"]);
    assert!(broken.code == 1 && broken.stdout.contains("p.echo") && broken.stderr.contains("no-such-program"));
}

#[test]
fn with_url_the_running_routers_server_answers_in_every_mode_and_no_config_is_needed() {
    for mode in MODES {
        let home = home().env("TOOL_GUARDIAN_HTTP_TOKEN", "sesame");
        let mut command = home.command(&["start", "--mode", mode]);
        let served = Served::start(&mut command, &["--http", "{port}"], Duration::from_secs(30)).unwrap();
        let url = ["--url", &served.origin];
        assert_has(&Home::empty().run(&[&["tools"], &url[..]].concat()).stderr, &["TOOL_GUARDIAN_HTTP_TOKEN"]);

        let elsewhere = Home::empty().env("TOOL_GUARDIAN_HTTP_TOKEN", "sesame");
        let done = |args: &[&str]| elsewhere.done(&[args, &url].concat());
        assert_eq!(done(&["call", "p.whoami"]), done(&["call", "p.whoami"]));
        assert_eq!(done(&["call", "p.echo", "--json"]), home.done(&["call", "p.echo", "--json"]));
        assert!(done(&["call", "p.file", "path=log"]) == build_log(), "{mode}");
        assert_has(&done(&["tools", "time.convert_time"]), &["source_timezone"]);
        assert_eq!(elsewhere.run(&[&["call", "p.die"], &url[..]].concat()).code, 1);
        assert_lacks(&home.read("journal"), &["tool-guardian/whole"]);
    }
}
