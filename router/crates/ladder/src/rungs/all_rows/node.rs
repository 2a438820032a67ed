//! A JSON value as a tree that can be rearranged. JSON text inside a string is read too, and numbers stay as typed.

use tool_guardian_core::json::{self, Json};

use crate::conversion::records;
use crate::structure::Structure;

/// With more values than this, far too few of them would fit in any room.
const MOST_VALUES: usize = 150_000;
/// Each level is read anew, so bounding the depth bounds the time.
const DEEPEST: usize = 40;
/// Shorter JSON text gains nothing from being read.
const SHORTEST_INNER_JSON: usize = 40;

#[derive(Clone, PartialEq)]
pub(super) enum Node {
    Text(String),
    /// A number, a constant, or an empty array or object, as JSON.
    Literal(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

pub(super) struct Parsed {
    pub(super) root: Node,
    /// The keys whose values are strings with JSON in them.
    pub(super) keys_with_json_text: Vec<String>,
}

struct Reader {
    values_left: usize,
    keys_with_json_text: Vec<String>,
}

/// Returns `None` if the data has too many values.
pub(super) fn parse(structure: &Structure) -> Option<Parsed> {
    let mut reader = Reader { values_left: MOST_VALUES, keys_with_json_text: Vec::new() };
    let root = match structure {
        Structure::Json { value, .. } => reader.node("", *value, 0)?,
        Structure::Stream { values, .. } => {
            Node::List(values.iter().map(|value| reader.node("", *value, 1)).collect::<Option<_>>()?)
        }
        Structure::Delimited(table) => {
            if table.byte_len() > 20 * MOST_VALUES {
                return None;
            }
            let mut rows = Vec::new();
            table.for_each_row(|_, record| {
                let names = table.header.iter().cloned().chain((1..).map(|number| format!("extra field {number}")));
                rows.push(Node::Map(names.zip(record.iter().map(Node::of_field)).collect()));
            });
            Node::List(rows)
        }
    };
    Some(Parsed { root, keys_with_json_text: reader.keys_with_json_text })
}

impl Reader {
    fn node(&mut self, key: &str, value: Json, depth: usize) -> Option<Node> {
        self.values_left = self.values_left.checked_sub(1)?;
        if let Some(text) = value.string() {
            let may_be_json = text.len() >= SHORTEST_INNER_JSON && text.starts_with(['{', '[']) && depth < DEEPEST;
            let Some(inner) = may_be_json.then(|| Json::parse(&text)).flatten() else {
                return Some(Node::Text(text.into_owned()));
            };
            if !self.keys_with_json_text.iter().any(|known| known == key) && self.keys_with_json_text.len() < 5 {
                self.keys_with_json_text.push(key.to_owned());
            }
            return self.node(key, inner, depth + 1);
        }
        if depth < DEEPEST && value.entries().next().is_some() {
            let members =
                value.entries().map(|(key, member)| Some((key.to_string(), self.node(&key, member, depth + 1)?)));
            return members.collect::<Option<_>>().map(Node::Map);
        }
        let items = value.items().filter(|_| depth < DEEPEST).into_iter().flatten();
        let items: Vec<_> = items.map(|item| self.node(key, item, depth + 1)).collect::<Option<_>>()?;
        Some(if items.is_empty() { Node::Literal(value.compact().into_string()) } else { Node::List(items) })
    }
}

impl Node {
    fn of_field(field: &str) -> Self {
        if records::value_of(field).as_json().is_number() {
            Self::Literal(field.into())
        } else {
            Self::Text(field.into())
        }
    }

    pub(super) fn is_scalar(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Literal(_))
    }

    pub(super) fn members(&self) -> &[(String, Self)] {
        if let Self::Map(members) = self { members } else { &[] }
    }

    pub(super) fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub(super) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        self.members().iter().find(|(name, _)| name == key).map(|(_, member)| member)
    }

    /// Returns about how long its JSON is.
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Text(text) | Self::Literal(text) => text.len() + 2,
            Self::List(items) => items.iter().map(Self::bytes).sum(),
            Self::Map(members) => members.iter().map(|(key, member)| key.len() + 3 + member.bytes()).sum(),
        }
    }

    pub(super) fn to_json(&self) -> String {
        let joined = |parts: Vec<String>| parts.join(",");
        match self {
            Self::Text(text) => json::quote(text).into_string(),
            Self::Literal(literal) => literal.clone(),
            Self::List(items) => format!("[{}]", joined(items.iter().map(Self::to_json).collect())),
            Self::Map(members) => {
                let member = |(key, value): &(String, Self)| format!("{}:{}", json::quote(key), value.to_json());
                format!("{{{}}}", joined(members.iter().map(member).collect()))
            }
        }
    }
}
