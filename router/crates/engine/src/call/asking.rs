//! Gets the user's yes to one call.

use tool_guardian_core::breach::{Breach, Rule};
use tool_guardian_core::json::Json;
use tool_guardian_core::policy::question;

use super::Pipeline;
use crate::clients::Requester;

const REFUSED: &str = "it needs the user's yes, and the answer was no";
const UNANSWERED: &str = "it needs the user's yes, and the client's question was closed without an answer";

impl Pipeline<'_> {
    /// `arguments` are those that would be sent. A yes is not remembered, so it holds for this call alone.
    pub(super) async fn ask_user(
        &self,
        rule: Rule,
        (server, tool): (&str, &str),
        arguments: Json<'_>,
        requester: &dyn Requester,
    ) -> Result<(), Breach> {
        if requester.has_asked_user(server, tool) {
            return Ok(());
        }
        let name = format!("{server}.{tool}");
        let form = question::form(&name, arguments);
        let reason = match self.servers.clients().ask(requester, "elicitation/create", form.as_json()).await {
            Ok(answer) if question::is_yes(answer.as_json()) => return Ok(()),
            Ok(answer) if answer.as_json().get("action") == Some(Json::literal(r#""cancel""#)) => UNANSWERED.to_owned(),
            Ok(_) => REFUSED.to_owned(),
            Err(_) => cannot_ask(rule, &name),
        };
        Err(self.enforcer.refuse(server, tool, Breach::blocking(rule, reason)))
    }
}

fn cannot_ask(rule: Rule, name: &str) -> String {
    let other_way =
        if rule == Rule::Ask { ", or take the tool out of tools.ask or askTools in the config" } else { "" };
    format!(
        "it needs the user's yes, and this client cannot ask for it. The user can run `tool-guardian call {name}` in a \
         terminal, or use a client that has MCP's elicitation{other_way}"
    )
}
