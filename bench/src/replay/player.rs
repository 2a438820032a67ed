//! Plays one recorded run through one running router, and counts what the model would have been sent.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde_json::{Map, json};
use tool_guardian_clients::{Sandbox, stub_entry};
use tool_guardian_core::tokens;
use tool_guardian_prove::arm::{Arm, Tools};
use tool_guardian_prove::cost::Cost;

use super::needs::{self, Need};
use super::sets::Run;
use crate::chat::{Call, Message};
use crate::context::Context;
use crate::interface::{self, OfferedCall, PageSize};

/// How the model gets a value that a shortened result hid.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Recovery {
    /// It asks for just the pages that hold the values.
    RightPages,
    /// It does not know where they are, so it reads the whole original.
    AllPages,
}

pub(super) const RECOVERIES: [Recovery; 2] = [Recovery::RightPages, Recovery::AllPages];

pub(super) struct Outcome {
    /// There is one for each of [`RECOVERIES`].
    pub(super) costs: [Cost; 2],
    /// How many results hid a value that was used later.
    pub(super) misses: usize,
    /// How many calls that had worked did not reach their server.
    pub(super) refusals: usize,
}

/// What the replays of one run have in common.
pub(super) struct Replay<'a> {
    run: &'a Run,
    has_definitions: bool,
    needs: Vec<Vec<Need<'a>>>,
    /// Most results pass most routers unchanged, and counting their tokens is what takes the time.
    known_tokens: HashMap<String, usize>,
}

/// A request that the recorded run did not have: the tokens of the model's call, and what came back.
struct ExtraRequest {
    call_tokens: usize,
    text: String,
}

/// A recorded call as it was made through the router.
struct Made<'a> {
    call: OfferedCall,
    original: &'a str,
    shown: String,
    /// These are read from the router when they are first needed. There is a list for each of [`RECOVERIES`].
    pages: [Vec<ExtraRequest>; 2],
}

/// The conversation of a model that recovers hidden values in one way.
struct Reader {
    recovery: Recovery,
    context: Context,
    /// These are the numbers of a call and of a page of its result.
    pages_read: HashSet<(usize, usize)>,
}

struct Player<'a> {
    tools: Tools,
    /// The stubs answer with this file's text, and then delete it.
    result_file: PathBuf,
    known_tokens: &'a mut HashMap<String, usize>,
    /// This holds the descriptions of the offered tools, and the replies to look-ups.
    explanations: Vec<String>,
    described: HashSet<&'a str>,
    made: Vec<Made<'a>>,
    readers: [Reader; 2],
    refusals: usize,
}

impl<'a> Replay<'a> {
    pub(super) fn new(run: &'a Run, has_definitions: bool) -> Self {
        Self { run, has_definitions, needs: needs::of(&run.messages), known_tokens: HashMap::new() }
    }

    /// `stub` is a program into which the stub server is built.
    pub(super) fn through(&mut self, arm: &Arm, stub: &Path) -> Result<Outcome> {
        let sandbox = Sandbox::new()?;
        let program = sandbox.stub_program(stub)?;
        let result_file = sandbox.path("result");
        let mut servers = Map::new();
        for (name, recording) in &self.run.servers {
            let catalogue = sandbox.write(&format!("{name}.catalogue"), recording.to_string())?;
            servers.insert(
                name.clone(),
                stub_entry(&program, &json!({"catalogue": catalogue, "result_file": result_file})),
            );
        }
        let tools = arm.open_servers(&sandbox, &servers)?;
        let system_tokens =
            if let Some(Message::System(text)) = self.run.messages.first() { tokens::exact(text) } else { 0 };
        let surface_tokens = if self.has_definitions { interface::surface_tokens(&tools) } else { 0 };
        let context = Context::with_prefix(system_tokens + surface_tokens);
        let mut player = Player {
            explanations: interface::descriptions(&tools),
            tools,
            result_file,
            known_tokens: &mut self.known_tokens,
            described: HashSet::new(),
            made: Vec::new(),
            readers: RECOVERIES.map(|recovery| Reader {
                recovery,
                context: context.clone(),
                pages_read: HashSet::new(),
            }),
            refusals: 0,
        };
        for (message, needs) in self.run.messages.iter().zip(&self.needs) {
            match message {
                Message::System(_) => {}
                Message::User(text) => player.exchange(None, tokens::exact(text)),
                Message::Reply { text, calls } => {
                    player.recover(needs);
                    if self.has_definitions {
                        player.look_up(calls);
                    }
                    player.reply(text, calls)?;
                }
            }
        }
        Ok(Outcome {
            misses: player.made.iter().filter(|made| made.pages.iter().any(|pages| !pages.is_empty())).count(),
            refusals: player.refusals,
            costs: player.readers.map(|reader| reader.context.cost),
        })
    }
}

impl<'a> Player<'a> {
    /// Adds to every reader's conversation: first a request with a reply of `reply_tokens`, if any, and then more text.
    fn exchange(&mut self, reply_tokens: Option<usize>, added_tokens: usize) {
        for Reader { context, .. } in &mut self.readers {
            if let Some(tokens) = reply_tokens {
                context.request(tokens);
            }
            context.add(added_tokens);
        }
    }

