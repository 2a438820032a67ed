//! Finds records in a text: blocks of lines that each have the same labels, as the commits of `git log` do.
//!
//! ```text
//! commit 4f1c…
//! Author: Ann <ann@example.test>
//!
//!     Round refunds once
//! ```
//!
//! becomes `{"commit":"4f1c…","Author":"Ann <ann@example.test>","message":"Round refunds once"}`. Search results and
//! lists in YAML have this form too, and `yaml_list` reads the latter. A label that is indented under another gets a
//! name such as `metadata.name`.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tool_guardian_core::json::{self, Json, JsonBuf, Object};

use super::record_titles::{self, Titles};
use super::{LONGEST_MARGIN_BYTES, yaml_list};
use crate::failure_words;

const FEWEST_RECORDS: usize = 5;
const LONGEST_LABEL_BYTES: usize = 40;
/// Only this many records are looked at to decide whether the text has any.
const SAMPLE_RECORDS: usize = 200;
/// These name the text that has no label, before the labels and after them.
const TITLE: &str = "heading";
const MESSAGE: &str = "message";
const LOG_LEVELS: [&str; 8] = ["debug", "info", "note", "notice", "trace", "warn", "warning", "help"];

/// A line such as `Author: Ann` or `  - name: web`.
struct Labelled<'a> {
    /// The column at which the label starts.
    indent: usize,
    is_list_item: bool,
    label: &'a str,
    value: &'a str,
}

/// Returns the bytes of each record, or `None` if the text does not consist of records.
pub(crate) fn split(text: &str) -> Option<Vec<Range<usize>>> {
    let first_lines = with_starts(text).take_while(|(start, _)| *start <= LONGEST_MARGIN_BYTES);
    let mut openers = first_lines.filter_map(|(_, line)| Labelled::of(line)).filter(|line| line.indent <= 4).take(6);
    openers.find_map(|opener| {
        let opens = |line: &str| {
            Labelled::of(line).is_some_and(|line| {
                let is_alike = line.is_list_item == opener.is_list_item && line.label == opener.label;
                is_alike && (line.indent == opener.indent || !line.is_list_item && line.indent <= opener.indent + 3)
            })
        };
        let starts = || with_starts(text).filter(|(_, line)| opens(line)).map(|(start, _)| start);
        let sample: Vec<_> = starts().take(SAMPLE_RECORDS).collect();
        let titles = match opener.label {
            "commit" | "Commit" => Titles::Absent,
            _ if opener.is_list_item && sample.len() > 1 && !text[sample[0]..sample[1]].contains("\n\n") => {
                Titles::Absent
            }
            _ => record_titles::of(text, &sample, |line| {
                Labelled::of(line).is_some() || line.trim_end().ends_with(':') && opener.is_list_item
            }),
        };
        let with_title = |start: usize| match titles {
            Titles::Present => record_titles::line_before(text, start).map_or(start, |(title, _)| title),
            Titles::Absent | Titles::Unclear => start,
        };
        let ranges = |starts: Vec<usize>| {
            let mut bounds: Vec<_> = starts.into_iter().map(with_title).chain([text.len()]).collect();
            bounds.dedup();
            bounds.windows(2).map(|pair| pair[0]..pair[1]).collect::<Vec<_>>()
        };
        let mut first_records = ranges(sample.clone());
        first_records.truncate(SAMPLE_RECORDS - 1);
        let is_clear = !matches!(titles, Titles::Unclear);
        are_alike(text, &first_records).then(|| is_clear.then(|| ranges(starts().collect())))
    })?
}

pub(super) fn to_json(text: &str) -> Option<String> {
    // Commits with their patches are a diff.
    let records = split(text).filter(|_| !text.contains("\n@@ -"))?;
    let (before, list) = text.split_at(records.first()?.start);
    if list.trim_start().starts_with("- ") {
        return Some([before, &yaml_list::to_json(list, records.last()?.start - before.len())?].concat());
    }
    let mut counts = FxHashMap::<String, usize>::default();
    for record in &records {
        for (name, _) in fields(&text[record.clone()], |_| true) {
            *counts.entry(name).or_default() += 1;
        }
    }
    // A sentence of a message may have a colon in it too.
    let is_label = |name: &str| counts.get(name).is_some_and(|count| *count >= 2 || !name.contains(' '));
    let rows: Vec<_> = records.iter().map(|record| row(&fields(&text[record.clone()], is_label))).collect();
    Some([before, JsonBuf::array(rows.iter().map(JsonBuf::as_json)).as_str()].concat())
}

pub(super) fn with_starts(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |start, line| Some((std::mem::replace(start, *start + line.len()), line)))
}

