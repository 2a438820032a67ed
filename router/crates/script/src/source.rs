//! Makes the body of an async function from what a model wrote. Every line keeps its number.

use std::ops::Range;

use crate::masking::{is_word_character, masked};

/// The prelude calls the function that the body has put here, if the script did nothing else.
const MAIN: &str = "globalThis.$main";
/// Each attempt compiles the code before it.
const MOST_ATTEMPTS: usize = 8;
const LARGEST_EXACT_INTEGER: u64 = (1 << 53) - 1;

/// Returns the code of a fenced block, with the fence's language. Other code is returned as it is.
pub(crate) fn without_fence<'a>(typed: &'a str, compiles: &dyn Fn(&str) -> bool) -> (String, &'a str) {
    let typed = typed.trim_start_matches('\u{feff}');
    let fences: Vec<_> = typed.match_indices("```").map(|(at, _)| at).collect();
    // A fence compiles as a template, and a script may have one in a string.
    let Some(&start) = fences.first().filter(|at| !masked(typed)[**at..].starts_with(['~', ' ']) || !compiles(typed))
    else {
        return (typed.to_owned(), "");
    };
    let end = fences.last().copied().filter(|end| *end > start).unwrap_or(typed.len());
    let inside = &typed[start + 3..end];
    let inside = inside.trim_matches('`');
    let word = inside.split(char::is_whitespace).next().unwrap_or_default();
    let is_language =
        inside.contains('\n') && word.chars().all(char::is_alphanumeric) || ["js", "javascript"].contains(&word);
    let language = if is_language { word } else { "" };
    ("\n".repeat(typed[..start].matches('\n').count()) + &inside[language.len()..], language)
}

/// `compiles` says whether a text is the body of an async function.
pub(crate) fn function_body(code: &str, compiles: &dyn Fn(&str) -> bool) -> String {
    let code = edited(code, [exports(&masked(code)), big_integers(&masked(code))].concat());
    let masked = masked(&code);
    let starts = statement_starts(&masked);
    let end = masked.trim_end_matches(|last: char| last == ';' || last.is_whitespace()).len();
    let main = uncalled_function(&masked, &starts).map(|name| format!("{MAIN} = () => {name};")).unwrap_or_default();
    let last =
        starts.iter().rev().filter(|start| **start < end).take(MOST_ATTEMPTS).find(|start| compiles(&code[..**start]));
    // As an expression, a function would lose its name for the code before it.
    let returning = last
        .filter(|start| declared_function(&masked[**start..]).is_none())
        .map(|&start| format!("{};return ({}\n)", &code[..start], &code[start..end]));
    main + &returning.filter(|body| compiles(body)).unwrap_or(code)
}

fn edited(code: &str, mut edits: Vec<(Range<usize>, &str)>) -> String {
    edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
    let mut code = code.to_owned();
    for (span, new) in edits {
        code.replace_range(span, new);
    }
    code
}

/// A script is no module, so it only loses the words that would export its function.
fn exports(masked: &str) -> Vec<(Range<usize>, &'static str)> {
    let export_at = |start: usize| {
        let words = ["export default ", "export ", "module.exports = "];
        words.iter().find(|words| masked[start..].starts_with(*words)).map(|words| (start..start + words.len(), ""))
    };
    statement_starts(masked).into_iter().filter_map(export_at).collect()
}

/// An integer that a number would round becomes a BigInt, as it does in a result. A power of ten is left as a factor.
fn big_integers(masked: &str) -> Vec<(Range<usize>, &'static str)> {
    let is_big = |word: &str| {
        let is_integer = !word.starts_with('0') && word.bytes().all(|byte| byte.is_ascii_digit());
        is_integer && word.len() > 15 && !word.parse().is_ok_and(|integer: u64| integer <= LARGEST_EXACT_INTEGER)
    };
    let (mut edits, mut start) = (Vec::new(), 0);
    for word in masked.split(|character| !is_word_character(character) && character != '.') {
        let end = start + word.len();
        let is_factor = || masked[..start].trim_end().ends_with(['*', '/']) && word.trim_end_matches('0') == "1";
        if is_big(word) && !is_factor() {
            edits.push((end..end, "n"));
        }
        start = end + 1;
    }
    edits
}

/// Returns where a statement of the top level may begin. Only the compiler can tell for sure.
fn statement_starts(masked: &str) -> Vec<usize> {
    let (mut starts, mut depth, mut previous, mut is_on_new_line) = (Vec::new(), 0_usize, ';', false);
    for (at, character) in masked.char_indices() {
        if character.is_whitespace() {
            is_on_new_line |= character == '\n';
            continue;
        }
        let is_start = match character {
            ';' | '~' => false,
            _ if previous == ';' => true,
            '(' | '[' | '`' => previous == '}' && is_on_new_line,
            _ => {
                let can_start = is_word_character(character) || "{\"'".contains(character);
                can_start && (is_on_new_line || previous == '}')
            }
        };
        if is_start && depth == 0 {
            starts.push(at);
        }
        match character {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        (previous, is_on_new_line) = (character, false);
    }
    starts
}

/// Returns the name of the one function of the top level that nothing refers to.
fn uncalled_function<'a>(masked: &'a str, starts: &[usize]) -> Option<&'a str> {
    let names =
        starts.iter().filter_map(|start| declared_function(&masked[*start..]).or(assigned_function(&masked[*start..])));
    let uses =
        |name: &str| masked.split(|character| !is_word_character(character)).filter(|word| *word == name).count();
    let mut uncalled = names.filter(|name| !name.starts_with('_') && uses(name) == 1);
    uncalled.next().filter(|_| uncalled.next().is_none())
}

fn declared_function(statement: &str) -> Option<&str> {
    let rest = statement.strip_prefix("async ").unwrap_or(statement).trim_start().strip_prefix("function ")?;
    Some(first_word(rest)).filter(|name| !name.is_empty())
}

fn assigned_function(statement: &str) -> Option<&str> {
    let rest = ["const ", "let ", "var "].iter().find_map(|keyword| statement.strip_prefix(keyword))?.trim_start();
    let name = first_word(rest);
    let value = rest[name.len()..].trim_start().strip_prefix('=')?.trim_start();
    (["async", "function"].contains(&first_word(value)) || value.starts_with("() =>")).then_some(name)
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|character| !is_word_character(character)).next().unwrap_or_default()
}
