//! Turns faults into sentences for the model.
//!
//! Each names a path and a rule, as in `filters[1].op is required`. None repeats a submitted value, which may be secret.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::readings::Doubt;
use crate::budget::{Budget, PastBound};
use crate::catalogue::names;
use crate::text;
use crate::validation::{Fault, FaultKind, Node, Segment, type_names};

const MOST_LINES: usize = 20;
const MOST_ALTERNATIVES: usize = 8;
const MOST_PROBLEMS_PER_FORM: usize = 4;
const MOST_SUGGESTED_FROM: usize = 200;
const STEPS_PER_SENTENCE: usize = 50;

#[derive(Debug, Default)]
pub struct Problems {
    /// One sentence for each of the first problems.
    pub lines: Vec<String>,
    /// How many more problems there are.
    pub omitted: usize,
    /// The keys on the way to each problem, which an example should show.
    pub keys: Vec<String>,
    /// The arguments were an empty object.
    pub were_none_given: bool,
    /// Every problem is of a kind that servers often accept in spite of their schema.
    pub is_for_server_to_judge: bool,
}

struct Problem<'a> {
    path: Vec<Segment<'a>>,
    /// The rest of the sentence, such as `must be an integer`.
    rule: String,
}

struct Explainer<'a> {
    root: &'a Node<'a>,
    /// The values with several readings, by their addresses.
    doubts: HashMap<usize, Doubt>,
    budget: &'a Budget,
}

impl Problems {
    pub(super) fn of<'a>(
        faults: &[Fault<'a>],
        doubts: &[(&Node, Doubt)],
        root: &'a Node<'a>,
        budget: &'a Budget,
    ) -> Result<Self, PastBound> {
        let doubts = doubts.iter().map(|(node, doubt)| (node.address(), *doubt)).collect();
        let explainer = Explainer { root, doubts, budget };
        let mut chosen = Vec::new();
        explainer.choose(faults, &mut chosen)?;
        let omitted = chosen.len().saturating_sub(MOST_LINES);
        let (mut lines, mut keys) = (Vec::new(), Vec::new());
        for fault in chosen.into_iter().take(MOST_LINES) {
            let Problem { path, rule } = explainer.explain(fault)?;
            lines.push(format!("{} {rule}", display(&path)));
            keys.extend(path.iter().filter_map(|segment| match segment {
                Segment::Key(key) => Some(text::prefix(key, 200).to_owned()),
                Segment::Position(_) => None,
            }));
        }
        keys.sort();
        keys.dedup();
        Ok(Self { lines, omitted, keys, were_none_given: root.children(budget)?.is_empty(), ..Self::default() })
    }
}

impl<'a> Explainer<'a> {
    /// Collects one fault for each mistake. Where one form is closest, its faults stand for the whole, since "fits none"
    /// gives a model nothing to correct.
    fn choose<'f>(&self, faults: &'f [Fault<'a>], chosen: &mut Vec<&'f Fault<'a>>) -> Result<(), PastBound> {
        for fault in faults {
            self.budget.spend(1)?;
            match &fault.kind {
                FaultKind::Blank(blank) => self.choose(&blank.faults, chosen)?,
                FaultKind::NoForm(forms) => match self.closest_forms(fault.node, forms)?[..] {
                    [only] => self.choose(only, chosen)?,
                    _ => chosen.push(fault),
                },
                _ if chosen.last().is_some_and(|last| self.is_same_mistake(last, fault)) => {
                    // The list of choices explains a wrong type better than the type does.
                    if matches!(fault.kind, FaultKind::NotAChoice(_)) {
                        chosen.pop();
                        chosen.push(fault);
                    }
                }
                _ => chosen.push(fault),
            }
        }
        Ok(())
    }

