//! Gives the start of a text unchanged, and says at which line the rest begins.

use tool_guardian_core::text::{self, thousands};

use crate::lines::{self, Line};

/// This much is kept for the title and for the last line, which says where the page ends.
const TITLE_AND_CLOSING_CHARS: usize = 150;
/// This many lines in a row that are only links make a menu.
const FEWEST_MENU_LINKS: usize = 10;

pub(super) fn exactly(whole: &str, room: usize) -> String {
    format!("The start, exactly:\n{}", page_from(whole, 0, room))
}

/// A web page that was turned into Markdown often starts with its menus. This starts after them.
pub(super) fn without_menus(whole: &str, room: usize) -> String {
    match leading_menus(whole, room) {
        Some(first) => {
            format!("From line {}, after the menus, exactly:\n{}", first.number, page_from(whole, first.start, room))
        }
        None => exactly(whole, room),
    }
}

fn page_from(whole: &str, start: usize, room: usize) -> String {
    let page = first_page(&whole[start..], room.saturating_sub(TITLE_AND_CLOSING_CHARS));
    let end = start + page.len();
    if end == whole.len() {
        return page.to_owned();
    }
    let line_end = if page.ends_with('\n') { "" } else { "\n" };
    let chars_left = thousands(whole[end..].chars().count());
    let next_line = lines::of(whole).find(|line| line.end() > end).map_or(1, |line| line.number);
    let total_lines = thousands(lines::of(whole).count());
    format!("{page}{line_end}[… {chars_left} more chars, from line {next_line} of {total_lines}]")
}

/// Returns the whole lines that fit in `room`. If they would fill no more than half of it, a line is cut instead.
pub(in crate::rungs) fn first_page(whole: &str, room: usize) -> &str {
    let longest = text::prefix(whole, room);
    match longest.rfind('\n') {
        Some(at) if at >= longest.len() / 2 && longest.len() < whole.len() => &whole[..=at],
        _ => longest,
    }
}

/// Returns the first line after the menus. Little else may stand before it. A page that has only links has no menus,
/// because the links are its content.
fn leading_menus(whole: &str, room: usize) -> Option<Line<'_>> {
    let mut after_menus = None;
    let (mut links_in_a_row, mut other_bytes) = (0, 0);
    for line in lines::of(whole).filter(|line| !line.text.trim().is_empty()) {
        if is_only_links(line.text) {
            links_in_a_row += line.text.matches("](").count();
            continue;
        }
        if links_in_a_row >= FEWEST_MENU_LINKS {
            after_menus = Some(line);
        }
        links_in_a_row = 0;
        other_bytes += line.text.len();
        if other_bytes > room / 3 {
            return after_menus;
        }
    }
    None
}

pub(super) fn is_only_links(line: &str) -> bool {
    let outside_links = |piece: &str| {
        let after_link = piece.split_once(')').map_or(piece, |(_, after)| after);
        after_link.split('[').next().unwrap_or_default().chars().filter(|c| c.is_alphabetic()).count()
    };
    !line.starts_with('#') && line.contains("](") && line.split("](").map(outside_links).sum::<usize>() <= 3
}
