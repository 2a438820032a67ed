//! `login` gets OAuth tokens for a remote server, and `logout` deletes them.

use std::io::IsTerminal;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tool_guardian_core::text;
use tool_guardian_engine::config::{Config, DEFAULT_START_SECONDS, Environment, Launch, Remote};
use tool_guardian_engine::{diagnostics, oauth, secret_commands};

use super::runtime::block_on;
use super::terminal::print;

pub(super) fn login(config: &Config, server: &str, opens_browser: bool) -> Result<ExitCode> {
    let remote = remote(config, server)?;
    let settings =
        remote.oauth.as_ref().with_context(|| format!(r#"the entry of {server} has "oauth": false; remove that"#))?;
    if remote.has_authorization_header() {
        bail!("the entry of {server} has an Authorization header, which would be sent instead; remove it to log in");
    }
    let remote = &block_on(secret_commands::with_headers(remote, Duration::from_secs(DEFAULT_START_SECONDS)))??;
    let show = |address: &str| {
        print(&format!("To log in to {server}, open:\n{address}"))?;
        if opens_browser {
            open_in_browser(address);
        }
        Ok(())
    };
    if let Err(error) = block_on(oauth::login(remote, settings, show))? {
        diagnostics::error(remote.secrets.mask(&format!("the login to {server} failed: {error:#}")));
        return Ok(ExitCode::FAILURE);
    }
    print(&format!("Logged in to {server}. Running routers use it from their next call."))?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn logout(config: &Config, server: &str) -> Result<ExitCode> {
    let tokens = &remote(config, server)?.tokens;
    if tokens.read().grant.is_none() {
        print(&format!("You were not logged in to {server}."))?;
    } else {
        let all = config.servers.iter().filter_map(|server| match &server.launch {
            Launch::Remote(remote) => Some(&remote.tokens),
            _ => None,
        });
        tokens.remove(all).context("cannot remove the tokens")?;
        print(&format!("Logged out of {server}."))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn remote<'a>(config: &'a Config, name: &str) -> Result<&'a Remote> {
    let names = || text::list_within(config.servers.iter().map(|server| &server.name), 1_000);
    match config.servers.iter().find(|server| server.name == name).map(|server| &server.launch) {
        Some(Launch::Remote(remote)) => Ok(remote),
        Some(Launch::Invalid(cause)) => bail!("{name} cannot be used. {cause}"),
        Some(Launch::Stdio(_)) => bail!("{name} is a local server, which takes its keys from \"env\""),
        None => bail!("no server is named {name}; the config has: {}", names()),
    }
}

/// A failure is not reported, because the address is on the screen too.
fn open_in_browser(address: &str) {
    let command = browser_command();
    let Some((program, args)) = command.split_first() else { return };
    if address.starts_with("http") {
        let mut browser = Command::new(program);
        browser.args(args.iter().filter(|arg| *arg != "%s")).arg(address);
        let _ = browser.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
}

/// Returns no words if nobody is at a terminal and `BROWSER` is not set.
fn browser_command() -> Vec<String> {
    if let Some(line) = Environment::of_process().filled("BROWSER") {
        return shlex::split(line).unwrap_or_default();
    }
    let command: &[&str] = if cfg!(windows) {
        // `explorer` drops an address's query, and `start` takes an ampersand for the end of the command.
        &["rundll32", "url.dll,FileProtocolHandler"]
    } else if cfg!(target_os = "macos") {
        &["open"]
    } else {
        &["xdg-open"]
    };
    if std::io::stdout().is_terminal() { command.iter().map(|word| (*word).to_owned()).collect() } else { Vec::new() }
}
