//! Names the mistakes that QuickJS's own errors would not explain: another language, or something that Node has.

use regex::Regex;

use crate::masking::{is_word_character, line_at, masked};
use crate::protocol::Failure;
use crate::source;

pub(crate) const PYTHON: &str = "this is Python, and run_script runs only JavaScript.";
pub(crate) const TYPESCRIPT: &str = "this is TypeScript, and run_script runs only JavaScript. Leave out the types.";
const NOTHING_ELSE: &str = "A script has no modules, files or network: only tools.SERVER.TOOL({…}), result(id) and \
    console.log. Write a name with a hyphen as tools[\"my-server\"][\"my-tool\"].";

const PYTHON_SIGNS: &str = r"(?m)^[ \t]*(#|(async )?def \w+\(|import [\w.]+( as \w+)?[ \t\r]*$|from [\w.]+ import )|^[ \t]*(for|if|elif|while|with|try|except|else)\b.*:[ \t\r]*$|\S for [\w, ]+ in |\blambda\b|\bf[\x22']";
const TYPESCRIPT_SIGNS: &str = r"(?m)\b(const|let|var) (\w+|\{[^{}]*\}|\[[\w, ]*\]) ?:|^[ \t]*(interface|type|enum|declare) \w+|[\w)\]}] (as|satisfies) [\w{]|\((\w+, ?)*(\w+|\{[\w, ]*\})\?? ?: ?[\w{]|\) ?: ?[\w<>\[\]| ]+ ?(=>|\{)|[\w)\]]![.;)\[,]|\w<[\w\[\]{}:;|, ]+>\(";
const PYTHON_NAMES: [&str; 12] =
    ["print", "len", "True", "False", "None", "str", "int", "range", "sorted", "enumerate", "json", "dict"];

/// Explains why code does not compile. `language` is that of its fence.
pub(crate) fn of_syntax(code: &str, language: &str, error: Failure, compiles: &dyn Fn(&str) -> bool) -> Failure {
    let masked = masked(code);
    let line_of = |signs: &str| Some(line_at(&masked, Regex::new(signs).ok()?.find(&masked)?.start()));
    let has_typescript_in_line = |line: usize| {
        let faulty = masked.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        Regex::new(TYPESCRIPT_SIGNS).is_ok_and(|signs| signs.is_match(faulty))
    };
    let cause = if language.starts_with("py") || !has_javascript(&masked) && line_of(PYTHON_SIGNS).is_some() {
        PYTHON.to_owned()
    } else if let Some(line) = line_of(r"(?m)^[ \t]*import[ {]") {
        return of_import(Some(line));
    } else if error.line.is_some_and(has_typescript_in_line) {
        format!("{TYPESCRIPT} ({})", error.cause)
    } else if compiles(&code.replace("await ", "")) {
        format!("{}. A function that uses await must be marked async.", error.cause)
    } else {
        error.cause
    };
    Failure { cause, ..error }
}

/// Adds to an error that a running script threw.
pub(crate) fn of_exception(code: &str, error: Failure) -> Failure {
    let undefined = error.cause.strip_prefix("ReferenceError: ").and_then(|rest| rest.strip_suffix(" is not defined"));
    let advice = match undefined {
        Some(name) if PYTHON_NAMES.contains(&name) => "That is Python, and run_script runs only JavaScript.",
        Some(_) => NOTHING_ELSE,
        None if error.cause.starts_with("ReferenceError: could not load module") => {
            return of_import(masked(code).find("import(").map(|at| line_at(code, at)));
        }
        None if error.cause == "ReferenceError: result is not initialized" => {
            "A variable named result hides the function result(); rename it."
        }
        None if error.cause.starts_with("TypeError") && error.cause.to_lowercase().contains("bigint") => {
            "An integer past 2^53 is a BigInt, so that it stays exact; use Number() or BigInt() to mix them."
        }
        // The returned value is written as JSON after the script has ended, so that error has no line.
        None if error.cause == "TypeError: circular reference" => {
            return Failure { line: error.line.or_else(|| source::line_of_value(code)), ..error };
        }
        None => return Failure { line: error.line.or_else(|| line_of_bare_throw(code, &error.cause)), ..error },
    };
    Failure { cause: format!("{}. {advice}", error.cause), ..error }
}

fn of_import(line: Option<usize>) -> Failure {
    Failure { line, cause: format!("import is not available. {NOTHING_ELSE}") }
}

/// Only an `Error` knows where it was thrown. Of several places that throw or reject with another value, the one that
/// has the thrown text counts.
fn line_of_bare_throw(code: &str, thrown: &str) -> Option<usize> {
    let masked = masked(code);
    let is_bare = |line: &str| {
        let mut values = ["throw ", "reject("].into_iter().flat_map(|start| line.split(start).skip(1));
        values.any(|value| !value.starts_with("new "))
    };
    let mut lines: Vec<_> =
        (1..).zip(masked.lines().zip(code.lines())).filter(|(_, (line, _))| is_bare(line)).collect();
    if lines.len() > 1 {
        lines.retain(|(_, (_, line))| line.contains(thrown));
    }
    lines.first().filter(|_| lines.len() == 1).map(|(number, _)| *number)
}

pub(crate) fn has_javascript(masked: &str) -> bool {
    masked.contains("=>")
        || masked.split(|c| !is_word_character(c)).any(|word| ["const", "let", "var", "function"].contains(&word))
}
