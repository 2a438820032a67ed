//! Plans one round of repairs: an edit for each fault that has only one meaning.

use serde_json::Value;

use super::edit::{Change, Edit};
use super::readings::{self, Doubt, Meaning};
use crate::budget::{Budget, PastBound};
use crate::catalogue::Tool;
use crate::json::Json;
use crate::schema::{DeclaredKeys, View};
use crate::validation::{Fault, FaultKind, Node, type_names};

const STEPS_PER_FAULT: usize = 8;

pub(super) struct Repairer<'a> {
    pub(super) tool: &'a Tool,
    pub(super) arguments: Json<'a>,
    pub(super) budget: &'a Budget,
}

#[derive(Default)]
pub(super) struct Plan<'a> {
    pub(super) edits: Vec<Edit>,
    /// The values that have more than one reading.
    pub(super) doubts: Vec<(&'a Node<'a>, Doubt)>,
    /// The worst of the faults that the edits leave.
    left: Left,
}

#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd)]
enum Left {
    #[default]
    Nothing,
    ForServerToJudge,
    Doubtful,
    Wrong,
}

impl<'a> Plan<'a> {
    pub(super) fn is_left_to_server(&self) -> bool {
        self.edits.is_empty() && self.left == Left::ForServerToJudge
    }

    fn leaving(left: Left) -> Self {
        Self { left, ..Self::default() }
    }

    fn add(&mut self, other: Self) {
        self.edits.extend(other.edits);
        self.doubts.extend(other.doubts);
        self.left = self.left.max(other.left);
    }
}

