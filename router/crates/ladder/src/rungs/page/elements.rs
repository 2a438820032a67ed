//! Shows a web page by its elements: all of them if they fit, and else a map of the page with its start.

use std::collections::BTreeMap;

use tool_guardian_core::text;

use super::{lines_of, outline, passages, preview_size};
use crate::focus::Focus;

const TITLE: &str = "The page without its markup. Numbers are lines of the original.";
/// This much is kept for the titles of the parts and for the last line.
const TITLES_CHARS: usize = 300;
const MOST_MATCHES: usize = 8;

/// One thing that a reader of the page would see.
pub(super) struct Element {
    pub(super) line: usize,
    pub(super) text: String,
    pub(super) role: Role,
    /// The line at which the menu, sidebar or footer starts that it is in.
    pub(super) menu: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Heading(usize),
    /// A field or a button.
    Control,
    Link,
    Other,
}

pub(super) fn preview(mut elements: Vec<Element>, focus: &Focus, room: usize) -> String {
    mark_runs_of_links(&mut elements);
    let elements = &elements[..];
    let chars = |elements: &[&Element]| elements.iter().map(|element| element.text.chars().count() + 1).sum::<usize>();
    let all: Vec<_> = elements.iter().collect();
    if let (listed, None) = in_order(&all, room.saturating_sub(TITLES_CHARS)) {
        return format!("{TITLE}{listed}");
    }
    let mut content: Vec<_> = elements.iter().filter(|element| element.menu.is_none()).collect();
    if chars(&content) * 50 < chars(&all) {
        content = all;
    }
    let size = preview_size(chars(&content), room).saturating_sub(TITLES_CHARS);
    let menus = menus(elements, size / 12);
    let matches = matches(elements, focus, size / 3);
    let left = size.saturating_sub(menus.chars().count());
    if let (listed, None) = in_order(&content, left.saturating_sub(matches.chars().count())) {
        return lines_of([format!("{TITLE}{listed}"), menus, matches]);
    }
    let heading = |element: &&Element| match element.role {
        Role::Heading(depth) => Some(outline::Entry { depth, line: element.line, text: element.text.clone() }),
        _ => None,
    };
    let others = lines_of([controls(elements, size / 10), menus, matches]);
    let for_outline = size.saturating_sub(others.chars().count()) * 3 / 4;
    let map = lines_of([outline::write(content.iter().filter_map(heading).collect(), focus, for_outline), others]);
    let (start, next) = in_order(&content, size.saturating_sub(map.chars().count()));
    let rest = next.map(|line| format!("[… more, from line {line}]")).unwrap_or_default();
    lines_of([TITLE.to_owned(), map, format!("The start:{start}"), rest])
}

/// A long list of links and nothing else is a menu, even if the page does not say so.
fn mark_runs_of_links(elements: &mut [Element]) {
    const FEWEST_MENU_LINKS: usize = 25;
    let runs = elements.chunk_by_mut(|a, b| a.role == Role::Link && b.role == Role::Link);
    for run in runs.filter(|run| run.len() >= FEWEST_MENU_LINKS) {
        let line = run[0].line;
        for element in run {
            element.menu.get_or_insert(line);
        }
    }
}

/// Lists elements while they fit, and returns the line of the first that did not.
fn in_order(elements: &[&Element], room: usize) -> (String, Option<usize>) {
    let mut listed = String::new();
    let mut chars = 0;
    for Element { line, text, role, .. } in elements {
        let entry = if matches!(role, Role::Heading(_)) { format!("\n{line}: {text}") } else { format!("\n{text}") };
        let left = room - chars;
        chars += entry.chars().count();
        if chars > room {
            // One long paragraph must not leave the room empty.
            return (if left > 200 { listed + &text::clip(&entry, left) } else { listed }, Some(*line));
        }
        listed += &entry;
    }
    (listed, None)
}

fn menus(elements: &[Element], room: usize) -> String {
    let mut counts = BTreeMap::<usize, usize>::new();
    for start in elements.iter().filter_map(|element| element.menu) {
        *counts.entry(start).or_default() += 1;
    }
    let entries = counts.iter().map(|(line, count)| format!("{} from line {line}", text::counted(*count, "item")));
    titled("Menus, left out: ", &text::list_within(entries, room))
}

/// Each different field or button is listed once. A search field is often in a menu.
fn controls(elements: &[Element], room: usize) -> String {
    let mut seen = rustc_hash::FxHashSet::default();
    let controls = elements.iter().filter(|element| element.role == Role::Control);
    let mut controls: Vec<_> = controls.filter(|control| seen.insert(control.text.split(" [").next())).collect();
    controls.sort_by_key(|control| (control.text.contains("button"), control.menu.is_some()));
    titled("Controls: ", &text::list_within(controls.iter().map(|control| text::clip(&control.text, 80)), room))
}

/// Lists the elements that the arguments mention. The best few of the content get what follows them too.
fn matches(elements: &[Element], focus: &Focus, room: usize) -> String {
    // The anchor in an address is often a heading without its punctuation.
    let searched = |element: &Element| match element.role {
        Role::Heading(_) => {
            format!("{} {}", element.text, element.text.replace(|c: char| !c.is_alphanumeric() && c != ' ', ""))
        }
        _ => element.text.clone(),
    };
    let mut best = focus.matching(elements.iter().map(searched));
    best.truncate(4 * MOST_MATCHES);
    best.sort_by_key(|at| (elements[*at].menu.is_some(), !matches!(elements[*at].role, Role::Heading(_))));
    best.truncate(MOST_MATCHES);
    let following = best.iter().take(2).filter(|at| elements[**at].menu.is_none()).flat_map(|at| at + 1..at + 8);
    let mut shown = BTreeMap::new();
    let mut chars = 0;
    for position in best.iter().copied().chain(following).filter(|position| *position < elements.len()) {
        let Element { line, text, .. } = &elements[position];
        let entry = format!("\n{line}: {}", passages::around_match(text, focus));
        if chars + entry.chars().count() <= room && !shown.contains_key(&position) {
            chars += entry.chars().count();
            shown.insert(position, entry);
        }
    }
    titled("These match the call's arguments:", &shown.into_values().collect::<String>())
}

fn titled(title: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { [title, body].concat() }
}
