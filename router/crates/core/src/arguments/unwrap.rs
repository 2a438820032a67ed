//! Finds a tool's arguments in a call that does not have the documented form.
//!
//! A *wrapper* is an extra object around the arguments, as in `{"args": {"args": {…}}}`. A *flattened* call has the
//! arguments beside the tool's name, as in `{"tool": "read", "path": "a"}`.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use super::{Unreadable, edit, lenient};
use crate::catalogue::Tool;
use crate::json::{Json, JsonBuf, Object};
use crate::limits;
use crate::schema::{DeclaredKeys, View};

pub(super) const SERVER_KEYS: [&str; 3] = ["server", "server_name", "serverName"];
pub(super) const TOOL_KEYS: [&str; 5] = ["tool", "tool_name", "toolName", "tool_ref", "name"];
pub(super) const ARGS_KEYS: [&str; 5] = ["args", "arguments", "parameters", "params", "input"];
/// The router's own tools use these two. The other keys for arguments are as likely to be a tool's own.
const DOCUMENTED_ARGS_KEYS: [&str; 2] = ["args", "arguments"];
/// Clients add these to any call. They are not the tool's.
pub const CLIENT_KEYS: [&str; 2] = ["wait_for_previous", "_meta"];
/// Under these keys, models and clients tell the user why a call is made.
pub const REMARK_KEYS: [&str; 10] = [
    "comment",
    "description",
    "explanation",
    "intent",
    "purpose",
    "reason",
    "reasoning",
    "task_progress",
    "thought",
    "why",
];
pub(super) const MOST_WRAPPERS: usize = 3;
/// Nesting dotted keys copies the arguments once for each part of each key. This bounds the bytes that are copied.
const MOST_BYTES_FOR_DOTTED_KEYS: usize = 8 * 1024 * 1024;

/// This holds the names of the server and the tool as the model wrote them.
pub(super) struct Spelling<'a> {
    pub(super) server: Option<&'a str>,
    pub(super) tool: Option<&'a str>,
    /// This is the member that was taken for the server's name, if it may be an argument instead.
    pub(super) server_key: Option<(&'static str, Json<'a>)>,
    /// The call has the shape of the mode `compact`, where the arguments stand under `arguments`.
    pub(super) is_compact: bool,
}

/// Returns the tool's arguments. `other_members` is the call without the names of its server and tool.
pub(super) fn arguments<'a>(
    mut other_members: Object<'a>,
    spelling: &Spelling<'a>,
    tool: &Tool,
) -> Result<JsonBuf, Unreadable> {
    let schema = tool.declared_keys();
    let mut arguments = take_arguments(&mut other_members, spelling, schema)?;
    if let Some((key, name)) = spelling.server_key
        && arguments.as_json() == Json::EMPTY_OBJECT
        && schema.has(key)
    {
        other_members.set(key, name);
    }
    // Unwrapping reads each level again, so the limit comes first, with room for the wrappers.
    if arguments.as_json().is_deeper_than(limits::ARGUMENT_DEPTH + MOST_WRAPPERS) {
        return Err(Unreadable::TooDeep);
    }
    for _ in 0..MOST_WRAPPERS {
        match without_wrapper(arguments.as_json(), spelling, schema, tool)? {
            Some(inner) => arguments = inner,
            None => break,
        }
    }
    let arguments = with_other_members(arguments, &other_members, spelling, tool)?;
    within_depth(with_dotted_keys_nested(arguments, tool)?)
}

pub(super) fn within_depth(arguments: JsonBuf) -> Result<JsonBuf, Unreadable> {
    if arguments.as_json().is_deeper_than(limits::ARGUMENT_DEPTH) { Err(Unreadable::TooDeep) } else { Ok(arguments) }
}

/// Removes the member that holds the arguments and returns them, or an empty object if there is no such member.
fn take_arguments(
    other_members: &mut Object,
    spelling: &Spelling,
    schema: &DeclaredKeys,
) -> Result<JsonBuf, Unreadable> {
    for key in ARGS_KEYS {
        let Some(value) = other_members.get(key) else { continue };
        if schema.has(key) && is_flattened_argument((key, value), other_members, spelling, schema) {
            continue;
        }
        let parsed = lenient::parse_object(value);
        if parsed.is_err() && !DOCUMENTED_ARGS_KEYS.contains(&key) && !opens_like_object(value) {
            continue;
        }
        if other_members.iter().any(|(other, earlier)| other == key && earlier != value) {
            return Err(Unreadable::conflict(key));
        }
        other_members.remove(key);
        let arguments = parsed?;
        // `args: {}` beside `arguments: {…}` must not hide the latter.
        if arguments.as_json() != Json::EMPTY_OBJECT {
            let is_rival = |other: &&str| {
                other_members
                    .get(other)
                    .is_some_and(|value| are_other_arguments(other, value, arguments.as_json(), schema))
            };
            return match ARGS_KEYS.into_iter().find(is_rival) {
                Some(other) => Err(Unreadable::conflict(other)),
                None => Ok(arguments),
            };
        }
    }
    Ok(JsonBuf::empty_object())
}

