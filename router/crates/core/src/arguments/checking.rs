//! Validates arguments and repairs them, in rounds, until they fit or nothing more can be done.

use serde_json::Value;

use super::problems::Problems;
use super::repair::Repairer;
use super::{edit, schema_shape};
use crate::budget::{Budget, PastBound};
use crate::catalogue::Tool;
use crate::json::{Json, JsonBuf};
use crate::limits;
use crate::validation::{Node, Reading, Validator};

/// A repair can uncover the need for another, as in a JSON string that holds an array of quoted numbers.
const MOST_ROUNDS: usize = 12;

#[derive(Debug, Default)]
pub struct Checked {
    /// This is `None` if no repair was made.
    pub repaired: Option<JsonBuf>,
    /// What is still wrong after the repairs.
    pub problems: Option<Problems>,
}

enum Round {
    Valid,
    Repaired(JsonBuf),
    Stuck(Problems),
}

/// `arguments` must be an object within the depth limit.
pub fn check(tool: &Tool, arguments: Json, budget: &Budget) -> Result<Checked, PastBound> {
    let schema = tool.schema_within_bound()?;
    let (root, null) = (Node::new(arguments), Node::new(Json::NULL));
    // A schema that is silent on other keys does not object to the wrapper, but the server would run without the
    // arguments. One that invites other keys may be meant to take exactly this.
    let may_be_wrapped = root.children(budget)?.iter().any(|member| member.key == "properties")
        && schema.get("additionalProperties").is_none_or(|others| others == false);
    let mut repaired = may_be_wrapped.then(|| schema_shape::unwrapped(arguments, tool.declared_keys())).flatten();
    if repaired.is_none()
        && Validator::new(tool, budget, &null, Reading::Lenient).findings(schema, &root)?.faults.is_empty()
    {
        return Ok(Checked::default());
    }
    for round in 1..=MOST_ROUNDS {
        let current = repaired.as_ref().map_or(arguments, JsonBuf::as_json);
        match repair_once(tool, schema, current, round < MOST_ROUNDS, budget)? {
            Round::Valid => break,
            Round::Repaired(next) => repaired = Some(next),
            Round::Stuck(problems) => return Ok(Checked { repaired, problems: Some(problems) }),
        }
    }
    Ok(Checked { repaired, problems: None })
}

fn repair_once(
    tool: &Tool,
    schema: &Value,
    arguments: Json,
    may_edit: bool,
    budget: &Budget,
) -> Result<Round, PastBound> {
    budget.spend_on_bytes(4 * arguments.byte_len())?;
    if may_edit && let Some(inner) = schema_shape::unwrapped(arguments, tool.declared_keys()) {
        return Ok(Round::Repaired(inner));
    }
    let (root, null) = (Node::new(arguments), Node::new(Json::NULL));
    let found = Validator::new(tool, budget, &null, Reading::ForRepair).findings(schema, &root)?;
    if found.faults.is_empty() {
        return Ok(Round::Valid);
    }
    let mut plan = Repairer { tool, arguments, budget }.plan(&found.faults)?;
    let is_left_to_server = plan.is_left_to_server();
    if may_edit && !plan.edits.is_empty() {
        let repaired = edit::apply(arguments, std::mem::take(&mut plan.edits));
        if !repaired.as_json().is_deeper_than(limits::ARGUMENT_DEPTH) {
            return Ok(Round::Repaired(repaired));
        }
    }
    let problems = Problems::of(&found.faults, &plan.doubts, &root, budget)?;
    Ok(Round::Stuck(Problems { is_for_server_to_judge: is_left_to_server, ..problems }))
}

#[cfg(test)]
mod tests;
