//! The keys that a tool declares, and the other case styles in which a model may write them.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::View;

/// The keys at the top of a tool's arguments, in whichever of its forms.
#[derive(Debug, Default)]
pub struct DeclaredKeys {
    exact: HashSet<String>,
    without_style: HashSet<String>,
}

impl DeclaredKeys {
    pub(crate) fn of(root: &View) -> Self {
        root.keys_in_any_form().into_iter().collect()
    }

    pub fn has(&self, key: &str) -> bool {
        self.exact.contains(key)
    }

    pub fn has_in_any_style(&self, key: &str) -> bool {
        self.has(key) || self.without_style.contains(&without_style(key))
    }

    /// Returns the keys that are `key` in some case style, sorted.
    pub(crate) fn in_any_style(&self, key: &str) -> Vec<String> {
        let plain = without_style(key);
        let mut keys: Vec<_> = self.exact.iter().filter(|own| without_style(own) == plain).cloned().collect();
        keys.sort();
        keys
    }

    pub fn is_empty(&self) -> bool {
        self.exact.is_empty()
    }
}

impl<'a> FromIterator<&'a str> for DeclaredKeys {
    fn from_iter<I: IntoIterator<Item = &'a str>>(keys: I) -> Self {
        let exact: HashSet<_> = keys.into_iter().map(str::to_owned).collect();
        Self { without_style: exact.iter().map(|key| without_style(key)).collect(), exact }
    }
}

pub(crate) fn all_property_names(schema: &Value) -> HashSet<String> {
    let (mut names, mut places) = (HashSet::new(), vec![schema]);
    while let Some(place) = places.pop() {
        names.extend(place["properties"].as_object().into_iter().flat_map(|declared| declared.keys().cloned()));
        places.extend(place.as_array().into_iter().flatten());
        places.extend(place.as_object().into_iter().flat_map(|members| members.values()));
    }
    names
}

/// Maps each of `given` to the one of `declared` that it is in another case style. A key is left out if it fits several,
/// or if another given key fits the same.
pub(crate) fn other_spellings<'g, 'd>(
    given: impl Iterator<Item = &'g str>,
    declared: impl Iterator<Item = &'d str>,
) -> HashMap<&'g str, &'d str> {
    let declared = sole_spellings(declared);
    let pair = |(plain, key): (String, Option<&'g str>)| Some((key?, (*declared.get(&plain)?)?));
    sole_spellings(given).into_iter().filter_map(pair).filter(|(key, name)| key != name).collect()
}

/// Maps each key without its style to the key, or to `None` if there are several such keys.
fn sole_spellings<'a>(keys: impl Iterator<Item = &'a str>) -> HashMap<String, Option<&'a str>> {
    let mut spellings = HashMap::new();
    for key in keys {
        spellings.entry(without_style(key)).and_modify(|sole| *sole = None).or_insert(Some(key));
    }
    spellings
}

/// Returns whether a schema says expressly that it takes keys which it does not declare. `keyword` looks one up in it.
pub(crate) fn invites_others<'s>(keyword: impl Fn(&str) -> Option<&'s Value>) -> bool {
    keyword("patternProperties").is_some() || keyword("additionalProperties").is_some_and(|others| others != false)
}

/// Returns whether the other letter case is another word: the flags `-c` and `-C`, or the minute `1m` and the month `1M`.
pub(crate) fn has_telling_case(word: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    word.len() == 2 && word.starts_with('-') && word.ends_with(|c: char| c.is_ascii_alphabetic())
        || word.strip_suffix(['m', 'M']).is_some_and(is_number)
}

/// `templateId`, `template_id` and `Template-ID` come out the same. `_id` stays apart from `id`.
pub(crate) fn without_style(key: &str) -> String {
    if has_telling_case(key) {
        return key.to_owned();
    }
    let is_separator = |c: char| matches!(c, '_' | '-' | ' ');
    let words = key.trim_start_matches(is_separator);
    let letters = words.chars().filter(|c| !is_separator(*c)).flat_map(char::to_lowercase);
    key[..key.len() - words.len()].chars().chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spelling_counts_only_if_it_has_one_reading() {
        let given = ["template_id", "_id", "user_id", "page_size", "PageSize", "-c"];
        let declared = ["templateId", "id", "userId", "userID", "pageSize", "-C"];
        assert_eq!(other_spellings(given.into_iter(), declared.into_iter()), [("template_id", "templateId")].into());
    }
}
