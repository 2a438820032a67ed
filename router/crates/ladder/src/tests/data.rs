//! What is lost of data, and in which order.

use tool_guardian_core::json::Json;

use super::*;

fn issues(count: usize, body_chars: usize) -> String {
    let issue = |number: usize| {
        let body = format!("Body {number} {}", "and so on ".repeat(body_chars / 10));
        let token = format!("{:x}", words::hash(number)).repeat(4);
        let state = ["open", "closed"][number % 2];
        json!({"etag": token, "id": 7000 + number, "title": format!("Topic {number}"), "state": state, "body": body})
    };
    format!("{:#}", json!((0..count).map(issue).collect::<Vec<_>>()))
}

#[test]
fn short_json_loses_only_its_white_space_and_a_file_not_even_that() {
    let row = "  {\"price\": 1.10, \"id\": 18446744073709551617, \"note\": \"a  \\u00e9\"}";
    let text = format!("[\n{}\n]\n", [row; 30].join(",\n"));
    let shortened = shorten(&text, &Rules::default(), NOTICE).unwrap();
    let compact = r#"{"price":1.10,"id":18446744073709551617,"note":"a  \u00e9"}"#;
    assert!(shortened.is_complete);
    assert_eq!(shortened.text, format!("[{}]\n", [compact; 30].join(",")));
    let of_cat = Circumstances { arguments: Json::parse(r#"{"command":"cd app && cat .eslintrc"}"#), ..NOTICE };
    for circumstances in [of_cat, Circumstances { is_file: true, ..NOTICE }] {
        assert!(shorten(&text, &Rules::default(), circumstances).is_none());
    }
}

#[test]
fn long_values_go_first_then_columns_that_say_little_and_rows_last() {
    let is_cut = |text: &str| text.contains("chars]");
    let whole = by_rule("rows", &issues(100, 20));
    assert!(whole.contains("etag|id|title|state|body") && !whole.contains('…'), "{whole}");
    let narrowed = by_rule("rows", &issues(12, 3_000));
    assert!(narrowed.contains("etag|id|title|state|body") && is_cut(&narrowed), "{narrowed}");
    let fewer_columns = by_rule("rows", &issues(300, 300));
    assert_shows(&fewer_columns, &["left out: etag, body]", "\n7000|Topic 0|open\n", "\n7299|Topic 299|closed"]);
    assert_shows(&by_rule("rows", &issues(3_000, 20)), &["3,000 rows. Keys:", "\n7001|Topic 1|closed\n", "rows]"]);
}

#[test]
fn a_value_cannot_pass_for_another_column_row_or_type() {
    let odd = ["a|b", "two\nlines", "", " padded", "12", "null", "[x"];
    let rows: Vec<_> = (0..300).map(|id| json!({"identifier": id, "the_value": odd[id % odd.len()]})).collect();
    let table = by_rule("rows", &json!(rows).to_string());
    for (id, value) in odd.iter().enumerate() {
        assert_shows(&table, &[&format!("\n{id}|{}\n", json!(value))]);
    }
}

#[test]
fn json_in_strings_and_lists_in_rows_become_columns() {
    let row = |id: usize| {
        let metrics = json!({"accuracy_on_the_test_set": id, "loss_on_the_test_set": id * 3}).to_string();
        json!({"id": id + 500, "metrics": metrics, "items": [{"sku": format!("a{id}")}, {}, {"sku": "b,c"}]})
    };
    let table = by_rule("rows", &json!((1..99).map(row).collect::<Vec<_>>()).to_string());
    assert_shows(
        &table,
        &["metrics.loss_on_the_test_set|items[].sku", "\n507|7|21|[a7,,\"b,c\"]", "fromjson: metrics"],
    );
}

#[test]
fn json_that_was_cut_off_is_rows_and_says_so() {
    let table = by_rule("rows", &issues(200, 20)[..20_000]);
    assert_shows(&table, &["|7090|Topic 90|open|", "incomplete"]);
}

#[test]
fn the_row_that_the_arguments_name_is_shown_among_thousands() {
    let circumstances = Circumstances { arguments: Json::parse(r#"{"issue_id":8234}"#), ..NOTICE };
    assert_shows(&shorten(&issues(3_000, 20), &Rules::default(), circumstances).unwrap().text, &["Topic 1234"]);
}

#[test]
fn a_long_list_of_paths_is_grouped_by_folder() {
    let paths = repeated(1_200, |number| format!("/srv/shop/src/part_{}/f_{number}.rs", number / 40));
    assert_shows(&by_rule("paths", &paths), &["1,200 paths in /srv/shop/src/", "\npart_29/: f_1160.rs, ", "f_1199.rs"]);
}

#[test]
fn an_html_page_is_shown_as_its_text() {
    let page = format!(
        "<!DOCTYPE html>\n<script>{}</script>\n<h1>Prices</h1>\n<table><tr><td>Tea &amp; cake<td>4</tr></table><p>{}",
        "let a = '<p>no</p>';".repeat(2_000),
        prose(5)
    );
    let shown = by_rule("page", &page);
    assert_shows(&shown, &["14: # Prices\nTea & cake | 4\n", "In year 4"]);
    assert!(!shown.contains("let a"));
}

#[test]
fn what_only_looks_like_a_sheet_a_tree_or_a_derived_link_keeps_its_values() {
    let row = |id: usize| {
        let children = if id.is_multiple_of(2) { json!(id + 9_000) } else { json!([{"name": "x"}]) };
        json!({"name": format!("n{id}"), "url": "https://a.test", "login_url": "https://a.test/sso/start", "children": children})
    };
    assert_shows(&by_rule("rows", &json!((0..120).map(row).collect::<Vec<_>>()).to_string()), &["sso/start", "9118"]);
    let part = |id: usize| json!({"address": format!("{}{}", ["R", "C"][id % 2], id / 2), "value": id, "row": format!("shelf-{id}")});
    assert_shows(&by_rule("rows", &json!((0..200).map(part).collect::<Vec<_>>()).to_string()), &["C99|199|shelf-199"]);
}

#[test]
fn a_coloured_diff_and_a_log_of_one_line_for_each_commit_find_their_rungs() {
    let diff = repeated(900, |number| format!("\x1b[32m+new line {number}\x1b[m"));
    let diff = format!("\x1b[1mdiff --git a/f b/f\x1b[m\n--- a/f\n+++ b/f\n@@ -0,0 +1,900 @@\n{diff}");
    assert_shows(&by_rule("diff", &diff), &["\n+new line 899"]);
    let commits =
        repeated(300, |number| format!("abcdef{number:04}{} Fix error {number} in the parser", "0".repeat(30)));
    assert_shows(&by_rule("rows", &commits), &["\nabcdef0150|Fix error 150 in the parser"]);
}

#[test]
fn an_exit_code_in_source_code_is_not_taken_for_the_commands() {
    let text = format!("{}print(\"[exit code: 1]\")\n{}", source(500), source(5));
    assert!(!by_rule("page", &text).ends_with("[exit code: 1]"));
}

#[test]
fn the_links_of_a_web_api_are_named_once_and_a_repeated_object_is_written_once() {
    let user = json!({"login": "shop-team", "url": "https://a.test/u/7", "about": prose(2)});
    let mut reply = json!({"owner": user, "assignee": user, "url": "https://a.test/r"});
    for number in 0..200 {
        reply[format!("part_{number}_url")] =
            json!(["https://a.test/r/forks", "https://a.test/r/git/refs{/sha}"][number % 2]);
    }
    let shown = by_rule("rows", &format!("{reply:#}"));
    assert_shows(&shown, &[r#""assignee":(the same as .owner)"#, "200 links left out", ": forks, git/refs]"]);
}
