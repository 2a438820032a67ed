//! Names what is behind the router within a budget: the servers, then their descriptions, then tool names in turns.

use crate::catalogue::{Catalogue, Server};
use crate::config::Settings;
use crate::{json, text, tokens};

const HEADING: &str = " Servers:";
const CONTINUED: &str = " More servers:";
/// Kept free on each page for a heading and a count of the servers that found no room.
const PAGE_MARGIN_CHARS: usize = 48;

#[derive(Clone, Copy)]
pub(super) struct Room {
    pub(super) tokens: usize,
    pub(super) pages: usize,
    pub(super) page_chars: usize,
}

/// The text for each description that is needed. Servers are named even when that alone passes the budget.
pub(super) fn pages(catalogue: &Catalogue, settings: &Settings, room: Room) -> Vec<String> {
    let servers = &catalogue.servers;
    let fit = |words: usize, share: usize| {
        let lines: Vec<_> = servers.iter().map(|server| line(server, words, share, room)).collect();
        let (pages, is_whole) = paginate(&lines, room);
        (is_whole && pages.iter().map(|page| price(page)).sum::<usize>() <= room.tokens * 100).then_some(pages)
    };
    let mut word_limits =
        [150, settings.description_words, 6, 3, 0].into_iter().skip(usize::from(!settings.names_tools));
    let Some((words, mut best)) = word_limits.find_map(|words| Some((words, fit(words, 0)?))) else {
        return paginate(&servers.iter().map(|server| line(server, 0, 0, room)).collect::<Vec<_>>(), room).0;
    };
    if !settings.names_tools {
        return best;
    }
    // Every server may spend the same on names. One that needs less leaves the rest to the others.
    if let Some(whole) = fit(words, usize::MAX) {
        return whole;
    }
    let (mut fits, mut too_much) = (0, room.tokens.min(room.page_chars) + 1);
    while too_much - fits > 1 {
        let share = fits.midpoint(too_much);
        match fit(words, share) {
            Some(pages) => (fits, best) = (share, pages),
            None => too_much = share,
        }
    }
    best
}

/// `github (issues and PRs): create_issue get_issue +24 more`, with names for at most `share` tokens.
fn line(server: &Server, words: usize, share: usize, room: Room) -> String {
    let mut line = format!("\n{}", text::clip(&server.name, 100));
    if let Some(description) = server.description.as_ref().filter(|_| words > 0) {
        line += &format!(" ({})", text::clip(&text::first_words(description, words), 1_000));
    }
    let mut chars = line.chars().count() + ": +100000 more".len();
    let (mut named, mut spent) = (0, 0);
    for name in server.tool_names() {
        let piece = format!(" {name}");
        (spent, chars) = (spent + price(&piece), chars + piece.chars().count());
        if spent > share.saturating_mul(100) || chars > room.page_chars - PAGE_MARGIN_CHARS {
            break;
        }
        line.extend([if named == 0 { ":" } else { "" }, &piece]);
        named += 1;
    }
    match server.tools().len() - named {
        unnamed if unnamed > 0 && named > 0 => format!("{line} +{unnamed} more"),
        _ => line,
    }
}

/// With whether every line found a page.
fn paginate(lines: &[String], room: Room) -> (Vec<String>, bool) {
    let (mut pages, mut page, mut chars) = (Vec::new(), HEADING.to_owned(), 0);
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

/// In hundredths of a token, as the text stands inside a JSON string.
fn price(text: &str) -> usize {
    let quoted = json::quote(text);
    tokens::estimate_hundredths(&quoted[1..quoted.len() - 1])
}
