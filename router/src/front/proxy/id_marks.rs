//! Notes in a call's id which tools the model has found by a search of its own.
//!
//! The client never sees that search, so its next request would not show them, and the list of tools would shrink. But
//! it sends the id back. So `call_1` becomes `call_1_tg0a1b2`, with five digits for each tool.

use tool_guardian_core::text;

const START: &str = "_tg";
const DIGITS: usize = 5;
/// Mistral's template refuses an id of any other length.
const LENGTH_FOR_MISTRAL: usize = 9;

pub(super) fn code(tool_name: &str) -> String {
    text::digest(tool_name, DIGITS)
}

/// `codes` has the tools' codes one after another. Returns `None` if the id stays as it is.
pub(super) fn marked(id: &str, codes: &str) -> Option<String> {
    let may_be_for_mistral = id.len() == LENGTH_FOR_MISTRAL && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    (!codes.is_empty() && !may_be_for_mistral).then(|| format!("{id}{START}{codes}"))
}

pub(super) fn codes_in(id: &str) -> impl Iterator<Item = &str> {
    let codes = id.rsplit_once(START).map_or("", |(_, codes)| codes);
    (0..codes.len() / DIGITS).filter_map(move |number| codes.get(number * DIGITS..(number + 1) * DIGITS))
}

/// Returns an id for a call that the model server gave none.
pub(super) fn new_id() -> String {
    tool_guardian_engine::random::id()[..LENGTH_FOR_MISTRAL].to_owned()
}
