//! Finds each `{"$result": "sp_…", "select": "…"}` in a call's arguments, and works out what takes its place.
//! The engine reads the archive and runs the filters.

use std::ops::Range;

use super::edit::{self, Change, Edit};
use crate::catalogue::Tool;
use crate::json::{self, Json, JsonBuf};
use crate::schema::View;
use crate::text;

pub(super) const REFERENCE_KEY: &str = "$result";
const ID_PREFIX: &str = "sp_";
/// A longer text is not read to see whether it is a reference.
const LONGEST_QUOTED_REFERENCE: usize = 16 * 1024;
/// This bounds the work on a schema whose alternatives multiply.
const MOST_FORMS: usize = 64;

#[derive(Debug)]
pub struct Reference {
    pub id: String,
    pub select: Option<String>,
    pub wanted: Wanted,
    span: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Found {
    pub references: Vec<Reference>,
    /// Whether a text reads like a reference, where a text is allowed. It is the user's text, and stays as it is.
    pub has_one_as_text: bool,
}

/// The types that the schema allows where a reference stands. If it allows none of them, it says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Wanted {
    string: bool,
    array: bool,
    object: bool,
    other: bool,
}

/// Each text follows the words "a $result in the args".
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unusable {
    #[error("has the key {0} beside it. It takes only select, and must be the whole value of an argument.")]
    UnknownKey(String),
    #[error("has a select that is no text; give one jq filter.")]
    SelectIsNoText,
    #[error("has a select that gives nothing, or only null or empty text; try the filter on that result first.")]
    NothingSelected,
}

/// This is quick, and true of all arguments in which [`find`] finds anything.
pub fn may_have_any(arguments: Json) -> bool {
    arguments.as_str().contains('$') && arguments.as_str().contains(REFERENCE_KEY)
}

/// The caller has bounded the depth of the arguments.
pub fn find(arguments: Json, tool: &Tool) -> Result<Found, Unusable> {
    let mut found = Found::default();
    visit(arguments, arguments, &forms([View::of_root(tool.schema())]), &mut found)?;
    Ok(found)
}

pub fn filled(arguments: Json, values: Vec<(Reference, JsonBuf)>) -> JsonBuf {
    let edit = |(reference, value): (Reference, _)| Edit { value: reference.span, change: Change::Replace(value) };
    edit::apply(arguments, values.into_iter().map(edit).collect())
}

/// `place` has each form that the schema gives this value.
fn visit(value: Json, root: Json, place: &[View], found: &mut Found) -> Result<(), Unusable> {
    let span = value.span_in(root.as_str());
    if value.is_string() {
        let text = value.string().filter(|text| text.len() <= LONGEST_QUOTED_REFERENCE).unwrap_or_default();
        if let Some(quoted) = Json::parse(&text).filter(|quoted| id_of(*quoted).is_some()) {
            match Wanted::at(place) {
                wanted if wanted.allows_string() => found.has_one_as_text = true,
                wanted => found.references.push(Reference::read(quoted, wanted, span)?),
            }
        }
    } else if id_of(value).is_some() {
        found.references.push(Reference::read(value, Wanted::at(place), span)?);
    } else {
        for (key, member) in value.entries().filter(|(_, member)| may_have_any(*member)) {
            let inner = place.iter().filter_map(|form| form.property(&key).or_else(|| form.other_values()));
            visit(member, root, &forms(inner), found)?;
        }
        for (index, item) in value.items().into_iter().flatten().enumerate().filter(|(_, item)| may_have_any(*item)) {
            let inner = place.iter().map(|form| form.tuple().into_iter().nth(index).unwrap_or_else(|| form.items()));
            visit(item, root, &forms(inner), found)?;
        }
    }
    Ok(())
}

fn forms<'s>(views: impl IntoIterator<Item = View<'s>>) -> Vec<View<'s>> {
    views.into_iter().flat_map(|view| view.with_all_alternatives()).take(MOST_FORMS).collect()
}

/// A `$result` that holds anything else is the tool's own data.
fn id_of(value: Json) -> Option<String> {
    let id = value.get(REFERENCE_KEY)?.string()?.trim().to_ascii_lowercase();
    // A model may copy the notice's example as it stands, and must be told so.
    (id.starts_with(ID_PREFIX) || id == "<id>").then_some(id)
}

impl Reference {
    fn read(object: Json, wanted: Wanted, span: Range<usize>) -> Result<Self, Unusable> {
        let mut select = None;
        for (key, value) in object.entries().filter(|(key, value)| key != REFERENCE_KEY && !value.is_null()) {
            if key != "select" {
                return Err(Unusable::UnknownKey(text::one_line(&text::clip(&key, 40))));
            }
            select = Some(value.string().ok_or(Unusable::SelectIsNoText)?.trim().to_owned());
        }
        Ok(Self {
            id: id_of(object).unwrap_or_default(),
            select: select.filter(|filter| !filter.is_empty()),
            wanted,
            span,
        })
    }
}

impl Wanted {
    fn at(place: &[View]) -> Self {
        let mut wanted = Self::default();
        for form in place {
            wanted.string |= form.choices().is_some_and(|choices| choices.iter().any(|choice| choice.is_string()));
            for name in form.types() {
                match name {
                    "string" => wanted.string = true,
                    "array" => wanted.array = true,
                    "object" => wanted.object = true,
                    "null" => {}
                    _ => wanted.other = true,
                }
            }
        }
        wanted
    }

    pub fn allows_string(self) -> bool {
        self.string || self == Self::default()
    }

