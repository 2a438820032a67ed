//! Takes a script out of the Markdown in which models write code. Every line keeps its number.

use crate::masking::masked;

/// Returns the code of a fenced block, with the fence's language. Other code is returned as it is.
pub(crate) fn code_and_language<'a>(typed: &'a str, compiles: &dyn Fn(&str) -> bool) -> (String, &'a str) {
    let typed = typed.trim_start_matches('\u{feff}');
    // A script may have a fence in a string, and an apostrophe in the words before a fence looks like a string's start.
    let is_in_code = |at: usize| masked(typed)[at..].starts_with(['~', ' ']);
    let ends_words =
        |at: usize| typed[at..].lines().next().is_some_and(|line| line[3..].trim().chars().all(char::is_alphabetic));
    let (code, language) = match typed.find("```").filter(|at| !is_in_code(*at) || ends_words(*at) && !compiles(typed))
    {
        Some(start) => fenced(typed, start),
        None => (typed.to_owned(), ""),
    };
    // A first line that names an interpreter becomes a comment.
    (if code.trim_start().starts_with("#!") { code.replacen("#!", "//", 1) } else { code }, language)
}

fn fenced(typed: &str, start: usize) -> (String, &str) {
    let rest = typed[start..].trim_start_matches('`');
    let inside = rest.rfind("```").map_or(rest, |end| &rest[..end]);
    let word = inside.split(char::is_whitespace).next().unwrap_or_default();
    let is_language =
        inside.contains('\n') && word.chars().all(char::is_alphanumeric) || ["js", "javascript"].contains(&word);
    let language = if is_language { word } else { "" };
    ("\n".repeat(typed[..start].matches('\n').count()) + &inside[language.len()..], language)
}
