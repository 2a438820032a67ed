//! Tells output, which can be summarised, from a document, whose every line may matter.

use rustc_hash::FxHashMap;

use super::lines;
use super::words::{self, Word};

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
const CODE_STARTS: [&str; 23] = [
    "//", "/*", "#[", "#include", "#define", "#if", "#endif", "}", "def ", "class ", "import ", "from ", "return", "if ",
    "for ", "fn ", "pub ", "let ", "const ", "func ", "function ", "self.", "\"\"\"",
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
        let is_unbroken = all.iter().filter(|line| !line.ends_with('\n')).count() * 2 > all.len();
        let is_yaml = || share(is_yaml_line) >= 85 && share(|line| line.ends_with(':')) >= 5;
        // Without such signs, output repeats itself or runs on for long, and a document has paragraphs.
        let runs_on = all.len() > 500 && all.iter().filter(|line| line.trim().is_empty()).count() * 50 < all.len();

        let is_document = match share(is_log_line) {
            _ if sample.len() < FEWEST_LOG_LINES || is_unbroken || share(is_snapshot_line) >= 25 => true,
            50.. => false,
            _ if is_markdown(&all) || share(is_code) >= 45 => true,
            12.. => false,
            _ if share(is_code) >= 25 || is_yaml() || bytes(is_prose) * 2 > bytes(|_| true) => true,
            _ => !runs_on && !is_repetitive(&sample),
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
    code.ends_with(['{', ';', '('])
        || CODE_STARTS.iter().any(|start| code.starts_with(start))
        || code.split(' ').nth(1) == Some("=")
        || code.starts_with('<') && code[1..].starts_with(|next: char| next.is_alphabetic() || next == '/')
        || code.ends_with("/>")
        || code.contains("></")
        || code.ends_with(" &&")
        || line.starts_with(" * ")
}

fn is_yaml_line(line: &str) -> bool {
    line.split_whitespace().next().is_some_and(|first| first.ends_with(':') || first == "-" || first == "#")
}

fn is_markdown(lines: &[&str]) -> bool {
    let is_section = |pair: &&[&str]| is_heading(pair[0]) && (pair[0].starts_with("##") || pair[1].trim().is_empty());
    let is_table_rule =
        |line: &&str| line.starts_with('|') && line.contains("--") && line.chars().all(|c| "|-: \r\n".contains(c));
    let is_titled_list = lines.first().is_some_and(|first| is_heading(first))
        && lines.iter().filter(|line| line.starts_with("- ")).count() * 2 > lines.len();
    lines.windows(2).filter(is_section).count() >= 3 || is_titled_list || lines.iter().take(20).any(is_table_rule)
}

/// Whether a few first words, or last words, account for most of the text.
fn is_repetitive(sample: &[&str]) -> bool {
    let ends: [fn(&[Word]) -> u64; 2] = [
        |words| words::shape(&words[..words.len().min(1)]),
        |words| words::shape(&words[words.len().saturating_sub(1)..]),
    ];
    ends.into_iter().any(|end| {
        let mut bytes = FxHashMap::<u64, usize>::default();
        // A lone word, such as a path in a listing, has no part that repeats.
        for (line, words) in sample.iter().map(|line| (line, words::of(line))).filter(|(_, words)| words.len() > 1) {
            *bytes.entry(end(&words)).or_default() += line.len();
        }
        let mut bytes: Vec<_> = bytes.into_values().collect();
        bytes.sort_unstable();
        bytes.iter().rev().take(4).sum::<usize>() * 10 >= sample.iter().map(|line| line.len()).sum::<usize>() * 7
    })
}

fn is_prose(line: &str) -> bool {
    let (words, chars) = (line.split(' ').count(), line.chars().count());
    let letters = line.chars().filter(|c| c.is_alphabetic() || " ,.".contains(*c)).count();
    let is_sentence = line.ends_with(['.', '?', '!', '"', '”']) && words >= 12;
    (is_sentence && letters * 10 >= chars * 8)
        || (words >= 10 && letters * 100 >= chars * 96)
        || (line.contains('。') && chars >= 20)
}
