//! Finds the mistakes that compile, and that would show only after calls have been sent, or never.

use crate::masking::{first_word, is_word_character, line_at, masked};
use crate::mistakes::{PYTHON, TYPESCRIPT, has_javascript};
use crate::protocol::Failure;

const PROMISE_AS_CONDITION: &str = "await is missing: this condition tests a promise, and so is always true.";

pub(crate) fn before_running(code: &str) -> Result<(), Failure> {
    let masked = masked(code);
    let found = [
        (python_call(&masked), PYTHON),
        (type_argument(&masked), TYPESCRIPT),
        (promise_as_condition(&masked), PROMISE_AS_CONDITION),
    ];
    match found.into_iter().find_map(|(at, cause)| Some((at?, cause))) {
        Some((at, cause)) => Err(Failure { line: Some(line_at(&masked, at)), cause: cause.to_owned() }),
        None => Ok(()),
    }
}

fn python_call(masked: &str) -> Option<usize> {
    let first = ["print(", "len("].iter().filter_map(|call| mentions(masked, call).next()).min();
    let has_keyword_argument = |at: &usize| {
        let arguments = masked[*at..].split_once('(').map_or("", |(_, arguments)| arguments);
        arguments.trim_start_matches(is_word_character).starts_with('=')
    };
    first.or_else(|| positions(masked, "tools.").find(has_keyword_argument)).filter(|_| !has_javascript(masked))
}

/// JavaScript reads `new Set<string>(…)` as two comparisons.
fn type_argument(masked: &str) -> Option<usize> {
    positions(masked, ">(").find(|at| {
        let before_type = masked[..*at].trim_end_matches(is_word_character);
        before_type.len() < *at && before_type.strip_suffix('<').is_some_and(|name| name.ends_with(is_word_character))
    })
}

/// A test of truth is the one use of a promise that the prelude cannot notice.
fn promise_as_condition(masked: &str) -> Option<usize> {
    let is_promise = |expression: &str| {
        let name = first_word(expression);
        let rest = &expression[name.len()..];
        if name == "tools" {
            return rest.trim_start_matches(|c| is_word_character(c) || ".[]\"'~".contains(c)).starts_with('(');
        }
        let is_async = || {
            masked.contains(&format!("async function {name}("))
                || only_value_of(masked, name).is_some_and(|value| first_word(value) == "async")
        };
        rest.starts_with('(') && is_async()
    };
    let is_promise_variable = |expression: &str| {
        let name = first_word(expression);
        let is_tested = expression[name.len()..].trim_start().starts_with([')', '&', '|']);
        is_tested && only_value_of(masked, name).is_some_and(is_promise) && !masked.contains(&format!("await {name}"))
    };
    let conditions = ["if (", "if(", "while (", "while("].into_iter();
    let starts = conditions.flat_map(|keyword| positions(masked, keyword).map(move |at| at + keyword.len()));
    let tests_a_promise = |start: &usize| {
        let condition = masked[*start..].trim_start_matches(|c: char| c == '!' || c.is_whitespace());
        is_promise(condition) || is_promise_variable(condition)
    };
    starts.filter(tests_a_promise).min()
}

/// Returns the code from the value of a variable on, if that is given a value exactly once.
fn only_value_of<'a>(masked: &'a str, name: &str) -> Option<&'a str> {
    let mut values = mentions(masked, name).filter_map(|at| {
        masked[at + name.len()..].trim_start().strip_prefix('=').filter(|value| !value.starts_with('='))
    });
    values
        .next()
        .filter(|value| !name.is_empty() && !value.starts_with('>') && values.next().is_none())
        .map(str::trim_start)
}

/// Returns where `name` stands, except as a property or as the end of a longer name.
fn mentions<'a>(masked: &'a str, name: &'a str) -> impl Iterator<Item = usize> {
    positions(masked, name).filter(|at| !masked[..*at].ends_with(|c| is_word_character(c) || c == '.'))
}

fn positions<'a>(text: &'a str, wanted: &'a str) -> impl Iterator<Item = usize> {
    text.match_indices(wanted).map(|(at, _)| at)
}
