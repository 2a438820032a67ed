//! What validation finds wrong with arguments.

use std::rc::Rc;

use serde_json::{Map, Value};

use super::Node;

#[derive(Clone, Default)]
pub(crate) struct Findings<'a> {
    pub(crate) faults: Vec<Fault<'a>>,
    /// A rule could not be applied, so having no faults proves nothing.
    pub(super) is_partial: bool,
}

#[derive(Clone)]
pub(crate) struct Fault<'a> {
    pub(crate) node: &'a Node<'a>,
    pub(crate) kind: FaultKind<'a>,
}

#[derive(Clone)]
pub(crate) enum FaultKind<'a> {
    /// This holds the schema whose `type` the value does not have.
    WrongType(&'a Value),
    NotAChoice(&'a [Value]),
    /// The node is an object that lacks this key.
    Missing(&'a str),
    /// The node is a member. This holds the properties that its object declares.
    UnknownKey(Option<&'a Map<String, Value>>),
    /// The node is a member whose key is this declared one in another case style.
    OtherSpelling(&'a str),
    Pattern(&'a str),
    /// A keyword such as `minimum` or `maxItems` is not kept to.
    Limit {
        keyword: &'a str,
        limit: &'a Value,
    },
    /// No value at all satisfies the schema here.
    Unsatisfiable,
    /// The value fits more than one form of a `oneOf`.
    SeveralForms,
    /// The value fits no form of an `anyOf` or `oneOf`. This holds the faults under each.
    NoForm(Rc<[Vec<Fault<'a>>]>),
    /// The node is a member that holds null, or text that models write for nothing, and its schema refuses that.
    Blank(Rc<Blank<'a>>),
}

pub(crate) struct Blank<'a> {
    pub(crate) schema: &'a Value,
    pub(crate) is_required: bool,
    pub(crate) allows_null: bool,
    pub(crate) faults: Vec<Fault<'a>>,
}

impl FaultKind<'_> {
    /// Returns whether servers often accept what their own schema refuses in this way. They normalise text before a
    /// pattern applies, ignore spare keys, and generate schemas that contradict themselves.
    pub(crate) fn is_for_server_to_judge(&self) -> bool {
        matches!(self, Self::Pattern(_) | Self::UnknownKey(_) | Self::Unsatisfiable | Self::SeveralForms)
    }
}