impl<'a> Repairer<'a> {
    pub(super) fn plan(&self, faults: &[Fault<'a>]) -> Result<Plan<'a>, PastBound> {
        let mut plan = Plan::default();
        for fault in faults {
            plan.add(self.plan_for(fault)?);
        }
        Ok(plan)
    }

    fn plan_for(&self, Fault { node, kind }: &Fault<'a>) -> Result<Plan<'a>, PastBound> {
        self.budget.spend(STEPS_PER_FAULT)?;
        let pay_for_reading = |times: usize| self.budget.spend_on_bytes(node.json.byte_len().saturating_mul(8 * times));
        let meaning = match kind {
            FaultKind::NoForm(forms) => return self.plan_for_forms(node, forms),
            // The arguments themselves are an object, whatever the schema says.
            FaultKind::WrongType(_) | FaultKind::NotAChoice(_)
                if node.address() == Node::new(self.arguments).address() =>
            {
                return Ok(Plan::leaving(Left::ForServerToJudge));
            }
            FaultKind::WrongType(schema) if readings::is_number_for_time(node.json, schema) => {
                return Ok(Plan::leaving(Left::ForServerToJudge));
            }
            FaultKind::WrongType(schema) => {
                let types = &schema["type"];
                self.budget.spend(type_names(types).count())?;
                pay_for_reading(type_names(types).count())?;
                match readings::for_types(node, types) {
                    Meaning::One(_) if node.json.is_object() && !self.may_be_item(node.json, schema)? => {
                        Meaning::Several(Doubt::OneItemOrSeveral)
                    }
                    meaning => meaning,
                }
            }
            FaultKind::NotAChoice(choices) => {
                pay_for_reading(1)?;
                self.budget.spend(choices.iter().map(|choice| 2 + choice.as_str().map_or(0, str::len) / 16).sum())?;
                readings::for_choices(node.json, choices)
            }
            FaultKind::Blank(blank) => {
                let forms = View::within(self.tool.schema(), blank.schema).with_all_alternatives();
                let items: Vec<_> = forms.iter().map(View::items).collect();
                self.budget.spend(2 * forms.iter().chain(&items).map(View::size).sum::<usize>())?;
                let as_value = self.plan(&blank.faults)?;
                match readings::for_blank(node.json, blank, &forms, &items) {
                    Meaning::One(change) => Meaning::One(change),
                    _ if as_value.left == Left::ForServerToJudge => return Ok(as_value),
                    other => other,
                }
            }
            FaultKind::OtherSpelling(name) => Meaning::One(Change::Rename((*name).to_owned())),
            FaultKind::UnknownKey(_) if self.is_dummy(node) => Meaning::One(Change::Remove),
            kind if kind.is_for_server_to_judge() => return Ok(Plan::leaving(Left::ForServerToJudge)),
            _ => Meaning::Unknown,
        };
        Ok(match meaning {
            Meaning::One(change) => {
                let edit = Edit { value: node.json.span_in(self.arguments.as_str()), change };
                Plan { edits: vec![edit], ..Plan::default() }
            }
            Meaning::Several(doubt) => Plan { doubts: vec![(*node, doubt)], ..Plan::leaving(Left::Doubtful) },
            Meaning::Unknown => Plan::leaving(Left::Wrong),
        })
    }

    /// Returns whether an object that was given for a list can be its only item. With none of an item's keys, it may
    /// hold the list or be the list written as a map. As an item it would lose its data, as servers ignore unknown keys.
    fn may_be_item(&self, object: Json, list: &Value) -> Result<bool, PastBound> {
        let items = View::within(self.tool.schema(), list).items();
        self.budget.spend(8 * items.size_with_alternatives())?;
        let declared = DeclaredKeys::of(&items);
        Ok(if declared.is_empty() {
            !object.entries().all(|(_, value)| value.is_array())
        } else {
            object.entries().any(|(key, _)| declared.has_in_any_style(&key))
        })
    }

    fn is_dummy(&self, member: &Node) -> bool {
        let takes_none = || {
            let root = View::of_root(self.tool.schema());
            root.is_closed() && root.get("patternProperties").is_none()
        };
        self.tool.declared_keys().is_empty() && readings::is_dummy(member) && takes_none()
    }

    /// The forms that repair brings closest count. If they disagree on the repair, the value has several readings.
    fn plan_for_forms(&self, node: &'a Node<'a>, forms: &[Vec<Fault<'a>>]) -> Result<Plan<'a>, PastBound> {
        let is_here = |fault: &Fault| fault.node.address() == node.address();
        // The server may take the text as it is, so it is not turned into something else.
        let fails_only_on_pattern = |faults: &Vec<Fault>| {
            faults.iter().all(|fault| is_here(fault) && matches!(fault.kind, FaultKind::Pattern(_)))
        };
        if forms.iter().any(fails_only_on_pattern) {
            return Ok(Plan::leaving(Left::ForServerToJudge));
        }
        // A number that is out of range is not meant as text.
        let fails_only_on_limit = |faults: &Vec<Fault>| {
            faults.iter().all(|fault| is_here(fault) && matches!(fault.kind, FaultKind::Limit { .. }))
        };
        if forms.iter().any(fails_only_on_limit) {
            return Ok(Plan::leaving(Left::Wrong));
        }
        let mut plans = Vec::new();
        for faults in forms {
            self.budget.spend(faults.len() / 8)?;
            let plan = self.plan_unless_hopeless(faults)?;
            // An object that is nearly right as it is, is not meant as a list of itself.
            let has_other_type =
                faults.iter().any(|fault| is_here(fault) && matches!(fault.kind, FaultKind::WrongType(_)));
            let is_wrapped_object = node.json.is_object() && has_other_type;
            plans.push(((plan.left == Left::Wrong, is_wrapped_object, plan.left), plan));
        }
        let Some(best) = plans.iter().map(|(rank, _)| *rank).min() else { return Ok(Plan::leaving(Left::Wrong)) };
        let (_, _, left) = best;
        let mut closest = plans.into_iter().filter(|(rank, _)| *rank == best).map(|(_, plan)| plan);
        let first = closest.next().unwrap_or_default();
        if left <= Left::ForServerToJudge && closest.any(|other| other.edits != first.edits) {
            return Ok(Plan { doubts: vec![(node, Doubt::SeveralForms)], ..Plan::leaving(Left::Doubtful) });
        }
        Ok(first)
    }

    /// A wrong tag usually rules a form out, so the faults that lead into further forms come last.
    fn plan_unless_hopeless(&self, faults: &[Fault<'a>]) -> Result<Plan<'a>, PastBound> {
        let leads_further = |fault: &&Fault| matches!(fault.kind, FaultKind::NoForm(_));
        let mut plan = Plan::default();
        for fault in faults.iter().filter(|fault| !leads_further(fault)).chain(faults.iter().filter(leads_further)) {
            plan.add(self.plan_for(fault)?);
            if plan.left == Left::Wrong {
                return Ok(Plan::leaving(Left::Wrong));
            }
        }
        // A wrong type and a missed choice at one place give the same edit twice.
        plan.edits.dedup();
        Ok(plan)
    }
}
