//! Says what a single wrong value may have been meant as.

use serde_json::Value;

use super::edit::Change;
use super::{lenient, schema_shape};
use crate::json::{self, Json, JsonBuf};
use crate::schema::{View, keys};
use crate::text;
use crate::validation::{Blank, Node, is_blank, is_whole, type_names};

/// Under these keys, text with a space is a command line and not one word of it.
const COMMAND_KEYS: [&str; 6] = ["args", "arguments", "argv", "cmd", "command", "entrypoint"];
/// Clients add one of these to a tool without arguments, because some providers refuse an empty schema.
const DUMMY_KEYS: [&str; 9] =
    ["", "dummy", "noargs", "noop", "noparams", "placeholder", "randomstring", "reason", "unused"];

pub(super) enum Meaning {
    One(Change),
    Several(Doubt),
    Unknown,
}

/// The ways in which a value can have more than one reading.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Doubt {
    RowOrColumn,
    OneItemOrSeveral,
    ValueOrNothing,
    SeveralChoices,
    CaseCounts,
    SeveralForms,
}

pub(super) fn for_types(node: &Node, types: &Value) -> Meaning {
    let mut meanings = type_names(types).map(|name| as_type(node, name)).filter(|one| !matches!(one, Meaning::Unknown));
    let first = meanings.next().unwrap_or(Meaning::Unknown);
    let agrees = |other: Meaning| matches!((&first, other), (Meaning::One(a), Meaning::One(b)) if *a == b);
    if meanings.all(agrees) { first } else { Meaning::Several(Doubt::SeveralForms) }
}

/// Servers read `90` for a duration or a date as seconds, but not `"90"`.
pub(super) fn is_number_for_time(given: Json, schema: &Value) -> bool {
    given.is_number() && matches!(schema["format"].as_str(), Some("date" | "date-time" | "duration" | "time"))
}

/// Finds `2` for `"2"` and the reverse, and a choice in another letter case.
pub(super) fn for_choices(given: Json, choices: &[Value]) -> Meaning {
    let text = given.string_or_text().to_lowercase();
    let number = parse_number(text.trim()).and_then(|number| number.as_str().parse::<f64>().ok());
    let is_scalar = !(given.is_null() || given.is_object() || given.is_array());
    let mut matching = choices.iter().filter(|choice| match choice {
        Value::String(choice) => is_scalar && choice.to_lowercase() == text,
        Value::Number(choice) => number.is_some() && choice.as_f64() == number,
        Value::Bool(choice) => text.trim() == if *choice { "true" } else { "false" },
        _ => false,
    });
    let Some(first) = matching.next() else { return Meaning::Unknown };
    if matching.any(|other| other != first) {
        return Meaning::Several(Doubt::SeveralChoices);
    }
    if keys::has_telling_case(&text) {
        return Meaning::Several(Doubt::CaseCounts);
    }
    // The digits are the model's, which a float may not hold.
    let as_written = parse_number(text.trim()).filter(|_| first.is_number()).map(Json::to_buf);
    Meaning::One(Change::Replace(as_written.unwrap_or_else(|| first.clone().into())))
}

/// Decides on null, or on `""`, `"null"` or `"None"`, where the schema refuses it. It is left out only if it cannot be
/// a value, and only null is left out where a default would then run. `forms` has the place and all its
/// alternatives, and `items` their items.
pub(super) fn for_blank(given: Json, blank: &Blank, forms: &[View], items: &[View]) -> Meaning {
    let mut choices: Vec<Value> = Vec::new();
    for choice in forms.iter().chain(items).flat_map(View::every_list_of_choices).flatten().filter_map(Value::as_str) {
        if ["none", "null"].iter().any(|word| choice.eq_ignore_ascii_case(word)) {
            choices.push(choice.into());
        }
    }
    let text = given.string();
    let as_choice = for_choices(given, &choices);
    let may_be_choice = !choices.is_empty() && text.as_deref() != Some("");
    let default = forms.iter().find_map(|form| form.get("default"));
    let mut types = forms.iter().flat_map(View::types).filter(|name| *name != "null").peekable();
    let cannot_be_a_value =
        types.peek().is_some() && types.all(|name| matches!(name, "integer" | "number" | "boolean"));
    let leave_out = |is_safe: bool| match is_safe {
        _ if blank.is_required => Meaning::Unknown,
        true => Meaning::One(Change::Remove),
        false => Meaning::Several(Doubt::ValueOrNothing),
    };
    match text.as_deref() {
        _ if may_be_choice && !blank.allows_null && matches!(as_choice, Meaning::One(_)) => as_choice,
        _ if may_be_choice && blank.allows_null => Meaning::Several(Doubt::ValueOrNothing),
        _ if may_be_choice => leave_out(false),
        Some("null" | "None") if blank.allows_null => Meaning::One(Change::Replace(Json::NULL.to_buf())),
        None | Some("null") => leave_out(true),
        Some(_) => leave_out(cannot_be_a_value && default.map_or(!blank.allows_null, Value::is_null)),
    }
}

