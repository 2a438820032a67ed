//! Turns a change in a file's data into the smallest change in its text. Nothing here does I/O.

mod comments;
mod json;
mod toml;
mod yaml;

use std::path::{Path, PathBuf};

use serde_json::Value;
use tool_guardian_core::masking;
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

/// Returns the edited text, or `None` if it would not read back as exactly `new` with every comment.
pub(super) fn rewrite(path: &Path, text: &str, old: &Value, new: &Value) -> Option<String> {
    let original = text.replace("\r\n", "\n");
    let edited = if is_toml(path) {
        toml::rewrite(&original, old, new)?
    } else if config::is_yaml(path) {
        yaml::rewrite(&original, old, new)
    } else {
        json::rewrite(&original, old, new)?
    };
    let candidates = comments::restore_lost(path, (&original, old), (&edited, new));
    let correct = candidates.into_iter().find(|candidate| parse(path, candidate).is_ok_and(|value| value == *new))?;
    Some(if text.contains("\r\n") { correct.replace('\n', "\r\n") } else { correct })
}

/// Returns the texts of a file before and after a change, each given with its data, as they may be shown. The values
/// are masked in the data and then edited into the text, so none is missed for the way in which it is written.
pub(super) fn masked(path: &Path, versions: [(&str, &Value); 2]) -> [String; 2] {
    let in_own_layout = |(text, data): (&str, &Value)| {
        let shown = masking::config(data);
        let mut text = if shown == *data { text.to_owned() } else { rewrite(path, text, data, &shown)? };
        for comment in comments::find(path, &text, &shown).into_iter().rev() {
            text.replace_range(comment.clone(), &masking::comment(&text[comment]));
        }
        Some(text)
    };
    match versions.map(in_own_layout) {
        [Some(before), Some(after)] => [before, after],
        _ => versions.map(|(_, data)| format!("{:#}\n", masking::config(data))),
    }
}

/// Returns whether each item of a list has stayed in its place, though it may have changed.
fn is_changed_in_place(old: &[Value], new: &[Value]) -> bool {
    old.len() == new.len() && old.iter().zip(new).all(|(item, now)| item == now || !new.contains(item))
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const FILES: [(&str, &str); 4] = [
        (
            "a.json",
            "{\n  // top\n  \"s\": {\n    // about a\n    \"a\": {\"n\": /* inside\n inside */ 1}, // inside\n  },\n  \"list\": [1], // end\n}\n",
        ),
        ("a.toml", "# top\nlist = [1] # end\n\n# about a\n[s.a] # inside\nn = '#1'# inside\n"),
        ("a.yaml", "# top\ns:\n  # about a\n  a:\n    n: \"x #1\" # inside\nlist: # end\n- 1\n"),
        ("b.yaml", "---\r\n# top\r\ns: {a: {n: 1}} # end\r\n# about a\r\nlist:\r\n    - 1"),
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0x7001), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_name_and_text_go_in_and_comments_stay(name in "[ -~é]{1,8}", text in "[ -~é\n\t]{0,12}", file in 0..FILES.len()) {
            let (path, before) = (Path::new(FILES[file].0), FILES[file].1);
            let new = json!({"s": {name: {"args": [text], "env": {"K": text}}}, "list": [1, text], "more": {"x": true}});
            let after = rewrite(path, before, &parse(path, before).unwrap(), &new).unwrap();
            for comment in ["top", "about a", "end", "inside"] {
                prop_assert_eq!(after.matches(comment).count(), before.matches(comment).count(), "{}", after);
            }
            prop_assert_eq!(after.contains('\r'), before.contains('\r'));
        }
    }
}
