//! Tests the ladder as a whole, through `shorten`.

mod captured;
mod data;
mod generated;

use proptest::prelude::*;
use serde_json::{Value, json};
use tool_guardian_fixtures::generated::logs::{self, FAILURES, Style};
use tool_guardian_fixtures::generated::tables::{self, Format, Oddity};

use super::*;

const NOTICE: Circumstances = Circumstances { is_error: false, is_file: false, arguments: None, notice_chars: 100 };

fn repeated(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

fn build_log(planted: &str) -> String {
    logs::log(Style::Build, 3_000, Some(planted), 1).text
}

#[track_caller]
fn by_rule(rule: &str, text: &str) -> String {
    let shortened = shorten(text, &Rules::default(), NOTICE).expect("it was left whole");
    assert_eq!(shortened.rule, rule, "{}", shortened.text);
    shortened.text
}

#[track_caller]
fn assert_shows(shortened: &str, parts: &[&str]) {
    assert_eq!(parts.iter().find(|part| !shortened.contains(**part)), None, "in:\n{shortened}");
}

fn prose(paragraphs: usize) -> String {
    repeated(paragraphs, |number| {
        format!("In year {number} the council met again, and the error of the old maps was discussed at length.\n")
    })
}

fn source(functions: usize) -> String {
    repeated(functions, |number| {
        format!(
            "pub fn step_{number}(input: u32) -> u32 {{\n    let doubled = input * 2;\n    doubled + {number}\n}}\n"
        )
    })
}

#[test]
fn a_small_text_and_a_document_under_the_ceiling_stay_whole() {
    let python =
        repeated(150, |number| format!("def step_{number}(value):\n    total = value + {number}\n    return total\n"));
    let json = json!({"text": prose(140)}).to_string();
    for text in ["\x1b[31mx\x1b[0m\n".repeat(100), prose(140), source(150), python, json] {
        assert!(shorten(&text, &Rules::default(), NOTICE).is_none(), "{text:.200}");
    }
}

#[test]
fn the_line_before_a_failed_step_is_shown_without_any_word_for_failure() {
    let setup = repeated(400, |number| {
        format!("Setting up {:x} for {:x} with care", words::hash(number), words::hash(number + 1))
    });
    let step = "$ pnpm build\nthe lock file is out of date\n##[error]Process completed with exit code 127.\n";
    let log: String =
        [&setup, step, &setup].concat().lines().map(|line| format!("2025-01-02T03:04:05.1234567Z {line}\n")).collect();
    assert_shows(&by_rule("log", &log), &["401: $ pnpm build\n402: the lock file is out of date\n403: ##[error]"]);
}

#[test]
fn a_build_that_quotes_markdown_is_still_a_log() {
    let notes = repeated(40, |number| format!("## Release {number}\n\n- Fixed item {number}\n"));
    let log = format!(
        "{notes}{}sh: 1: pnpm: not found\nmake: *** [all] Error 127",
        repeated(300, |number| format!("Compiling p{number} v1.0"))
    );
    assert_shows(&by_rule("log", &log.repeat(2)), &["pnpm: not found"]);
}

#[test]
fn a_build_log_shows_its_one_failure_by_line_number_in_3000_characters() {
    for failure in FAILURES {
        let log = build_log(failure);
        let (shortened, number) = (by_rule("log", &log), 1 + log.lines().position(|line| line == failure).unwrap());
        assert_shows(&shortened, &[&format!("\n{number}: {failure}\n"), "\n1: ", "\n3000: ", "× like line"]);
        assert!(shortened.len() + NOTICE.notice_chars <= 3_000, "{shortened}");
    }
}

#[test]
fn mentions_of_errors_do_not_drown_the_real_one() {
    let planted = logs::log(Style::Decoys, 3_000, Some("error: the disk is full"), 5);
    let shortened = by_rule("log", &planted.text);
    assert!(shortened.contains(&planted.answer) && shortened.len() < 3_000, "{shortened}");
}

#[test]
fn ten_thousand_equal_errors_show_once_with_their_count_beside_a_different_one() {
    let errors =
        repeated(5_000, |number| format!("12:{:02}:{:02} ERROR connection refused", number / 60 % 60, number % 60));
    let shortened = by_rule("log", &format!("starting\n{errors}12:00:00 ERROR disk full\n{errors}done\n"));
    assert_shows(&shortened, &["connection refused [10,000 like this]", "disk full"]);
    assert!(shortened.matches("connection refused").count() == 1, "{shortened}");
}

#[test]
fn each_of_many_failing_tests_is_named() {
    let log = repeated(3_000, |number| {
        format!("test case_{number} ... {}", if number % 130 == 70 { "FAILED" } else { "ok" })
    });
    let shortened = by_rule("log", &log);
    assert!(
        (70..3_000).step_by(130).all(|number| shortened.contains(&format!("case_{number} ... FAILED"))),
        "{shortened}"
    );
}

#[test]
fn gaps_and_shown_lines_add_up_to_the_log() {
    let shortened = by_rule("log", &build_log("error: x"));
    let size = |line: &str| match line.strip_prefix("[… ") {
        Some(gap) => gap.split(' ').next()?.replace(',', "").parse().ok(),
        None => line.split_once(": ")?.0.parse::<usize>().ok().map(|_| 1),
    };
    assert_eq!(shortened.lines().filter_map(size).sum::<usize>(), 3_000);
}

#[test]
fn the_exit_code_stays_whatever_the_rung() {
    let table = tables::table(Format::Array, 400, Oddity::Failed, 1).text;
    for (rule, text) in [("log", build_log("x")), ("page", source(900)), ("page", "x".repeat(50_000)), ("rows", table)]
    {
        assert_shows(&by_rule(rule, &format!("{text}\n[exit code: 3]")), &["[exit code: 3]"]);
    }
}

#[test]
fn a_long_error_keeps_its_start_its_end_and_each_cause() {
    let frames = repeated(60, |number| format!("    at handler{number} (/app/chain.js:{number}:7)"));
    let in_lines = format!(
        "Upload stopped\n{frames}Caused by: quota exceeded\n{frames}Caused by: token expired\n{frames}see the manual"
    );
    let filler = "and so on ".repeat(300);
    let in_one =
        format!("Upload stopped {filler} error: quota exceeded {filler} fatal: token expired {filler} see the manual");
    for error in [in_lines, in_one] {
        let shortened = shorten(&error, &Rules::default(), Circumstances { is_error: true, ..NOTICE }).unwrap();
        assert!(shortened.rule == "error" && shortened.text.len() < 3_000, "{}", shortened.text);
        assert_shows(&shortened.text, &["Upload stopped", "quota exceeded", "token expired", "see the manual"]);
    }
}

#[test]
fn tables_show_their_odd_row_within_their_size() {
    for (format, rows, most) in [(Format::Nested, 400, 1_500), (Format::Lines, 400, 1_500), (Format::Csv, 1_500, 1_000)]
    {
        for (oddity, seed) in tables::ODDITIES.into_iter().zip(50..) {
            let planted = tables::table(format, rows, oddity, seed);
            let shortened = by_rule("rows", &planted.text);
            assert!(
                shortened.contains(&planted.answer) && shortened.len() + NOTICE.notice_chars <= most,
                "{oddity:?}: {shortened}"
            );
        }
    }
    insta::assert_snapshot!("rows", by_rule("rows", &tables::table(Format::Nested, 400, Oddity::Failed, 1).text));
}

#[test]
fn a_missing_or_extra_key_makes_a_row_stand_out() {
    let mut rows: Vec<_> =
        (0..400).map(|id| json!({"id": id, "owner": {"team": "core"}, "size": 18446744073709551615u64})).collect();
    rows[111].as_object_mut().unwrap().remove("owner");
    rows[222]["retries"] = json!(4);
    assert_shows(
        &by_rule("rows", &json!(rows).to_string()),
        &["\n111|no owner.team\n", "\n222|retries=4\n", "18446744073709551615"],
    );
}

#[test]
fn a_page_of_issues_keeps_each_ones_identity() {
    let issue = |number: usize| {
        let state = ["open", "closed"][number % 2];
        json!({"url": format!("u/{number}"), "id": 7000 + number, "user": {"id": number, "name": "n"}, "title": format!("Topic {number}"), "state": state, "body": prose(5)})
    };
    let page = json!({"items": (0..100).map(issue).collect::<Vec<_>>(), "next": "page-2"}).to_string();
    let shortened = by_rule("rows", &page);
    assert_shows(&shortened, &[r#""next":"page-2""#, "100 rows"]);
    assert!(
        (0..100).all(|at| shortened.contains(&format!(
            "|{}|{at}|Topic {at}|{}",
            7000 + at,
            ["open", "closed"][at % 2]
        ))),
        "{shortened}"
    );
}

#[test]
fn rows_and_logs_are_found_inside_strings_groups_and_maps() {
    let planted = tables::table(Format::Array, 400, Oddity::ForeignStatus, 3);
    let rows: Vec<Value> = serde_json::from_str(&planted.text).unwrap();
    let groups: Vec<_> = rows.chunks(50).map(|chunk| json!({"day": chunk[0]["created"], "orders": chunk})).collect();
    let by_id: serde_json::Map<_, _> =
        rows.iter().map(|row| (row["id"].as_str().unwrap().to_owned(), row.clone())).collect();
    let fenced = format!("Found 400 orders:\n```json\n{}\n```", planted.text);
    for text in [
        json!({"result": planted.text}).to_string(),
        json!(groups).to_string(),
        json!(by_id).to_string(),
        json!([[rows]]).to_string(),
        fenced,
    ] {
        assert_shows(&by_rule("rows", &text), &[&planted.answer]);
    }
    let shell = json!({"stdout": build_log("Platte voll"), "exit_code": 2}).to_string();
    assert_shows(&by_rule("log", &shell), &["Platte voll", r#""exit_code":2"#]);
}

#[test]
fn a_log_with_commas_is_no_table() {
    assert_shows(&by_rule("log", &logs::log(Style::Service, 500, Some("kaputt"), 2).text), &["kaputt"]);
}

#[test]
fn a_diff_too_big_to_show_has_counts_for_every_file() {
    let file = |number| {
        format!(
            "diff --git a/f{number} b/f{number}\n--- a/f{number}\n+++ b/f{number}\n@@ -1,2 +1,41 @@\n same\n-old\n{}",
            repeated(40, |line| format!("+new line {line}"))
        )
    };
    let diff: String = (0..120).map(file).collect();
    assert_shows(
        &by_rule("diff", &diff),
        &[
            "120 files, +4,800 -120",
            "f0 +40 -1 (line 1)",
            "f119 +40 -1",
            "f0 (line 1):\n@@ -1,2 +1,41 @@\n same\n-old\n+new line 0",
        ],
    );
}

#[test]
fn a_document_over_the_ceiling_gets_an_outline_and_an_exact_start() {
    let markdown = repeated(30, |number| format!("## Part {number}\n\n{}", prose(12)));
    let snapshot = repeated(900, |number| {
        format!("  - {} \"Item {number}\" [ref=e{number}]", if number % 100 == 0 { "heading" } else { "link" })
    });
    let leaf = json!({"body": "é".repeat(40_000), "next": "abc"}).to_string();
    assert_shows(&by_rule("page", &snapshot), &["801: ## Item 800"]);
    assert_shows(&by_rule("page", &leaf), &[r#""next":"abc""#, &"é".repeat(2_000)]);
    let cases = [(markdown, "## Part 29"), (source(250), ": pub fn step_0"), (prose(400), "from line")];
    for (document, landmark) in cases {
        assert_shows(
            &by_rule("page", &document),
            &[tool_guardian_core::text::prefix(&document, 2_000), landmark, "more chars"],
        );
    }
}

#[test]
fn cleaning_drops_only_colour_blank_runs_and_counted_repeats() {
    let text = format!("\x1b[1mname\tsize\x1b[0m\n\n\n\n{}end", "waiting for the lock\n".repeat(70));
    assert_eq!(by_rule("clean", &text), "name\tsize\n\nwaiting for the lock\n[the line above, 70 times in all]\nend");
}

#[test]
fn output_that_looks_a_little_like_code_is_still_a_log() {
    let lines = [
        r#"request completed {"id":N,"ms":5}"#,
        "{'loss': 0.N, 'epoch': 1.2}",
        "  - Downloading acme/packageN (1.0)",
        "    default: step N",
        "@acme/x:build: file N",
        "# Subtest: case N",
    ];
    for line in lines {
        let log = repeated(3_000, |number| {
            if number == 2_000 { "Platte voll".to_owned() } else { line.replace('N', &number.to_string()) }
        });
        assert_shows(&by_rule("log", &log), &["2001: Platte voll"]);
    }
}

#[test]
fn a_markdown_table_chinese_prose_and_a_listing_under_the_ceiling_stay_whole() {
    let table =
        format!("| name | size |\n|---|---|\n{}", repeated(400, |number| format!("| item {number} | {number} kB |")));
    let chinese = repeated(400, |number| format!("第{number}年，议会再次开会，讨论了旧地图的问题。"));
    for text in [table, chinese, repeated(450, |number| format!("src/module_{number}/lib.rs"))] {
        assert!(shorten(&text, &Rules::default(), NOTICE).is_none(), "{text:.200}");
    }
}

#[test]
fn a_first_page_is_preceded_by_the_few_lines_that_announce_a_failure() {
    assert_shows(&by_rule("page", &format!("{}ERROR: out of ink\n", prose(400))), &["801: ERROR: out of ink"]);
}

#[test]
fn a_value_of_another_form_or_year_or_wording_stands_out() {
    let name = |id: usize| id.to_string().bytes().map(|digit| char::from(digit + 49)).collect::<String>();
    let row = |id: usize| json!({"mail": format!("{}@example.test", name(id)), "day": format!("2025-03-{:02}", 1 + id % 28), "msg": format!("served {}", name(id))});
    for (key, value) in [("mail", "nobody"), ("day", "1970-01-01"), ("day", "03/04/2025"), ("msg", "Platte voll")] {
        let mut rows: Vec<_> = (0..400).map(row).collect();
        rows[200][key] = json!(value);
        assert_shows(&by_rule("rows", &json!(rows).to_string()), &[value]);
    }
}

#[test]
fn an_error_in_json_keeps_its_short_fields() {
    let error = json!({"error": {"request": "r ".repeat(1_000), "message": "Column foo is unknown", "trace": "t ".repeat(1_000)}});
    let shortened = shorten(&error.to_string(), &Rules::default(), Circumstances { is_error: true, ..NOTICE }).unwrap();
    assert_shows(&shortened.text, &["Column foo is unknown"]);
}

#[test]
fn a_log_of_several_batches_is_scanned_whole() {
    let log =
        repeated(
            90_000,
            |number| if number % 25_000 == 24_000 { format!("stuck at {number}") } else { "tick".to_owned() },
        );
    assert_shows(&by_rule("log", &log), &["89,997× like line 1", "stuck at 24000", "stuck at 74000"]);
}

fn fragment() -> impl Strategy<Value = String> {
    let pieces = prop::sample::select(vec![
        "\n",
        "\r\n",
        "error: ",
        "a,b,c\n",
        "1,\"x\ny\",3\n",
        "{\"k\":1}\n",
        "[",
        "]",
        "{\"a\":",
        "\"",
        "\x1b[3",
        "é数😀",
        "    at f (a:1)\n",
        "--- a\n+++ b\n@@ -1 +1 @@\n",
        "+x\n",
        " y\n",
        "## h\n\n",
        "[exit code: 1]",
        "12:00:01 ",
        "::",
        "...",
        "\t",
        "0 ",
        "[{'a': 1}, ",
        "commit 4f1c00d\nAuthor: é\n",
        "==> a.rs <==\n",
        "- link \"é\" [ref=e1]:\n",
        "<html>\n<p>é<",
        "src/é/a.rs\n",
        "| a | b |\n|--|--|\n",
    ]);
    (prop_oneof![3 => pieces.prop_map(String::from), 1 => "(?s).{0,20}"], prop_oneof![1..4usize, 1..200usize])
        .prop_map(|(piece, times)| piece.repeat(times))
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![any::<i32>().prop_map(Value::from), fragment().prop_map(Value::from), Just(Value::Null)];
    leaf.prop_recursive(4, 60, 8, |inner| {
        let members = prop::collection::vec(("(?s).{0,4}", inner.clone()), 0..6);
        prop_oneof![prop::collection::vec(inner, 0..9).prop_map(Value::from), members.prop_map(Value::from_iter)]
    })
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_text_shrinks_the_same_way_twice_and_fits_the_ceiling(
        text in prop_oneof![prop::collection::vec(fragment(), 0..20).prop_map(|parts| parts.concat()), any_json().prop_map(|value| value.to_string())],
        ceiling_chars in 1_000..5_000usize,
        is_error: bool,
    ) {
        let rules = Rules { ceiling_chars, ..Rules::default() };
        let run = || shorten(&text, &rules, Circumstances { is_error, ..NOTICE }).map(|shortened| (shortened.text, shortened.is_complete));
        let (chars, shortened) = (text.chars().count(), run());
        prop_assert_eq!(&shortened, &run());
        match shortened.map(|(text, is_complete)| (text.chars().count(), is_complete)) {
            Some((after, true)) => prop_assert!(after <= ceiling_chars && after < chars),
            Some((after, false)) => prop_assert!(after + NOTICE.notice_chars <= ceiling_chars.min(chars * 9 / 10)),
            None => prop_assert!(chars <= ceiling_chars.max(rules.compact_above_chars)),
        }
    }
}
