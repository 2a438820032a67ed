//! Holds one tool's definition. Its schema is parsed on first use, since most tools are never called.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::OnceLock;

use serde_json::Value;

use super::AppRole;
use crate::arguments::FixedForTool;
use crate::budget::PastBound;
use crate::json::{Json, JsonBuf, Object};
use crate::limits;
use crate::schema::{DeclaredKeys, View, keys};
use crate::validation::Patterns;

#[derive(Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The definition is kept exactly as the server sent it, except that fixed arguments are taken out.
    pub definition: JsonBuf,
    fixed: Option<Box<FixedForTool>>,
    parsed: OnceLock<Box<Parsed>>,
}

#[derive(Debug, Default)]
struct Parsed {
    /// This is `None` if the schema is past the bound.
    schema: Option<Value>,
    requires_task: bool,
    requires_user: bool,
    declared_keys: OnceLock<DeclaredKeys>,
    property_names: OnceLock<HashSet<String>>,
    patterns: Patterns,
}

impl Tool {
    /// With this in `_meta`, a client that defers tools shows the tool from the start.
    pub const ALWAYS_LOAD_KEY: &str = "anthropic/alwaysLoad";
    /// This in `_meta` holds further words by which a search finds the tool.
    pub const SEARCH_HINT_KEY: &str = "anthropic/searchHint";
    /// With this in `_meta`, the user must agree to each call.
    pub const REQUIRES_USER_KEY: &str = "anthropic/requiresUserInteraction";

    /// Only a name is needed: a tool with a missing or broken schema can still be called.
    pub fn of_definition(definition: Json) -> Option<Self> {
        let members = definition.object()?;
        let name = members.string("name").filter(|name| !name.is_empty() && !name.contains(char::is_control))?;
        let description = members.string("description").filter(|text| !text.trim().is_empty());
        Some(Self {
            name: name.into_owned(),
            description: description.or_else(|| members.string("title")).unwrap_or_default().into_owned(),
            definition: definition.to_buf(),
            fixed: None,
            parsed: OnceLock::new(),
        })
    }

    pub fn without_schema(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            description: String::new(),
            definition: JsonBuf::empty_object(),
            fixed: None,
            parsed: OnceLock::new(),
        }
    }

    pub(crate) fn with_fixed(self, fixed: FixedForTool) -> Self {
        Self { fixed: Some(Box::new(fixed)), ..self }
    }

    /// Returns the arguments that the user has fixed for its server.
    pub fn fixed(&self) -> Option<&FixedForTool> {
        self.fixed.as_deref()
    }

    /// Returns the input schema as the server wrote it.
    pub fn schema_json(&self) -> Option<Json<'_>> {
        self.definition.as_json().get("inputSchema")
    }

    /// Returns whether the tool has no description of its own, so that its title, if any, stands in.
    pub fn is_described_by_title(&self) -> bool {
        self.definition.as_json().get("description").and_then(Json::string).is_none_or(|text| text.trim().is_empty())
    }

    pub fn is_read_only(&self) -> bool {
        let annotations = self.definition.as_json().get("annotations");
        annotations.and_then(|annotations| annotations.get("readOnlyHint")).is_some_and(Json::is_true)
    }

    /// Returns whether the server runs this tool only as a task.
    pub fn requires_task(&self) -> bool {
        self.parsed().requires_task
    }

    pub fn app_role(&self) -> AppRole {
        self.meta().map_or(AppRole::None, AppRole::of)
    }

    pub fn is_always_loaded(&self) -> bool {
        self.has_mark(Self::ALWAYS_LOAD_KEY)
    }

    pub fn search_hint(&self) -> Option<Cow<'_, str>> {
        self.meta()?.get(Self::SEARCH_HINT_KEY)?.string()
    }

    /// Returns whether the server wants the user's yes to each call.
    pub fn requires_user(&self) -> bool {
        self.parsed.get().map_or_else(|| self.has_mark(Self::REQUIRES_USER_KEY), |parsed| parsed.requires_user)
    }

    fn has_mark(&self, key: &str) -> bool {
        self.meta().and_then(|meta| meta.get(key)).is_some_and(Json::is_true)
    }

    fn meta(&self) -> Option<Json<'_>> {
        // Searching the text first spares reading nearly every definition.
        self.definition.as_str().contains("\"_meta\"").then(|| self.definition.as_json().get("_meta"))?
    }

    /// Returns the input schema as a tree, or `Null` if there is none or it is past the bound.
    pub fn schema(&self) -> &Value {
        self.schema_within_bound().unwrap_or(&Value::Null)
    }

    pub(crate) fn schema_within_bound(&self) -> Result<&Value, PastBound> {
        self.parsed().schema.as_ref().ok_or(PastBound)
    }

    pub fn declared_keys(&self) -> &DeclaredKeys {
        self.parsed().declared_keys.get_or_init(|| DeclaredKeys::of(&View::of_root(self.schema())))
    }

    /// Returns whether the schema lists the arguments, and neither has this one nor invites others.
    pub fn lacks_argument(&self, key: &str) -> bool {
        let root = View::of_root(self.schema());
        root.get("properties").is_some() && !root.invites_others() && !self.declared_keys().has(key)
    }

    /// Returns the JSON types that the schema gives an argument, in any of its forms.
    pub fn types_of_argument(&self, key: &str) -> Vec<&str> {
        let forms = View::of_root(self.schema()).with_all_alternatives();
        let properties = forms.iter().filter_map(|form| form.property(key));
        properties.flat_map(|property| property.with_all_alternatives()).flat_map(|form| form.types()).collect()
    }

    /// Returns whether any object in the schema, at any depth, declares this key.
    pub(crate) fn has_property_anywhere(&self, key: &str) -> bool {
        self.parsed().property_names.get_or_init(|| keys::all_property_names(self.schema())).contains(key)
    }

    pub(crate) fn patterns(&self) -> &Patterns {
        &self.parsed().patterns
    }

    /// Returns how many bytes the next use of the schema has to parse.
    pub fn unparsed_bytes(&self) -> usize {
        if self.parsed.get().is_some() { 0 } else { self.definition.byte_len() }
    }

    fn parsed(&self) -> &Parsed {
        self.parsed.get_or_init(|| {
            let schema = self.schema_json().unwrap_or(Json::NULL);
            let is_within_bound =
                schema.byte_len() <= limits::SCHEMA_BYTES && !schema.is_deeper_than(limits::SCHEMA_DEPTH);
            let mut schema = is_within_bound.then(|| schema.to_nearest_tree());
            if let Some(schema) = &mut schema {
                spell_out_nullable(schema);
            }
            let execution = self.definition.as_json().get("execution");
            let task_support = execution.and_then(|execution| execution.get("taskSupport")?.string());
            let requires_task = task_support.as_deref() == Some("required");
            let requires_user = self.has_mark(Self::REQUIRES_USER_KEY);
            Box::new(Parsed { schema, requires_task, requires_user, ..Parsed::default() })
        })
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

/// Servers made from an OpenAPI 3.0 file say `nullable`. As a type, it shows in the signature.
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
