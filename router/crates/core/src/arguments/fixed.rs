//! `fixedArgs`: the arguments that the user has set for a server's tools.
//!
//! They are taken out of each tool's schema, so the model neither sees them nor is asked for them. They are added to a
//! call before it is validated, which is done against the server's own schema.

use std::sync::Arc;

use crate::budget::Budget;
use crate::catalogue::Tool;
use crate::json::{Json, JsonBuf, Object};
use crate::schema::keys::without_style;

/// Each of these keywords has one schema, or a list of them, for the same object as its parent.
const SAME_OBJECT: [&str; 5] = ["allOf", "anyOf", "oneOf", "then", "else"];
const MOST_LEVELS: usize = 8;
const MOST_REFERENCES: usize = 64;

/// One server's fixed arguments, by the names that the user gave them.
#[derive(Clone, Default, PartialEq)]
pub struct FixedArguments(pub Vec<(String, JsonBuf)>);

/// The same as they apply to one tool.
#[derive(Debug)]
pub struct FixedForTool {
    arguments: Vec<Fixed>,
    /// The tool with the schema that its server gave it.
    original: Arc<Tool>,
}

#[derive(Debug)]
struct Fixed {
    /// This is the user's name for it.
    name: String,
    /// The tool's own keys for it. There are none if the tool does not take it.
    keys: Vec<String>,
    /// The value as the user gave it, and as this tool takes it.
    typed: JsonBuf,
    value: JsonBuf,
}

/// The call has another value for the argument of this name.
#[derive(Debug, PartialEq)]
pub struct Overridden(pub String);

impl FixedArguments {
    /// Returns the tool as the model is to see it.
    pub fn applied_to(&self, tool: &Arc<Tool>) -> Option<Tool> {
        let fixed: Vec<_> = self.0.iter().map(|(name, value)| Fixed::of(name, value, tool)).collect();
        let keys: Vec<_> = fixed.iter().flat_map(|fixed| &fixed.keys).map(String::as_str).collect();
        let mut definition = tool.definition.clone();
        if let Some(schema) = tool.schema_json().filter(|schema| schema.is_object() && !keys.is_empty()) {
            definition.set("inputSchema", schema_without(schema, &keys).as_json());
        }
        Some(
            Tool::of_definition(definition.as_json())?
                .with_fixed(FixedForTool { arguments: fixed, original: tool.clone() }),
        )
    }
}

impl Fixed {
    fn of(name: &str, value: &JsonBuf, tool: &Tool) -> Self {
        let mut keys = tool.declared_keys().in_any_style(name);
        let others = &tool.schema()["additionalProperties"];
        let is_open = if others.is_null() { tool.schema().get("properties").is_none() } else { *others != false };
        if is_open && tool.declared_keys().is_empty() {
            keys.push(name.to_owned());
        }
        // A value from a variable is always a text, and the tool may want a number or a list.
        let repaired = keys.first().and_then(|key| {
            let alone = Object::from_iter([(key.as_str(), value.as_json())]).to_json();
            let repaired = super::check(tool, alone.as_json(), &Budget::small()).ok()?.repaired?;
            repaired.as_json().get(key).map(Json::to_buf)
        });
        Self { name: name.to_owned(), keys, typed: value.clone(), value: repaired.unwrap_or_else(|| value.clone()) }
    }

    fn has_value(&self, given: Json) -> bool {
        let as_text = |value: Json| value.compact().as_json().string_or_text().into_owned();
        [&self.value, &self.typed].iter().any(|own| as_text(own.as_json()) == as_text(given))
    }

    /// Some servers read keys in any letter case, so no spelling of the name gets through.
    fn is_named(&self, key: &str) -> bool {
        without_style(&key.to_uppercase()) == without_style(&self.name.to_uppercase())
    }
}

impl FixedForTool {
    pub fn original(&self) -> &Arc<Tool> {
        &self.original
    }

    /// Returns whether the tool takes the argument that the user has fixed under `name`.
    pub fn takes(&self, name: &str) -> bool {
        self.arguments.iter().any(|fixed| fixed.name == name && !fixed.keys.is_empty())
    }

    /// A call that asks for another value is refused. Sending it with the fixed one would act on the wrong thing.
    fn removed_from(&self, arguments: Json) -> Result<JsonBuf, Overridden> {
        let mut others = Object::default();
        for (key, value) in arguments.entries() {
            match self.arguments.iter().find(|fixed| fixed.is_named(&key)) {
                None => others.push(key, value),
                Some(fixed) if value.is_null() || fixed.has_value(value) => {}
                Some(fixed) => return Err(Overridden(fixed.name.clone())),
            }
        }
        Ok(others.to_json())
    }

    pub fn added_to(&self, arguments: Json) -> Result<JsonBuf, Overridden> {
        let mut all = self.removed_from(arguments)?;
        for Fixed { keys, value, .. } in &self.arguments {
            for key in keys {
                all.set(key, value.as_json());
            }
        }
        Ok(all)
    }

    /// Returns the arguments that were sent, without the fixed ones, which the model does not know of.
    pub fn without_fixed(&self, sent: Json) -> JsonBuf {
        self.removed_from(sent).unwrap_or_else(|_| JsonBuf::empty_object())
    }
}

