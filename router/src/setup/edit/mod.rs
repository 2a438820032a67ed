//! Turns a change in a file's data into the smallest change in its text. Nothing here does I/O.

mod json;
mod toml;
mod yaml;

use std::path::{Path, PathBuf};

use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use tool_guardian_engine::config::{self, ConfigError};

#[derive(Debug, thiserror::Error)]
pub(super) enum ParseError {
    #[error("{}, {mistake}", .path.display())]
    Toml { path: PathBuf, mistake: toml::Mistake },
    #[error(transparent)]
    JsonOrYaml(ConfigError),
    #[error("{} must hold keys and values.", .0.display())]
    NotAnObject(PathBuf),
}

/// An empty file is an empty object.
pub(super) fn parse(path: &Path, text: &str) -> Result<Value, ParseError> {
    let value = if is_toml(path) {
        toml::parse(text).map_err(|mistake| ParseError::Toml { path: path.to_owned(), mistake })?
    } else {
        config::parse_value(path, text).map_err(ParseError::JsonOrYaml)?
    };
    match value {
        Value::Null => Ok(serde_json::json!({})),
        Value::Object(_) => Ok(value),
        _ => Err(ParseError::NotAnObject(path.to_owned())),
    }
}

/// Returns the edited text, or `None` if it would not read back as exactly `new`.
pub(super) fn rewrite(path: &Path, text: &str, old: &Value, new: &Value) -> Option<String> {
    let original = text.replace("\r\n", "\n");
    let (edited, marker) = if is_toml(path) {
        (toml::rewrite(&original, old, new)?, "#")
    } else if config::is_yaml(path) {
        (yaml::rewrite(&original, old, new), "#")
    } else {
        (json::rewrite(&original, old, new)?, "//")
    };
    // In their old places the comments may fall inside a new string of several lines, so the end is tried next.
    let lost: String = original.split_inclusive('\n').filter(|line| is_lost_comment(line, &edited, marker)).collect();
    let candidates = [with_lost_comments(&original, &edited, marker), format!("{edited}{lost}"), edited];
    let correct = candidates.into_iter().find(|candidate| parse(path, candidate).is_ok_and(|value| value == *new))?;
    Some(if text.contains("\r\n") { correct.replace('\n', "\r\n") } else { correct })
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

/// A comment above an entry that is removed may be about the whole file, so lines of comment always stay.
fn with_lost_comments(before: &str, after: &str, marker: &str) -> String {
    let difference = TextDiff::from_lines(before, after);
    let kept = difference
        .iter_all_changes()
        .filter(|change| change.tag() != ChangeTag::Delete || is_lost_comment(change.value(), after, marker));
    kept.map(|change| change.value()).collect()
}

fn is_lost_comment(line: &str, after: &str, marker: &str) -> bool {
    line.trim_start().starts_with(marker) && !after.contains(line.trim())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const FILES: [(&str, &str); 4] = [
        (
            "a.json",
            "{\n  // top\n  \"s\": {\n    // about a\n    \"a\": {\"n\": 1},\n  },\n  \"list\": [1], // end\n}\n",
        ),
        ("a.toml", "# top\nlist = [1] # end\n\n# about a\n[s.a]\nn = 1\n"),
        ("a.yaml", "# top\ns:\n  # about a\n  a:\n    n: 1\nlist: # end\n- 1\n"),
        ("b.yaml", "---\r\n# top\r\ns: {a: {n: 1}} # end\r\n# about a\r\nlist:\r\n    - 1"),
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0x7001), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_name_and_text_go_in_and_comments_stay(name in "[ -~é]{1,8}", text in "[ -~é\n\t]{0,12}", file in 0..FILES.len()) {
            let (path, before) = (Path::new(FILES[file].0), FILES[file].1);
            let new = json!({"s": {name: {"args": [text], "env": {"K": text}}}, "list": [1, text], "more": {"x": true}});
            let after = rewrite(path, before, &parse(path, before).unwrap(), &new).unwrap();
            prop_assert!(after.contains("top") && after.contains("about a"), "{}", after);
            prop_assert_eq!(after.contains('\r'), before.contains('\r'));
        }
    }
}
