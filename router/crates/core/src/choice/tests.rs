use proptest::prelude::*;
use serde_json::json;
use tool_guardian_fixtures::SEVEN;

use super::*;
use crate::catalogue::{Catalogue, Server};
use crate::testing::{recorded, seeded};

fn toolbox_of(catalogue: &Catalogue) -> Toolbox {
    let offered = catalogue.tools().map(|located| Offered {
        name: catalogue.full_name(&located).replace('.', "__"),
        server: catalogue.server_name(&located).to_owned(),
        tool: located.tool,
        stays: false,
    });
    Toolbox::new(offered.collect())
}

fn rankings(toolbox: &Toolbox, words: &str) -> Vec<Ranking> {
    queries(words).into_iter().map(|query| toolbox.rank(query, None)).collect()
}

fn names<'a>(toolbox: &'a Toolbox, shortlist: &Shortlist) -> Vec<&'a str> {
    shortlist.chosen().iter().map(|listed| toolbox.offered()[listed.position].name.as_str()).collect()
}

fn begun<'a>(toolbox: &'a Toolbox, budget: usize, words: &str) -> Shortlist<'a> {
    let mut shortlist = Shortlist::new(toolbox, budget, Vec::new());
    shortlist.begin(&rankings(toolbox, words));
    shortlist
}

#[test]
fn each_step_of_a_task_gets_its_tool() {
    let toolbox = toolbox_of(&recorded(SEVEN));
    let task = "List the open pull requests of the GitHub repository acme/widgets with their reviews and comments, \
                take a screenshot, and write a summary to /tmp/out.md";
    let names = names(&toolbox, &begun(&toolbox, DEFAULT_BUDGET, task));
    for tool in ["github__list_pull_requests", "playwright__browser_take_screenshot", "filesystem__write_file"] {
        assert!(names.contains(&tool), "{tool} is not among {names:?}");
    }
}

#[test]
fn a_later_message_adds_tools_only_for_a_new_need() {
    let toolbox = toolbox_of(&recorded(SEVEN));
    let mut shortlist = begun(&toolbox, DEFAULT_BUDGET, "Get issue 42 of the GitHub repository acme/widgets");
    let first = names(&toolbox, &shortlist);
    for words in [
        "Thanks!",
        "Yes, go on.",
        "Now the same for issue 43.",
        "ok, that looks right",
        "Why?",
        "Try again",
        "wait a moment",
        "one more time",
        "stop",
    ] {
        shortlist.follow(&rankings(&toolbox, words));
        assert_eq!(names(&toolbox, &shortlist), first, "{words}");
    }
    shortlist.follow(&rankings(&toolbox, "Now take a screenshot"));
    let grown = names(&toolbox, &shortlist);
    assert!(grown.starts_with(&first) && grown[first.len()] == "playwright__browser_take_screenshot", "{grown:?}");
}

#[test]
fn a_tool_that_the_user_names_comes_whatever_it_costs() {
    let toolbox = toolbox_of(&recorded(SEVEN));
    assert_eq!(names(&toolbox, &begun(&toolbox, 1, "try n8n-mcp__search_templates")), ["n8n-mcp__search_templates"]);
}

#[test]
fn a_preamble_that_many_tools_share_is_not_what_is_kept_of_a_description() {
    let preamble = "This tool belongs to the Acme suite, which has many tools for many purposes. ".repeat(3);
    let tool = |name: &str| json!({"name": name, "description": format!("{preamble}Use: It can {name}.")}).to_string();
    let definitions = ["add", "cut", "mix"].map(tool);
    let server = Server::of_definitions("a", None, &definitions.each_ref().map(String::as_str));
    let toolbox = toolbox_of(&Catalogue { servers: vec![server] });
    assert_eq!(toolbox.definition(Listed { position: 1, is_spare: false }).description, "It can cut.");
}

#[test]
fn any_first_message_stays_within_the_budget_and_any_later_one_only_appends() {
    let toolbox = toolbox_of(&recorded(SEVEN));
    let words = "((file|issue|browser|delete|and|search|'a b'|/x.txt|語|<a>|</a>|```|[.,\"“\n])[ \n]?){0,30}";
    proptest!(ProptestConfig { cases: 64, ..seeded() }, |(first in words, later in words, budget in 0usize..1_500)| {
        let mut shortlist = begun(&toolbox, budget, &user_words(&first));
        let chosen = shortlist.chosen().to_vec();
        let tokens: usize = chosen.iter().map(|listed| toolbox.definition(*listed).tokens).sum();
        prop_assert!(tokens <= budget || chosen.len() == 1);
        shortlist.follow(&rankings(&toolbox, &user_words(&later)));
        prop_assert!(shortlist.chosen().starts_with(&chosen));
    });
}