fn schema_without(schema: Json, keys: &[&str]) -> JsonBuf {
    let mut references = Vec::new();
    let mut edited = part_without(schema, keys, 0, &mut references);
    for position in 0..MOST_REFERENCES {
        let Some(reference) = references.get(position).cloned() else { break };
        let mut steps = reference.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"));
        let target = steps.try_fold(edited.as_json(), |place, step| place.get(&step));
        if let Some(target) = target.filter(|target| target.is_object()) {
            let (span, part) = (target.span_in(edited.as_str()), part_without(target, keys, 0, &mut references));
            edited.replace(span, part.as_json());
        }
    }
    edited
}

/// Also collects the references that lead to other parts of the same object's schema.
fn part_without(part: Json, keys: &[&str], level: usize, references: &mut Vec<String>) -> JsonBuf {
    let Some(members) = part.object().filter(|_| level < MOST_LEVELS) else { return part.to_buf() };
    let mut edited = Vec::new();
    for (keyword, value) in members.iter() {
        let new = match (keyword, value.items()) {
            ("properties", _) if value.is_object() => {
                value.entries().filter(|(key, _)| !keys.contains(&&**key)).collect::<Object>().to_json()
            }
            ("required", Some(names)) => JsonBuf::array(names.filter(|name| !keys.contains(&&*name.string_or_text()))),
            (_, Some(forms)) if SAME_OBJECT.contains(&keyword) => {
                let forms: Vec<_> = forms.map(|form| part_without(form, keys, level + 1, references)).collect();
                JsonBuf::array(forms.iter().map(JsonBuf::as_json))
            }
            (_, None) if SAME_OBJECT.contains(&keyword) => part_without(value, keys, level + 1, references),
            _ => value.to_buf(),
        };
        // The fixed argument may be all that told the forms apart.
        let is_blurred =
            keyword == "oneOf" && members.get("anyOf").is_none() && new.as_json().compact() != value.compact();
        edited.push((if is_blurred { "anyOf" } else { keyword }, new));
    }
    if let Some(reference) = members.string("$ref").filter(|reference| reference.starts_with("#/"))
        && !references.iter().any(|known| *known == reference)
    {
        references.push(reference.into_owned());
    }
    edited.iter().map(|(keyword, value)| (*keyword, value.as_json())).collect::<Object>().to_json()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixed_tool(schema: &str) -> Tool {
        let tool =
            Tool::of_definition(Json::parse(&format!(r#"{{"name":"t","inputSchema":{schema}}}"#)).unwrap()).unwrap();
        FixedArguments(vec![("org_id".to_owned(), crate::json::quote("7"))]).applied_to(&tool.into()).unwrap()
    }

    fn sent(schema: &str, arguments: &'static str) -> Result<String, Overridden> {
        fixed_tool(schema).fixed().unwrap().added_to(Json::literal(arguments)).map(JsonBuf::into_string)
    }

    #[test]
    fn the_argument_leaves_every_part_of_the_schema_and_the_rest_keeps_its_text() {
        let schema = r##"{"$ref":"#/$defs/A","oneOf":[{"required":["orgId"]},{"required":["n"]}],"$defs":{"A":{"properties":{"orgId":{},"n":{"maximum":1.10,"properties":{"orgId":{}}}},"required":["orgId"]}}}"##;
        let expected = r##"{"$ref":"#/$defs/A","anyOf":[{"required":[]},{"required":["n"]}],"$defs":{"A":{"properties":{"n":{"maximum":1.10,"properties":{"orgId":{}}}},"required":[]}}}"##;
        assert_eq!(fixed_tool(schema).schema_json().unwrap().as_str(), expected);
    }

    #[test]
    fn it_is_sent_to_the_tools_that_take_it_in_their_own_spelling_and_type() {
        let as_number = r#"{"properties":{"orgId":{"type":"integer"}}}"#;
        assert_eq!(sent(as_number, r#"{"n":1.10}"#).unwrap(), r#"{"n":1.10,"orgId":7}"#);
        assert_eq!(sent(as_number, r#"{"org_id":"7","orgId":null}"#).unwrap(), r#"{"orgId":7}"#);
        assert_eq!(
            sent(r#"{"properties":{"org_id":{"type":"array","items":{"type":"string"}}}}"#, "{}").unwrap(),
            r#"{"org_id":["7"]}"#
        );
        assert_eq!(sent(r#"{"properties":{},"additionalProperties":true}"#, "{}").unwrap(), r#"{"org_id":"7"}"#);
        assert_eq!(sent(r#"{"type":"object"}"#, "{}").unwrap(), r#"{"org_id":"7"}"#);
        assert_eq!(sent(r#"{"properties":{}}"#, r#"{"org_id":7}"#).unwrap(), "{}");
    }

    #[test]
    fn another_value_is_refused_in_any_spelling_and_for_any_tool() {
        for arguments in [r#"{"org_id":8}"#, r#"{"ORG-ID":8}"#, r#"{"org_id":8,"org_id":7}"#, r#"{"org_\u0069d":[7]}"#]
        {
            for schema in [r#"{"properties":{"org_id":{}}}"#, r#"{"properties":{}}"#] {
                assert_eq!(sent(schema, arguments), Err(Overridden("org_id".to_owned())), "{arguments}");
            }
        }
    }
}
