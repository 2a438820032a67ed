//! Finds who else uses a router's config, and so may get the servers that are added to it.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use tool_guardian_engine::config::Environment;

use super::client::{Client, Scope};
use super::installs::Installs;
use super::registration::{config_of, flag_values, is_router};
use super::source::{Source, is_same_file};
use super::target::Target;

pub(super) struct Sharing {
    /// These are the client and the place of each other install that has the config.
    installs: Vec<(String, String)>,
    /// These clients start the router without `--client`, as release 0.9.0 had them do, and so get every server.
    unnamed: Vec<Client>,
}

impl Sharing {
    pub(super) fn of(config: &Path, target: &Target, environment: &Environment) -> Result<Self> {
        let gets_every_server = |entry: &Value| {
            is_router(entry, environment)
                && flag_values(entry, "--client").is_empty()
                && is_same_file(&config_of(entry, environment), config)
        };
        let is_unnamed = |client: &Client| {
            let mut readable = Source::find(*client, Scope::User, environment).into_iter().flatten();
            readable.any(|(source, file)| source.entries(&file.value).iter().any(|(_, entry)| gets_every_server(entry)))
        };
        Ok(Self {
            installs: Installs::of(target.client, target.scope, environment).others_with(config)?,
            unnamed: Client::all().filter(|client| *client != target.client).filter(is_unnamed).collect(),
        })
    }

    pub(super) fn is_shared(&self) -> bool {
        !self.installs.is_empty() || !self.unnamed.is_empty()
    }

    /// Returns a warning for each one that also gets the servers that are added for `client`.
    pub(super) fn warnings(&self, client: Client) -> Vec<String> {
        let of_unnamed = self.unnamed.iter().map(|other| {
            let fix = match other.name().as_str() {
                "" => "add `--client NAME` to its entry".to_owned(),
                host => format!("run `tool-guardian install --host {host}` again"),
            };
            let title = other.title();
            format!("{title} gets these servers too, as it uses this config without --client. To stop that, {fix}.")
        });
        let of_same_client = self.installs.iter().filter(|(other, _)| *other == client.name()).map(|(_, place)| {
            format!(
                "{} has this config in another scope too ({place}), and gets the servers of both in each. To keep \
                 them apart, give each its own --config.",
                client.title()
            )
        });
        of_unnamed.chain(of_same_client).collect()
    }
}
