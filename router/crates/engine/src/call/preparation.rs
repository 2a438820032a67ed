//! Makes the arguments that would be sent: unpacked, filled in from the archive, validated and repaired. Work that is
//! not small leaves the serving thread.

use std::sync::Arc;

use tool_guardian_core::arguments::{self, Checked, Envelope, FixedForTool, Overridden, Problems, references};
use tool_guardian_core::breach::{Breach, Rule};
use tool_guardian_core::budget::{Budget, PastBound};
use tool_guardian_core::catalogue::{Catalogue, Located, Tool};
use tool_guardian_core::json::JsonBuf;
use tool_guardian_core::policy::Inspection;

use super::{CallErrorKind, Passed, Pipeline, loop_guard, passed_results};
use crate::config::Validation;
use crate::tasks::{self, lock};

/// Unpacking arguments, and judging them by the policy, reads them about this often.
const PASSES_OVER_ARGUMENTS: usize = 4;

pub(super) struct Prepared {
    pub(super) arguments: JsonBuf,
    pub(super) filter: Option<JsonBuf>,
    pub(super) passed: Passed,
    pub(super) inspection: Inspection,
    /// Problems that only the server can judge, with the hash under which a refusal for them is remembered. This is
    /// `None` too if the call has been refused for them before.
    pub(super) disputed: Option<(Problems, u64)>,
}

impl Pipeline<'_> {
    /// `target` is brought up to date if the server's tools have to be listed again.
    pub(super) async fn prepare(
        &self,
        mut envelope: Envelope,
        catalogue: &Catalogue,
        target: &mut Located,
        session: &str,
    ) -> Result<Prepared, CallErrorKind> {
        let tool = target.tool.clone();
        let bytes = PASSES_OVER_ARGUMENTS * (envelope.byte_len() + tool.unparsed_bytes());
        let unpack = move || {
            // The schema is parsed on its first use, which should be here.
            tool.schema();
            let filter = envelope.take_result_filter(&tool);
            envelope.into_arguments(&tool).map(|arguments| (arguments, filter))
        };
        let (mut arguments, filter) = tasks::sized(bytes, unpack).await.map_err(CallErrorKind::UnreadableArguments)?;
        let mut passed = Passed::default();
        if references::may_have_any(arguments.as_json()) {
            let filled = Box::pin(passed_results::fill(arguments, target.tool.clone(), &self.settings.archive)).await;
            (arguments, passed) = filled.map_err(CallErrorKind::ResultNotPassed)?;
        }
        let server = catalogue.server_name(target);
        arguments = self.with_fixed(arguments, catalogue, target)?;
        let validation = self.settings.validation.for_tool(server, &target.tool.name);
        let mut disputed = None;
        if validation != Validation::Off {
            (arguments, disputed) = self.validate(arguments, validation, catalogue, target, session).await?;
        }
        // A repair may have brought a fixed key up from a wrapper, so this checks again.
        arguments = self.with_fixed(arguments, catalogue, target)?;
        let (arguments, inspection) = self.inspect(server, &target.tool, arguments).await;
        Ok(Prepared { arguments, filter, passed, inspection, disputed })
    }

    fn with_fixed(
        &self,
        arguments: JsonBuf,
        catalogue: &Catalogue,
        target: &Located,
    ) -> Result<JsonBuf, CallErrorKind> {
        let Some(fixed) = target.tool.fixed() else { return Ok(arguments) };
        fixed.added_to(arguments.as_json()).map_err(|Overridden(key)| {
            let reason =
                format!("the user has set {key} for this server, and it takes no other value. Leave {key} out");
            self.refuse(catalogue, target, Breach::blocking(Rule::FixedArgs, reason))
        })
    }

    /// Returns the repaired arguments, and what [`Prepared::disputed`] holds.
    async fn validate(
        &self,
        arguments: JsonBuf,
        validation: Validation,
        catalogue: &Catalogue,
        target: &mut Located,
        session: &str,
    ) -> Result<(JsonBuf, Option<(Problems, u64)>), CallErrorKind> {
        let server = catalogue.server_name(target);
        let identity = |arguments: &JsonBuf, tool: &Tool| {
            loop_guard::hash_of_call((session, server, &tool.name), arguments.as_json())
        };
        let may_pass = |problems: &Problems| validation == Validation::On && problems.is_for_server_to_judge;
        let is_insisted_on = |arguments: &JsonBuf, tool: &Tool, problems: &Problems| {
            may_pass(problems) && lock(self.refused_once).has(identity(arguments, tool))
        };
        let (mut arguments, mut checked) = self.check(target, arguments).await;
        let relies_on_schema = match &checked {
            Ok(Checked { problems: Some(problems), .. }) => !is_insisted_on(&arguments, &target.tool, problems),
            // Repairs are common, so they are worth a listing only where the server has said when its list expires.
            Ok(Checked { repaired: Some(_), .. }) => self.servers.states_ttl(target.server),
            _ => false,
        };
        if relies_on_schema && Box::pin(self.has_new_definition(target)).await? {
            (arguments, checked) = self.check(target, arguments).await;
        }
        if checked.is_err()
            && let Some(breach) = self.settings.policy.refusal_of_unchecked(server, &target.tool.name)
        {
            return Err(self.refuse(catalogue, target, breach));
        }
        let checked = checked.unwrap_or_default();
        let disputed = match checked.problems.filter(|problems| !is_insisted_on(&arguments, &target.tool, problems)) {
            Some(problems) if may_pass(&problems) => Some((problems, identity(&arguments, &target.tool))),
            Some(problems) => return Err(CallErrorKind::InvalidArguments(problems)),
            None => None,
        };
        Ok((checked.repaired.unwrap_or(arguments), disputed))
    }

    /// Hands the arguments back, because they move to another thread if the small budget is not enough.
    async fn check(&self, target: &Located, arguments: JsonBuf) -> (JsonBuf, Result<Checked, PastBound>) {
        let tool = target.tool.fixed().map_or(&target.tool, FixedForTool::original);
        if tool.unparsed_bytes() == 0
            && let Ok(checked) = arguments::check(tool, arguments.as_json(), &Budget::small())
        {
            return (arguments, Ok(checked));
        }
        let tool = tool.clone();
        let check_in_full = move || {
            let checked = arguments::check(&tool, arguments.as_json(), &Budget::full());
            (arguments, checked)
        };
        Box::pin(self.servers.work_for(target.server, check_in_full)).await
    }

    /// Lists the server's tools again if they may have changed, so that no call is judged by a schema that is gone.
    async fn has_new_definition(&self, target: &mut Located) -> Result<bool, CallErrorKind> {
        self.servers.list_again_if_stale(target.server).await;
        let current = self.current_definition(&self.servers.catalogue(), target)?;
        let is_new = current.definition != target.tool.definition;
        target.tool = current;
        Ok(is_new)
    }

    async fn inspect(&self, server: &str, tool: &Arc<Tool>, arguments: JsonBuf) -> (JsonBuf, Inspection) {
        if !self.settings.policy.judges_arguments() {
            return (arguments, Inspection::default());
        }
        let (policy, server, tool) = (self.settings.policy.clone(), server.to_owned(), tool.clone());
        let bytes = PASSES_OVER_ARGUMENTS * arguments.byte_len();
        let inspect = move || {
            let inspection = policy.inspect(&server, &tool.name, arguments.as_json());
            (arguments, inspection)
        };
        tasks::sized(bytes, inspect).await
    }
}
