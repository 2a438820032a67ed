//! `spill` lists, prints and removes the archived originals of shortened results.

use std::io::{ErrorKind, IsTerminal, Read, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use comfy_table::{Table, presets};
use tool_guardian_core::text;
use tool_guardian_engine::diagnostics;
use tool_guardian_engine::store::archive::{Archive, SpillId};

use super::args::Spill;
use super::terminal::print;

pub(super) fn run(archive: &Archive, command: &Spill) -> Result<ExitCode> {
    let text = match command {
        Spill::Show { id } => return show(archive, id),
        Spill::List => list(archive),
        Spill::Prune { all: true, .. } => prune(archive, 0),
        Spill::Prune { keep, .. } => prune(archive, keep.unwrap_or(archive.keep)),
    };
    print(&text.with_context(|| cannot_use(archive))?)?;
    Ok(ExitCode::SUCCESS)
}

fn show(archive: &Archive, id: &str) -> Result<ExitCode> {
    let id = SpillId::parse(id).context("an id is sp_ and 12 hex digits; `tool-guardian spill list` shows them")?;
    let mut original = match archive.open(&id) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let folder = archive.folder.display();
            diagnostics::error(format_args!(
                "{} is not in {folder}: it has been pruned, or never was there",
                id.as_str()
            ));
            return Ok(ExitCode::FAILURE);
        }
        opened => opened.with_context(|| cannot_use(archive))?,
    };
    let mut stdout = std::io::stdout();
    if stdout.is_terminal() {
        let mut bytes = Vec::new();
        original.read_to_end(&mut bytes)?;
        stdout.write_all(text::visible(&text::of_bytes(bytes)).as_bytes())?;
    } else {
        std::io::copy(&mut original, &mut stdout)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn prune(archive: &Archive, keep: usize) -> std::io::Result<String> {
    let removed = archive.prune(keep)?;
    let bytes = text::thousands(removed.iter().map(|entry| entry.bytes as usize).sum());
    let left = archive.entries()?.len();
    Ok(format!("Removed {} ({bytes} bytes); {left} left.", text::counted(removed.len(), "result")))
}

fn cannot_use(archive: &Archive) -> String {
    format!("cannot use the archive {}", archive.folder.display())
}

fn list(archive: &Archive) -> std::io::Result<String> {
    let entries = archive.entries()?;
    if entries.is_empty() {
        return Ok(format!("The archive {} is empty.", archive.folder.display()));
    }
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["Id", "Stored", "Bytes", "Rule", "Tool"]);
    for entry in entries {
        let label = archive.label(&entry.id);
        let stored = chrono::DateTime::<chrono::Local>::from(entry.stored).format("%Y-%m-%d %H:%M:%S").to_string();
        let bytes = text::thousands(entry.bytes as usize);
        table.add_row([entry.id.as_str(), &stored, &bytes, &text::one_line(&label.rule), &text::one_line(&label.tool)]);
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 1));
    }
    Ok(table.trim_fmt())
}
