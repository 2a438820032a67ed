//! Holds one tool's definition. Its schema is parsed and compiled on first use, since most tools are never called.

use std::sync::OnceLock;

use jsonschema::Validator;
use serde_json::Value;

use crate::json::{Json, JsonBuf, Object};

#[derive(Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The definition is kept exactly as the server sent it.
    pub definition: JsonBuf,
    schema: OnceLock<Box<Value>>,
    validator: OnceLock<Option<Box<Validator>>>,
}

impl Tool {
    /// Only a name is needed: a tool with a missing or broken schema can still be called.
    pub fn of_definition(definition: Json) -> Option<Self> {
        let members = definition.object()?;
        let name = members.string("name").filter(|name| !name.is_empty() && !name.contains(char::is_control))?;
        let description = members.string("description").filter(|text| !text.trim().is_empty());
        Some(Self {
            name: name.into_owned(),
            description: description.or_else(|| members.string("title")).unwrap_or_default().into_owned(),
            definition: definition.to_buf(),
            schema: OnceLock::new(),
            validator: OnceLock::new(),
        })
    }

    pub fn without_schema(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            description: String::new(),
            definition: JsonBuf::empty_object(),
            schema: OnceLock::new(),
            validator: OnceLock::new(),
        }
    }

    /// Returns the input schema as the server wrote it.
    pub fn schema_json(&self) -> Option<Json<'_>> {
        self.definition.as_json().get("inputSchema")
    }

    pub fn is_read_only(&self) -> bool {
        let annotations = self.definition.as_json().get("annotations");
        annotations.and_then(|annotations| annotations.get("readOnlyHint")).is_some_and(Json::is_true)
    }

    /// Returns the input schema as a tree, or `Null` if there is none that can be read.
    pub fn schema(&self) -> &Value {
        self.schema.get_or_init(|| {
            let mut schema = self.schema_json().and_then(Json::to_tree).unwrap_or_default();
            spell_out_nullable(&mut schema);
            Box::new(schema)
        })
    }

    /// Returns `None` if the schema does not compile. Calls to the tool then go through unchecked.
    pub(crate) fn validator(&self) -> Option<&Validator> {
        // Servers accept more than their `format`s say, such as a Notion id without dashes.
        let compile = || jsonschema::options().should_validate_formats(false).build(self.schema()).ok().map(Box::new);
        self.validator.get_or_init(compile).as_deref()
    }

    /// Returns the three members that a model is sent, as compact JSON. Tokens are counted over this text.
    pub fn as_sent_to_model(&self) -> String {
        let members = self.definition.as_json().members();
        let sent: Object = ["name", "description", "inputSchema"]
            .into_iter()
            .filter_map(|key| Some((key, members.get(key)?)))
            .collect();
        let sent = sent.to_json();
        // Going through a tree makes a server's `\u2014` count as the one character that the model gets.
        match sent.as_json().to_tree() {
            Some(tree) => tree.to_string(),
            None => sent.as_json().compact().into_string(),
        }
    }
}

/// Servers made from an OpenAPI 3.0 file say `nullable`, which JSON Schema does not know.
fn spell_out_nullable(schema: &mut Value) {
    if schema["nullable"] == true && schema["type"].is_string() {
        schema["type"] = serde_json::json!([schema["type"], "null"]);
    }
    match schema {
        Value::Object(members) => members.values_mut().for_each(spell_out_nullable),
        Value::Array(items) => items.iter_mut().for_each(spell_out_nullable),
        _ => {}
    }
}
