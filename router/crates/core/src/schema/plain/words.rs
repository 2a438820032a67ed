//! Writes the description of one place in a schema, with the rules that cannot stay keywords.

use serde_json::Value;

use super::View;
use crate::text;

const LONGEST_RULE: usize = 80;
/// Each keyword stands with the words that go before its value.
const RULES: [(&str, &str); 12] = [
    ("default", "default"),
    ("format", "format"),
    ("pattern", "pattern"),
    ("minimum", "min"),
    ("maximum", "max"),
    ("exclusiveMinimum", "above"),
    ("exclusiveMaximum", "below"),
    ("multipleOf", "multiple of"),
    ("minLength", "min length"),
    ("maxLength", "max length"),
    ("minItems", "min items"),
    ("maxItems", "max items"),
];

/// `limit` is the most characters that are kept of the schema's own words.
pub(super) fn description(view: &View, name: &str, limit: usize, mut rules: Vec<String>) -> String {
    let own = own_words(view).filter(|own| limit > 0 && !only_repeats(name, own));
    let own = own.map(|own| text::first_sentences(&own, limit)).unwrap_or_default();
    rules.dedup();
    rules.retain(|rule| !own.contains(rule));
    if rules.is_empty() { own } else { format!("{own} ({})", rules.join(", ")).trim_start().to_owned() }
}

/// What is said of one constant among several must not be taken for all of them.
fn own_words(view: &View) -> Option<String> {
    let alternatives = view.alternatives();
    if view.get("description").is_some() || alternatives.iter().filter(|form| form.get("const").is_some()).count() < 2 {
        return view.description().map(str::to_owned);
    }
    let explained = |form: &View| {
        Some(format!("{} = {}", form.get("const")?, form.get("description").or(form.get("title"))?.as_str()?))
    };
    Some(alternatives.iter().filter_map(explained).collect::<Vec<_>>().join("; "))
}

pub(super) fn some_choices(choices: &[Value]) -> String {
    let exact = choices.iter().filter(|choice| !is_past_exact_integers(choice)).map(Value::to_string);
    format!("one of a list: {}", text::list_within(exact, LONGEST_RULE))
}

pub(super) fn is_past_exact_integers(value: &Value) -> bool {
    value.as_f64().is_some_and(|number| number.abs() > 9e15)
}

pub(super) fn rules(view: &View) -> Vec<String> {
    // Generators write the bounds of a safe integer, and a default of `null`, where the author gave none.
    let says_nothing = |value: &&Value| value.is_null() || is_past_exact_integers(value);
    let in_words = |(keyword, words): &(&str, &str)| {
        let value = view.get(keyword).filter(|value| !says_nothing(value))?;
        let shown = value.as_str().filter(|_| *keyword != "default").map_or_else(|| value.to_string(), str::to_owned);
        (shown.len() <= LONGEST_RULE).then(|| format!("{words} {shown}"))
    };
    RULES.iter().filter_map(in_words).collect()
}

/// Returns whether a description such as `The file path.` says no more than the name `filePath`.
fn only_repeats(name: &str, description: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    letters(description.strip_prefix("The ").unwrap_or(description)) == letters(name)
}
