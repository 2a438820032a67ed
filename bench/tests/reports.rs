//! No figure is published that the code does not give.

use tool_guardian_bench::report::{Report, Table};
use tool_guardian_bench::search::Set;
use tool_guardian_bench::tasks::{self, SEVEN_TABLE, chart};
use tool_guardian_bench::{injection, readme, scripts, tokens, workspace};
use tool_guardian_fixtures::SEVEN;

const ROUTER: &str = env!("CARGO_BIN_EXE_bench-router");

#[test]
fn the_readme_repeats_the_reports_figures() {
    let text = std::fs::read_to_string(workspace("README.md")).unwrap();
    assert_eq!(text, readme::with_current_figures(&text).unwrap(), "run `cargo bench`");
}

#[test]
fn each_report_reads_the_same_in_markdown_and_json() {
    for name in readme::REPORTS {
        let markdown = std::fs::read_to_string(workspace(&format!("reports/{name}.md"))).unwrap();
        assert_eq!(markdown, Report::read(name).unwrap().markdown());
    }
}

#[test]
fn the_token_report_is_current() {
    assert_eq!(Report::read("tokens").unwrap(), tokens::report(), "run `cargo bench`");
}

#[test]
fn the_injection_report_is_current_and_medium_flags_under_1_percent_of_ordinary_arguments() {
    let fresh = injection::report().unwrap();
    assert_eq!(Report::read("injection").unwrap(), fresh, "run `cargo bench`");
    let all = fresh.tables[1].rows.last().unwrap();
    assert!(all[3].as_u64().unwrap() * 100 < all[1].as_u64().unwrap());
}

/// `.ci/full` replays every row; these take seconds.
#[test]
fn the_task_report_is_current_for_the_seven_and_the_chart_is_drawn_from_it() {
    let published = Report::read("tasks").unwrap();
    let check = |mode| {
        let fresh = tasks::replay(mode, &tasks::mode(ROUTER.as_ref(), mode), &SEVEN, ROUTER.as_ref()).unwrap();
        assert!(published.tables[SEVEN_TABLE].rows.contains(&fresh), "{fresh:?}: run `cargo bench`");
    };
    std::thread::scope(|scope| {
        for mode in ["router", "compact", "extreme"] {
            scope.spawn(move || check(mode));
        }
    });
    assert_eq!(std::fs::read_to_string(workspace(chart::FILE)).unwrap(), chart::svg(&published));
}

#[test]
fn the_script_report_is_current_and_scripts_take_a_fifth_of_the_tokens_and_a_third_of_the_requests() {
    let fresh = scripts::with_stubs(ROUTER.as_ref()).unwrap().tables;
    assert_eq!(Report::read("scripts").unwrap().tables[..fresh.len()], fresh, "run `cargo bench --bench scripts`");
    let [plain, scripts] =
        ["Plain calls", "Scripts"].map(|name| fresh[0].rows.iter().find(|row| row[0] == name).unwrap());
    let fits = |column: usize, times: u64| times * scripts[column].as_u64().unwrap() <= plain[column].as_u64().unwrap();
    assert!(fits(1, 3) && fits(3, 5), "{scripts:?}");
}

/// Some tokenizers take digits one by one, and then need half as many tokens again as cl100k for these results.
#[test]
fn the_documented_context_length_holds_the_direct_arm() {
    let manual = std::fs::read_to_string(workspace("docs/prove.md")).unwrap();
    let (_, rest) = manual.split_once("OLLAMA_CONTEXT_LENGTH=").unwrap();
    let length: u64 = rest.split(' ').next().unwrap().parse().unwrap();
    let tables = Report::read("tasks").unwrap().tables;
    let peak_of_direct =
        |table: &Table| table.rows[0][table.columns.iter().position(|name| name == "Peak context")?].as_u64();
    assert!(tables.iter().find_map(peak_of_direct).unwrap() * 3 / 2 < length);
}

#[test]
fn the_search_report_is_current_for_words_on_our_own_set() {
    let fresh = Set::own().unwrap().row_by_words(ROUTER.as_ref()).unwrap();
    assert_eq!(Report::read("search").unwrap().tables[0].rows[0], fresh, "run `cargo bench --bench search`");
}