/// Nearly all records must share several labels, and none may hold a large part of the text.
fn are_alike(text: &str, records: &[Range<usize>]) -> bool {
    let bytes: usize = records.iter().map(Range::len).sum();
    if records.len() < FEWEST_RECORDS || records.iter().any(|record| record.len() * 5 > bytes * 2) {
        return false;
    }
    let mut counts = FxHashMap::<String, usize>::default();
    let mut lines = 0;
    for record in records {
        let record = &text[record.clone()];
        // The results of tests have labels too, and are a log.
        if record.lines().any(is_tap_result) {
            return false;
        }
        lines += record.lines().filter(|line| !line.trim().is_empty()).count();
        for (name, _) in fields(record, |_| true) {
            *counts.entry(name).or_default() += 1;
        }
    }
    counts.retain(|_, count| *count * 10 >= records.len() * 9);
    let labelled_lines = counts.len() * records.len();
    // A manual may repeat a few labels too, far apart. Only the message of a commit is that long.
    let most_lines_per_label = if counts.keys().any(|name| name.eq_ignore_ascii_case("commit")) { 20 } else { 4 };
    let is_of_a_log = |name: &String| LOG_LEVELS.contains(&name.to_lowercase().as_str()) || failure_words::is_one(name);
    counts.keys().filter(|name| ![TITLE, MESSAGE].contains(&name.as_str())).count() >= 2
        && labelled_lines * most_lines_per_label >= lines
        && !counts.keys().any(is_of_a_log)
}

/// Test runners that follow the Test Anything Protocol print lines such as `ok 1` and `not ok 2`.
fn is_tap_result(line: &str) -> bool {
    let after_verdict = line.trim_start().trim_start_matches("not ").strip_prefix("ok ");
    after_verdict.is_some_and(|rest| rest.starts_with(char::is_numeric))
}

/// Returns the names and values of one record. A line without a label of its own continues the value before it.
fn fields(record: &str, is_label: impl Fn(&str) -> bool) -> Vec<(String, String)> {
    const MOST_FIELDS: usize = 200;
    let mut fields: Vec<(String, String)> = Vec::new();
    // The labels without a value under which the current line is indented.
    let mut parents: Vec<Labelled> = Vec::new();
    let mut own_indent = None;
    let mut follows_blank = false;
    for line in record.lines() {
        if line.trim().is_empty() {
            follows_blank = fields.last().is_some_and(|(name, _)| name != TITLE);
            continue;
        }
        let mut name = None;
        // git indents a message by four spaces. Any further indentation is the text's own.
        let mut value = line.trim_end().strip_prefix("    ").unwrap_or(line.trim());
        if let Some(labelled) = Labelled::of(line) {
            parents.retain(|parent| parent.indent < labelled.indent);
            let is_nested_in_text = parents.is_empty() && labelled.indent > *own_indent.get_or_insert(labelled.indent);
            let labels: Vec<_> = parents.iter().chain([&labelled]).map(|line| line.label).collect();
            let path = labels.join(".");
            let is_new = fields.len() < MOST_FIELDS && fields.iter().all(|(known, _)| *known != path);
            let is_in_message =
                follows_blank && fields.last().is_some_and(|(last, _)| last.eq_ignore_ascii_case(MESSAGE));
            if is_new && !is_nested_in_text && !is_in_message && is_label(&path) {
                (name, value) = (Some(path), labelled.value);
                parents.extend(Some(labelled).filter(|labelled| labelled.value.is_empty()));
            }
        }
        let has_message = fields.iter().any(|(name, _)| name.eq_ignore_ascii_case(MESSAGE));
        if name.is_none() && follows_blank && !has_message {
            name = Some(MESSAGE.to_owned());
        }
        match (name, fields.last_mut()) {
            (None, Some((_, last))) => last.extend([if last.is_empty() { "" } else { "\n" }, value]),
            (name, _) => fields.push((name.unwrap_or_else(|| TITLE.to_owned()), value.to_owned())),
        }
        follows_blank &= fields.last().is_some_and(|(name, _)| name.eq_ignore_ascii_case(MESSAGE));
    }
    fields
}

fn row(fields: &[(String, String)]) -> JsonBuf {
    let is_parent = |position: usize, name: &str| {
        fields.get(position + 1).and_then(|(next, _)| next.strip_prefix(name)).is_some_and(|rest| rest.starts_with('.'))
    };
    let own =
        fields.iter().enumerate().filter(|(position, (name, value))| !value.is_empty() || !is_parent(*position, name));
    object_of(own.map(|(_, (name, value))| (name.as_str(), value.as_str())))
}

