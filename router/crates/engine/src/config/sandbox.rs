//! The `sandbox` of a server's entry. A mistake in it stops the server, so that it never runs less confined than meant.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tool_guardian_core::text;

use super::entry::{Entry, EntryMistake};
use super::environment::digest_of_path;
use super::reader::{scalar, texts};
use super::{Document, Environment, Settings, is_comment_key};
use crate::store::audit::AuditTarget;

#[derive(Clone, Debug, PartialEq)]
pub struct Sandbox {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub network: Network,
    /// The server's private home and caches are made in this folder.
    pub(crate) own_folder: PathBuf,
    pub(crate) users_home: PathBuf,
    /// The router's own files, which no list opens.
    pub(crate) protected: Vec<PathBuf>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum Network {
    None,
    /// It may connect to these TCP ports, on any host.
    Ports(Vec<u16>),
    All,
}

pub(super) fn is_asked_for(entry: Entry) -> bool {
    entry.field("sandbox").is_some_and(|typed| *typed != false)
}

pub(super) fn resolve(
    (name, entry): (&str, Entry),
    expand: &mut impl FnMut(&str) -> String,
    (document, environment): (&Document, &Environment),
    settings: &Settings,
) -> Result<Option<Sandbox>, EntryMistake> {
    let nothing_listed = Map::new();
    let block = Entry(match entry.field("sandbox") {
        None | Some(Value::Bool(false)) => return Ok(None),
        Some(Value::Bool(true)) => &nothing_listed,
        Some(Value::Object(block)) => block,
        Some(_) => return Err(EntryMistake::wrong_value("sandbox", r#"an object, such as {"read": ["~/notes"]}"#)),
    });
    let is_known = |key: &str| ["read", "write", "network"].contains(&key) || is_comment_key(key);
    if let Some(key) = block.0.keys().find(|key| !is_known(key)) {
        return Err(EntryMistake::SandboxKey(text::one_line(key)));
    }
    let mut paths = |key: &str| {
        let mistake = || EntryMistake::wrong_value(format!("sandbox.{key}"), "a list of paths, none of them empty");
        let typed = block.field(key).map_or(Some(Vec::new()), texts).ok_or_else(mistake)?;
        // A variable that is empty would otherwise open the config's whole folder.
        let path = |typed: &String| Some(expand(typed)).filter(|path| !path.trim().is_empty()).ok_or_else(mistake);
        let absolute = |path| environment.absolute(document.folder().join(environment.expand_home(path)));
        typed.iter().map(path).map(|path| path.map(absolute)).collect::<Result<Vec<_>, _>>()
    };
    let letters: String = name.chars().filter(char::is_ascii_alphanumeric).take(16).collect();
    let id = text::digest(&format!("{} {name}", digest_of_path(&document.path)), 12);
    Ok(Some(Sandbox {
        read: paths("read")?,
        write: paths("write")?,
        network: network(block.field("network"))?,
        own_folder: environment.sandboxes_dir().join(format!("{letters}-{id}")),
        users_home: environment.home().to_owned(),
        protected: protected(document, environment, settings),
    }))
}

fn network(typed: Option<&Value>) -> Result<Network, EntryMistake> {
    let port = |item: &Value| scalar(item)?.parse().ok().filter(|port| *port > 0);
    let network = match typed {
        None | Some(Value::Bool(false)) => Some(Network::None),
        Some(Value::Bool(true)) => Some(Network::All),
        Some(Value::Array(items)) if items.is_empty() => Some(Network::None),
        Some(Value::Array(items)) => items.iter().map(port).collect::<Option<_>>().map(Network::Ports),
        Some(_) => None,
    };
    let expected = "true, false or a list of ports, such as [443]. It cannot name hosts";
    network.ok_or_else(|| EntryMistake::wrong_value("sandbox.network", expected))
}

fn protected(document: &Document, environment: &Environment, settings: &Settings) -> Vec<PathBuf> {
    let mut paths = vec![environment.data_dir(), environment.sandboxes_dir(), document.path.clone()];
    paths.extend(environment.dotenv_files.clone());
    paths.push(settings.archive.folder.clone());
    paths.extend(
        [&settings.cache_dir, &settings.state, &settings.call_log, &settings.log].into_iter().flatten().cloned(),
    );
    if let Some(AuditTarget::File(path, _)) = &settings.audit {
        paths.push(path.clone());
    }
    // A log may be sent to /dev/null or /dev/stderr.
    paths
        .into_iter()
        .map(|path| environment.absolute(path))
        .filter(|path| path.parent() != Some("/dev".as_ref()))
        .collect()
}
