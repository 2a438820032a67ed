//! The `page` rung, for a text that is over the ceiling and cannot be summarised, such as prose, code or a web page.
//!
//! The preview is a map: an `outline` with line numbers, the `passages` that the call's arguments mention, and the start
//! of the text. If it cannot hold most of the text, it is small, because the model must ask for a part in any case.
//!
//! A browser's `snapshot` and `html` are mostly markup, so they are first reduced to their `elements`.

mod elements;
mod html;
mod outline;
mod passages;
mod snapshot;
pub(super) mod start;

use super::{Criteria, data};
use crate::structure::Structure;

const SMALL_PREVIEW_CHARS: usize = 5_000;
const JSON_FIELD_CHARS: usize = 160;

pub(super) fn preview(whole: &str, structure: Option<&Structure>, criteria: &Criteria, room: usize) -> String {
    if structure.is_none()
        && !criteria.is_file
        && let Some(elements) = snapshot::elements(whole).or_else(|| html::elements(whole))
    {
        return elements::preview(elements, &criteria.focus, room);
    }
    // The model reads on in a file from where the page ends, so a long first page of one is not wasted.
    let size = if criteria.is_file { room } else { preview_size(whole.chars().count(), room) };
    let outline_chars = if size < room { size / 2 } else { size / 4 };
    let map = match structure {
        Some(Structure::Json { value, .. }) => {
            format!("Outline: {}", data::outline(*value, JSON_FIELD_CHARS, size / 4))
        }
        _ => outline::of_text(whole, &criteria.focus, outline_chars),
    };
    let failures = if structure.is_none() { passages::with_failures(whole, size / 8) } else { String::new() };
    // A text without an outline may be the output of a program.
    let end = if map.is_empty() && !criteria.is_file { passages::last(whole, size / 5) } else { String::new() };
    let size = size - end.chars().count();
    let mut preface = lines_of([map, failures]);
    let left = size.saturating_sub(preface.chars().count());
    // The arguments of a file's reader name the file, and nothing in it.
    if !criteria.is_file {
        preface = lines_of([preface, passages::mentioned(whole, &criteria.focus, left * 2 / 3)]);
    }
    let left = size.saturating_sub(preface.chars().count());
    let start = if criteria.is_file { start::exactly(whole, left) } else { start::without_menus(whole, left) };
    lines_of([preface, start, end])
}

/// Returns all the room if that holds most of a text of `chars` characters, and else a small part of it.
pub(super) fn preview_size(chars: usize, room: usize) -> usize {
    if chars * 2 <= room * 3 { room } else { SMALL_PREVIEW_CHARS.max(room / 3).min(room) }
}

fn lines_of<const N: usize>(parts: [String; N]) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}