/// Text that opens like an object and does not parse is a cut-off one.
fn opens_like_object(value: Json) -> bool {
    value.string().is_some_and(|text| text.trim_start().starts_with('{'))
}

/// Returns whether a member is one of the tool's arguments, and not the object that holds them all. Its key could be
/// either, as `args` is for a tool that runs a command.
fn is_flattened_argument(
    (key, value): (&str, Json),
    call: &Object,
    spelling: &Spelling,
    schema: &DeclaredKeys,
) -> bool {
    match key {
        _ if value.is_array() => true,
        "args" => false,
        "arguments" => {
            let Ok(inner) = lenient::parse_object(value) else {
                return !(spelling.is_compact && opens_like_object(value));
            };
            let holds_arguments = inner.as_json().entries().any(|(key, _)| schema.has(&key));
            let stands_alone = !call.keys().any(|other| other != key && schema.has(other));
            // In `compact` this is the documented place for all arguments, so one sign of that is enough.
            let holds_all =
                if spelling.is_compact { holds_arguments || stands_alone } else { holds_arguments && stands_alone };
            !holds_all
        }
        _ => true,
    }
}

/// Returns whether a member holds arguments too, and not the same ones. The call must not run without them.
fn are_other_arguments(key: &str, value: Json, arguments: Json, schema: &DeclaredKeys) -> bool {
    let is_documented = DOCUMENTED_ARGS_KEYS.contains(&key);
    !schema.has(key)
        && lenient::parse_object(value).map_or(is_documented, |other| {
            other.as_json().entries().any(|(inner, _)| is_documented || schema.has_in_any_style(&inner))
                && other.as_json().compact() != arguments.compact()
        })
}

/// Takes off one wrapper, or the repeated names of the server and the tool. Returns `None` if there is neither.
fn without_wrapper(
    arguments: Json,
    spelling: &Spelling,
    schema: &DeclaredKeys,
    tool: &Tool,
) -> Result<Option<JsonBuf>, Unreadable> {
    let repeats_target = |key: &str, value: Json| repeats_a_name(key, value, spelling, tool) && !schema.has(key);
    let mut members = arguments.members();
    let names_tool = members.iter().any(|(key, value)| TOOL_KEYS.contains(&key) && repeats_target(key, value));
    if names_tool {
        members.retain(|key, value| !repeats_target(key, value));
    }
    if members.len() == 1
        && let Some((key, inner)) = members.iter().next()
        && ARGS_KEYS.contains(&key)
        && !schema.has(key)
    {
        let inner = lenient::parse_object(inner);
        // A tool that declares nothing may really take `params` or `input`.
        let fits_tool = |inner: &JsonBuf| inner.as_json().entries().any(|(key, _)| schema.has(&key));
        let is_documented = DOCUMENTED_ARGS_KEYS.contains(&key);
        let is_wrapper = match &inner {
            Ok(inner) => names_tool || is_documented || fits_tool(inner),
            Err(_) => names_tool && (is_documented || members.get(key).is_some_and(opens_like_object)),
        };
        return if is_wrapper { inner.map(Some) } else { Ok(None) };
    }
    // Where the tool would accept the repeated names they stay, because valid arguments go through untouched.
    if names_tool && View::of_root(tool.schema()).is_closed() { Ok(Some(members.to_json())) } else { Ok(None) }
}

/// Returns whether a member of the arguments only names the call's tool or server again.
fn repeats_a_name(key: &str, value: Json, spelling: &Spelling, tool: &Tool) -> bool {
    let is_value = |name: &str| value.string().is_some_and(|given| given == name);
    if TOOL_KEYS.contains(&key) {
        is_value(&tool.name) || spelling.tool.is_some_and(is_value)
    } else {
        SERVER_KEYS.contains(&key) && spelling.server.is_none_or(is_value)
    }
}