    /// Returns whether the value must go as text, because a string is allowed and its own type is not.
    fn needs_as_text(self, value: Json) -> bool {
        let is_allowed = match value.as_str().as_bytes().first() {
            Some(b'[') => self.array,
            Some(b'{') => self.object,
            _ => self.other,
        };
        self.string && !is_allowed
    }

    /// Returns the value for a whole stored text. Returns `None` if that is no JSON, and no string is allowed.
    pub fn value_of_original(self, original: &str) -> Option<JsonBuf> {
        match Json::parse(original.trim_start_matches('\u{feff}')) {
            Some(value) if !self.needs_as_text(value) => Some(value.compact()),
            _ => self.allows_string().then(|| json::quote(original)),
        }
    }

    /// Returns the value for the outputs of a filter.
    pub fn value_of_outputs(self, outputs: &[Json]) -> Result<JsonBuf, Unusable> {
        let list = || JsonBuf::array(outputs.iter().copied());
        // A misspelt path gives nulls, or the empty text that joining them makes. That must not empty a file.
        let is_blank = |output: &Json| match output.items() {
            Some(mut items) if output.as_str() != "[]" => items.all(Json::is_null),
            Some(_) => self.string && !self.array,
            None => output.is_null() || output.string().is_some_and(|text| text.trim().is_empty()),
        };
        if outputs.iter().all(is_blank) && !(outputs.is_empty() && self.array) {
            return Err(Unusable::NothingSelected);
        }
        let value = match outputs {
            // A filter that gives a list's items may happen to give one.
            [only] if self == (Self { array: true, ..Self::default() }) && !only.is_array() => list(),
            [only] => only.to_buf(),
            _ => list(),
        };
        if !self.needs_as_text(value.as_json()) {
            return Ok(value);
        }
        Ok(json::quote(&outputs.iter().map(|output| output.string_or_text()).collect::<Vec<_>>().join("\n")))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::tool_with_schema;

    fn found(schema: Value, arguments: Value) -> Result<Found, Unusable> {
        find(JsonBuf::from(arguments).as_json(), &tool_with_schema(schema))
    }

    fn wanted_by(property: Value) -> Wanted {
        let found = found(json!({"properties": {"p": property}}), json!({"p": {"$result": "sp_1"}}));
        found.unwrap().references[0].wanted
    }

    #[test]
    fn the_schema_is_followed_to_any_depth_and_the_rest_keeps_its_text() {
        let file = json!({"properties": {"content": {"anyOf": [{"type": "string"}, {"type": "null"}]}}});
        let tool = tool_with_schema(json!({
            "$defs": {"file": file},
            "properties": {
                "files": {"items": {"$ref": "#/$defs/file"}},
                "pair": {"prefixItems": [{"type": "number"}, {"type": "string"}]},
            },
            "additionalProperties": {"type": "array"},
        }));
        let arguments = r#"{"n": 1.10, "files": [{"content": @}], "pair": [@, @], "rows": @}"#;
        let with_references = arguments.replace('@', r#"{"$result": "sp_1"}"#);
        let given = Json::parse(&with_references).unwrap();
        let value = |reference: Reference| {
            let value = reference.wanted.value_of_original("[ 1 ]").unwrap();
            (reference, value)
        };
        let values = find(given, &tool).unwrap().references.into_iter().map(value).collect();
        assert_eq!(
            filled(given, values).as_str(),
            r#"{"n": 1.10, "files": [{"content": "[ 1 ]"}], "pair": [[1], "[ 1 ]"], "rows": [1]}"#
        );
    }

    #[test]
    fn outputs_are_lines_where_a_string_is_wanted_and_otherwise_json() {
        for (kind, outputs, value) in [
            (json!("string"), r#"["a,b",1.10,{"k":null}]"#, r#""a,b\n1.10\n{\"k\":null}""#),
            (json!("string"), r#"[["a"]]"#, r#""[\"a\"]""#),
            (json!("array"), r#"["a, b"]"#, r#"["a, b"]"#),
            (json!("array"), "[[1]]", "[1]"),
            (json!("array"), "[]", "[]"),
            (json!("integer"), "[12345678901234567890]", "12345678901234567890"),
            (json!(["string", "array"]), "[1,2]", "[1,2]"),
            (json!(["string", "array"]), "[1]", r#""1""#),
            (Value::Null, r#"["a","b"]"#, r#"["a","b"]"#),
        ] {
            let outputs: Vec<_> = Json::literal(outputs).items().unwrap().collect();
            assert_eq!(wanted_by(json!({"type": kind})).value_of_outputs(&outputs).unwrap().as_str(), value);
        }
        for nothing in
            [&[][..], &[Json::NULL], &[Json::NULL, Json::NULL], &[Json::literal(r#""\n""#)], &[Json::literal("[null]")]]
        {
            assert_eq!(wanted_by(json!({"type": "string"})).value_of_outputs(nothing), Err(Unusable::NothingSelected));
        }
    }

    #[test]
    fn a_tools_own_data_and_a_users_text_are_no_references() {
        let quoted = r#"{"$result": "sp_1"}"#;
        let schema = json!({"properties": {"list": {"type": "array"}}});
        let own = found(schema.clone(), json!({"a": {"$result": 1}, "b": {"$result": "ok"}, "text": quoted})).unwrap();
        assert!(own.references.is_empty() && own.has_one_as_text);
        assert_eq!(found(schema.clone(), json!({"list": quoted})).unwrap().references.len(), 1);
        let with_grep = found(schema, json!({"a": {"$result": "sp_1", "grep": "x"}}));
        assert_eq!(with_grep.unwrap_err(), Unusable::UnknownKey("grep".to_owned()));
    }
}
