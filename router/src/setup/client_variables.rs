//! Reads the variables that a client loads by itself, and that its servers' entries can therefore use.

use tool_guardian_engine::config::Environment;
use tool_guardian_engine::config::reader::scalar;

use super::client::Client;
use super::draft::read_if_present;
use super::{locations, values};

/// Returns the model that Codex's config names, if any.
pub(crate) fn codex_model(environment: &Environment) -> Option<String> {
    let path = locations::user_folder(Client::Codex, environment).join("config.toml");
    scalar(&read_if_present(&path).ok()?["model"])
}

/// Returns the environment of the client, if it were started from this process.
pub(crate) fn environment_of(client: Client, environment: &Environment) -> Environment {
    let own = locations::user_folder(client, environment);
    let current = environment.absolute("");
    let mut loaded = environment.clone();
    match client {
        Client::ClaudeCode => {
            for path in locations::user_files(client, environment).into_iter().chain([own.join("settings.json")]) {
                let file = read_if_present(&path).unwrap_or_default();
                let variables = values::members(&file["env"]);
                loaded
                    .add_defaults(variables.filter_map(|(name, value)| Some((name.clone(), scalar(value)?))).collect());
            }
        }
        Client::Codex => loaded.add_dotenv(&own.join(".env")),
        Client::Continue => {
            for path in [current.join(".env"), own.join(".env"), current.join(".continue/.env")] {
                loaded.add_dotenv(&path);
            }
        }
        Client::Gemini => {
            let folders = current.ancestors().chain(own.parent());
            let mut files = folders.flat_map(|folder| [folder.join(".gemini/.env"), folder.join(".env")]);
            if let Some(first) = files.find(|path| path.is_file()) {
                loaded.add_dotenv(&first);
            }
        }
        _ => {}
    }
    loaded.with_defaults_as_real()
}
