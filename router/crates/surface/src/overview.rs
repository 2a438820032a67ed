//! The overview, which tells the model what is behind the router. It is spread over the descriptions of the router's
//! tools, one page in each. The budget goes first to the servers' names, then their descriptions, then their tools.

use tool_guardian_core::catalogue::{Catalogue, Server};
use tool_guardian_core::{json, text, tokens};
use tool_guardian_engine::config::Settings;

const HEADING: &str = " Servers:";
const CONTINUED: &str = " More servers:";
/// This is kept free on each page for a heading and a count of the servers that found no room.
const PAGE_MARGIN_CHARS: usize = 48;
/// A description is shown up to this length if the budget has room for tool names at all.
const WHOLE_DESCRIPTION_WORDS: usize = 150;

#[derive(Clone, Copy)]
pub(crate) struct Room {
    pub(crate) tokens: usize,
    pub(crate) pages: usize,
    pub(crate) page_chars: usize,
}

/// How much is said of each server.
#[derive(Clone, Copy)]
struct Detail {
    description_words: usize,
    tokens_for_tool_names: usize,
}

/// Returns the pages that are needed. The servers are named even when that alone passes the budget.
pub(crate) fn pages(catalogue: &Catalogue, settings: &Settings, room: Room) -> Vec<String> {
    let lay_out = |detail: Detail| {
        let lines: Vec<_> = catalogue.servers.iter().map(|server| line(server, detail, room)).collect();
        paginate(&lines, room)
    };
    let fits = |detail: Detail| {
        let (pages, has_every_server) = lay_out(detail);
        has_every_server && pages.iter().map(|page| hundredths_of_tokens(page)).sum::<usize>() <= room.tokens * 100
    };

    let mut word_limits = vec![settings.description_words, 6, 3, 0];
    if settings.names_tools {
        word_limits.insert(0, WHOLE_DESCRIPTION_WORDS);
    }
    let without_tools = |description_words| Detail { description_words, tokens_for_tool_names: 0 };
    let Some(mut detail) = word_limits.into_iter().map(without_tools).find(|detail| fits(*detail)) else {
        return lay_out(without_tools(0)).0;
    };
    if settings.names_tools {
        // Every server may spend the same on names, and one that needs less leaves the rest to the others.
        let share_fits = |tokens_for_tool_names| fits(Detail { tokens_for_tool_names, ..detail });
        detail.tokens_for_tool_names = if share_fits(usize::MAX) {
            usize::MAX
        } else {
            largest_up_to(room.tokens.min(room.page_chars), share_fits)
        };
    }
    lay_out(detail).0
}

/// Finds the largest number that `fits` by bisection. Zero is known to fit.
fn largest_up_to(most: usize, fits: impl Fn(usize) -> bool) -> usize {
    let mut fitting = 0;
    let mut too_large = most + 1;
    while too_large - fitting > 1 {
        let middle = fitting.midpoint(too_large);
        if fits(middle) { fitting = middle } else { too_large = middle }
    }
    fitting
}

/// Returns a line such as `github (issues and PRs): create_issue get_issue +24 more`.
fn line(server: &Server, detail: Detail, room: Room) -> String {
    let mut line = format!("\n{}", text::clip(&server.name, 100));
    if let Some(description) = server.description.as_ref().filter(|_| detail.description_words > 0) {
        line += &format!(" ({})", text::clip(&text::first_words(description, detail.description_words), 1_000));
    }
    let mut chars = line.chars().count() + ": +100000 more".len();
    let mut named = 0;
    let mut spent = 0;
    for name in server.tool_names() {
        let piece = format!(" {name}");
        spent += hundredths_of_tokens(&piece);
        chars += piece.chars().count();
        if spent > detail.tokens_for_tool_names.saturating_mul(100) || chars > room.page_chars - PAGE_MARGIN_CHARS {
            break;
        }
        if named == 0 {
            line.push(':');
        }
        line += &piece;
        named += 1;
    }
    let unnamed = server.tools().len() - named;
    if unnamed > 0 && named > 0 { format!("{line} +{unnamed} more") } else { line }
}

/// Returns the pages, and whether every line found one.
fn paginate(lines: &[String], room: Room) -> (Vec<String>, bool) {
    let mut pages = Vec::new();
    let mut page = HEADING.to_owned();
    let mut chars = 0;
    for (placed, line) in lines.iter().enumerate() {
        let length = line.chars().count();
        if chars + length > room.page_chars - PAGE_MARGIN_CHARS {
            if pages.len() + 1 == room.pages {
                pages.push(format!("{page}\n+{} more", lines.len() - placed));
                return (pages, false);
            }
            pages.push(std::mem::replace(&mut page, CONTINUED.to_owned()));
            chars = 0;
        }
        page += line;
        chars += length;
    }
    pages.push(page);
    (pages, true)
}

/// Estimates the text as it stands inside a JSON string.
fn hundredths_of_tokens(text: &str) -> usize {
    let quoted = json::quote(text).into_string();
    tokens::estimate_hundredths(&quoted[1..quoted.len() - 1])
}
