//! `login` and `logout`.

use std::io::IsTerminal;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, bail};

use crate::config::{Config, Environment, Launch, Remote};
use crate::{diagnostics, oauth, text};

pub(super) fn login(config: &Config, server: &str, opens_browser: bool) -> Result<ExitCode> {
    let remote = remote(config, server)?;
    let settings =
        remote.oauth.as_ref().with_context(|| format!(r#"the entry of {server} has "oauth": false; remove that"#))?;
    if remote.headers.contains_key("authorization") {
        bail!("the entry of {server} has an Authorization header, which would be sent instead; remove it to log in");
    }
    let show = |address: &str| {
        super::print(&format!("To log in to {server}, open:\n{address}"))?;
        if opens_browser {
            open_in_browser(address);
        }
        Ok(())
    };
    if let Err(error) = super::block_on(oauth::login(remote, settings, show))? {
        diagnostics::note(remote.secrets.mask(&format!("error: the login to {server} failed: {error:#}")));
        return Ok(ExitCode::from(super::FAILED));
    }
    super::print(&format!("Logged in to {server}. Running routers use it from their next call."))?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn logout(config: &Config, server: &str) -> Result<ExitCode> {
    let tokens = &remote(config, server)?.tokens;
    if tokens.read().grant.is_none() {
        super::print(&format!("You were not logged in to {server}."))?;
    } else {
        tokens.remove().context("cannot remove the tokens")?;
        super::print(&format!("Logged out of {server}."))?;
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

/// The address is on the screen too, so a failure needs no word.
fn open_in_browser(address: &str) {
    let usual = if cfg!(windows) {
        "explorer"
    } else if cfg!(target_os = "macos") {
        "open"
    } else {
        "xdg-open"
    };
    let chosen = Environment::of_process().filled("BROWSER").map(|line| shlex::split(line).unwrap_or_default());
    let words = chosen.or_else(|| std::io::stdout().is_terminal().then(|| vec![usual.to_owned()])).unwrap_or_default();
    if let Some((program, args)) = words.split_first().filter(|_| address.starts_with("http")) {
        let mut browser = Command::new(program);
        browser.args(args.iter().filter(|arg| *arg != "%s")).arg(address);
        let _ = browser.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
}
