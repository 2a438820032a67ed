//! Makes the body of an async function from what a model wrote. Every line keeps its number.

use std::ops::Range;

use crate::masking::{first_word, is_word_character, line_at, masked};

/// A script that only declares things leaves its main function here, and `prelude.js` then calls it.
const MAIN: &str = "globalThis.$main";
/// Each attempt compiles the code before it.
const MOST_ATTEMPTS: usize = 8;
const LARGEST_EXACT_INTEGER: u64 = (1 << 53) - 1;

/// `compiles` says whether a text is the body of an async function.
pub(crate) fn function_body(code: &str, compiles: &dyn Fn(&str) -> bool) -> String {
    let as_typed = masked(code);
    let code = edited(code, [exports(&as_typed), big_integers(&as_typed)].concat());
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
    let body = main + &returning.filter(|body| compiles(body)).unwrap_or(code);
    Some(edited(&body, line_markers(&self::masked(&body)))).filter(|marked| compiles(marked)).unwrap_or(body)
}

/// Returns the line of the last statement, which gives the script its value. Returns `None` if another `return` could.
pub(crate) fn line_of_value(code: &str) -> Option<usize> {
    let masked = masked(code);
    let last = *statement_starts(&masked).last()?;
    let returns = masked.split(|character| !is_word_character(character)).filter(|word| *word == "return").count();
    (returns == usize::from(first_word(&masked[last..]) == "return")).then(|| line_at(&masked, last))
}

/// QuickJS notes no position for a declaration or the head of a loop, and would name an earlier line for a failure
/// there. It does note one for an expression, so one is put before each of them.
fn line_markers(masked: &str) -> Vec<(Range<usize>, &'static str)> {
    let needs_marker = |place: &Place| {
        place.is_on_new_line
            && place.enclosing_bracket.is_none_or(|open| open == '{')
            && match first_word(&masked[place.at..]) {
                "const" | "let" => true,
                "var" | "for" | "if" | "do" | "return" | "throw" => ";{}".contains(place.previous),
                // After a brace this may end a `do`.
                "while" => ";{".contains(place.previous),
                _ => false,
            }
    };
    places(masked).filter(needs_marker).map(|place| (place.at..place.at, ";$line;")).collect()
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
        let rest = words.iter().find_map(|words| masked[start..].strip_prefix(words))?;
        let end = masked.len() - rest.len();
        // `{ main }` becomes `main`.
        let only_name = rest.strip_prefix('{').and_then(|names| names.split_once('}')).map(|(name, _)| name);
        Some(match only_name.filter(|name| name.trim() == first_word(name)) {
            Some(name) => vec![(start..end + 1, ""), (end + 1 + name.len()..end + 2 + name.len(), "")],
            None => vec![(start..end, "")],
        })
    };
    statement_starts(masked).into_iter().filter_map(export_at).flatten().collect()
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
    let is_start = |place: &Place| match place.character {
        ';' | '~' => false,
        _ if place.previous == ';' => true,
        '(' | '[' | '`' => place.previous == '}' && place.is_on_new_line,
        character => {
            let can_start = is_word_character(character) || "{\"'".contains(character);
            can_start && (place.is_on_new_line || place.previous == '}')
        }
    };
    places(masked).filter(|place| place.enclosing_bracket.is_none() && is_start(place)).map(|place| place.at).collect()
}

/// A character that is not white space, with what stands before it.
struct Place {
    at: usize,
    character: char,
    /// The last such character before it. The code counts as following a `;`.
    previous: char,
    is_on_new_line: bool,
    enclosing_bracket: Option<char>,
}

fn places(masked: &str) -> impl Iterator<Item = Place> {
    let (mut brackets, mut previous, mut is_on_new_line) = (Vec::new(), ';', false);
    masked.char_indices().filter_map(move |(at, character)| {
        if character.is_whitespace() {
            is_on_new_line |= character == '\n';
            return None;
        }
        let place = Place { at, character, previous, is_on_new_line, enclosing_bracket: brackets.last().copied() };
        match character {
            '(' | '[' | '{' => brackets.push(character),
            ')' | ']' | '}' => drop(brackets.pop()),
            _ => {}
        }
        (previous, is_on_new_line) = (character, false);
        Some(place)
    })
}

/// Returns the name of the one function that nothing refers to, if the script only declares things. In a script that
/// does anything else, such a function is meant to stay unused.
fn uncalled_function<'a>(masked: &'a str, starts: &[usize]) -> Option<&'a str> {
    let statements = || starts.iter().map(|start| &masked[*start..]);
    let is_declaration = |statement: &str| {
        declared_function(statement).is_some() || ["const", "let", "var", "class"].contains(&first_word(statement))
    };
    let uses = |name: &str| {
        let paths = masked.split(|character| !is_word_character(character) && character != '.');
        paths.filter(|path| first_word(path.trim_start_matches("...")) == name).count()
    };
    let names = statements().filter_map(|statement| declared_function(statement).or(assigned_function(statement)));
    let mut uncalled = names.filter(|name| !name.starts_with('_') && uses(name) == 1);
    uncalled.next().filter(|_| uncalled.next().is_none() && statements().all(is_declaration))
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
