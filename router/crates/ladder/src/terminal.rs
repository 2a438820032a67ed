//! Reads a line of a program's output as a person would see it, without what a terminal or a CI service adds.

use std::borrow::Cow;

use crate::{failure_words, words};

/// Returns the line without colour codes, a CI service's stamp, and the text that a carriage return wrote over.
pub(crate) fn visible(line: &str) -> Cow<'_, str> {
    let line = without_ci_stamp(line).trim_end();
    if !line.contains(['\x1b', '\r', '\x08']) {
        return Cow::Borrowed(line);
    }
    let plain = anstream::adapter::strip_str(line).to_string();
    let mut states: Vec<_> = plain.split('\r').map(str::trim_end).filter(|state| !state.is_empty()).collect();
    let last = states.pop().unwrap_or_default();
    // A progress bar may have been drawn over a message.
    let was_overwritten = !states.is_empty();
    states.retain(|state| failure_words::are_among(state, &words::of(state)));
    states.push(last);
    Cow::Owned([if was_overwritten { "… " } else { "" }, &states.join(" ")].concat())
}

/// GitHub and Azure start each line with a time that has seven decimals, and `gh` puts the job and the step before
/// that. An application's own times have another form, and stay.
pub(crate) fn without_ci_stamp(line: &str) -> &str {
    const STAMP_BYTES: usize = "2025-01-02T03:04:05.1234567Z".len();
    let is_stamp =
        |stamp: &[u8]| stamp[10] == b'T' && stamp[19] == b'.' && stamp[27] == b'Z' && stamp[0].is_ascii_digit();
    let is_stamped = |text: &&str| text.as_bytes().get(..STAMP_BYTES).is_some_and(is_stamp);
    let candidates = std::iter::once(line).chain(std::iter::once_with(|| line.splitn(3, '\t').nth(2)).flatten());
    let stamped = candidates.map(|text| text.trim_start_matches('\u{feff}')).find(is_stamped);
    stamped.map_or(line, |text| text[STAMP_BYTES..].strip_prefix(' ').unwrap_or(&text[STAMP_BYTES..]))
}

#[cfg(test)]
mod tests {
    use super::visible;

    #[test]
    fn stamps_colours_and_overwritten_progress_go() {
        assert_eq!(visible("job\tstep\t2025-01-02T03:04:05.1234567Z   \x1b[31mred\x1b[0m\r\n"), "  red");
        assert_eq!(visible("10%\rerror: gone\r20%\r100%\n"), "… error: gone 100%");
        assert_eq!(visible("2025-01-02T03:04:05.123Z served a request"), "2025-01-02T03:04:05.123Z served a request");
    }
}