    /// Asks, in one request, for each tool whose arguments the model has not been shown.
    fn look_up(&mut self, calls: &'a [Call]) {
        let mut call_tokens = 0;
        let mut reply_tokens = 0;
        for call in calls {
            let Some((server, tool)) = call.name.split_once('.') else { continue };
            let is_known = interface::offered_for(&self.tools, server, tool, &call.args).is_some()
                || interface::is_explained(&self.explanations, tool, &call.args);
            if !is_known
                && self.described.insert(&call.name)
                && let Some(look_up) = interface::describe(&self.tools, server, tool)
            {
                let reply = self.tools.call(&look_up.name, &look_up.arguments);
                call_tokens += look_up.tokens();
                reply_tokens += tokens::exact(&reply);
                self.explanations.push(reply);
            }
        }
        if call_tokens > 0 {
            self.exchange(Some(call_tokens), reply_tokens);
        }
    }

    fn reply(&mut self, text: &str, calls: &'a [Call]) -> Result<()> {
        let mut reply_tokens = count(self.known_tokens, text);
        let mut result_tokens = 0;
        let mut retries = Vec::new();
        for call in calls {
            let mut made = self.make(call)?;
            reply_tokens += made.call.tokens();
            result_tokens += count(self.known_tokens, &made.shown);
            let is_refused = std::fs::remove_file(&self.result_file).is_ok();
            if is_refused {
                // A refusal does as well as the server's own error. Otherwise a second try is taken to get the result.
                made.shown = call.result.clone();
                if !call.has_failed {
                    retries.push((made.call.tokens(), count(self.known_tokens, &call.result)));
                }
            }
            self.made.push(made);
        }
        self.exchange(Some(reply_tokens), result_tokens);
        self.refusals += retries.len();
        for (call_tokens, result_tokens) in retries {
            self.exchange(Some(call_tokens), result_tokens);
        }
        Ok(())
    }

    fn make(&mut self, recorded: &'a Call) -> Result<Made<'a>> {
        let Call { name, args, result, .. } = recorded;
        let (call, shown) = match name.split_once('.') {
            None => (OfferedCall { name: name.clone(), arguments: args.clone() }, result.clone()),
            Some((server, tool)) => {
                let call = interface::offered_for(&self.tools, server, tool, args)
                    .or_else(|| interface::through_router(&self.tools, server, tool, args))
                    .with_context(|| format!("there is no way to call {name}"))?;
                std::fs::write(&self.result_file, result)?;
                let shown = self.tools.call(&call.name, &call.arguments);
                (call, shown)
            }
        };
        Ok(Made { call, original: result, shown, pages: Default::default() })
    }

    /// Makes the requests that get each needed value which no result has shown, from the last result that held it.
    fn recover(&mut self, needs: &[Need]) {
        let is_shown = |need: &&Need| need.sources.iter().any(|source| self.made[*source].shown.contains(need.value));
        let hidden: Vec<_> = needs.iter().filter(|need| !is_shown(need)).collect();
        for (way, reader) in self.readers.iter_mut().enumerate() {
            let mut by_source = BTreeMap::<_, Vec<_>>::new();
            for need in &hidden {
                let is_read = |(source, page): &(usize, usize)| {
                    need.sources.contains(source) && self.made[*source].pages[way][*page].text.contains(need.value)
                };
                if let Some(source) = need.sources.last().filter(|_| !reader.pages_read.iter().any(is_read)) {
                    by_source.entry(*source).or_default().push(need.value);
                }
            }
            for (source, values) in by_source {
                let made = &mut self.made[source];
                if made.pages[way].is_empty() {
                    let size = if reader.recovery == Recovery::AllPages { PageSize::Largest } else { PageSize::Usual };
                    made.pages[way] = read_pages(&mut self.tools, made, size, &self.result_file);
                }
                let pages = &made.pages[way];
                for number in pages_to_read(pages, &values, reader.recovery) {
                    if reader.pages_read.insert((source, number)) {
                        reader.context.request(pages[number].call_tokens);
                        reader.context.add(count(self.known_tokens, &pages[number].text));
                    }
                }
            }
        }
    }
}

/// Reads the whole original from the router. If that has no way to give it, one request is taken to get all of it.
fn read_pages(tools: &mut Tools, made: &Made, size: PageSize, result_file: &Path) -> Vec<ExtraRequest> {
    // A router may get the original by calling the server again.
    let _ = std::fs::write(result_file, made.original);
    let mut pages = Vec::new();
    let mut next = interface::first_page(tools, &made.call, &made.shown, size);
    while let Some(call) = next {
        let text = tools.call(&call.name, &call.arguments);
        next = interface::next_page(&call, &text);
        pages.push(ExtraRequest { call_tokens: call.tokens(), text });
    }
    let _ = std::fs::remove_file(result_file);
    if pages.is_empty() {
        pages.push(ExtraRequest { call_tokens: made.call.tokens(), text: made.original.to_owned() });
    }
    pages
}

/// A value that no page holds whole, as when it lies across two, costs all pages.
fn pages_to_read(pages: &[ExtraRequest], values: &[&str], recovery: Recovery) -> Vec<usize> {
    let holding = values.iter().map(|value| pages.iter().position(|page| page.text.contains(value)));
    let right_pages: Option<Vec<_>> = holding.collect();
    right_pages.filter(|_| recovery == Recovery::RightPages).unwrap_or_else(|| (0..pages.len()).collect())
}

fn count(known_tokens: &mut HashMap<String, usize>, text: &str) -> usize {
    *known_tokens.entry(text.to_owned()).or_insert_with(|| tokens::exact(text))
}
