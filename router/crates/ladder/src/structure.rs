//! Finds the data in a text: one JSON value, a series of JSON values, or CSV.
//!
//! This is the one place where a result's JSON is validated. Everything after it works on [`Json`] and only splits it.

use serde_json::value::RawValue;
use tool_guardian_core::json::Json;

use crate::conversion::{self, LONGEST_MARGIN_BYTES};

/// `before` and `after` hold the text on each side of the JSON.
pub(crate) enum Structure<'a> {
    Json {
        before: &'a str,
        value: Json<'a>,
        after: &'a str,
    },
    /// Several values follow one another, as in JSON Lines.
    Stream {
        before: &'a str,
        values: Vec<Json<'a>>,
        after: &'a str,
    },
    Delimited(Delimited<'a>),
}

/// A table with a header line, whose fields are separated by tabs, commas, semicolons or bars.
pub(crate) struct Delimited<'a> {
    text: &'a str,
    pub(crate) header: Vec<String>,
    delimiter: u8,
}

impl<'a> Structure<'a> {
    pub(crate) fn of(text: &'a str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let json = conversion::openings(text, &['{', '[', '"']).find_map(|start| Self::json_from(text, start));
        json.or_else(|| Delimited::of(text).map(Self::Delimited))
    }

    fn json_from(text: &'a str, start: usize) -> Option<Self> {
        let stream = serde_json::Deserializer::from_str(&text[start..]).into_iter::<&RawValue>();
        let values: Vec<_> = stream
            .map_while(Result::ok)
            .map(Json::from)
            .take_while(|value| value.is_object() || value.is_array() || value.is_string())
            .collect();
        let before = &text[..start];
        let after = &text[values.last()?.span_in(text).end..];
        if after.len() > LONGEST_MARGIN_BYTES || before.len() + after.len() > text.len() / 2 {
            return None;
        }
        match values[..] {
            [value] => Some(Self::Json { before, value, after }),
            _ => Some(Self::Stream { before, values, after }),
        }
    }
}

impl<'a> Delimited<'a> {
    const SAMPLE_ROWS: usize = 200;
    const LONGEST_HEADER_BYTES: usize = 64 * 1024;

    pub(crate) fn of(text: &'a str) -> Option<Self> {
        // Without this check, one huge line would be read to its end once for each delimiter.
        if memchr::memchr(b'\n', text.as_bytes())? >= Self::LONGEST_HEADER_BYTES {
            return None;
        }
        b"\t,;|".iter().find_map(|delimiter| Self::with_delimiter(text, *delimiter))
    }

    /// The text is a table if it starts with a header, and nine in ten of its first rows have as many fields as that.
    fn with_delimiter(text: &'a str, delimiter: u8) -> Option<Self> {
        let mut records = reader(text, delimiter).into_records().map_while(Result::ok);
        let header: Vec<_> = records.next()?.iter().map(|name| name.trim().to_owned()).collect();
        let widths: Vec<_> =
            records.filter(|record| !is_blank(record)).take(Self::SAMPLE_ROWS).map(|record| record.len()).collect();
        let regular_rows = widths.iter().filter(|width| **width == header.len()).count();
        let is_table = is_header(&header) && regular_rows >= 2 && regular_rows * 10 >= widths.len() * 9;
        is_table.then_some(Self { text, header: distinct(&header), delimiter })
    }

    pub(crate) fn byte_len(&self) -> usize {
        self.text.len()
    }

    /// Calls `visit` with the text and the fields of each row after the header.
    pub(crate) fn for_each_row(&self, mut visit: impl FnMut(&'a str, &csv::StringRecord)) {
        let mut reader = reader(self.text, self.delimiter);
        let mut record = csv::StringRecord::new();
        let mut start = 0;
        while reader.read_record(&mut record).unwrap_or(false) {
            let end = reader.position().byte() as usize;
            if start > 0 && !is_blank(&record) {
                visit(self.text.get(start..end).unwrap_or_default().trim_matches(['\r', '\n']), &record);
            }
            start = end;
        }
    }
}

/// A join in SQL gives two columns of one name, and neither must hide the other.
pub(crate) fn distinct(header: &[String]) -> Vec<String> {
    let mut seen = rustc_hash::FxHashSet::default();
    let name = |(name, number): (&String, usize)| {
        if seen.insert(name.clone()) { name.clone() } else { format!("{name} (column {number})") }
    };
    header.iter().zip(1..).map(name).collect()
}

fn is_blank(record: &csv::StringRecord) -> bool {
    record.len() == 1 && record.as_slice().trim().is_empty()
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).quoting(delimiter != b'\t');
    builder.from_reader(text.as_bytes())
}

/// Returns whether the fields look like names. This keeps a log with a comma in every line from passing for a table.
fn is_header(fields: &[String]) -> bool {
    let names = fields.iter().filter(|field| is_name(field)).count();
    names >= 2 && names * 3 >= fields.len() * 2 && !fields.iter().any(|field| is_code(field))
}

fn is_name(field: &str) -> bool {
    field.len() <= 64
        && field.split(' ').count() <= 5
        && field.starts_with(|first: char| first.is_alphabetic() || "_#".contains(first))
}

fn is_code(field: &str) -> bool {
    field.contains(['=', '{', ':']) || field.matches('(').count() != field.matches(')').count()
}