    fn is_same_mistake(&self, first: &Fault<'a>, second: &Fault<'a>) -> bool {
        let is_about_value = |fault: &Fault| {
            matches!(fault.kind, FaultKind::WrongType(_) | FaultKind::NotAChoice(_) | FaultKind::Unsatisfiable)
        };
        let is_flat = |fault: &Fault| self.doubts.get(&fault.node.address()) == Some(&Doubt::RowOrColumn);
        let list_of = |fault: &Fault<'a>| {
            let mut path = self.root.path_to(fault.node);
            path.pop();
            path
        };
        first.node.address() == second.node.address() && is_about_value(first) && is_about_value(second)
            || is_flat(first) && is_flat(second) && list_of(first) == list_of(second)
    }

    /// Returns the forms of the value's own type that have the fewest faults. A wrong constant counts most, because it
    /// is usually a tag that says which form is meant.
    fn closest_forms<'f>(&self, node: &Node, forms: &'f [Vec<Fault<'a>>]) -> Result<Vec<&'f [Fault<'a>]>, PastBound> {
        self.budget.spend(forms.iter().map(Vec::len).sum())?;
        let is_wrong_tag = |fault: &&Fault| matches!(fault.kind, FaultKind::NotAChoice([_]));
        let distance = |faults: &[Fault]| (faults.iter().filter(is_wrong_tag).count(), faults.len());
        let of_own_type =
            || forms.iter().map(Vec::as_slice).filter(|faults| types_missed(node, faults).next().is_none());
        let least = of_own_type().map(distance).min();
        Ok(of_own_type().filter(|faults| Some(distance(faults)) == least).collect())
    }

    fn explain(&self, fault: &Fault<'a>) -> Result<Problem<'a>, PastBound> {
        let mut problem = self.explain_briefly(fault)?;
        if let FaultKind::NoForm(forms) = &fault.kind {
            let mut phrases = Vec::new();
            for faults in self.closest_forms(fault.node, forms)?.into_iter().take(MOST_ALTERNATIVES) {
                phrases.push(self.summarise(faults, problem.path.len())?);
            }
            if !phrases.is_empty() {
                problem.rule += &format!(": {}", phrases.join("; or "));
            }
        }
        match self.doubts.get(&fault.node.address()) {
            Some(Doubt::RowOrColumn) => {
                problem.path.pop();
                problem.rule = format!("must be a list of lists. {}", sentence_for(Doubt::RowOrColumn));
            }
            Some(doubt) => problem.rule += &format!(". {}", sentence_for(*doubt)),
            None => {}
        }
        Ok(problem)
    }

    /// Joins one form's problems into a phrase, leaving out the first `depth` segments of each path.
    fn summarise(&self, faults: &[Fault<'a>], depth: usize) -> Result<String, PastBound> {
        let mut chosen = Vec::new();
        self.choose(faults, &mut chosen)?;
        let mut phrases = Vec::new();
        for fault in chosen.into_iter().take(MOST_PROBLEMS_PER_FORM) {
            let Problem { path, rule } = self.explain_briefly(fault)?;
            phrases.push(if path.len() > depth { format!("{} {rule}", display(&path[depth..])) } else { rule });
        }
        Ok(phrases.join(" and "))
    }

    fn explain_briefly(&self, Fault { node, kind }: &Fault<'a>) -> Result<Problem<'a>, PastBound> {
        self.budget.spend(STEPS_PER_SENTENCE)?;
        let mut path = self.root.path_to(node);
        let rule = match kind {
            FaultKind::Missing(name) => {
                path.push(Segment::Key(name));
                "is required".to_owned()
            }
            FaultKind::WrongType(schema) => must_be(type_names(&schema["type"])),
            FaultKind::NotAChoice([only]) => format!("must be {}", self.shown(only)?),
            FaultKind::NotAChoice(choices) => {
                self.budget.spend(choices.len())?;
                let shown = |choice: &Value| choice.as_str().map_or_else(|| choice.to_string(), str::to_owned);
                format!("must be one of: {}", text::printable(&text::list_within(choices.iter().map(shown), 600)))
            }
            FaultKind::UnknownKey(declared) => self.unknown_key(&node.key, *declared)?,
            FaultKind::OtherSpelling(name) => format!("must be spelt {}", display(&[Segment::Key(name)])),
            FaultKind::Pattern(pattern) => format!("must match /{}/", text::printable(&text::clip(pattern, 400))),
            FaultKind::Limit { keyword, limit } => limit_rule(keyword, &self.shown(limit)?),
            FaultKind::Unsatisfiable => "has a schema that no value satisfies".to_owned(),
            FaultKind::SeveralForms => "fits several of its forms and must fit exactly one".to_owned(),
            FaultKind::NoForm(forms) if self.closest_forms(node, forms)?.is_empty() => {
                must_be(forms.iter().flat_map(|faults| types_missed(node, faults)))
            }
            FaultKind::NoForm(_) | FaultKind::Blank(_) => "fits none of its forms".to_owned(),
        };
        Ok(Problem { path, rule })
    }

    fn unknown_key(&self, key: &str, declared: Option<&Map<String, Value>>) -> Result<String, PastBound> {
        let names = || declared.into_iter().flat_map(Map::keys).take(MOST_SUGGESTED_FROM);
        let key = text::prefix(key, 100);
        self.budget.spend(names().map(|name| 4 + name.len() * key.len() / 16).sum())?;
        Ok(match names::nearest(key, names().map(|name| (name.as_str(), name))).first() {
            Some(near) => format!("is not a known argument (did you mean {}?)", display(&[Segment::Key(near)])),
            None => "is not a known argument".to_owned(),
        })
    }

    fn shown(&self, value: &Value) -> Result<String, PastBound> {
        let text = value.to_string();
        self.budget.spend(text.len() / 8)?;
        Ok(text::printable(&text::clip(&text, 200)).into_owned())
    }
}

/// Returns the types that a form wanted in place of the value's own.
fn types_missed<'f>(node: &'f Node, faults: &'f [Fault]) -> impl Iterator<Item = &'f str> {
    let wanted = faults.iter().filter_map(|fault| match fault.kind {
        FaultKind::WrongType(schema) if fault.node.address() == node.address() => Some(&schema["type"]),
        _ => None,
    });
    wanted.flat_map(type_names)
}

fn must_be<'t>(types: impl Iterator<Item = &'t str>) -> String {
    let mut phrases = Vec::new();
    for name in types {
        let phrase = match name {
            "null" => name.to_owned(),
            "integer" | "array" | "object" => format!("an {name}"),
            _ => format!("a {name}"),
        };
        if !phrases.contains(&phrase) {
            phrases.push(phrase);
        }
    }
    format!("must be {}", phrases.join(" or "))
}

fn limit_rule(keyword: &str, limit: &str) -> String {
    let length =
        |side: &str, noun: &str| format!("must have at {side} {limit} {noun}{}", if limit == "1" { "" } else { "s" });
    match keyword {
        "minimum" => format!("must be at least {limit}"),
        "maximum" => format!("must be at most {limit}"),
        "exclusiveMinimum" => format!("must be above {limit}"),
        "exclusiveMaximum" => format!("must be below {limit}"),
        "multipleOf" => format!("must be a multiple of {limit}"),
        "minLength" => length("least", "character"),
        "maxLength" => length("most", "character"),
        "minItems" => length("least", "item"),
        "maxItems" => length("most", "item"),
        "minProperties" => length("least", "key"),
        "maxProperties" => length("most", "key"),
        "items" => "is one item too many".to_owned(),
        "uniqueItems" => "must not repeat an item".to_owned(),
        "contains" => format!("must have an item that matches {limit}"),
        "not" => format!("must not match {limit}"),
        other => format!("breaks the schema's \"{other}\" rule"),
    }
}

fn sentence_for(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::RowOrColumn => "What was given has two readings: one row, or one column",
        Doubt::OneItemOrSeveral => "What was given has two readings: one item, or a list of them",
        Doubt::ValueOrNothing => "What was given has two readings: a value, or no value. For no value, leave it out",
        Doubt::SeveralChoices => "What was given has two readings, since choices differ only in case",
        Doubt::CaseCounts => "What was given has two readings, since its other letter case means something else",
        Doubt::SeveralForms => "What was given has two readings, since it could be turned into more than one of these",
    }
}

/// Writes a path such as `params.filters[2].op`.
fn display(path: &[Segment]) -> String {
    let mut shown = String::new();
    for segment in path {
        match segment {
            Segment::Position(position) => shown += &format!("[{position}]"),
            Segment::Key(key) => {
                shown.extend([if shown.is_empty() { "" } else { "." }, &text::one_line(&text::clip(key, 80))])
            }
        }
    }
    if shown.is_empty() { "args".to_owned() } else { shown }
}
