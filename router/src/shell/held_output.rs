//! Holds a running command's output, and decides what of it is shown, and when. The caller does the I/O and tells the time.
//!
//! Only the whole output shows which lines matter, so it is held until the command ends. But a command may never end.
//! So output that is still small is printed after a moment. Longer output is summarised in reports, which get rarer as
//! the command runs on.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use super::shortener::{Ending, PIECE_BYTES, Shortener, is_binary};

/// New output of up to this many bytes is printed as it is. A report of more has at most this many characters.
const LONGEST_REPORT: usize = 2_000;
const WAIT_WHILE_SMALL: Duration = Duration::from_millis(200);
/// The last of these holds for all later reports.
const SECONDS_BEFORE_REPORTS: [u64; 5] = [2, 6, 18, 54, 120];
/// A piece ends with a line if one ends this near its end.
const LONGEST_CARRIED_LINE: usize = 64 * 1024;

pub(super) struct HeldOutput<'a> {
    shortener: &'a Shortener,
    /// The current piece of the output, from its start.
    piece: Vec<u8>,
    /// This much of it has been printed or reported.
    shown: usize,
    printed_bytes: usize,
    /// Whether a report has left something out.
    has_gaps: bool,
    is_inside_line: bool,
    reports: usize,
    waiting_since: Option<Instant>,
    /// Data that is not text is never held.
    passes_through: bool,
}

impl<'a> HeldOutput<'a> {
    pub(super) fn new(shortener: &'a Shortener) -> Self {
        Self {
            shortener,
            piece: Vec::new(),
            shown: 0,
            printed_bytes: 0,
            has_gaps: false,
            is_inside_line: false,
            reports: 0,
            waiting_since: None,
            passes_through: false,
        }
    }

    /// Returns what the reader has not yet heard of.
    pub(super) fn unshown(&self) -> &[u8] {
        &self.piece[self.shown..]
    }

    pub(super) fn stop_holding(&mut self) {
        self.passes_through = true;
    }

    /// Returns when [`Self::advance`] will have something to show.
    pub(super) fn deadline(&self) -> Option<Instant> {
        let seconds = SECONDS_BEFORE_REPORTS[self.reports.min(SECONDS_BEFORE_REPORTS.len() - 1)];
        Some(self.waiting_since? + if self.is_still_small() { WAIT_WHILE_SMALL } else { Duration::from_secs(seconds) })
    }

