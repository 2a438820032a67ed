//! Decides what each round sends to the model: the first, and any that follows from what the model did.

use bytes::Bytes;
use serde_json::Value;
use tool_guardian_core::choice::{Listed, Shortlist};
use tool_guardian_core::text;
use tool_guardian_engine::diagnostics;
use tool_guardian_surface::more_tools;

use super::api::AnsweredSearch;
use super::id_marks;
use super::offered::{Fit, Selection};
use super::reply::Heard;
use super::request::ChatRequest;

/// After this many rounds of searching, the model must do with the tools that it has.
const MOST_SEARCH_ROUNDS: usize = 3;
const MOST_SEARCHES_IN_A_ROUND: usize = 4;
const CHARS_OF_LOGGED_NAMES: usize = 600;

pub(super) struct Plan {
    pub(super) request: ChatRequest,
    budget: usize,
    /// This is `None` if the model gets every tool in the client's own words.
    selection: Option<Selection>,
    /// The client's messages account for this many of the chosen tools. The model has searched for the others.
    derived: usize,
    search_rounds: usize,
    own_messages: Vec<Value>,
}

impl Plan {
    pub(super) async fn first(request: ChatRequest, budget: usize) -> Self {
        let tools = &request.tools;
        let selection = match (tools.fit, &request.steps) {
            (Fit::AsTheyAre, _) | (Fit::NotAll, None) => None,
            (Fit::WhenBrief, _) => {
                Some(Selection { chosen: tools.toolbox().optional().collect(), ..Selection::default() })
            }
            (Fit::NotAll, Some(steps)) => {
                let room = budget.saturating_sub(more_tools::definition(&tools.loader).tokens);
                let chosen = tools.chooser.shortlist(steps, room).await.chosen().to_vec();
                Some(Selection { chosen, has_loader: true, names_the_rest: false })
            }
        };
        let derived = selection.as_ref().map_or(0, |selection| selection.chosen.len());
        let plan = Self { request, budget, selection, derived, search_rounds: 0, own_messages: Vec::new() };
        diagnostics::note(plan.summary());
        plan
    }

    pub(super) fn body(&self) -> Bytes {
        let tools = match &self.selection {
            Some(selection) => Some(self.request.tools.selected(selection)),
            None => self.request.tools.all(),
        };
        tools.map_or_else(
            || self.request.original.clone(),
            |tools| self.request.with(tools.as_json(), &self.own_messages),
        )
    }

    pub(super) fn leaves_tools_out(&self) -> bool {
        self.selection.is_some() && self.request.tools.fit == Fit::NotAll
    }

    /// Returns the codes of the tools that the model has found by its own searches.
    pub(super) fn codes(&self) -> String {
        self.chosen()[self.derived..].iter().map(|listed| id_marks::code(self.name(listed.position))).collect()
    }

    /// Prepares another round, and returns false if the client should get this one's ending.
    pub(super) async fn goes_on_after(&mut self, heard: &Heard) -> bool {
        let leaves_tools_out = self.leaves_tools_out();
        let Some(selection) = self.selection.as_mut().filter(|_| leaves_tools_out) else { return false };
        if heard.may_be_dropped_call() && self.request.expects_calls && !selection.names_the_rest {
            diagnostics::note("the reply was empty, so the model is asked again with the names of all tools");
            selection.names_the_rest = true;
            return true;
        }
        // If the client has calls to make, the model can search again after them.
        if heard.searches.is_empty() || heard.has_call_for_client || !selection.has_loader {
            return false;
        }
        self.answer_searches(heard).await;
        true
    }

    async fn answer_searches(&mut self, heard: &Heard) {
        let tools = self.request.tools.clone();
        let mut shortlist = Shortlist::new(tools.toolbox(), self.budget, self.chosen().to_vec());
        let mut text = heard.text.trim();
        for search in heard.searches.iter().take(MOST_SEARCHES_IN_A_ROUND) {
            let query = more_tools::query(&search.arguments);
            let found = tools.chooser.search(&mut shortlist, &query).await;
            diagnostics::note(format_args!("the model searched for tools, and found {}", self.counted_names(&found)));
            let answer = more_tools::answer(tools.toolbox(), &found);
            let answered = AnsweredSearch { id: &search.id, tool: &tools.loader, query: &query, answer: &answer };
            self.own_messages.extend(self.request.api.messages_of(std::mem::take(&mut text), answered));
        }
        self.search_rounds += 1;
        if let Some(selection) = &mut self.selection {
            selection.chosen = shortlist.chosen().to_vec();
            selection.has_loader = self.search_rounds < MOST_SEARCH_ROUNDS;
        }
    }

    fn summary(&self) -> String {
        let toolbox = self.request.tools.toolbox();
        let offered = text::counted(toolbox.offered().len(), "tool");
        if !self.leaves_tools_out() {
            return format!("{offered} offered, and all sent");
        }
        let staying = toolbox.staying().count();
        let tokens = text::thousands(self.chosen().iter().map(|listed| toolbox.definition(*listed).tokens).sum());
        let chosen = self.counted_names(&self.chosen().iter().map(|listed| listed.position).collect::<Vec<_>>());
        format!("{offered} offered, {staying} always sent, and ~{tokens} tokens for {chosen}")
    }

    fn chosen(&self) -> &[Listed] {
        self.selection.as_ref().map_or(&[], |selection| &selection.chosen)
    }

    fn name(&self, position: usize) -> &str {
        &self.request.tools.toolbox().offered()[position].name
    }

    fn counted_names(&self, positions: &[usize]) -> String {
        let names = text::list_within(positions.iter().map(|position| self.name(*position)), CHARS_OF_LOGGED_NAMES);
        format!("{}{}{names}", positions.len(), if positions.is_empty() { "" } else { ": " })
    }
}
