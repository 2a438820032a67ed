//! Makes one change to data that has had others since. Pure.

use serde_json::Value;

/// Applies what turned `before` into `after` to `current`. The error names the place where both changed something.
pub(super) fn replay(before: &Value, after: &Value, current: &Value) -> Result<Value, String> {
    at(Some(before), Some(after), Some(current), "").map(Option::unwrap_or_default)
}

fn at(
    before: Option<&Value>,
    after: Option<&Value>,
    current: Option<&Value>,
    place: &str,
) -> Result<Option<Value>, String> {
    if before == after || after == current {
        return Ok(current.cloned());
    }
    if before == current {
        return Ok(after.cloned());
    }
    let sides = [before, after, current];
    // One server's entry is changed whole or not at all: half of it would be no use.
    let is_entry = |value: &Value| value.get("command").or(value.get("url")).is_some();
    if sides.iter().flatten().all(|value| value.is_object() && !is_entry(value)) {
        let mut merged = current.and_then(Value::as_object).cloned().unwrap_or_default();
        for key in [before, after].into_iter().flatten().filter_map(Value::as_object).flat_map(|object| object.keys()) {
            let [before, after, current] = sides.map(|side| side?.get(key));
            match at(before, after, current, format!("{place}.{key}").trim_start_matches('.'))? {
                Some(value) => merged.insert(key.clone(), value),
                None => merged.shift_remove(key),
            };
        }
        Ok(Some(merged.into()))
    } else if sides.iter().flatten().all(|value| value.is_array()) {
        let [before, after, current] = sides.map(|side| side.and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
        let kept = current.iter().filter(|item| after.contains(item) || !before.contains(item));
        let added = after.iter().filter(|item| !before.contains(item) && !current.contains(item));
        Ok(Some(kept.chain(added).cloned().collect()))
    } else {
        Err(place.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn other_changes_stay_and_a_change_to_the_same_entry_is_named() {
        let before = json!({"s": {"ours": {"command": "a"}}, "hooks": [1]});
        let after = json!({"s": {"old": {"command": "b"}}});
        let current = json!({"theme": 1, "s": {"ours": {"command": "a"}, "new": {"command": "c"}}, "hooks": [1, 2]});
        let merged = json!({"theme": 1, "s": {"new": {"command": "c"}, "old": {"command": "b"}}, "hooks": [2]});
        assert_eq!(replay(&before, &after, &current), Ok(merged));
        assert_eq!(replay(&before, &after, &json!({"s": {"ours": {"command": "z"}}})), Err("s.ours".to_owned()));
    }
}
