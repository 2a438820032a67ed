//! Tells the names of fields from keys that are data, such as the users in `{"ada": 3, "bob": 5}`.
//!
//! No rule can be sure. A field that is left out costs a model one look at a result, but a key that is kept is stored.
//! So a key is data unless something speaks for it.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use super::Kind;
use crate::catalogue::Tool;
use crate::json::Json;
use crate::search::{is_english, keyword_stems, spelt_out};
use crate::text;

const LONGEST_NAME: usize = 40;
const MOST_ARGUMENT_STRINGS: usize = 100;
/// The words of which the names of fields are usually made.
static FIELD_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("field_words.txt").split_whitespace().collect());

/// One key, with its value in each object that has it.
pub(super) struct Column<'a> {
    pub(super) key: Cow<'a, str>,
    pub(super) values: Vec<Json<'a>>,
}

/// What a call says about the keys of its result.
pub struct CallWords {
    /// The words in the names of the tool and of its arguments. Its fields are often named with them too.
    tool_words: HashSet<String>,
    /// A key that repeats one of these is what was asked for, as a ticker is in a table of prices.
    argument_values: HashSet<String>,
}

impl CallWords {
    pub fn of_call(tool: &Tool, arguments: Json) -> Self {
        let declared = tool.schema()["properties"].as_object().into_iter().flat_map(|declared| declared.keys());
        let values =
            arguments.all_strings().filter(|(string, is_key)| !is_key && string.byte_len() <= 2 * LONGEST_NAME);
        Self {
            tool_words: declared.chain([&tool.name]).flat_map(|name| words(name)).collect(),
            argument_values: values
                .take(MOST_ARGUMENT_STRINGS)
                .map(|(string, _)| string.string_or_text().to_lowercase())
                .collect(),
        }
    }

    /// In `page_count` the last word says what it is. Capitals alone are a code or a variable, and a hyphen a slug.
    fn is_familiar(&self, key: &str) -> bool {
        let is_field_word = |word: &str| FIELD_WORDS.contains(word) || self.tool_words.contains(word);
        let is_known = |word: &str| {
            let singulars = [word.strip_suffix('s'), word.strip_suffix("es"), Some(word)];
            singulars.into_iter().flatten().any(is_field_word)
                || word.strip_suffix("ies").is_some_and(|stem| is_field_word(&format!("{stem}y")))
        };
        let words = words(key);
        let is_question = words.len() > 1 && ["is", "has", "can", "num", "total"].contains(&words[0].as_str());
        (key.contains(char::is_lowercase) || key == "ID")
            && !key.contains('-')
            && (is_question || words.last().is_some_and(|word| is_known(word)))
    }
}

fn words(name: &str) -> Vec<String> {
    spelt_out(text::prefix(name, 2 * LONGEST_NAME)).split_whitespace().map(str::to_lowercase).collect()
}

/// Says of each column whether its key is the name of a field. `rows` counts the objects if they are items of a list.
pub(super) fn are_fields(columns: &[Column], rows: usize, call_words: &CallWords) -> Vec<bool> {
    let is_familiar: Vec<_> =
        columns.iter().map(|column| is_name(&column.key) && call_words.is_familiar(&column.key)).collect();
    let familiar = is_familiar.iter().filter(|is| **is).count();
    let names = columns.iter().filter(|column| is_name(&column.key)).count();
    let plain = (0..columns.len()).filter(|at| is_familiar[*at] || is_plain(&columns[*at].key)).count();
    let kinds: Vec<_> = columns.iter().map(kind).collect();
    // The values of a map are all of one kind, and those of a record seldom are.
    let is_mixed = kinds.iter().flatten().collect::<BTreeSet<_>>().len() > 1;
    let is_in_most_rows = |column: &Column| rows > 1 && 5 * column.values.len() >= 4 * rows;
    let is_table = 2 * columns.iter().filter(|column| is_in_most_rows(column)).count() > columns.len();

    let is_field = |(at, column): (usize, &Column)| {
        if is_familiar[at] {
            // A title, such as that of a sheet, may be made of the same words as a field.
            let is_title = column.key.starts_with(char::is_uppercase);
            return is_mixed || is_table || 2 * familiar >= columns.len() && !is_title;
        }
        if !is_name(&column.key) || call_words.argument_values.contains(&column.key.to_lowercase()) {
            return false;
        }
        // A map may have a field or two beside its entries, such as a total.
        let alike = (0..columns.len()).filter(|other| !is_familiar[*other] && kinds[*other] == kinds[at]).count();
        let is_entry = alike > 1 && (kinds[at] == Some(Kind::Object) || 2 * alike >= columns.len() && familiar > 0);
        // With no familiar keys beside it, only plain words speak for a name. A login or a variable has none.
        let is_vouched_for = familiar > 1 || is_plain(&column.key) && 2 * plain > columns.len();
        is_table && is_in_most_rows(column) || is_mixed && 2 * names > columns.len() && !is_entry && is_vouched_for
    };
    columns.iter().enumerate().map(is_field).collect()
}

fn is_plain(key: &str) -> bool {
    key.contains(char::is_lowercase)
        && !key.contains('-')
        && keyword_stems(text::prefix(key, LONGEST_NAME)).iter().all(|stem| is_english(stem))
}

fn kind(column: &Column) -> Option<Kind> {
    let kind = column.values.iter().copied().map(Kind::of).find(|kind| *kind != Kind::Null)?;
    Some(if kind == Kind::BigInt { Kind::Number } else { kind })
}

/// Ids, dates, addresses, paths and titles all have a digit, a space or a sign that the name of a field has not.
fn is_name(key: &str) -> bool {
    let plain =
        ["sha256", "sha1", "md5", "base64"].iter().fold(key.to_ascii_lowercase(), |key, term| key.replace(term, "a"));
    let plain = plain.trim_start_matches(['_', '$', '@']);
    key.len() <= LONGEST_NAME
        && plain.starts_with(|first: char| first.is_ascii_alphabetic())
        && plain.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte))
}
