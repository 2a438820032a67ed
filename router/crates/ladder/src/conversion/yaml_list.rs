//! Reads records that are the items of a list in YAML, whose values have types and may be nested.

use serde_json::Value;

/// A larger list would take seconds.
const LARGEST_BYTES: usize = 2_000_000;

/// `list` runs from the first item to the end of the text, and its last item starts at `last_start`. Returns the items as
/// JSON, with what followed them.
pub(super) fn to_json(list: &str, last_start: usize) -> Option<String> {
    if list.len() > LARGEST_BYTES {
        return None;
    }
    let indent = list.len() - list.trim_start().len();
    let mut last_item = list[last_start..].split_inclusive('\n');
    let first_line = last_item.next()?.len();
    let inside = last_item.take_while(|line| line.len() - line.trim_start().len() > indent || line.trim().is_empty());
    // The last item may have been cut off.
    [last_start + first_line + inside.map(str::len).sum::<usize>(), last_start].into_iter().find_map(|end| {
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        let items: Vec<Value> = serde_saphyr::from_str_with_options(&list[..end], options).ok()?;
        Some(format!("{}\n{}", Value::from(items), &list[end..]))
    })
}
