//! With `chooseTools`, the model is shown only the tools that fit the user's words, as it is behind the proxy.

use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde_json::{Value, json};
use tool_guardian_core::catalogue::{Located, Tool};
use tool_guardian_core::choice::{self, Definition, Listed, Offered, Shortlist, Toolbox};
use tool_guardian_core::json::Json;
use tool_guardian_engine::choosing::{Chooser, Meanings, Step};
use tool_guardian_engine::tasks::lock;
use tool_guardian_surface::reply::{self, Reply};
use tool_guardian_surface::{Surface, failures, more_tools};

use super::DshSettings;
use super::groups::{self, Conversation, Groups, View};

/// These of the router's tools do something other than finding or calling a tool.
pub(super) const TOOLS_FOR_RESULTS_AND_SKILLS: [&str; 3] = ["retrieve_spill", "list_skills", "read_skill"];

/// One entry of a conversation, as the bundle reports it.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Entry {
    Words { said: String },
    Call { called: String, arguments: String },
}

/// Keeps the last chooser, so that the tools are not indexed again for each request.
#[derive(Default)]
pub(super) struct LastChooser(Mutex<Option<Arc<Chooser>>>);

pub(super) struct Choice<'a> {
    surface: &'a Surface,
    budget: usize,
    chooser: Arc<Chooser>,
    /// The toolbox has the built-ins, then the router's own tools, and then these.
    servers_tools: Vec<Located>,
    builtins: usize,
    steps: Vec<Step>,
}

impl<'a> Choice<'a> {
    pub(super) async fn of(
        surface: &'a Surface,
        settings: &DshSettings,
        conversation: &Conversation,
        history: &[Entry],
        last: &LastChooser,
    ) -> Self {
        surface.engine().servers().wait_until_current(None).await;
        let servers_tools: Vec<_> = surface.engine().catalogue().tools().collect();
        let chooser = last.for_tools(offered(surface, settings, conversation, &servers_tools), surface);
        let loader = more_tools::name(chooser.toolbox());
        let step = |entry: &Entry| match entry {
            Entry::Words { said } => Some(choice::user_words(said)).filter(|words| !words.is_empty()).map(Step::Said),
            Entry::Call { called, arguments } if *called == loader => {
                Some(Step::Searched(more_tools::query(arguments)))
            }
            Entry::Call { called, .. } => Some(Step::Needed(called.clone())),
        };
        let steps = history.iter().filter_map(step).collect();
        Self {
            surface,
            budget: settings.choice_budget,
            chooser,
            servers_tools,
            builtins: conversation.builtins.len(),
            steps,
        }
    }

    pub(super) async fn view(&self) -> View {
        let toolbox = self.chooser.toolbox();
        let do_all_fit = toolbox.do_all_fit(self.budget, |listed| toolbox.definition(listed).tokens);
        let chosen = if do_all_fit { toolbox.optional().collect() } else { self.shortlist().await.chosen().to_vec() };
        let loader = more_tools::name(toolbox);
        let loader = (!do_all_fit).then(|| as_schema(&loader, &more_tools::definition(&loader)));

        let first_of_servers = toolbox.offered().len() - self.servers_tools.len();
        let catalogue = self.surface.engine().catalogue();
        let mut view = View { shared: Vec::from_iter(loader.clone()), ..View::default() };
        let mut show = |listed: Listed| {
            let schema = as_schema(&toolbox.offered()[listed.position].name, toolbox.definition(listed));
            if let Some(number) = listed.position.checked_sub(first_of_servers) {
                view.own.push(groups::activated_definition(&catalogue, &self.servers_tools[number]));
            } else if listed.position >= self.builtins {
                view.shared.push(schema.clone());
            }
            schema
        };
        let staying: Vec<_> = toolbox.staying().map(&mut show).collect();
        let shown = staying.into_iter().chain(loader).chain(chosen.into_iter().map(show)).collect();
        View { shown: Some(shown), ..view }
    }

    pub(super) fn is_loader(&self, name: &str) -> bool {
        name == more_tools::name(self.chooser.toolbox())
    }

    /// The call is in the history already, so its tools are on the list. The answer only names them.
    pub(super) async fn answer_search(&self, arguments: Json<'_>) -> Reply {
        if let Some(error) = self.surface.engine().config_error() {
            return failures::config(error);
        }
        let toolbox = self.chooser.toolbox();
        let mut shortlist = Shortlist::new(toolbox, self.budget, Vec::new());
        let found = self.chooser.search(&mut shortlist, &more_tools::query(arguments.as_str())).await;
        let mut lines = vec![more_tools::answer(toolbox, &found)];
        lines.extend(reply::server_warnings(&self.surface.engine().status(), None));
        Reply::ok(lines.join("\n"), "")
    }

    async fn shortlist(&self) -> Shortlist<'_> {
        let loader = more_tools::definition(&more_tools::name(self.chooser.toolbox()));
        self.chooser.shortlist(&self.steps, self.budget.saturating_sub(loader.tokens)).await
    }
}

impl LastChooser {
    fn for_tools(&self, offered: Vec<Offered>, surface: &Surface) -> Arc<Chooser> {
        let mut last = lock(&self.0);
        let is_same = |(a, b): (&Offered, &Offered)| {
            a.name == b.name && a.stays == b.stays && a.tool.definition == b.tool.definition
        };
        let has_these_tools = |chooser: &&Arc<Chooser>| {
            let known = chooser.toolbox().offered();
            known.len() == offered.len() && known.iter().zip(&offered).all(is_same)
        };
        if let Some(chooser) = last.as_ref().filter(has_these_tools) {
            return chooser.clone();
        }
        let meanings = surface.engine().search().semantic().map(|semantic| Arc::new(Meanings::new(semantic.clone())));
        last.insert(Arc::new(Chooser::new(Toolbox::new(offered), meanings))).clone()
    }
}

/// The tools of an active group stay, like pinned ones.
fn offered(
    surface: &Surface,
    settings: &DshSettings,
    conversation: &Conversation,
    servers_tools: &[Located],
) -> Vec<Offered> {
    let active = Groups::of(surface, settings, &conversation.builtins).active_tools(conversation);
    let is_active = |tool: &Arc<Tool>| active.iter().any(|known| Arc::ptr_eq(known, tool));
    let (catalogue, pinned) = (surface.engine().catalogue(), &surface.settings().pinned);
    let without_server =
        |tool: Arc<Tool>, stays| Offered { name: tool.name.clone(), server: String::new(), tool, stays };

    let names: Vec<_> = conversation.builtins.iter().map(|tool| tool.name.clone()).collect();
    let builtins = conversation.builtins.iter().zip(choice::essential(&names, pinned));
    let mut offered: Vec<_> =
        builtins.map(|(tool, stays)| without_server(tool.clone(), stays || is_active(tool))).collect();
    let layout = surface.layout();
    let own = layout.definitions.iter().filter_map(|definition| Tool::of_definition(definition.as_json()));
    let own = own.filter(|tool| TOOLS_FOR_RESULTS_AND_SKILLS.contains(&tool.name.as_str()));
    offered.extend(own.map(|tool| without_server(Arc::new(tool), true)));
    for located in servers_tools {
        let (server, tool) = (catalogue.server_name(located), located.tool.clone());
        let stays = is_active(&tool) || pinned.iter().any(|selector| selector.matches(server, &tool.name));
        offered.push(Offered { name: groups::name_for_model(server, &tool), server: server.to_owned(), tool, stays });
    }
    offered
}

fn as_schema(name: &str, definition: &Definition) -> Value {
    json!({"name": name, "description": definition.description, "parameters": definition.schema})
}
