//! Shortens one command's output under the user's settings, and logs the saving.

use std::path::Path;

use tool_guardian_engine::config::{Config, ConfigError, Environment, Flags, Settings};
use tool_guardian_engine::store::call_log::{CallLog, CallRow, SessionLog};
use tool_guardian_surface::shell::{OutputDetails, OutputShortener, Summary};

use super::command_kind::CommandKind;
use crate::launcher_cache;
use crate::load;

/// A longer output is shortened and archived in pieces of this size, which bounds the memory.
pub(super) const PIECE_BYTES: usize = 16 << 20;
/// Claude Code cuts the output of a failed command at 10,000 characters.
const FAILURE_CHARS: usize = 9_000;
/// Claude Code keeps the end of such output, so a summary there may be this long, whatever was printed before it.
const LEAST_FAILURE_CHARS: usize = 4_500;
/// The config's `ladder.servers` and the archive know the shell by this name.
const SOURCE: &str = "shell";
const BYTES_CHECKED_FOR_BINARY: usize = 8_000;
const PROGRAM: &str = "tool-guardian";

/// How the command has ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Success,
    Failure,
    /// It still runs, or only its output is seen.
    Unknown,
}

pub(crate) struct Shortener {
    output: OutputShortener,
    kind: CommandKind,
    log: SessionLog,
}

impl Shortener {
    /// Returns `None` if all output must pass whole. That includes a config that cannot be read, since it may switch
    /// shortening off.
    pub(crate) fn load(flags: &Flags, kind: CommandKind) -> Option<Self> {
        let environment = Environment::of_process();
        let Config { settings, error, .. } = load::config(flags, environment.clone());
        if matches!(error, Some(ConfigError::Unreadable { .. } | ConfigError::Broken { .. })) {
            return None;
        }
        Self::new(&settings, kind, show_command(flags, &environment))
    }

    pub(super) fn new(settings: &Settings, kind: CommandKind, show_command: String) -> Option<Self> {
        let rules = settings.shell_ladder.rules_for(SOURCE, "run").filter(|_| kind != CommandKind::ReadsArchive)?;
        let (rules, archive) = (rules.clone(), settings.archive.clone());
        let output = OutputShortener { rules, archive, source: SOURCE.to_owned(), show_command };
        Some(Self { output, kind, log: log(settings) })
    }

    /// Returns whether the output is small enough to pass exactly.
    pub(super) fn is_small(&self, output: &[u8]) -> bool {
        self.output.is_small(output, self.kind != CommandKind::Other)
    }

    /// `shown_chars` of this output have been printed already.
    pub(super) fn summary(&self, output: &[u8], ending: Ending, shown_chars: usize) -> Option<Summary> {
        let is_failure = ending == Ending::Failure;
        // A command that does more than read files may have failed in a build, whose log the client would cut.
        let is_failed_build = || {
            is_failure
                && self.kind == CommandKind::ReadsFiles
                && !self.output.is_small(output, false)
                && self.output.takes_for_log(output)
        };
        if is_binary(output) || self.is_small(output) && !is_failed_build() {
            return None;
        }
        let for_failure = FAILURE_CHARS.saturating_sub(shown_chars).max(LEAST_FAILURE_CHARS);
        let ceiling_chars = (ending != Ending::Success).then_some(for_failure);
        let is_file = self.kind == CommandKind::OnlyReadsFiles || self.kind == CommandKind::ReadsFiles && !is_failure;
        self.output.shorten(output, OutputDetails { ceiling_chars, is_file, is_failure, arguments: None })
    }

    /// Returns the summary of an output of which nothing has been printed, and logs it.
    pub(super) fn logged_summary(&self, output: &[u8], ending: Ending) -> Option<String> {
        let summary = self.summary(output, ending, 0)?;
        self.log(&summary, summary.text.chars().count(), ending);
        Some(summary.text)
    }

    /// Summarises what a running command has printed lately.
    pub(super) fn report(&self, output: &[u8], ceiling_chars: usize) -> Option<Summary> {
        self.output.shorten(output, OutputDetails { ceiling_chars: Some(ceiling_chars), ..OutputDetails::default() })
    }

    pub(super) fn log(&self, summary: &Summary, printed_chars: usize, ending: Ending) {
        log_summary(&self.log, summary, printed_chars, ending != Ending::Failure);
    }

    pub(super) fn can_archive(&self, bytes: u64) -> bool {
        bytes <= self.output.archive.max_bytes && bytes.div_ceil(PIECE_BYTES as u64) < self.output.archive.keep as u64
    }
}

pub(crate) fn log(settings: &Settings) -> SessionLog {
    CallLog::for_shell(settings.call_log.clone())
}

pub(crate) fn log_summary(log: &SessionLog, summary: &Summary, printed_chars: usize, ok: bool) {
    log.shortened(&CallRow {
        tool: SOURCE,
        ok,
        original_chars: summary.original_chars,
        final_chars: printed_chars,
        rule: summary.rule,
        spill_id: summary.id.as_str().to_owned(),
        ..CallRow::default()
    });
}

/// A log may have a stray zero byte, so only the start counts.
pub(super) fn is_binary(output: &[u8]) -> bool {
    output[..output.len().min(BYTES_CHECKED_FOR_BINARY)].contains(&0)
}

/// Returns the start of a command that reads this archive from the same shell, also if the program is not on its path.
pub(crate) fn show_command(flags: &Flags, environment: &Environment) -> String {
    let is_on_path =
        std::env::split_paths(environment.get("PATH").unwrap_or_default()).any(|folder| folder.join(PROGRAM).is_file());
    // A launcher puts its cache on the path for this one command.
    let program = environment.executable.as_deref().filter(|own| !is_on_path || launcher_cache::is_cached(own));
    let program = program.unwrap_or(Path::new(PROGRAM));
    let mut words = vec![program.to_string_lossy().into_owned()];
    for (flag, path) in [("--config", &flags.config), ("--env-file", &flags.env_file)] {
        if let Some(path) = path {
            words.extend([flag.to_owned(), environment.absolute(path).to_string_lossy().into_owned()]);
        }
    }
    let command = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| PROGRAM.to_owned());
    format!("{command} spill show")
}
