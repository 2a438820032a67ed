//! Finds a file's comments, and puts back those that an edit has taken out with their entries.

use std::ops::Range;
use std::path::Path;

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};
use serde_json::Value;
use similar::{DiffTag, TextDiff};
use tool_guardian_engine::config;

/// Returns where each comment is in `text`, whose data is `data`.
pub(super) fn find(path: &Path, text: &str, data: &Value) -> Vec<Range<usize>> {
    if super::is_toml(path) || config::is_yaml(path) { after_hash_signs(path, text, data) } else { in_json(text) }
}

/// Returns the edited text with every comment of the original, in two forms. In the first each lost comment is on a
/// line of its own where it stood. That may be inside a new string of several lines, so the second has them at the end.
pub(super) fn restore_lost(path: &Path, (before, old): (&str, &Value), (after, new): (&str, &Value)) -> [String; 2] {
    let mut kept: Vec<_> = find(path, after, new).into_iter().map(|comment| after[comment].trim_end()).collect();
    let mut lost = Vec::new();
    let difference = TextDiff::from_lines(before, after);
    let place_of = |comment: &Range<usize>| {
        let line = before[..comment.start].matches('\n').count();
        let change = difference.ops().iter().find(|change| change.old_range().contains(&line));
        change.map_or((false, 0), |change| (change.tag() == DiffTag::Equal, change.new_range().start))
    };
    // Of two comments with one text, the one on an unchanged line is the one that was kept.
    let mut comments: Vec<_> =
        find(path, before, old).into_iter().map(|comment| (place_of(&comment), comment)).collect();
    comments.sort_by_key(|((is_unchanged, _), _)| !is_unchanged);
    for ((_, new_line), comment) in comments {
        let text = before[comment.clone()].trim_end();
        match kept.iter().position(|other| *other == text) {
            Some(index) => drop(kept.swap_remove(index)),
            None => {
                let line = before[..comment.start].rsplit('\n').next().unwrap_or_default();
                lost.push((new_line, format!("{}{text}\n", &line[..line.len() - line.trim_start().len()])));
            }
        }
    }

    let mut lines: Vec<_> = after.split_inclusive('\n').map(str::to_owned).collect();
    if let Some(last) = lines.last_mut().filter(|last| !last.ends_with('\n') && !lost.is_empty()) {
        last.push('\n');
    }
    let at_the_end = lines.concat() + &lost.iter().map(|(_, comment)| comment.as_str()).collect::<String>();
    lost.sort_by_key(|(line, _)| *line);
    for (line, comment) in lost.into_iter().rev() {
        lines.insert(line.min(lines.len()), comment);
    }
    [lines.concat(), at_the_end]
}

fn in_json(text: &str) -> Vec<Range<usize>> {
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    let mut comments = Vec::new();
    while let Ok(Some(token)) = scanner.scan() {
        if matches!(token, Token::CommentLine(_) | Token::CommentBlock(_)) {
            comments.push(scanner.token_start()..scanner.token_end());
        }
    }
    comments
}

/// A `#` starts a comment if the data is the same without the rest of its line. That needs no lexer for either format.
fn after_hash_signs(path: &Path, text: &str, data: &Value) -> Vec<Range<usize>> {
    let has_sign_in_data = data.to_string().contains('#');
    let is_comment = |rest: &Range<usize>| {
        let without = || [&text[..rest.start], &text[rest.end..]].concat();
        !has_sign_in_data || super::parse(path, &without()).is_ok_and(|other| other == *data)
    };
    let mut comments = Vec::new();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let end = start + line.trim_end_matches(['\r', '\n']).len();
        comments.extend(line.match_indices('#').map(|(at, _)| start + at..end).find(is_comment));
        start += line.len();
    }
    comments
}
