//! `spill` lists, prints and removes the archived originals of shortened results.

use std::io::{ErrorKind, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, Result};
use comfy_table::{Table, presets};
use tool_guardian_core::json::{self, JsonBuf};
use tool_guardian_core::text;
use tool_guardian_engine::config::Settings;
use tool_guardian_engine::diagnostics;
use tool_guardian_engine::store::archive::{self, Archive, SpillId};
use tool_guardian_engine::store::call_log::{CallRow, SHELL_RETRIEVAL};
use tool_guardian_surface::shell;

use super::args::Spill;
use super::runtime;
use super::terminal::{print, print_exactly, print_lines_exactly};
use crate::shell::shortener;

/// These are the arguments of `retrieve_spill` and `read_result`.
#[derive(clap::Args, Default, PartialEq, serde::Serialize)]
pub(super) struct Retrieval {
    /// Print only the lines that match this regular expression
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    grep: Option<String>,
    /// With --grep, how many lines to print around each match
    #[arg(long, value_name = "N")]
    context: Option<usize>,
    /// Print what this jq filter makes of JSON or CSV
    #[arg(long, value_name = "JQ")]
    select: Option<String>,
    /// Print the snippets that best match these words
    #[arg(long, value_name = "WORDS")]
    #[serde(skip_serializing_if = "Option::is_none")]
    query: Option<String>,
    /// Start at this line, counting from 1
    #[arg(long, alias = "start_line", value_name = "N")]
    start_line: Option<usize>,
    /// Print at most this many lines [default for a part: 250]
    #[arg(long, alias = "max_lines", value_name = "N")]
    max_lines: Option<usize>,
    /// Print at most this many characters, up to 100,000
    #[arg(long, alias = "max_chars", value_name = "N")]
    max_chars: Option<usize>,
}

pub(super) fn run(settings: &Settings, command: &Spill) -> Result<ExitCode> {
    let archive = &settings.archive;
    let text = match command {
        Spill::Show { id, part } => {
            let id =
                SpillId::parse(id).context("an id is sp_ and 12 hex digits; `tool-guardian spill list` shows them")?;
            return if *part == Retrieval::default() { show(archive, &id) } else { show_part(settings, &id, part) };
        }
        Spill::List => list(archive),
        Spill::Prune { all: true, .. } => prune(archive, 0),
        Spill::Prune { keep, .. } => prune(archive, keep.unwrap_or(archive.keep)),
    };
    print(&text.with_context(|| cannot_use(archive))?)?;
    Ok(ExitCode::SUCCESS)
}

fn show(archive: &Archive, id: &SpillId) -> Result<ExitCode> {
    let mut original = match archive.open(id) {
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
        print_exactly(&archive::read_text(original)?)?;
    } else {
        std::io::copy(&mut original, &mut stdout)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The line that says how to go on goes to standard error, so that a part can be piped.
fn show_part(settings: &Settings, id: &SpillId, part: &Retrieval) -> Result<ExitCode> {
    let mut given = JsonBuf::from(serde_json::to_value(part)?);
    given.set("id", json::quote(id.as_str()).as_json());
    let mut row = CallRow { tool: SHELL_RETRIEVAL, ..CallRow::default() };
    match runtime::block_on(shell::retrieve(settings, &given.as_json().members(), &mut row))? {
        Ok(retrieved) => {
            shortener::log(settings).shortened(&row);
            print_lines_exactly(&retrieved.text)?;
            if let Some(closing) = retrieved.closing {
                diagnostics::note(closing);
            }
            Ok(ExitCode::SUCCESS)
        }
        Err(error) => {
            diagnostics::error(error);
            Ok(ExitCode::FAILURE)
        }
    }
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
