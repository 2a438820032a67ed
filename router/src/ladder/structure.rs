//! Finds the data in a text: one JSON value, a stream of them, or a delimited table.

use serde_json::value::RawValue;

use crate::json;

/// Servers put a sentence or a code fence before their data, and shells an exit code after it.
const LONGEST_MARGIN: usize = 600;

pub(crate) enum Structure<'a> {
    Json {
        before: &'a str,
        value: &'a str,
        after: &'a str,
    },
    /// JSON Lines, or any run of objects.
    Stream {
        before: &'a str,
        values: Vec<&'a str>,
        after: &'a str,
    },
    Delimited(Delimited<'a>),
}

/// CSV or TSV with a header.
pub(crate) struct Delimited<'a> {
    pub(crate) text: &'a str,
    pub(crate) header: Vec<String>,
    delimiter: u8,
}

impl<'a> Structure<'a> {
    pub(crate) fn of(text: &'a str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let margin = &text[..text.floor_char_boundary(LONGEST_MARGIN)];
        let can_open = |at: &usize| *at == 0 || margin[..*at].ends_with('\n') || margin[..*at].ends_with(": ");
        let mut starts = margin.match_indices(['{', '[', '"']).map(|(at, _)| at).filter(can_open).take(3);
        starts.find_map(|start| Self::json_from(text, start)).or_else(|| Delimited::of(text).map(Self::Delimited))
    }

    fn json_from(text: &'a str, start: usize) -> Option<Self> {
        let stream = serde_json::Deserializer::from_str(&text[start..]).into_iter::<&RawValue>();
        let values = stream.map_while(|value| value.ok().map(RawValue::get));
        let values: Vec<_> = values.take_while(|value| value.starts_with(['{', '[', '"'])).collect();
        let (before, after) = (&text[..start], &text[json::span(text, values.last()?).end..]);
        match values[..] {
            _ if after.len() > LONGEST_MARGIN || before.len() + after.len() > text.len() / 2 => None,
            [value] => Some(Self::Json { before, value, after }),
            _ => Some(Self::Stream { before, values, after }),
        }
    }
}

impl<'a> Delimited<'a> {
    const SAMPLE_ROWS: usize = 200;

    fn of(text: &'a str) -> Option<Self> {
        // A table has a line end soon, and one huge line need not be read four times to learn that it has none.
        memchr::memchr(b'\n', text.as_bytes()).filter(|end| *end < 64 * 1024)?;
        b"\t,;|".iter().find_map(|delimiter| {
            let mut table = Self { text, header: Vec::new(), delimiter: *delimiter };
            let mut records = table.reader().into_records().map_while(Result::ok);
            table.header = records.next()?.iter().map(|name| name.trim().to_owned()).collect();
            let widths: Vec<_> = records.take(Self::SAMPLE_ROWS).map(|record| record.len()).collect();
            let regular = widths.iter().filter(|width| **width == table.header.len()).count();
            (is_header(&table.header) && regular >= 2 && regular * 10 >= widths.len() * 9).then_some(table)
        })
    }

    fn reader(&self) -> csv::Reader<&'a [u8]> {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(self.delimiter).has_headers(false).flexible(true).quoting(self.delimiter != b'\t');
        builder.from_reader(self.text.as_bytes())
    }

    /// Each row after the header: its text as it stands, and its fields.
    pub(crate) fn for_each_row(&self, mut visit: impl FnMut(&'a str, &csv::StringRecord)) {
        let (mut reader, mut record, mut start) = (self.reader(), csv::StringRecord::new(), 0);
        while reader.read_record(&mut record).unwrap_or(false) {
            let end = reader.position().byte() as usize;
            if start > 0 {
                visit(self.text.get(start..end).unwrap_or_default().trim_matches(['\r', '\n']), &record);
            }
            start = end;
        }
    }
}

/// Names, not data: a log whose every line has a comma starts with a line like all the others.
fn is_header(names: &[String]) -> bool {
    let is_name = |name: &&String| {
        name.len() <= 64
            && name.split(' ').count() <= 5
            && name.starts_with(|first: char| first.is_alphabetic() || "_#".contains(first))
    };
    let is_code =
        |name: &String| name.contains(['=', '{', ':']) || name.matches('(').count() != name.matches(')').count();
    let named = names.iter().filter(is_name).count();
    named >= 2 && named * 3 >= names.len() * 2 && !names.iter().any(is_code)
}