/// Adds those of the call's other members that the tool declares, or invites. In a flattened call every other member is
/// an argument, since the call must not run without one that was meant.
fn with_other_members(
    arguments: JsonBuf,
    other_members: &Object,
    spelling: &Spelling,
    tool: &Tool,
) -> Result<JsonBuf, Unreadable> {
    if other_members.is_empty() {
        return Ok(arguments);
    }
    let declared = tool.declared_keys();
    let mut members = arguments.as_json().members();
    let given: HashMap<_, _> = arguments.as_json().entries().collect();
    let root = View::of_root(tool.schema());
    let (is_closed, invites_others) = (root.is_closed(), root.invites_others());
    let is_invited = |key: &str, value: Json| {
        let is_envelope = DOCUMENTED_ARGS_KEYS.contains(&key) || value == arguments.as_json();
        let is_aside = CLIENT_KEYS.contains(&key) || REMARK_KEYS.contains(&key);
        invites_others && !is_envelope && !is_aside && !repeats_a_name(key, value, spelling, tool)
    };
    let is_spare = |key: &str| CLIENT_KEYS.contains(&key) || is_closed && REMARK_KEYS.contains(&key);
    let is_declared = |key: &str| declares_start_of(key, declared) || declared.has_in_any_style(key);
    let count_before = members.len();
    for (key, value) in other_members.iter() {
        let inner = without_args_prefix(key);
        match given.get(inner.unwrap_or(key)) {
            Some(same) if *same == value => {}
            Some(_)
                if inner.is_none() && (REMARK_KEYS.contains(&key) || repeats_a_name(key, value, spelling, tool)) => {}
            Some(_) => return Err(Unreadable::conflict(key)),
            None if inner.is_some()
                || is_declared(key)
                || is_invited(key, value)
                || given.is_empty() && !is_spare(key) =>
            {
                members.push(inner.unwrap_or(key), value);
            }
            None => {}
        }
    }
    Ok(if members.len() == count_before { arguments } else { members.to_json() })
}

/// Returns `path` for `args.path` or `arguments.path`.
fn without_args_prefix(key: &str) -> Option<&str> {
    DOCUMENTED_ARGS_KEYS.iter().find_map(|wrapper| key.strip_prefix(wrapper)?.strip_prefix('.'))
}

/// Returns whether the tool declares the key, or the part of it before the first dot.
fn declares_start_of(key: &str, schema: &DeclaredKeys) -> bool {
    schema.has(key) || key.split_once('.').is_some_and(|(first, _)| schema.has(first))
}

/// Returns the arguments that a dotted key cannot be a part of. Such an argument holds no object, or it is optional in a
/// schema that invites other keys, so the key may be meant as it is.
fn arguments_without_parts(tool: &Tool) -> HashSet<&str> {
    let root = View::of_root(tool.schema());
    let invites_others = root.invites_others();
    let required: HashSet<_> = root.required().collect();
    let is_scalar = |types: &[&str]| !types.is_empty() && !types.iter().any(|name| ["object", "array"].contains(name));
    root.properties()
        .into_iter()
        .filter(|(name, view)| is_scalar(&view.types()) || invites_others && !required.contains(name))
        .map(|(name, _)| name)
        .collect()
}

/// Turns `{"params.limit": 1}` into `{"params": {"limit": 1}}` for a tool that declares `params`.
fn with_dotted_keys_nested(arguments: JsonBuf, tool: &Tool) -> Result<JsonBuf, Unreadable> {
    let schema = tool.declared_keys();
    let without_parts = LazyCell::new(|| arguments_without_parts(tool));
    let has_parts = |name: &str| schema.has(name) && !without_parts.contains(name);
    let is_dotted = |key: &str| !schema.has(key) && key.split_once('.').is_some_and(|(first, _)| has_parts(first));
    let (dotted, plain): (Vec<_>, Vec<_>) = arguments.as_json().entries().partition(|(key, _)| is_dotted(key));
    let parts: usize = dotted.iter().map(|(key, _)| key.split('.').count()).sum();
    if dotted.is_empty() || parts.saturating_mul(arguments.byte_len()) > MOST_BYTES_FOR_DOTTED_KEYS {
        return Ok(arguments);
    }
    let mut nested = Object::from_iter(plain).to_json();
    for (key, value) in dotted {
        let path: Vec<_> = key.split('.').collect();
        if path.len() > limits::ARGUMENT_DEPTH {
            return Err(Unreadable::TooDeep);
        }
        nested = edit::insert(nested.as_json(), &path, value).ok_or_else(|| Unreadable::conflict(&key))?;
    }
    Ok(nested)
}

/// Returns the object that stands under `args` or a key like it, also if it was written as a string.
pub(super) fn wrapped_arguments(call: &Object) -> Option<JsonBuf> {
    ARGS_KEYS.iter().find_map(|key| lenient::parse_object(call.get(key)?).ok())
}
