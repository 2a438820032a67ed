//! Turns data that is not valid JSON into JSON, so that the rungs and jq need to know only that.

mod cut_json;
mod drawn_table;
mod hash_lines;
pub(crate) mod python;
mod record_titles;
pub(crate) mod records;
mod stray_quotes;
mod titled_csv;
mod yaml_list;

/// A larger text is not copied. It is left to the rungs for text.
const LARGEST_BYTES: usize = 20_000_000;
/// This much other text may stand on each side of data. Servers put a sentence or a code fence before it, and shells
/// put an exit code after it.
pub(crate) const LONGEST_MARGIN_BYTES: usize = 600;

/// Returns the text with its data as JSON, and with whatever stood before and after the data.
pub(crate) fn to_json(text: &str) -> Option<String> {
    if text.len() > LARGEST_BYTES {
        return None;
    }
    let text = text.trim_start_matches('\u{feff}');
    from_brackets(text)
        .map(|(start, json)| [&text[..start], &json].concat())
        .or_else(|| records::to_json(text).or_else(|| hash_lines::to_json(text)))
}

/// Does the same, and also reads a table that is drawn with bars or has a title. Such a table is easy to read as it
/// stands, so a result needs this only if it is over the ceiling or is given to a filter.
pub(crate) fn to_json_with_any_table(text: &str) -> Option<String> {
    if text.len() > LARGEST_BYTES {
        return None;
    }
    to_json(text).or_else(|| drawn_table::to_json(text)).or_else(|| titled_csv::to_json(text))
}

/// Reads JSON that was cut off or has stray quotes, or Python's values. Returns where the data starts, and its JSON
/// with what followed it.
pub(crate) fn from_brackets(text: &str) -> Option<(usize, String)> {
    let json_from = |start: usize| {
        [cut_json::closed, stray_quotes::escaped, python::to_json].iter().find_map(|read| read(&text[start..]))
    };
    openings(text, &['{', '[']).find_map(|start| Some((start, json_from(start)?)))
}

/// Returns the first few places at which data may start. Each attempt may read the whole text, so there are no more.
pub(crate) fn openings<'a>(text: &'a str, marks: &'a [char]) -> impl Iterator<Item = usize> {
    const MOST_ATTEMPTS: usize = 3;
    let margin = &text[..text.floor_char_boundary(LONGEST_MARGIN_BYTES)];
    let can_precede_data = |before: &str| before.is_empty() || before.ends_with('\n') || before.ends_with(": ");
    margin.match_indices(marks).map(|(at, _)| at).filter(move |at| can_precede_data(&margin[..*at])).take(MOST_ATTEMPTS)
}
