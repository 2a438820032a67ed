//! The place of a value inside JSON, and the way back from values with their places to JSON text.

use tool_guardian_core::{json, text};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Key(String),
    Index(usize),
    /// Every item of a list.
    Each,
}

pub(super) type Path = Vec<Step>;
/// JSON text with its place.
pub(super) type Placed<'a> = (&'a [Step], String);

pub(super) fn with(path: &[Step], step: Step) -> Path {
    path.iter().cloned().chain([step]).collect()
}

pub(super) fn keys(path: &[Step]) -> impl DoubleEndedIterator<Item = &str> {
    path.iter().filter_map(|step| if let Step::Key(key) = step { Some(key.as_str()) } else { None })
}

/// Returns the path as jq writes it, such as `.data.orders[0]`.
pub(super) fn for_jq(path: &[Step]) -> String {
    let written = join(path, |key| {
        let is_identifier = key.starts_with(|first: char| !first.is_ascii_digit())
            && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if is_identifier { key.to_owned() } else { json::quote(key).into_string() }
    });
    if written.starts_with('[') { format!(".{written}") } else { written }
}

/// Returns the path as the name of a column, such as `items[].name`.
pub(super) fn name(path: &[Step]) -> String {
    let written = join(path, |key| {
        if key.is_empty() || key.contains(|c: char| c == '|' || c == '.' || c.is_control()) {
            json::quote(key).into_string()
        } else {
            key.to_owned()
        }
    });
    let name = written.strip_prefix('.').unwrap_or(&written);
    if name.is_empty() { "value".to_owned() } else { text::clip(name, 200).into_owned() }
}

fn join(path: &[Step], write_key: fn(&str) -> String) -> String {
    let write = |step: &Step| match step {
        Step::Key(key) => format!(".{}", write_key(key)),
        Step::Index(index) => format!("[{index}]"),
        Step::Each => "[]".to_owned(),
    };
    path.iter().map(write).collect()
}

/// Writes values as nested JSON, so that what their paths share stands once. Each value is already JSON text.
pub(super) fn nested(values: &[Placed]) -> String {
    let mut groups: Vec<(&Step, Vec<Placed>)> = Vec::new();
    let mut parts = Vec::new();
    for (path, value) in values {
        let Some((first, rest)) = path.split_first() else {
            parts.push(value.clone());
            continue;
        };
        match groups.iter_mut().rev().find(|(step, _)| *step == first) {
            Some((_, group)) => group.push((rest, value.clone())),
            None => groups.push((first, vec![(rest, value.clone())])),
        }
    }
    let (mut members, mut items) = (Vec::new(), Vec::new());
    for (step, group) in &groups {
        match step {
            Step::Key(key) => members.push(format!("{}:{}", json::quote(key), nested(group))),
            Step::Index(_) | Step::Each => items.push(nested(group)),
        }
    }
    parts.extend((!members.is_empty()).then(|| format!("{{{}}}", members.join(","))));
    parts.extend((!items.is_empty()).then(|| format!("[{}]", items.join(","))));
    // A key may hold an object in some rows and null in others.
    parts.join(" or ")
}