/// Returns whether a member only fills the arguments of a tool that takes none. Any other may be meant to limit what
/// the tool does.
pub(super) fn is_dummy(member: &Node) -> bool {
    let plain = keys::without_style(text::prefix(&member.key, 40));
    let word = plain.trim_start_matches('_');
    let word = ["argument", "arg", "parameter", "param"]
        .iter()
        .find_map(|end| word.strip_suffix(end))
        .filter(|start| !start.is_empty())
        .unwrap_or(word);
    DUMMY_KEYS.contains(&word) && !member.json.is_array() && !member.json.is_object()
        || matches!(member.json.as_str(), "null" | "{}" | r#""""# | r#""dummy""#)
        || schema_shape::is_schema_keyword(&member.key, member.json)
}

fn as_type(node: &Node, wanted: &str) -> Meaning {
    let given = node.json;
    let string = given.string();
    let converted = match (wanted, string.as_deref().map(str::trim)) {
        ("string", None) if given.is_number() => Some(json::quote(given.as_str())),
        ("number", Some(text)) => parse_number(text).map(Json::to_buf),
        ("integer", Some(text)) => {
            parse_number(text).filter(|number| number.as_str().parse().is_ok_and(is_whole)).map(Json::to_buf)
        }
        ("boolean", Some(text)) => {
            let word = ["true", "false"].into_iter().find(|word| text.eq_ignore_ascii_case(word));
            word.map(|word| Json::literal(word).to_buf())
        }
        ("object", Some(text)) if text.starts_with('{') => lenient::parse(text),
        // Text that starts like a list and does not parse may be cut off, so it is not wrapped as a lone item.
        ("array", Some(text)) if text.starts_with('[') => lenient::parse(text),
        ("array", _) => return as_lone_item(node),
        _ => None,
    };
    converted.map_or(Meaning::Unknown, |value| Meaning::One(Change::Replace(value)))
}

fn as_lone_item(node: &Node) -> Meaning {
    if is_blank(node.json) {
        return Meaning::Unknown;
    }
    if node.is_one_of_several_items {
        return Meaning::Several(Doubt::RowOrColumn);
    }
    let may_be_a_list = match node.json.string() {
        Some(text) if text.trim_start().starts_with('{') && lenient::parse(&text).is_some() => false,
        Some(text) => {
            let text = text.trim();
            // Prose has spaces too, but not only words such as `a.txt` or `42`.
            let is_name = |word: &str| word.contains(|c: char| c.is_ascii_digit() || "./@_".contains(c));
            text.contains([',', '，', '、', ';', '|', '\t', '\n'])
                || text.contains(" -")
                || text.contains(' ') && (COMMAND_KEYS.contains(&&*node.key) || text.split_whitespace().all(is_name))
        }
        // PHP and Lua write a list as an object with numbers for keys, and an empty list as an empty object.
        None => node.json.is_object() && node.json.entries().all(|(key, _)| key.parse::<usize>().is_ok()),
    };
    if may_be_a_list {
        Meaning::Several(Doubt::OneItemOrSeveral)
    } else {
        Meaning::One(Change::Replace(JsonBuf::array([node.json])))
    }
}

fn parse_number(text: &str) -> Option<Json<'_>> {
    Json::parse(text).filter(|value| value.is_number())
}
