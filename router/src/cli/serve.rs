//! Starts one of the fronts.

use std::process::ExitCode;

use anyhow::Result;
use tool_guardian_core::choice;
use tool_guardian_engine::config::Environment;
use tool_guardian_engine::diagnostics;

use super::args::{Args, Proxy};
use super::configuration;
use super::runtime::block_on;
use crate::front::proxy::Upstream;
use crate::{front, load};

/// A config that cannot be used is served all the same, so that the model can tell the user what is wrong with it.
pub(super) fn stdio(args: &Args) -> Result<ExitCode> {
    diagnostics::never_block();
    let config = configuration::load_with_notes(args)?;
    if let Some(error) = &config.error {
        diagnostics::error(error);
    }
    block_on(front::stdio::serve(config))?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn http(args: &Args, address: &str) -> Result<ExitCode> {
    diagnostics::never_block();
    let config = configuration::load_usable(args)?;
    let flags = args.flags();
    let load_again = move || load::config(&flags, Environment::of_process());
    block_on(front::http::serve(address, config, load_again))??;
    Ok(ExitCode::SUCCESS)
}

/// The proxy starts no server, and takes only settings from the config. The config's `budget` is that of the modes.
pub(super) fn proxy(args: &Args, proxy: &Proxy) -> Result<ExitCode> {
    diagnostics::never_block();
    let upstream = Upstream::new(&proxy.upstream)?;
    let config = configuration::usable(configuration::load_with_notes(args)?.allowing_no_servers())?;
    let budget = args.flags().budget.unwrap_or(choice::DEFAULT_BUDGET);
    block_on(front::proxy::serve(&proxy.listen, upstream, budget, config.settings))??;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn dsh(args: &Args) -> Result<ExitCode> {
    diagnostics::never_block();
    block_on(front::dsh::serve(&args.flags()))?;
    Ok(ExitCode::SUCCESS)
}
