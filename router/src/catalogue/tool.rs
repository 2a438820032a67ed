//! One tool's definition. Its schema is parsed and compiled on first use, since most tools are never called.

use std::sync::OnceLock;

use jsonschema::Validator;
use serde_json::Value;

use crate::json::{self, Object};

pub(crate) struct Tool {
    pub(crate) name: String,
    pub(crate) description: String,
    /// The raw definition, as the server sent it.
    pub(crate) definition: String,
    schema: OnceLock<Box<Value>>,
    validator: OnceLock<Option<Box<Validator>>>,
}

impl Tool {
    /// Only a name is needed: a tool with a missing or broken schema can still be called.
    pub(crate) fn parse(definition: &str) -> Option<Self> {
        let members = Object::parse(definition)?;
        let name = members.string("name").filter(|name| !name.is_empty() && !name.contains(char::is_control))?;
        let description = members.string("description").filter(|text| !text.trim().is_empty());
        Some(Self {
            description: description.or_else(|| members.string("title")).unwrap_or_default().into_owned(),
            definition: definition.to_owned(),
            ..Self::without_schema(&name)
        })
    }

    pub(crate) fn without_schema(name: &str) -> Self {
        let (schema, validator) = Default::default();
        Self { name: name.to_owned(), description: String::new(), definition: String::new(), schema, validator }
    }

    pub(crate) fn raw_schema(&self) -> Option<&str> {
        Object::parse(&self.definition)?.get("inputSchema")
    }

    pub(crate) fn is_read_only(&self) -> bool {
        let annotations = Object::parse(&self.definition).and_then(|members| members.object("annotations"));
        annotations.is_some_and(|annotations| annotations.get("readOnlyHint") == Some("true"))
    }

    /// `Null` if there is none that can be read.
    pub(crate) fn schema(&self) -> &Value {
        self.schema.get_or_init(|| {
            let mut schema: Box<Value> =
                self.raw_schema().and_then(|raw| serde_json::from_str(raw).ok()).unwrap_or_default();
            spell_out_nullable(&mut schema);
            schema
        })
    }

    /// `None` if the schema does not compile; its calls then go through unchecked.
    pub(crate) fn validator(&self) -> Option<&Validator> {
        // Servers accept more than their `format`s say, such as a Notion id without dashes.
        let compile = || jsonschema::options().should_validate_formats(false).build(self.schema()).ok().map(Box::new);
        self.validator.get_or_init(compile).as_deref()
    }

    /// The compact JSON of the three members that a model is sent, which is what tokens are counted over.
    pub(crate) fn as_sent_to_model(&self) -> String {
        let mut sent = Object::default();
        let members = Object::parse(&self.definition).unwrap_or_default();
        for key in ["name", "description", "inputSchema"] {
            members.get(key).into_iter().for_each(|raw| sent.set(key, raw));
        }
        // Through a tree, so that a server's `\u2014` counts as the one character that the model gets.
        let raw = sent.to_raw();
        serde_json::from_str::<Value>(&raw).map_or_else(|_| json::compact(&raw), |tree| tree.to_string())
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
