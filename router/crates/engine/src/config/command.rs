//! An entry of `mcpServers` that has a `command`.

use std::path::PathBuf;

use serde_json::{Value, json};
use tool_guardian_core::masking::Secrets;

use super::entry::{Entry, EntryMistake};
use super::reader::scalar;
use super::{Document, Environment, Sandbox, SecretCommand, Settings, basic_variables, sandbox, secret_command};

/// With this value of `inheritEnv`, a server inherits what it would if the router's client had started it.
pub const INHERIT_FROM_CLIENT: &str = "client";
/// As `${.}`, this stands for the folder in which the client would start the server.
pub(super) const CLIENTS_FOLDER: &str = ".";

/// What a server gets of the router's variables.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Inheritance {
    /// This includes those of the `.env`.
    #[default]
    All,
    AsFromClient,
    /// It starts from an empty environment, and `shared_env` has the few variables that every program needs.
    Nothing,
}

#[derive(Clone, Default, PartialEq)]
pub struct Command {
    pub program: PathBuf,
    pub args: Vec<String>,
    /// These are the variables that the entry itself sets.
    pub env: Vec<(String, String)>,
    /// The entry sets these too, to what a program prints at each start.
    pub secret_env: Vec<SecretCommand>,
    pub inheritance: Inheritance,
    /// The variables that it gets beneath its own, on top of those that it inherits.
    pub shared_env: Vec<(String, String)>,
    /// It does not inherit these variables.
    pub withheld_env: Vec<String>,
    pub cwd: Option<PathBuf>,
    pub sandbox: Option<Box<Sandbox>>,
    /// See [`super::Launch::rest_of_entry`].
    pub rest_of_entry: Value,
    pub secrets: Secrets,
    /// The names that were left as typed, which are a likely cause if the start fails.
    pub unset_variables: Vec<String>,
}

pub(super) fn resolve(
    (name, entry): (&str, Entry),
    document: &Document,
    settings: &Settings,
    environment: &Environment,
) -> Result<Command, EntryMistake> {
    let program = entry.field("command").and_then(Value::as_str).filter(|program| !program.trim().is_empty());
    let program = program.ok_or_else(|| EntryMistake::wrong_value("command", "a string that names the program"))?;
    let project = project_elsewhere(entry, document, environment)?;
    let folder = project.as_ref().unwrap_or(&environment.current_dir).to_string_lossy().into_owned();
    let lookup =
        |name: &str| if name == CLIENTS_FOLDER { Some(folder.as_str()) } else { environment.referred_to(name) };
    let mut expansion = entry.expansion();
    let mut expand = |text: &str| expansion.expand(text, &lookup);

    let program = environment.expand_home(expand(program));
    let args: Vec<_> = entry.list("args")?.iter().map(|arg| expand(arg)).collect();
    let cwd = match entry.field("cwd") {
        Some(Value::String(cwd)) => Some(document.folder().join(environment.expand_home(expand(cwd)))),
        Some(_) => return Err(EntryMistake::wrong_value("cwd", "a string")),
        None => project,
    };
    let sandbox = sandbox::resolve((name, entry), &mut expand, (document, environment), settings)?.map(Box::new);
    let mut command = Command { program, args, cwd, sandbox, ..Command::default() };
    add_own_variables(&mut command, entry, &mut expand, (document, environment))?;
    inherit(&mut command, entry, environment)?;

    if !environment.shows_secrets {
        command.secrets = secrets(&command, &expansion.used, environment);
    }
    // The basic variables differ from client to client, and say nothing about tools.
    let shared: Vec<_> =
        command.shared_env.iter().filter(|(name, value)| !basic_variables::is_basic(name, value)).collect();
    let secret_env: Vec<_> = command.secret_env.iter().map(SecretCommand::words).collect();
    command.rest_of_entry = json!([entry.field("inheritEnv"), entry.field("sandbox"), shared, secret_env]);
    command.shared_env.push(environment.ancestry(&document.path));
    // A server such as mcp-remote fills in a reference to its own variable itself.
    expansion.unknown.retain(|name| !command.env.iter().any(|(own, value)| own == name && !value.contains(name)));
    Ok(Command { unset_variables: expansion.into_unset_variables(), ..command })
}

/// Returns the entry's `projectFolder`, unless the router was started in that folder or below it.
fn project_elsewhere(
    entry: Entry,
    document: &Document,
    environment: &Environment,
) -> Result<Option<PathBuf>, EntryMistake> {
    let Some(typed) = entry.field("projectFolder") else { return Ok(None) };
    let typed = typed.as_str().ok_or_else(|| EntryMistake::wrong_value("projectFolder", "a string"))?;
    let project = environment.absolute(document.folder().join(typed));
    Ok((!environment.current_dir.starts_with(&project)).then_some(project))
}

fn add_own_variables(
    command: &mut Command,
    entry: Entry,
    expand: &mut impl FnMut(&str) -> String,
    origin: (&Document, &Environment),
) -> Result<(), EntryMistake> {
    let Some(typed) = entry.field("env") else { return Ok(()) };
    let not_an_object = || EntryMistake::wrong_value("env", r#"an object, such as {"NAME": "value"}"#);
    for (name, value) in typed.as_object().ok_or_else(not_an_object)?.iter().filter(|(_, value)| !value.is_null()) {
        match scalar(value) {
            Some(text) => command.env.push((name.clone(), expand(&text))),
            None => command.secret_env.push(secret_command::resolve(("env", name), value, expand, origin)?),
        }
    }
    Ok(())
}

/// Decides what the server gets besides its own variables.
fn inherit(command: &mut Command, entry: Entry, environment: &Environment) -> Result<(), EntryMistake> {
    command.withheld_env.extend(environment.aliases().cloned());
    let typed = match entry.field("inheritEnv") {
        None | Some(Value::Bool(true)) => Inheritance::All,
        Some(Value::Bool(false)) => Inheritance::Nothing,
        Some(value) if value == INHERIT_FROM_CLIENT => Inheritance::AsFromClient,
        Some(_) => return Err(EntryMistake::wrong_value("inheritEnv", r#"true, false or "client""#)),
    };
    command.inheritance = if command.sandbox.is_some() { Inheritance::Nothing } else { typed };
    let variables = entry.field("env").and_then(Value::as_object).into_iter().flatten();
    let removed: Vec<_> = variables.filter(|(_, value)| value.is_null()).map(|(name, _)| name.clone()).collect();
    match command.inheritance {
        Inheritance::All => command.shared_env.extend(environment.of_dotenv().clone()),
        Inheritance::AsFromClient => command.withheld_env.extend(environment.forwarded.iter().cloned().chain(removed)),
        Inheritance::Nothing => {
            command.shared_env.extend(basic_variables::of(environment).filter(|(name, _)| !removed.contains(name)));
            command.withheld_env.extend(environment.all().map(|(name, _)| name.clone()));
        }
    }
    let with_value = |name: String| environment.referred_to(&name).map(|value| (name, value.to_owned()));
    command.shared_env.extend(entry.inherited_variables().filter_map(with_value));
    Ok(())
}

pub(super) fn secrets(command: &Command, expanded: &[(String, String)], environment: &Environment) -> Secrets {
    let mut secrets = Secrets::default();
    for (name, value) in environment.all() {
        secrets.add_inherited(name, value);
    }
    let shared = command.shared_env.iter().filter(|(name, value)| !basic_variables::is_basic(name, value));
    for (name, value) in command.env.iter().chain(shared).chain(expanded) {
        secrets.add_value(name, value);
    }
    secrets.add_arguments(&command.args);
    secrets
}
