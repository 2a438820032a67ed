//! A running router, through which a check calls the tools of the stub servers.

use std::fmt::Display;
use std::ops::{Deref, DerefMut};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tool_guardian_fixtures::harness::{Client, Received};

use super::Adapter;
use super::expect::expect_result;
use super::subject::Home;
use crate::wait::wait_until;

pub(super) const REVISION: &str = "2025-06-18";

/// A router process and the client that is connected to it. The methods of [`Client`] can be called on it directly.
pub(crate) struct RunningRouter {
    client: Client,
    pub(crate) home: Home,
    pub(crate) adapter: Adapter,
    candidate_adapters: Vec<Adapter>,
    /// The tools that the router itself lists, which need not be those of the stubs.
    pub(crate) tools: Vec<Value>,
}

impl RunningRouter {
    pub(super) fn new(client: Client, home: Home, candidate_adapters: Vec<Adapter>) -> Self {
        Self { client, home, adapter: candidate_adapters[0].clone(), candidate_adapters, tools: Vec::new() }
    }

    /// Initializes the session and lists the tools.
    pub(crate) fn handshake(mut self, capabilities: &Value) -> Result<Self> {
        let response = self.initialize(REVISION, capabilities).context("at initialize")?;
        ensure!(!response.is_error(), "initialize gave {:.200}", response.line);
        self.refresh_tools()?;
        Ok(self)
    }

    pub(crate) fn refresh_tools(&mut self) -> Result<()> {
        let tools = self.client.list_tools().context("at tools/list")?;
        self.set_tools(tools);
        Ok(())
    }

    /// Stores the router's tools, and switches to the first adapter that fits them.
    pub(crate) fn set_tools(&mut self, tools: Vec<Value>) {
        self.tools = tools;
        let server = &self.home.servers[0];
        if let Some(adapter) = self.candidate_adapters.iter().find(|adapter| adapter.fits(&self.tools, server, "echo"))
        {
            self.adapter = adapter.clone();
        }
    }

    pub(crate) fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool["name"] == name)
    }

    /// Returns, as JSON text, the `tools/call` parameters that reach a stub's tool through the router.
    ///
    /// `tool` is `server.tool`, or a bare name for a tool of the server `p`. `more_members` is JSON text that is
    /// appended to the parameters, so it is empty or starts with a comma.
    pub(crate) fn call_params(&self, tool: &str, args: impl Display, more_members: &str) -> String {
        let (server, tool) = tool.split_once('.').unwrap_or(("p", tool));
        let (name, arguments) = self.adapter.call(&self.tools, server, tool, &args.to_string());
        format!(r#"{{"name":{},"arguments":{arguments}{more_members}}}"#, json!(name))
    }

    /// Calls a stub's tool without waiting, and returns the request's id.
    pub(crate) fn start_call(&mut self, tool: &str, args: impl Display) -> Result<u64> {
        let params = self.call_params(tool, args, "");
        self.send_request("tools/call", params)
    }

    /// Calls a stub's tool, and waits for the router's response.
    pub(crate) fn call_stub(&mut self, tool: &str, args: impl Display) -> Result<Received> {
        let id = self.start_call(tool, args)?;
        self.response(id)
    }

    /// Makes the stub answer a call with exactly this JSON text, and returns what the router passes on.
    pub(crate) fn pass_result(&mut self, result: impl Display) -> Result<Received> {
        self.call_stub("raw", json!({"result": result.to_string()}))
    }

    /// Fails unless an ordinary call to the server `p` succeeds.
    pub(crate) fn expect_working(&mut self) -> Result<()> {
        let answer = self.call_stub("p.echo", json!({"mark": "still-here"})).context("at the next call")?;
        expect_result(&answer, "still-here")
    }

    /// Waits for `condition` as long as for a reply, and then fails with `complaint`.
    pub(crate) fn wait_until(&self, complaint: &str, condition: impl FnMut() -> bool) -> Result<()> {
        wait_until(self.patience, complaint, condition)
    }
}

impl Deref for RunningRouter {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for RunningRouter {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}
