//! Big results: what is shortened, what is archived, and the settings for both.

use serde_json::{Value, json};
use tool_guardian_fixtures::generated::logs::{self, Style};
use tool_guardian_fixtures::generated::tables::{self, Format, Oddity};

use crate::context::*;

const FAILURE: &str = "error: the linker gave up";

pub fn build_log(seed: u64) -> String {
    logs::log(Style::Build, 3_000, Some(FAILURE), seed).text
}

pub fn text_result(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

/// The archive ids in a text, in order.
pub fn ids(text: &str) -> Vec<String> {
    text.match_indices("sp_").map(|(at, _)| text[at..at + 15].to_owned()).collect()
}

fn archived(home: &Home, id: &str) -> String {
    home.read(&format!(".tool-guardian/spill/{id}.txt"))
}

fn with_settings(settings: Value) -> Home {
    Home::with_config(json!({"mcpServers": {"p": probe(json!({}))}, "toolGuardian": settings}))
}

#[test]
fn a_shortened_result_names_its_archived_original_at_the_top() {
    let (home, log) = (Home::with_probe(), build_log(1).replace('\n', "\r\n"));
    let answer = home.serve().relay(text_result(&log));
    let (notice, rest) = answer.first_text().split_once('\n').unwrap();
    let id = &ids(notice)[0];
    assert_has(notice, &["Shortened from 108,821 to ", "retrieve_spill"]);
    assert_has(rest, &[FAILURE]);
    assert_eq!(archived(&home, id), log);
    let label: Value = serde_json::from_str(&home.read(&format!(".tool-guardian/spill/{id}.json"))).unwrap();
    assert_eq!(label, json!({"id": id, "tool": "p.raw", "rule": "log", "chars": log.len()}));
    let row = &home.rows(CALL_LOG)[1];
    assert_eq!(
        (&row["rule"], &row["spill_id"], &row["original_chars"]),
        (&json!("log"), &json!(id), &json!(log.len()))
    );
    home.assert_files_are_private();
}

#[test]
fn the_id_is_the_start_of_the_texts_sha_256() {
    let answer = Home::with_probe().serve().run("fill", json!({"bytes": 20_000}));
    assert_eq!(ids(answer.first_text()), ["sp_42e8bc96b8ee"]);
}

#[test]
fn other_blocks_keep_their_place_and_each_long_text_has_its_own_id() {
    let image = json!({"type": "image", "data": "A".repeat(30_000), "mimeType": "image/png"});
    let text = |text: &str| json!({"type": "text", "text": text, "annotations": {"priority": 1}});
    let mut router = Home::with_probe().serve();
    let answer = router
        .relay(json!({"content": [text(&build_log(1)), image, text("short"), text(&build_log(2))], "_meta": {"k": 1}}));
    let blocks = &answer.result()["content"];
    assert_eq!((&blocks[1], &blocks[2], &blocks[3]["annotations"]), (&image, &text("short"), &json!({"priority": 1})));
    assert_eq!(answer.result()["_meta"], json!({"k": 1}));
    let originals: Vec<_> = ids(&answer.text()).iter().map(|id| archived(&router.home, id)).collect();
    assert_eq!(originals, [build_log(1), build_log(2)]);
}

#[test]
fn a_list_that_comes_as_a_block_for_each_item_is_one_table() {
    let planted = tables::table(Format::Lines, 400, Oddity::Failed, 1);
    let blocks: Vec<_> = planted.text.lines().map(|row| json!({"type": "text", "text": row})).collect();
    let answer = Home::with_probe().serve().relay(json!({"content": blocks}));
    assert_has(answer.first_text(), &["400 rows", &planted.answer]);
    assert!(answer.text().len() < 2_000);
}

#[test]
fn structured_content_is_archived_and_left_out_or_shortened_where_it_alone_has_the_data() {
    let planted = tables::table(Format::Nested, 400, Oddity::Failed, 1);
    let data: Value = serde_json::from_str(&planted.text).unwrap();
    let mut router = Home::with_probe().serve();
    for text in [planted.text.as_str(), "400 orders"] {
        let answer = router.relay(merged(text_result(text), json!({"structuredContent": data})));
        assert!(
            answer.result().get("structuredContent").is_none() && answer.line.len() < 3_000,
            "{:.3000}",
            answer.line
        );
        assert_has(&answer.text(), &[&planted.answer]);
        assert_eq!(archived(&router.home, ids(&answer.text()).last().unwrap()), data.to_string());
    }
}

#[test]
fn a_long_error_is_shortened_and_stays_an_error() {
    let mut router = Home::with_probe().serve();
    let error = json!({"code": -32000, "message": &build_log(1)[..5_000]}).to_string();
    assert_has(&router.refused("call_tool", json!({"tool": "raw", "error": error})), &["Shortened", "-32000"]);
}

#[test]
fn a_file_that_was_read_stays_exact_up_to_its_own_limit() {
    let reader = json!({"name": "read_text_file"});
    let home = Home::with_servers(json!({"p": probe(json!({"tools": [reader]}))}));
    let is_exact = |home: &Home, chars: usize| {
        let arguments = json!({"text": "x".repeat(chars - 11)}).to_string();
        home.serve().run("read_text_file", &arguments).first_text() == arguments
    };
    assert!(is_exact(&home, 32_000) && !is_exact(&home, 32_001));
    let small = home.env("TOOL_GUARDIAN_PRESET", "small");
    assert!(is_exact(&small, 8_000) && !is_exact(&small, 8_001));
    assert!(small.serve().run("fill", json!({"bytes": 4_001})).text().len() <= 4_000);
}

#[test]
fn settings_apply_in_general_and_to_a_server_or_a_tool() {
    let servers = json!({"p": {"ceiling_chars": 5000}});
    let ladder = json!({"exempt_tools": ["file"], "shell_head_lines": 30, "char_head": 9, "servers": servers, "tools": {"p.echo": false}});
    let home = with_settings(json!({"ladder": ladder}));
    let path = home.write("big", "x".repeat(20_000));
    let mut router = home.serve();
    assert_has(&router.relay(text_result(&build_log(1))).text(), &["\n30: "]);
    assert!((3_000..5_000).contains(&router.run("fill", json!({"bytes": 9_000})).text().len()));
    assert_eq!(router.run("file", json!({"path": path})).first_text().len(), 20_000);
    assert!(router.run("echo", json!({"a": "x".repeat(50_000)})).first_text().len() > 50_000);
    assert_has(&home.run(&["--selftest"]).stderr, &["toolGuardian.ladder.char_head has no effect"]);
}

#[test]
fn with_the_ladder_off_everything_passes_and_retrieve_spill_is_hidden() {
    let mut router = Home::with_probe().env("TOOL_GUARDIAN_LADDER", 0).serve();
    assert_eq!(router.relay(text_result(&build_log(1))).first_text(), build_log(1));
    assert!(router.tools().iter().all(|tool| tool["name"] != "retrieve_spill"));
}

#[test]
fn a_result_that_cannot_be_archived_goes_out_whole() {
    let result = merged(text_result(&build_log(1)), json!({"structuredContent": {"n": 1}}));
    for home in [
        Home::with_probe().env("TOOL_GUARDIAN_SPILL_DIR", format!("{CONFIG}/spill")),
        with_settings(json!({"spillMaxBytes": 1000})),
    ] {
        let answer = home.serve().relay(&result);
        assert_eq!(
            (answer.first_text(), &answer.result()["structuredContent"]),
            (build_log(1).as_str(), &json!({"n": 1}))
        );
    }
}

#[test]
fn the_archive_keeps_the_newest_within_its_count_and_size() {
    for settings in [json!({"spillKeep": 2}), json!({"spillMaxBytes": 50_000})] {
        let home = with_settings(settings);
        let bystander = home.write(".tool-guardian/spill/notes.txt", "mine");
        let mut router = home.serve();
        let stored = [20_001, 20_002, 20_001, 20_003]
            .map(|bytes| ids(&router.run("fill", json!({"bytes": bytes})).text()).remove(0));
        assert_eq!(stored.each_ref().map(|id| archived(&home, id).len()), [20_001, 0, 20_001, 20_003]);
        assert_has(&router.refused("retrieve_spill", json!({"id": stored[1]})), &["pruned"]);
        assert!(bystander.exists());
    }
}

#[test]
fn several_routers_share_the_archive() {
    let home = Home::with_probe();
    let mut routers = [home.serve(), home.serve(), home.serve()];
    let sizes = 20_000..20_010;
    let calls = routers
        .each_mut()
        .map(|router| sizes.clone().map(|bytes| router.begin("fill", json!({"bytes": bytes}))).collect::<Vec<_>>());
    for (router, calls) in routers.iter_mut().zip(calls) {
        for (call, bytes) in calls.into_iter().zip(sizes.clone()) {
            assert_eq!(archived(&home, &ids(&router.response(call).unwrap().text())[0]).len(), bytes);
        }
    }
    assert_eq!(std::fs::read_dir(home.path(".tool-guardian/spill")).unwrap().count(), 20);
}

#[test]
fn json_loses_its_white_space_with_no_notice_and_keeps_its_structured_copy() {
    let (home, rows) = (Home::with_probe(), json!({"rows": (0..200).collect::<Vec<_>>()}));
    let answer = home.serve().relay(merged(text_result(&format!("{rows:#}")), json!({"structuredContent": rows})));
    assert_eq!((answer.first_text(), &answer.result()["structuredContent"]), (rows.to_string().as_str(), &rows));
    assert_lacks(&answer.text(), &["retrieve_spill"]);
    assert!(!home.path(".tool-guardian/spill").exists());
}

#[test]
fn an_embedded_resource_is_exact_while_it_fits_and_is_else_shortened_under_its_address() {
    let resource = |uri: &str, text: &str| json!({"type": "resource", "resource": {"uri": uri, "mimeType": "text/x", "text": text}});
    let (log, mut router) = (build_log(1), Home::with_probe().serve());
    for whole in [resource("repo://a.log", &log[..12_000]), resource("ui://chart", &log)] {
        assert_eq!(router.relay(json!({"content": [whole]})).result()["content"][0], whole);
    }
    let answer = router.relay(json!({"content": [resource("repo://a.log", &log)]}));
    let shown = &answer.result()["content"][0]["resource"];
    assert!(
        shown["uri"] == "repo://a.log"
            && shown["text"].as_str().unwrap().contains(FAILURE)
            && answer.line.len() < 4_000
    );
    assert_eq!(archived(&router.home, &ids(&answer.line)[0]), log);

    let many: Vec<_> = (0..40).map(|number| resource(&format!("repo://{number}.txt"), &log[..2_000])).collect();
    let answer = router.relay(json!({"content": many}));
    assert_has(answer.first_text(), &["40 files", "repo://0.txt", "repo://39.txt"]);
    assert!(answer.text().len() < 16_000);
}

#[cfg(unix)]
#[test]
fn the_archive_outlasts_a_reader_a_clock_that_went_back_and_a_router_that_hangs() {
    use std::time::{Duration, SystemTime};
    let home = with_settings(json!({"spillKeep": 2}));
    let mut router = home.serve();
    let set_time = |path: &std::path::Path, time| std::fs::File::open(path).unwrap().set_modified(time).unwrap();
    let store = |router: &mut Router, bytes: usize| ids(&router.run("fill", json!({"bytes": bytes})).text()).remove(0);
    let draft = home.write(".tool-guardian/spill/.tool-guardian-draft-old", "left by a kill");
    set_time(&draft, SystemTime::UNIX_EPOCH);

    let [in_use, unread] = [20_001, 20_002].map(|bytes| store(&mut router, bytes));
    router.ok("retrieve_spill", json!({"id": in_use}));
    let third = store(&mut router, 20_003);
    assert!(!archived(&home, &in_use).is_empty() && archived(&home, &unread).is_empty() && !draft.exists());

    for id in [in_use, third] {
        set_time(&home.path(&format!(".tool-guardian/spill/{id}.txt")), SystemTime::now() + Duration::from_secs(3_600));
    }
    let fourth = store(&mut router, 20_004);
    let held = std::fs::File::open(home.path(".tool-guardian/spill")).unwrap();
    held.lock().unwrap();
    let fifth = store(&mut router, 20_005);
    assert_eq!([fourth, fifth].map(|id| archived(&home, &id).len()), [20_004, 20_005]);
}

#[test]
fn a_huge_original_is_archived_exactly_and_leaves_no_draft() {
    let home = Home::with_probe();
    let id = ids(&home.serve().run("fill", json!({"bytes": 1_100_000})).text()).remove(0);
    assert_eq!(archived(&home, &id), "x".repeat(1_100_000));
    assert_eq!(std::fs::read_dir(home.path(".tool-guardian/spill")).unwrap().count(), 2);
    home.assert_files_are_private();
}
