//! No figure is published that the code does not give.

use tool_guardian_bench::report::Report;
use tool_guardian_bench::{readme, tokens, workspace};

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
