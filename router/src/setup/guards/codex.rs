//! Reads Codex's guards. It merges the entries of one name from all its files, so any of them may restrict a server.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::reader::Reader;
use super::{Effect, Reach, Subject};
use crate::setup::draft::read_if_present;
use crate::setup::locations;
use crate::setup::values::members;

pub(super) fn read(reader: &mut Reader) -> Result<()> {
    let system = PathBuf::from(if cfg!(windows) { r"C:\ProgramData\OpenAI\Codex" } else { "/etc/codex" });
    let requirements = reader.open(&system.join("requirements.toml"), Reach::Managed)?;
    if !requirements["mcp_servers"].is_null() {
        reader.add(Subject::EveryServer, Effect::AllowList, "");
    }
    reader.add_hooks(&requirements["hooks"]);
    read_folder(reader, &system, Reach::Managed)?;

    let own = reader.user_folder();
    read_folder(reader, &own, Reach::Everywhere)?;
    let settings = read_if_present(&own.join("config.toml"))?;
    for (project, reach) in reader.projects(members(&settings["projects"]).map(|(folder, _)| folder)) {
        read_folder(reader, &project.join(".codex"), reach)?;
    }
    reader.add_logins(&own.join(".credentials.json"), |store| {
        members(store).filter_map(|(_, login)| login["server_name"].as_str()).collect()
    });
    Ok(())
}

/// Besides `config.toml`, a folder may have one such file for each profile, and `managed_config.toml`.
fn read_folder(reader: &mut Reader, folder: &Path, reach: Reach) -> Result<()> {
    let configs = locations::files_in(folder, &["toml"]).into_iter();
    let configs = configs.filter(|path| path.to_string_lossy().ends_with("config.toml"));
    for path in configs.chain([folder.join("hooks.json")]) {
        let file = reader.open(&path, reach)?;
        reader.add_other_entries(&file);
        reader.add_hooks(&file["hooks"]);
    }
    Ok(())
}
