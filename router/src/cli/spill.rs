//! `tool-guardian spill`: the archive, for a person.

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Context;
use comfy_table::{Table, presets};

use super::args::Spill;
use crate::store::archive::{Archive, SpillId};
use crate::{diagnostics, text};

pub(super) fn run(archive: &Archive, command: &Spill) -> anyhow::Result<ExitCode> {
    let cannot_use = || format!("cannot use the archive {}", archive.folder.display());
    match command {
        Spill::List => super::print(&list(archive).with_context(cannot_use)?)?,
        Spill::Show { id } => {
            let id =
                SpillId::parse(id).context("an id is sp_ and 12 hex digits; `tool-guardian spill list` shows them")?;
            match archive.open(&id) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    diagnostics::note(format_args!(
                        "error: {} is not in {}: it has been pruned, or never was there",
                        id.as_str(),
                        archive.folder.display()
                    ));
                    return Ok(ExitCode::from(super::FAILED));
                }
                original => drop(std::io::copy(&mut original.with_context(cannot_use)?, &mut std::io::stdout())?),
            }
        }
        Spill::Prune { keep, all } => {
            let removed =
                archive.prune(if *all { 0 } else { keep.unwrap_or(archive.keep) }).with_context(cannot_use)?;
            let bytes = text::thousands(removed.iter().map(|entry| entry.bytes as usize).sum());
            let left = archive.entries().with_context(cannot_use)?.len();
            super::print(&format!("Removed {} ({bytes} bytes); {left} left.", text::counted(removed.len(), "result")))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list(archive: &Archive) -> std::io::Result<String> {
    let entries = archive.entries()?;
    if entries.is_empty() {
        return Ok(format!("The archive {} is empty.", archive.folder.display()));
    }
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["Id", "Stored", "Bytes", "Rule", "Tool"]);
    for entry in entries {
        let (label, stored) = (archive.label(&entry.id), chrono::DateTime::<chrono::Local>::from(entry.stored));
        let (stored, bytes) = (stored.format("%Y-%m-%d %H:%M:%S").to_string(), text::thousands(entry.bytes as usize));
        table.add_row([entry.id.as_str(), &stored, &bytes, &text::one_line(&label.rule), &text::one_line(&label.tool)]);
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 1));
    }
    Ok(table.trim_fmt())
}
