//! `call` makes one call of a server's tool, and `tools` lists and describes the tools.

mod arguments;
mod listing;
mod local;
mod printing;
mod remote;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tool_guardian_core::catalogue::names;
use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_core::policy::question;
use tool_guardian_engine::call::ToolResult;
use tool_guardian_engine::config::Config;
use tool_guardian_engine::diagnostics;

use super::args::Args;
use super::{configuration, runtime, success_if, terminal};
use crate::front::catalogue_request::Inventory;
use crate::front::signals;
use arguments::GivenArguments;
use local::LocalRouter;
use printing::Printer;
use remote::RemoteRouter;

#[derive(clap::Args)]
pub(super) struct Call {
    /// The tool, as SERVER.TOOL
    tool: String,
    /// An argument. Its value is a text if the tool's schema says so, and otherwise JSON if it reads as that
    #[arg(value_name = "KEY=VALUE")]
    pairs: Vec<String>,
    /// The arguments as one JSON object, or - to read that from standard input. KEY=VALUE replaces a key of it
    #[arg(long = "args", value_name = "JSON")]
    arguments: Option<String>,
    /// Shorten a big result, and archive its original
    #[arg(long, conflicts_with = "json")]
    shorten: bool,
    /// The folder in which to save images and other files of the result [default: the system's for temporary files]
    #[arg(long, value_name = "DIR", conflicts_with = "json")]
    save_to: Option<PathBuf>,
    #[command(flatten)]
    address: RouterAddress,
}

#[derive(clap::Args)]
pub(super) struct Tools {
    /// A server, to see its tools' arguments, or one tool, to see all about it [default: list every server's tools]
    #[arg(value_name = "SERVER[.TOOL]")]
    name: Option<String>,
    #[command(flatten)]
    address: RouterAddress,
}

#[derive(clap::Args)]
struct RouterAddress {
    /// Use the router that `--http` runs at this address or port, whose servers keep their state between calls
    #[arg(long, value_name = "URL")]
    url: Option<String>,
}

/// The tool or its server cannot be found or reached. The exit code is then 1, as for a call that has failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Failure(String);

enum Router {
    Local(LocalRouter),
    Remote(RemoteRouter),
}

pub(super) fn call(args: &Args, call: &Call) -> Result<ExitCode> {
    let given = GivenArguments::read(call.arguments.as_deref(), &call.pairs)?;
    let config = load(args, &call.address)?;
    let settings = config.settings.clone();
    with_router(config, &call.address, Some(&call.tool), async |router, inventory| {
        if let (Router::Local(_), [Some(failure)]) = (router, &inventory.failures[..]) {
            return Err(Failure(failure.clone()).into());
        }
        // A name that is not known is sent all the same, because the router says best what is wrong with it.
        let located = names::find_tool(&inventory.catalogue, None, &call.tool).ok();
        let arguments = given.for_tool(located.as_ref().map(|located| &*located.tool));
        let result = ToolResult::of_json(router.call(&call.tool, arguments.as_json()).await?);
        let mut printer = Printer::new(call.save_to.clone());
        if let Some(located) = located.filter(|_| call.shorten) {
            printer.shorten_for((inventory.catalogue.server_name(&located), &located.tool.name), &settings, args);
        }
        if args.json {
            terminal::print(result.as_json().compact().as_str())?;
        } else {
            printer.print(&result, arguments.as_json())?;
        }
        if result.is_error {
            diagnostics::error(format_args!("the call of {} failed", call.tool));
        }
        Ok(success_if(!result.is_error))
    })
}

pub(super) fn tools(args: &Args, tools: &Tools) -> Result<ExitCode> {
    let name = tools.name.as_deref();
    with_router(load(args, &tools.address)?, &tools.address, name, async |_, inventory| {
        listing::print(&inventory, name, args.json)
    })
}

/// A running router has servers of its own, so the config need have none.
fn load(args: &Args, address: &RouterAddress) -> Result<Config> {
    let config = configuration::load_with_warnings(args)?;
    configuration::usable(if address.url.is_some() { config.allowing_no_servers() } else { config })
}

/// Starts only the server of `name`, or all without one, and stops them again after `work` or a signal.
fn with_router(
    config: Config,
    address: &RouterAddress,
    name: Option<&str>,
    work: impl AsyncFnOnce(&Router, Inventory) -> Result<ExitCode>,
) -> Result<ExitCode> {
    let outcome = runtime::block_on(async {
        let terminated = signals::termination();
        let router = match &address.url {
            Some(url) => Router::Remote(RemoteRouter::new(url, &config.settings)?),
            None => Router::Local(LocalRouter::start(config, name)?),
        };
        let outcome = tokio::select! {
            outcome = async { work(&router, router.inventory(name).await?).await } => Some(outcome),
            () = terminated => None,
        };
        if let Router::Local(local) = &router {
            local.stop().await;
        }
        outcome.ok_or_else(|| Failure("interrupted. A call may have run all the same".to_owned()))?
    })?;
    outcome.or_else(|error| {
        diagnostics::error(error.downcast::<Failure>()?);
        Ok(ExitCode::FAILURE)
    })
}

impl Router {
    async fn inventory(&self, name: Option<&str>) -> Result<Inventory, Failure> {
        match self {
            Self::Local(local) => Ok(local.inventory().await),
            Self::Remote(remote) => remote.inventory(name).await,
        }
    }

    async fn call(&self, tool: &str, arguments: Json<'_>) -> Result<JsonBuf, Failure> {
        match self {
            Self::Local(local) => local.call(tool, arguments).await,
            Self::Remote(remote) => remote.call(tool, arguments).await,
        }
    }
}

/// Puts the router's question about a call to the person at the terminal. A server's own form cannot be filled in here.
async fn answer_at_terminal(form: Json<'_>) -> JsonBuf {
    let Some(message) = question::message_of(form) else { return question::answer(false) };
    let is_yes =
        tool_guardian_engine::tasks::blocking(move || terminal::confirm_on_stderr(&format!("{message}\n[y/N]")));
    question::answer(is_yes.await.unwrap_or(false))
}
