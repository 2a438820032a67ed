//! Reads the text of an HTML page: one element for each paragraph, heading, list item or row of a table.
//!
//! A preview needs no tree, so this goes from tag to tag, and copes with a page that was cut off.

use tool_guardian_core::text;

use super::elements::{Element, Role};
use crate::lines;

const HIDDEN_TAGS: [&str; 5] = ["script", "style", "svg", "template", "noscript"];
const MENU_TAGS: [&str; 4] = ["nav", "aside", "footer", "select"];
#[rustfmt::skip]
const BLOCK_TAGS: [&str; 17] = [
    "article", "blockquote", "br", "dd", "div", "dt", "form", "header", "li", "main", "option", "p", "pre", "section",
    "table", "title", "tr",
];
const ENTITIES: [(&str, &str); 11] = [
    ("&nbsp;", " "),
    ("&middot;", "·"),
    ("&mdash;", "—"),
    ("&ndash;", "–"),
    ("&rsquo;", "’"),
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&quot;", "\""),
    ("&#39;", "'"),
    ("&#x27;", "'"),
    ("&amp;", "&"),
];

/// Returns `None` if the text is no HTML page, or has next to no words, as when a script draws all of it.
pub(super) fn elements(whole: &str) -> Option<Vec<Element>> {
    let opening = text::prefix(whole.trim_start(), 600).to_ascii_lowercase();
    if !opening.lines().any(|line| line.starts_with("<!doctype html") || line.starts_with("<html")) {
        return None;
    }
    let lower_case = whole.to_ascii_lowercase();
    let mut lines = lines::of(whole).peekable();
    let mut line_at = |at: usize| {
        while lines.next_if(|line| line.end() <= at).is_some() {}
        lines.peek().map_or(1, |line| line.number)
    };
    let mut elements = Vec::new();
    let mut current = Element { line: 1, text: String::new(), role: Role::Other, menu: None };
    let mut menus = Vec::new();
    let mut is_in_link = false;
    let mut at = 0;
    while at < whole.len() {
        let tag_start = whole[at..].find('<').map_or(whole.len(), |offset| at + offset);
        if current.text.is_empty() {
            at = tag_start - whole[at..tag_start].trim_start().len();
            current.line = line_at(at);
        }
        current.text += &whole[at..tag_start];
        if current.role == Role::Link && !is_in_link && whole[at..tag_start].contains(char::is_alphanumeric) {
            current.role = Role::Other;
        }
        let tag = Tag::of(&lower_case[tag_start..]);
        at = tag_start + tag.length;
        is_in_link = if tag.name == "a" { !tag.is_closing } else { is_in_link };
        let level =
            tag.name.strip_prefix('h').and_then(|level| level.parse::<usize>().ok()).filter(|level| *level <= 6);
        let is_menu = MENU_TAGS.contains(&tag.name);
        let is_break_in_heading = matches!(current.role, Role::Heading(_)) && level.is_none();
        if level.is_some() || is_menu || (BLOCK_TAGS.contains(&tag.name) && !is_break_in_heading) || at == whole.len() {
            if is_menu && tag.is_closing {
                menus.pop();
            } else if is_menu {
                menus.push(line_at(tag_start));
            }
            // An element counts as a link until it has words outside one.
            let role = level.filter(|_| !tag.is_closing).map_or(Role::Link, Role::Heading);
            let next = Element { line: current.line, text: String::new(), role, menu: menus.first().copied() };
            elements.extend(finished(std::mem::replace(&mut current, next)));
        } else if !tag.is_closing && ["td", "th"].contains(&tag.name) && !current.text.is_empty() {
            current.text += " | ";
        } else if tag.length == 1 {
            current.text.push('<');
        }
    }
    (elements.iter().map(|element| element.text.len()).sum::<usize>() >= 200).then_some(elements)
}

fn finished(element: Element) -> Option<Element> {
    let decoded = ENTITIES.iter().fold(element.text, |text, (entity, character)| text.replace(entity, character));
    let words = text::one_line(&decoded);
    let marks = if let Role::Heading(depth) = element.role { "#".repeat(depth) + " " } else { String::new() };
    words.contains(char::is_alphanumeric).then(|| Element { text: marks + &words, ..element })
}

struct Tag<'a> {
    name: &'a str,
    is_closing: bool,
    /// The length of a comment or of a hidden element includes its content. That of a `<` which starts no tag is 1.
    length: usize,
}

impl<'a> Tag<'a> {
    /// `source` is in lower case, and is empty or starts with `<`.
    fn of(source: &'a str) -> Self {
        let inside = source.get(1..).unwrap_or_default();
        let is_closing = inside.starts_with('/');
        let rest = inside.trim_start_matches('/');
        let name = &rest[..rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len())];
        let end_of = |end: &str, from: usize| source[from..].find(end).map_or(source.len(), |at| from + at + end.len());
        let length = if inside.starts_with("!--") {
            end_of("-->", 0)
        } else if !inside.starts_with(|first: char| first.is_ascii_alphabetic() || "/!?".contains(first)) {
            source.len().min(1)
        } else if HIDDEN_TAGS.contains(&name) && !is_closing && !source[..end_of(">", 0)].ends_with("/>") {
            end_of(">", end_of(&format!("</{name}"), 0))
        } else {
            end_of(">", 0)
        };
        Self { name, is_closing, length }
    }
}
