//! What real programs and servers printed, in `fixtures/results`.

use tool_guardian_core::json::Json;
use tool_guardian_fixtures::captured;

use super::*;

fn text_of(name: &str) -> &'static str {
    captured::ALL.iter().find(|sample| sample.name == name).unwrap().text
}

fn shortened(name: &str, arguments: &str) -> String {
    let circumstances = Circumstances { arguments: Json::parse(arguments), ..NOTICE };
    shorten(text_of(name), &Rules::default(), circumstances).unwrap().text
}

#[test]
fn each_keeps_its_answers() {
    for sample in captured::ALL {
        let shortened = shortened(sample.name, "{}");
        assert_shows(&shortened, sample.answers);
        insta::assert_snapshot!(sample.name, shortened);
    }
}

#[test]
fn each_fits_a_small_window_too() {
    for sample in captured::ALL {
        let shortened = shorten(sample.text, &Rules::small(), NOTICE).unwrap_or_else(|| panic!("{}", sample.name));
        assert!(shortened.text.chars().count() < Rules::small().ceiling_chars);
    }
}

#[test]
fn all_91_failed_tests_are_named_and_none_that_passed() {
    let failed: Vec<_> =
        text_of("pytest-many").lines().filter_map(|line| Some(line.split_once(" FAILED")?.0)).collect();
    let shortened = shortened("pytest-many", "{}");
    assert_eq!(failed.len(), 91);
    assert_shows(&shortened, &failed);
    assert!(!shortened.contains("PASSED"), "{shortened}");
}

#[test]
fn every_commit_keeps_its_hash() {
    let hashes: Vec<_> =
        text_of("git-log").lines().filter_map(|line| line.strip_prefix("commit ")?.get(..10)).collect();
    assert_eq!(hashes.len(), 300);
    assert_shows(&shortened("git-log", "{}"), &hashes);
}

#[test]
fn a_page_that_does_not_fit_gets_a_small_map_without_its_sidebar() {
    for name in ["browser-snapshot", "docs-page"] {
        let map = shortened(name, "{}");
        assert!(map.len() < 5_500 && !map.contains("Cancel a coupon"), "{map}");
        assert!(!map.split("The start").next().unwrap().contains("Examples"), "{map}");
    }
}

#[test]
fn the_arguments_choose_what_stays() {
    let cases = [
        ("docs-page", r#"{"url":"http://127.0.0.1/#count_refund"}"#, r"Call count\_refund to count"),
        ("browser-snapshot", r#"{"element":"the count_refund section"}"#, "Call count_refund to count"),
        ("git-diff-large", r#"{"focus":"Cargo.lock"}"#, r#"+version = "1.3.0""#),
        ("cargo-test", r#"{"command":"cargo test -- rounds_basket_large"}"#, "rounds_basket_large ... ok"),
    ];
    for (name, arguments, wanted) in cases {
        assert!(!shortened(name, "{}").contains(wanted), "{name}");
        assert_shows(&shortened(name, arguments), &[wanted]);
    }
}

#[test]
fn a_filter_runs_on_exactly_those_that_say_so() {
    for sample in captured::ALL {
        let can_select = shorten(sample.text, &Rules::default(), NOTICE).unwrap().can_select;
        assert_eq!(recovery::jq::evaluate("length", sample.text, 100).is_ok(), can_select, "{}", sample.name);
    }
    assert_eq!(recovery::jq::evaluate(".[77].note", text_of("sqlite-rows"), 100).unwrap(), "it's late");
}
