//! Shortens a big result: it keeps what is rare or wrong, and counts what repeats. Pure and deterministic.
//!
//! A rung gives text for at most the room that it was offered, or nothing. Sizes are in characters.

mod alarms;
mod clean;
mod diff;
mod excerpt;
mod genre;
pub(crate) mod lines;
mod log;
mod page;
mod rarity;
mod rows;
mod rules;
pub(crate) mod structure;
#[cfg(test)]
mod tests;
mod tree;
mod words;

use genre::Genre;
pub(crate) use rules::{Rules, reads_files};
use structure::Structure;

/// Shells and sandboxes end their output with such a line, and an agent must not miss it.
const EXIT_MARKER: &str = "[exit code:";

/// Left free under the ceiling for the warnings and the hint that may follow a result.
const TRAILER_CHARS: usize = 300;

pub(crate) struct Shortened {
    /// The rung's name, for the notice and the call log.
    pub(crate) rule: &'static str,
    pub(crate) text: String,
}

/// What is known of a text besides the text.
#[derive(Clone, Copy, Default)]
pub(crate) struct Circumstances {
    pub(crate) is_error: bool,
    /// The notice that will stand above the shortened text counts as part of it.
    pub(crate) notice_chars: usize,
}

/// `None` leaves the text as it is.
pub(crate) fn shorten(text: &str, rules: &Rules, circumstances: Circumstances) -> Option<Shortened> {
    let chars = text.chars().count();
    if chars < rules.compact_above_chars {
        return None;
    }
    let marker = exit_marker(text);
    let reserved = circumstances.notice_chars + marker.map_or(0, |marker| marker.chars().count() + 1);
    let most = rules.ceiling_chars.saturating_sub(TRAILER_CHARS);
    let worthwhile = (chars * (100 - rules.least_saving_percent) / 100).min(most).checked_sub(reserved)?;
    // Under the ceiling a rung is not squeezed to make it worthwhile: what it must keep, it keeps.
    let must_shorten = chars > rules.ceiling_chars;
    let room = if must_shorten { worthwhile } else { most.saturating_sub(reserved) };
    let fits = |shortened: &Shortened| shortened.text.chars().count() <= worthwhile;

    let structure = Structure::of(text);
    let is_long_error = circumstances.is_error && chars > rules.error_summary_chars;
    let as_error = || match &structure {
        // Its message may stand between two long fields.
        Some(Structure::Json { before, value, after })
            if value.starts_with('{') && !value.contains('\n') && value.len() < 40_000 =>
        {
            [before, tree::outline(value, 500, room / 2).as_str(), after].concat()
        }
        _ => log::summarise(text, rules, room, log::Purpose::Error),
    };
    let mut shortened = (is_long_error.then(|| Shortened { rule: "error", text: as_error() }).filter(fits))
        .or_else(|| summarise(text, structure.as_ref(), rules, room, 0).filter(fits))
        .or_else(|| {
            // Counting its repeated lines would leave data that no longer parses.
            let cleaned = structure.is_none().then(|| clean::within(text, worthwhile)).flatten();
            cleaned.map(|text| Shortened { rule: "clean", text })
        })
        .or_else(|| {
            let first_page = || Shortened { rule: "page", text: page::first(text, structure.as_ref(), room) };
            must_shorten.then(first_page).filter(fits)
        })?;
    if let Some(marker) = marker.filter(|marker| !shortened.text.contains(marker)) {
        shortened.text = format!("{}\n{marker}", shortened.text);
    }
    Some(shortened)
}

/// The rung for what the text is, if it has one and the text is long enough. `depth` counts JSON strings around it.
fn summarise(text: &str, structure: Option<&Structure>, rules: &Rules, room: usize, depth: usize) -> Option<Shortened> {
    let has = |least: usize| text.chars().nth(least.min(rules.ceiling_chars + 1).saturating_sub(1)).is_some();
    let (rule, text) = match structure {
        Some(structure) if has(rules.struct_min_chars) => return tree::summarise(structure, rules, room, depth),
        Some(_) => return None,
        None => match Genre::of(text) {
            Genre::Diff => ("diff", diff::summarise(text, rules, room)),
            Genre::Log if has(rules.shell_min_chars) => {
                ("log", log::summarise(text, rules, room, log::Purpose::Output))
            }
            Genre::Log | Genre::Document => return None,
        },
    };
    Some(Shortened { rule, text })
}

fn exit_marker(text: &str) -> Option<&str> {
    const LONGEST: usize = 60;
    let from_marker = &text[memchr::memmem::rfind(text.as_bytes(), EXIT_MARKER.as_bytes())?..];
    let marker = crate::text::prefix(from_marker, LONGEST);
    marker.find(']').map(|end| &marker[..=end])
}