/// Returns a row as a JSON object, from the name and the text of each field.
pub(super) fn object_of<'a>(fields: impl Iterator<Item = (&'a str, &'a str)>) -> JsonBuf {
    let members: Vec<_> = fields.map(|(name, field)| (name, value_of(field))).collect();
    members.iter().map(|(name, value)| (*name, value.as_json())).collect::<Object>().to_json()
}

/// Returns a number for a field that is one, and else a string. `007` and `12e4` are likely ids.
pub(crate) fn value_of(field: &str) -> JsonBuf {
    let number = Json::parse(field).filter(|value| value.is_number() && !field.contains(['e', 'E', ' ']));
    number.map_or_else(|| json::quote(field), Json::to_buf)
}

/// Returns the hash and what follows it, if this is the line with which `git log` starts a commit.
pub(crate) fn after_commit_label(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("commit ")?;
    rest.get(..7)?.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(rest)
}

impl<'a> Labelled<'a> {
    fn of(line: &'a str) -> Option<Self> {
        let line = line.trim_end();
        if let Some(value) = after_commit_label(line) {
            return Some(Self { indent: 0, is_list_item: false, label: "commit", value });
        }
        let content = line.trim_start();
        let item = content.strip_prefix("- ");
        let content = item.unwrap_or(content);
        let colon = content.bytes().take(LONGEST_LABEL_BYTES).position(|byte| byte == b':')?;
        let (label, value) = (&content[..colon], &content[colon + 1..]);
        let is_name = label.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && label.chars().all(|c| c.is_alphanumeric() || " _-./".contains(c))
            && label.split(' ').count() <= 4;
        let indent = line.len() - content.len();
        (is_name && (value.is_empty() || value.starts_with([' ', '\t']))).then(|| Self {
            indent,
            is_list_item: item.is_some(),
            label,
            value: value.trim(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::to_json;

    fn first_row(record: &str) -> Option<String> {
        Some(to_json(&record.repeat(6))?.split_inclusive('}').next()?.to_owned())
    }

    #[test]
    fn commits_search_results_and_yaml_are_records() {
        let commit = "commit 4f1c00d\nAuthor: Ann\n\n    fix: round once\n\n    Closes: 7\n\n";
        let row = r#"[{"commit":"4f1c00d","Author":"Ann","message":"fix: round once\nCloses: 7"}"#;
        assert_eq!(first_row(commit).unwrap(), row);
        let result = "Title: A\r\nURL: https://a.test\r\n\r\n";
        assert_eq!(first_row(result).unwrap(), r#"[{"Title":"A","URL":"https://a.test"}"#);
        let yaml = "- id: 7\n  meta:\n    day: '2025-01-02'\n  ok: true\n  tags:\n  - a\n";
        let rows = to_json(&format!("items:\n{}kind: List\n", yaml.repeat(6))).unwrap();
        assert!(
            rows.ends_with(",{\"id\":7,\"meta\":{\"day\":\"2025-01-02\"},\"ok\":true,\"tags\":[\"a\"]}]\nkind: List\n"),
            "{rows}"
        );
        assert_eq!(first_row(&format!("{commit}@@ -1 +1 @@\n+new\n")), None);
    }

    #[test]
    fn a_title_belongs_to_the_labels_below_it() {
        let text: String = (1..9).map(|number| format!("{number}. Hit\n   URL: u{number}\n   Score: 3\n\n")).collect();
        assert!(to_json(&text).unwrap().contains(r#"{"heading":"2. Hit","URL":"u2","Score":3}"#));
    }

    #[test]
    fn a_title_is_found_wherever_the_blank_lines_are_and_a_doubtful_one_is_refused() {
        let records =
            |form: &str| to_json(&(1..9).map(|number| form.replace('N', &number.to_string())).collect::<String>());
        for form in [
            "## Host N\n\nState: sN\nOwner: x\n\nSome words.\n",
            "Issue #N\nState: sN\nOwner: x\n",
            "# N\n- State: sN\n- Owner: x\n\n",
        ] {
            assert!(records(form).unwrap().contains(r#"2","State":"s2""#), "{form}");
        }
        let doubtful: String =
            ["ash", "elm", "fir", "oak", "yew", "box"].map(|name| format!("{name}\nState: a\nOwner: x\n")).concat();
        assert_eq!(to_json(&(doubtful + "the end")), None);
        assert_eq!(records("ok N - a\n  ---\n  duration_ms: 1\n  type: test\n  ...\n"), None);
    }

    #[test]
    fn a_log_with_levels_has_no_records() {
        assert_eq!(first_row("warning: unused\n  --> a.rs:1\nnote: on by default\n"), None);
        assert_eq!(first_row("INFO: one\nDEBUG: two\n"), None);
    }
}
