//! Reads the page snapshots of Playwright and Chrome DevTools, which list a page's elements one on each line.
//!
//! Wrappers go, and so does text that repeats its parent's name. What a model can act on keeps its reference.

use super::elements::{Element, Role};
use crate::lines;
use crate::text_kind::is_snapshot_line;

const MENU_ROLES: [&str; 5] = ["navigation", "banner", "contentinfo", "complementary", "menubar"];
#[rustfmt::skip]
const CONTROL_ROLES: [&str; 12] = [
    "button", "checkbox", "combobox", "dialog", "listbox", "radio", "searchbox", "slider", "spinbutton", "switch", "tab",
    "textbox",
];
const TEXT_ROLES: [&str; 8] = ["text", "StaticText", "paragraph", "generic", "listitem", "code", "strong", "emphasis"];

/// One line, such as `  - link "Home" [ref=e7] [cursor=pointer]: text`.
struct Node<'a> {
    indent: usize,
    role: &'a str,
    /// The line without its indentation and its dash.
    content: &'a str,
    name: &'a str,
    /// What stands after the colon.
    text: &'a str,
}

/// Returns `None` if the text is no snapshot.
pub(super) fn elements(whole: &str) -> Option<Vec<Element>> {
    let sample: Vec<_> = whole.lines().take(2_000).collect();
    if sample.iter().filter(|line| is_snapshot_line(line)).count() * 5 < sample.len() {
        return None;
    }
    let mut elements: Vec<Element> = Vec::new();
    let mut parents: Vec<(Node, Option<usize>)> = Vec::new();
    let mut is_in_snapshot = false;
    let mut open_paragraph = None;
    for line in lines::of(whole) {
        is_in_snapshot = !line.text.starts_with(['#', '`']) && (is_in_snapshot || is_snapshot_line(line.text));
        let Some(node) = Node::of(line.text).filter(|_| is_in_snapshot) else {
            // What stands around the snapshot, such as the page's address or a message of the console, is kept.
            let text = line.text.trim().to_owned();
            if !text.is_empty() && !text.starts_with("```") {
                elements.push(Element { line: line.number, text, role: Role::Other, menu: None });
            }
            continue;
        };
        parents.retain(|(parent, _)| parent.indent < node.indent);
        let menu =
            parents.last().and_then(|(_, menu)| *menu).or(MENU_ROLES.contains(&node.role).then_some(line.number));
        let said = if node.name.is_empty() { node.text } else { node.name };
        let is_repeat = parents.iter().any(|(parent, _)| !parent.name.is_empty() && parent.name.contains(said));
        let role = node.role();
        let can_be_used = role == Role::Control || node.role == "link" || node.content.contains("[cursor=pointer]");
        let says_something = said.contains(char::is_alphanumeric) && node.role != "/url";
        let is_part_of_link =
            node.role != "link" && parents.iter().any(|(parent, _)| parent.role == "link" && !parent.name.is_empty());
        let is_wanted = (says_something && (!is_repeat || can_be_used) && !(is_repeat && is_part_of_link))
            || role == Role::Control
            || role == Role::Link && node.name.is_empty()
            || matches!(role, Role::Heading(_));
        let is_plain_text = TEXT_ROLES.contains(&node.role) && !can_be_used && role == Role::Other;
        // The pieces of one paragraph, such as its words in code or in bold, go on one line.
        let paragraph =
            parents.last().filter(|(parent, _)| parent.role == "paragraph").map(|(parent, _)| parent.content);
        match elements.last_mut() {
            // A heading may have its words in its children.
            Some(heading) if parents.iter().any(|(parent, _)| parent.role == "heading") => {
                if says_something && !is_repeat {
                    heading.text = [heading.text.trim_end(), said].join(" ");
                }
            }
            _ if !is_wanted => {}
            Some(last) if is_plain_text && paragraph.is_some() && paragraph == open_paragraph => {
                last.text.extend([" ", said])
            }
            _ => {
                let text = if is_plain_text { said.to_owned() } else { node.shown() };
                elements.push(Element { line: line.number, text, role, menu });
                open_paragraph = paragraph;
            }
        }
        parents.push((node, menu));
    }
    Some(elements)
}

impl<'a> Node<'a> {
    fn of(line: &'a str) -> Option<Self> {
        let trimmed = line.trim();
        let content = trimmed.strip_prefix("- ").or(trimmed.starts_with("uid=").then_some(trimmed))?;
        let after_id = if content.starts_with("uid=") { content.split_once(' ')?.1 } else { content };
        let described = after_id.trim_start_matches('\'');
        let (role, rest) = described.split_at(described.find([' ', ':']).unwrap_or(described.len()));
        let (name, rest) = match rest.strip_prefix(" \"") {
            Some(quoted) => quoted.split_at(closing_quote(quoted)),
            None => ("", rest),
        };
        let text = rest.split_once(": ").map_or("", |(_, text)| text);
        Some(Self { indent: line.len() - line.trim_start().len(), role, content, name, text })
    }

    fn role(&self) -> Role {
        if self.role == "heading" {
            let level = self.content.rsplit_once("level=").and_then(|(_, rest)| rest.trim_start_matches('"').get(..1));
            Role::Heading(level.and_then(|level| level.parse().ok()).unwrap_or(2))
        } else if CONTROL_ROLES.contains(&self.role) {
            Role::Control
        } else if self.role == "link" {
            Role::Link
        } else {
            Role::Other
        }
    }

    fn shown(&self) -> String {
        if let Role::Heading(depth) = self.role() {
            return format!("{} {}", "#".repeat(depth), [self.name, self.text].concat().trim_start_matches('§'));
        }
        let content = self.content.split(" url=\"").next().unwrap_or_default();
        content.replace(" [cursor=pointer]", "").trim_end_matches(':').to_owned()
    }
}

fn closing_quote(quoted: &str) -> usize {
    quoted.match_indices('"').map(|(at, _)| at).find(|at| !quoted[..*at].ends_with('\\')).unwrap_or(quoted.len())
}
