//! Makes one change to data that has had others since. Nothing here does I/O.

use serde_json::Value;

use super::values;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("both sides changed {place}")]
pub(super) struct Conflict {
    /// The keys that lead to the value are joined with dots.
    pub(super) place: String,
}

/// These are three versions of one value. In a version that is `None`, its key is absent.
#[derive(Clone, Copy)]
struct Versions<'a> {
    before: Option<&'a Value>,
    after: Option<&'a Value>,
    current: Option<&'a Value>,
}

/// Applies the change that turned `before` into `after` to `current`.
pub(super) fn replay(before: &Value, after: &Value, current: &Value) -> Result<Value, Conflict> {
    let versions = Versions { before: Some(before), after: Some(after), current: Some(current) };
    Ok(merge(versions, "")?.unwrap_or_default())
}

fn merge(versions: Versions, place: &str) -> Result<Option<Value>, Conflict> {
    let Versions { before, after, current } = versions;
    if before == after || after == current {
        return Ok(current.cloned());
    }
    if before == current {
        return Ok(after.cloned());
    }
    let present = || [before, after, current].into_iter().flatten();
    // One server's entry is changed whole or not at all, because half of it would be no use.
    if present().all(|value| value.is_object() && !is_server_entry(value)) {
        merge_objects(versions, place).map(Some)
    } else if present().all(Value::is_array) {
        Ok(Some(merge_lists(versions)))
    } else {
        Err(Conflict { place: place.to_owned() })
    }
}

fn merge_objects(Versions { before, after, current }: Versions, place: &str) -> Result<Value, Conflict> {
    let mut merged = current.and_then(Value::as_object).cloned().unwrap_or_default();
    for (key, _) in before.into_iter().chain(after).flat_map(values::members) {
        let member = Versions {
            before: before.and_then(|object| object.get(key)),
            after: after.and_then(|object| object.get(key)),
            current: current.and_then(|object| object.get(key)),
        };
        match merge(member, format!("{place}.{key}").trim_start_matches('.'))? {
            Some(value) => merged.insert(key.clone(), value),
            None => merged.shift_remove(key),
        };
    }
    Ok(merged.into())
}

fn merge_lists(versions: Versions) -> Value {
    let before = versions.before.map(values::items).unwrap_or_default();
    let after = versions.after.map(values::items).unwrap_or_default();
    let current = versions.current.map(values::items).unwrap_or_default();
    let kept = current.iter().filter(|item| after.contains(item) || !before.contains(item));
    let added = after.iter().filter(|item| !before.contains(item) && !current.contains(item));
    kept.chain(added).cloned().collect()
}

fn is_server_entry(value: &Value) -> bool {
    value.get("command").is_some() || value.get("url").is_some()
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
        assert_eq!(
            replay(&before, &after, &json!({"s": {"ours": {"command": "z"}}})),
            Err(Conflict { place: "s.ours".to_owned() })
        );
    }
}
