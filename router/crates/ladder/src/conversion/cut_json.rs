//! Closes JSON that a server or a client cut off at a size limit, so that the part which arrived can be read as data.

use tool_guardian_core::json::Json;
use tool_guardian_core::text;

use super::LONGEST_MARGIN_BYTES;

/// At most this much is given up so that the data ends with a whole row.
const LONGEST_REST_BYTES: usize = 2_000;
const SHOWN_REST_CHARS: usize = 120;

/// A place at which the text can be cut, and the brackets that are open there.
struct Cut {
    at: usize,
    closers: String,
}

/// Returns valid JSON, followed by a line that says that it is incomplete. Returns `None` for any other fault.
pub(super) fn closed(data: &str) -> Option<String> {
    let mut cuts = cuts_near_the_end(data)?;
    // A comma outside all rows leaves no half row. What follows the data, such as a notice of the cut, fails to parse.
    cuts.sort_by_key(|cut| (cut.closers.len(), std::cmp::Reverse(cut.at)));
    cuts.dedup_by_key(|cut| (cut.closers.len(), cut.at + LONGEST_MARGIN_BYTES < data.len()));
    cuts.iter().take(4).find_map(|cut| {
        let json = [&data[..cut.at], &cut.closers].concat();
        Json::parse(&json)?;
        let rest = &data[cut.at..];
        let end = text::one_line(&rest[rest.floor_char_boundary(rest.len().saturating_sub(SHOWN_REST_CHARS))..]);
        Some(format!("{json}\n(The original is incomplete: it breaks off after this. Its last characters are: {end})"))
    })
}

/// Returns `None` if the first bracket is closed, because then nothing was cut off.
fn cuts_near_the_end(data: &str) -> Option<Vec<Cut>> {
    const DEEPEST: usize = 100;
    let mut open = Vec::new();
    let mut cuts = Vec::new();
    let mut string_start = None;
    let mut bytes = data.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, string_start) {
            (b'\\', Some(_)) => drop(bytes.next()),
            (b'"', Some(_)) => string_start = None,
            (_, Some(_)) => {}
            (b'"', None) => string_start = Some(at),
            (b'[', None) => open.push(']'),
            (b'{', None) => open.push('}'),
            (b']' | b'}', None) if open.len() > 1 => drop(open.pop()),
            (b']' | b'}', None) if at + LONGEST_MARGIN_BYTES < data.len() => return None,
            (b',', None) if at + LONGEST_REST_BYTES >= data.len() && open.len() <= DEEPEST => {
                cuts.push(Cut { at, closers: open.iter().rev().collect() });
            }
            _ => {}
        }
    }
    if string_start.is_some_and(|start| start + LONGEST_REST_BYTES < data.len()) {
        // The cut is in a long string, which is kept. It must not end in the middle of an escape or with a notice.
        let margin = data.floor_char_boundary(data.len() - LONGEST_MARGIN_BYTES);
        let end = data[margin..].find('\n').map_or(data.len(), |at| margin + at);
        let last_few = data.floor_char_boundary(end - r"\u0000".len());
        let at = data[last_few..end].find('\\').map_or(end, |at| data[..last_few + at].trim_end_matches('\\').len());
        cuts.push(Cut { at, closers: std::iter::once(&'"').chain(open.iter().rev()).collect() });
    }
    Some(cuts)
}

#[cfg(test)]
mod tests {
    fn json(data: &str) -> Option<String> {
        Some(super::closed(data)?.lines().next()?.to_owned())
    }

    #[test]
    fn data_ends_with_its_last_whole_row() {
        assert_eq!(json(r#"{"rows":[{"a":"],"},{"a":2},{"a":3,"b":"x"#).unwrap(), r#"{"rows":[{"a":"],"},{"a":2}]}"#);
        let long = "x".repeat(3_000);
        assert_eq!(json(&format!(r#"{{"text":"{long}\u00"#)).unwrap(), format!(r#"{{"text":"{long}"}}"#));
        assert_eq!(json("[INFO] one, two"), None);
    }
}
