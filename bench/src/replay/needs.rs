//! Works out which values of earlier results each of the model's replies needed. This module does no I/O.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use crate::chat::Message;

const SEPARATORS: [char; 4] = ['_', '-', '.', '@'];
/// A shorter value, such as `10`, is more likely to occur twice by chance.
const SHORTEST_VALUE: usize = 4;

/// A value that a reply used, and that nothing but results had held until then.
#[derive(Debug, PartialEq)]
pub(crate) struct Need<'a> {
    pub(crate) value: &'a str,
    /// These are the results that held it, by the numbers of their calls in the run.
    pub(crate) sources: Vec<usize>,
}

/// Returns a list for each message. A reply uses the values in its calls' arguments or, if it has no calls, in its text.
pub(crate) fn of(messages: &[Message]) -> Vec<Vec<Need<'_>>> {
    let mut said = HashSet::new();
    let mut in_results = HashMap::<_, Vec<_>>::new();
    let mut call_number = 0;
    let mut needs = Vec::new();
    for message in messages {
        let (text, calls) = match message {
            Message::System(text) | Message::User(text) => (text, None),
            Message::Reply { text, calls } => (text, Some(calls)),
        };
        let used: BTreeSet<_> = match calls {
            None => BTreeSet::new(),
            Some(calls) if calls.is_empty() => values(text).collect(),
            Some(calls) => calls.iter().flat_map(|call| values_in_json(&call.args, &in_results)).collect(),
        };
        let new = used.into_iter().filter(|value| said.insert(*value));
        needs.push(new.filter_map(|value| Some(Need { value, sources: in_results.get(value)?.clone() })).collect());
        if calls.is_none() {
            said.extend(values(text));
        }
        for call in calls.into_iter().flatten() {
            for value in values(&call.result).collect::<HashSet<_>>() {
                in_results.entry(value).or_default().push(call_number);
            }
            call_number += 1;
        }
    }
    needs
}

/// Returns the words that have a digit or a separator, such as ids, dates and names of files.
fn values(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !SEPARATORS.contains(&c));
    let is_value = |word: &&str| word.len() >= SHORTEST_VALUE && word.contains(|c: char| !c.is_ascii_alphabetic());
    words.map(|word| word.trim_matches(SEPARATORS)).filter(is_value)
}

/// A number has no text of its own, so it is returned as a result wrote it, if one did.
fn values_in_json<'a>(json: &'a Value, in_results: &HashMap<&'a str, Vec<usize>>) -> Vec<&'a str> {
    match json {
        Value::String(text) => values(text).collect(),
        Value::Number(number) => {
            in_results.get_key_value(number.to_string().as_str()).map(|(value, _)| *value).into_iter().collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| values_in_json(item, in_results)).collect(),
        Value::Object(members) => members.values().flat_map(|member| values_in_json(member, in_results)).collect(),
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::chat::Call;

    #[test]
    fn a_value_is_needed_once_and_only_if_a_result_was_its_only_source() {
        let calling = |args: Value, result: &str| Message::Reply {
            text: String::new(),
            calls: vec![Call { name: String::new(), args, result: result.to_owned(), has_failed: false }],
        };
        let messages = [
            Message::User("Refund order A-17.".to_owned()),
            calling(json!({}), "A-17: customer c_903, paid 4100, shipped"),
            calling(
                json!({"order": "A-17", "to": "c_903", "sum": 4100, "note": "shipped on day-2"}),
                "receipt r-55, c_903",
            ),
            Message::Reply { text: "Refunded c_903 with receipt r-55.".to_owned(), calls: Vec::new() },
        ];
        let need = |value, source| Need { value, sources: vec![source] };
        assert_eq!(of(&messages), [vec![], vec![], vec![need("4100", 0), need("c_903", 0)], vec![need("r-55", 1)]]);
    }
}
