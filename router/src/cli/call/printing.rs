//! Prints a call's result: its texts, and the path of each file that it has, once that is saved.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use tool_guardian_core::json::Json;
use tool_guardian_engine::call::ToolResult;
use tool_guardian_engine::config::Settings;
use tool_guardian_engine::diagnostics;
use tool_guardian_engine::store::call_log::SessionLog;
use tool_guardian_surface::shell::{self, OutputDetails, OutputShortener, Part};

use crate::cli::args::Args;
use crate::cli::terminal::print_lines_exactly;
use crate::shell::shortener;

pub(super) struct Printer {
    folder: PathBuf,
    shortening: Option<Shortening>,
}

struct Shortening {
    shortener: OutputShortener,
    is_file: bool,
    log: SessionLog,
}

impl Printer {
    pub(super) fn new(folder: Option<PathBuf>) -> Self {
        Self { folder: folder.unwrap_or_else(std::env::temp_dir), shortening: None }
    }

    /// Applies the ladder's settings for this tool.
    pub(super) fn shorten_for(&mut self, (server, tool): (&str, &str), settings: &Settings, args: &Args) {
        self.shortening = settings.ladder.rules_for(server, tool).map(|rules| Shortening {
            shortener: OutputShortener {
                rules: rules.clone(),
                archive: settings.archive.clone(),
                source: format!("{server}.{tool}"),
                show_command: shortener::show_command(&args.flags(), &args.environment()),
            },
            is_file: settings.ladder.reads_files(server, tool),
            log: shortener::log(settings),
        });
    }

    /// The tool has run, so a file that cannot be saved is printed as it came.
    pub(super) fn print(&self, result: &ToolResult, arguments: Json) -> Result<()> {
        let (mut texts, mut files) = (Vec::new(), Vec::new());
        for part in shell::parts_of(result) {
            match part {
                Part::Text(text) => texts.push(text),
                Part::File { media_type, base64 } => {
                    files.push(self.save(&media_type, &base64).unwrap_or_else(|error| {
                        diagnostics::warn(format_args!("a file is printed in base64: {error:#}"));
                        base64
                    }))
                }
            }
        }
        let text = texts.join("\n");
        let text =
            self.shortening.as_ref().and_then(|how| how.apply(&text, result.is_error, arguments)).unwrap_or(text);
        for lines in [text].into_iter().filter(|text| !text.is_empty()).chain(files) {
            print_lines_exactly(&lines)?;
        }
        Ok(())
    }

    /// Returns the line that names the new file. The server has no say in the name, apart from its extension.
    fn save(&self, media_type: &str, base64: &str) -> Result<String> {
        let digits = base64.replace(|c: char| c.is_ascii_whitespace() || c == '=', "");
        let bytes = BASE64_STANDARD_NO_PAD.decode(digits).context("it cannot be decoded")?;
        let save = || {
            std::fs::create_dir_all(&self.folder)?;
            let suffix = format!(".{}", extension(media_type));
            let mut file =
                tempfile::Builder::new().prefix("tool-guardian-").suffix(&suffix).tempfile_in(&self.folder)?;
            file.write_all(&bytes)?;
            anyhow::Ok(file.keep()?.1)
        };
        let path = save().with_context(|| format!("it cannot be saved in {}", self.folder.display()))?;
        Ok(format!("Saved {}", path.display()))
    }
}

impl Shortening {
    fn apply(&self, text: &str, is_failure: bool, arguments: Json) -> Option<String> {
        if self.shortener.is_small(text.as_bytes(), self.is_file) {
            return None;
        }
        let details =
            OutputDetails { ceiling_chars: None, is_file: self.is_file, is_failure, arguments: Some(arguments) };
        let summary = self.shortener.shorten(text.as_bytes(), details)?;
        shortener::log_summary(&self.log, &summary, summary.text.chars().count(), !is_failure);
        Some(summary.text)
    }
}

fn extension(media_type: &str) -> &str {
    match media_type.split(['/', '+', ';']).nth(1).unwrap_or_default() {
        "jpeg" => "jpg",
        "mpeg" => "mp3",
        "plain" => "txt",
        name if (1..=5).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric()) => name,
        _ => "bin",
    }
}