    /// Takes more output, which may be none, and shows what is due. Returns whether it showed anything.
    pub(super) fn advance(&mut self, more: &[u8], now: Instant, reader: &mut impl Write) -> io::Result<bool> {
        self.piece.extend_from_slice(more);
        self.passes_through |= is_binary(&self.piece);
        if !self.unshown().is_empty() {
            self.waiting_since.get_or_insert(now);
        }
        if self.passes_through {
            self.print_unshown(reader)?;
            (self.shown, self.piece) = (0, Vec::new());
        } else if self.piece.len() >= PIECE_BYTES {
            self.end_piece(now, reader)?;
        } else if self.deadline().is_some_and(|deadline| deadline <= now) {
            self.report(reader)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// The summary is of the whole piece, so that its original is one entry of the archive.
    pub(super) fn finish(&mut self, ending: Ending, reader: &mut impl Write) -> io::Result<()> {
        // A reader that has seen everything so far gains nothing from a summary in place of a short rest.
        let needs_no_summary = !self.has_gaps && self.unshown().len() <= LONGEST_REPORT && self.printed_bytes > 0;
        let summary =
            if needs_no_summary { None } else { self.shortener.summary(&self.piece, ending, self.printed_bytes) };
        let Some(summary) = summary else { return self.print_unshown(reader) };
        self.shortener.log(&summary, self.printed_bytes + summary.text.chars().count(), ending);
        self.print_in_place_of_unshown(&summary.text, reader)
    }

    fn is_still_small(&self) -> bool {
        self.shortener.is_small(&self.piece)
    }

    fn end_piece(&mut self, now: Instant, reader: &mut impl Write) -> io::Result<()> {
        let open_line = self.unshown().iter().rev().take(LONGEST_CARRIED_LINE).position(|byte| *byte == b'\n');
        let carried = self.piece.split_off(self.piece.len() - open_line.unwrap_or(0));
        self.finish(Ending::Unknown, reader)?;
        self.piece.clear();
        self.piece.extend(carried);
        (self.shown, self.printed_bytes, self.has_gaps) = (0, 0, false);
        self.waiting_since = (!self.piece.is_empty()).then_some(now);
        Ok(())
    }

    fn report(&mut self, reader: &mut impl Write) -> io::Result<()> {
        self.reports += usize::from(!self.is_still_small());
        let is_short = self.unshown().len() <= LONGEST_REPORT || self.is_still_small();
        match if is_short { None } else { self.shortener.report(self.unshown(), LONGEST_REPORT) } {
            Some(report) => self.print_in_place_of_unshown(&report.text, reader),
            None => self.print_unshown(reader),
        }
    }

    fn print_unshown(&mut self, reader: &mut impl Write) -> io::Result<()> {
        reader.write_all(self.unshown())?;
        self.is_inside_line = self.unshown().last().map_or(self.is_inside_line, |last| *last != b'\n');
        self.mark_shown(self.unshown().len());
        Ok(())
    }

    fn print_in_place_of_unshown(&mut self, text: &str, reader: &mut impl Write) -> io::Result<()> {
        let line_end = if self.is_inside_line { "\n" } else { "" };
        reader.write_all([line_end, text].concat().as_bytes())?;
        (self.is_inside_line, self.has_gaps) = (false, true);
        self.mark_shown(text.len());
        Ok(())
    }

    fn mark_shown(&mut self, printed_bytes: usize) {
        self.printed_bytes += printed_bytes;
        self.shown = self.piece.len();
        self.waiting_since = None;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tool_guardian_engine::config::{Config, Environment, Flags};

    use super::*;
    use crate::shell::command_kind::CommandKind;

    /// Plays chunks of output, each after a pause in milliseconds, and returns what had been shown before the end and in all.
    fn play(chunks: &[(u64, Vec<u8>)]) -> [Vec<u8>; 2] {
        let folder = tempfile::tempdir().unwrap();
        let mut settings = Config::of_commands(&Flags::default(), &Environment::default(), Vec::new()).settings;
        (settings.archive.folder, settings.call_log) = (folder.path().to_owned(), None);
        let shortener = Shortener::new(&settings, CommandKind::Other, "show".to_owned()).unwrap();
        let (mut held, mut now, mut shown) = (HeldOutput::new(&shortener), Instant::now(), Vec::new());
        for (pause, chunk) in chunks {
            now += Duration::from_millis(*pause);
            held.advance(chunk, now, &mut shown).unwrap();
        }
        let before_end = shown.clone();
        held.finish(Ending::Failure, &mut shown).unwrap();
        [before_end, shown]
    }

    fn build_line(number: u64) -> Vec<u8> {
        match number {
            1_000 => "error[E0425]: cannot find value `total`\n".into(),
            _ => format!("   Compiling crate_{number} v0.1.{number} (/src/crates/{number})\n").into(),
        }
    }

    #[test]
    fn a_build_of_five_minutes_is_reported_on_and_ends_with_its_error() {
        let chunks: Vec<_> = (0..2_000).map(|number| (150, build_line(number))).collect();
        let [before_end, all] = play(&chunks).map(|shown| String::from_utf8(shown).unwrap());
        assert!(before_end.starts_with("   Compiling crate_0 ") && before_end.contains("error[E0425]"));
        assert!(all[before_end.len()..].contains("error[E0425]") && all.len() < 16_000, "{all}");
    }

    #[test]
    fn a_command_that_falls_silent_has_its_last_line_shown() {
        let log = [(0..900).flat_map(build_line).collect(), b"listening on 8080\n".to_vec()].concat();
        let [before_end, _] = play(&[(0, log), (2_000, Vec::new())]);
        assert!(before_end.ends_with(b"listening on 8080\n") && before_end.len() <= LONGEST_REPORT);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(0x2101), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn small_output_passes_exactly_however_it_comes(
            chunks in prop::collection::vec((0..9_000u64, prop::collection::vec(1..=255u8, 0..1_000)), 0..8),
        ) {
            let whole: Vec<_> = chunks.iter().flat_map(|(_, chunk)| chunk.clone()).collect();
            prop_assert_eq!(&play(&chunks)[1], &whole);
        }
    }
}
