//! Repairs the arguments of the router's own tools, whose schemas allow any key and so never object.

use super::schema_shape;
use crate::json::{Json, JsonBuf, Object};
use crate::schema::keys;

/// Takes off a wrapper in the shape of a schema, and respells each key that is one of `declared` in another case style.
pub fn repaired_for_own_tool(arguments: Json, declared: &[&str]) -> JsonBuf {
    let unwrapped = schema_shape::unwrapped(arguments, &declared.iter().copied().collect());
    let given = unwrapped.as_ref().map_or(arguments, JsonBuf::as_json).members();
    let respelt = keys::other_spellings(given.keys(), declared.iter().copied());
    given.iter().map(|(key, value)| (respelt.get(key).copied().unwrap_or(key), value)).collect::<Object>().to_json()
}
