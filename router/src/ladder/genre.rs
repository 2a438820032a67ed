//! Tells output, which can be summarised, from a document, whose every line may matter.

use super::lines;

#[derive(Debug, PartialEq)]
pub(super) enum Genre {
    Diff,
    Log,
    /// Prose, source, Markdown, a page snapshot, or too few lines to tell.
    Document,
}

const FEWEST_LOG_LINES: usize = 20;
const SAMPLE_LINES: usize = 600;
const SAMPLE_BYTES: usize = 256 * 1024;

#[rustfmt::skip]
const CODE_STARTS: [&str; 24] = [
    "//", "/*", "* ", "# ", "#[", "#include", "@", "<", "}", "def ", "class ", "import ", "from ", "return", "if ", "for ",
    "fn ", "pub ", "let ", "const ", "func ", "function ", "self.", "\"\"\"",
];

impl Genre {
    pub(super) fn of(text: &str) -> Self {
        let all = lines::of(text).take_while(|line| line.start < SAMPLE_BYTES).map(|line| line.text);
        let all: Vec<_> = all.collect();
        if is_diff(&all) {
            return Self::Diff;
        }
        let filled = all.iter().map(|line| line.trim_end()).filter(|line| !line.is_empty());
        let sample: Vec<_> = filled.clone().step_by(filled.count().div_ceil(SAMPLE_LINES).max(1)).collect();
        let share = |is: fn(&str) -> bool| sample.iter().filter(|line| is(line)).count() * 100 / sample.len().max(1);
        let bytes = |is: fn(&str) -> bool| sample.iter().filter(|line| is(line)).map(|line| line.len()).sum::<usize>();
        let headings = all.windows(2).filter(|pair| is_heading(pair[0]) && pair[1].trim().is_empty()).count();
        let is_unbroken = all.iter().filter(|line| !line.ends_with('\n')).count() * 2 > all.len();

        let is_document = match share(is_log_line) {
            _ if sample.len() < FEWEST_LOG_LINES || is_unbroken || share(is_snapshot_line) >= 25 => true,
            50.. => false,
            _ if headings >= 3 => true,
            12.. => false,
            _ => share(is_code) >= 35 || bytes(is_prose) * 2 > bytes(|_| true),
        };
        if is_document { Self::Document } else { Self::Log }
    }
}

/// A commit message may come first; but a test's output that holds one small diff is no diff.
fn is_diff(lines: &[&str]) -> bool {
    let has_hunk = lines.iter().take(300).any(|line| line.starts_with("@@ -"));
    let is_part = |line: &&&str| {
        line.starts_with(['+', '-', ' ', '@', '\\']) || line.starts_with("diff ") || line.starts_with("index ")
    };
    let changes = lines.iter().filter(|line| line.starts_with(['+', '-'])).count();
    let has_header = lines.iter().take(300).any(|line| line.starts_with("+++ "))
        || lines[..lines.len().min(1)].iter().any(|line| line.starts_with("@@"));
    has_hunk && has_header && changes > 0 && lines.iter().filter(is_part).count() * 10 >= lines.len() * 6
}

pub(super) fn is_heading(line: &str) -> bool {
    line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
}

/// It has a time or a level near its start, or belongs to a stack trace or a compiler's message.
fn is_log_line(line: &str) -> bool {
    const LEVELS: [&str; 8] = ["INFO", "DEBUG", "WARN", "ERROR", "TRACE", "PASS", "FAIL", "\x1b["];
    let start = crate::text::prefix(line, 48);
    let has_time = start.as_bytes().windows(8).any(|part| part.iter().zip(b"00:00:00").all(fits));
    let is_report = ["====", "____", "E  ", "warning: ", "error: "].iter().any(|mark| line.starts_with(mark));
    let is_trace = super::log::is_frame(line) && !line.starts_with('|');
    !is_code_statement(line) && (has_time || is_report || is_trace || LEVELS.iter().any(|level| start.contains(level)))
}

fn fits((byte, pattern): (&u8, &u8)) -> bool {
    if *pattern == b'0' { byte.is_ascii_digit() } else { byte == pattern }
}

fn is_code_statement(line: &str) -> bool {
    line.starts_with([' ', '\t']) && line.ends_with([';', ',']) && !super::log::is_frame(line)
}

/// The accessibility trees of Playwright and Chrome DevTools.
fn is_snapshot_line(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("- ") && line.contains("[ref=") || line.starts_with("uid=")
}

fn is_code(line: &str) -> bool {
    let code = line.trim_start();
    let is_indented = code.len() < line.len();
    code.ends_with(['{', '}', ';', '(', '[', ',', ':', '\\'])
        || CODE_STARTS.iter().any(|start| code.starts_with(start))
        || code.split(' ').nth(1) == Some("=")
        || is_indented
            && code.split(' ').next().is_some_and(|first| first.ends_with(':') || first.contains('(') || first == "-")
}

fn is_prose(line: &str) -> bool {
    let (words, chars) = (line.split(' ').count(), line.chars().count());
    let letters = line.chars().filter(|c| c.is_alphabetic() || " ,.".contains(*c)).count();
    let is_sentence = line.ends_with(['.', '?', '!', '"', '”']) && words >= 12;
    (is_sentence && letters * 10 >= chars * 8)
        || (words >= 10 && letters * 100 >= chars * 96)
        || (line.contains('。') && chars >= 40)
}
