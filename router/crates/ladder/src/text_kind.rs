//! Decides whether a text that is not JSON or CSV is a diff, a log or a document.
//!
//! A log repeats itself, so it can be summarised. In a document every line may matter, so it is never summarised. The
//! decision rests on which share of a sample of lines looks like log lines, like code or like prose.

use rustc_hash::FxHashMap;

use crate::words::{self, Word};
use crate::{lines, output_signs, stack_trace, terminal};

#[derive(Debug, PartialEq)]
pub(crate) enum TextKind {
    Diff,
    Log,
    /// The lines are alike, but nothing else shows that they are a log. They may be data of which each line matters.
    Repetitive,
    /// The text is prose, source code, Markdown or a page snapshot, or has too few lines to tell.
    Document,
}

const FEWEST_LOG_LINES: usize = 20;
/// Only this much of the start of a text is looked at.
const EXAMINED_BYTES: usize = 256 * 1024;
const SAMPLE_LINES: usize = 600;

#[rustfmt::skip]
const CODE_STARTS: [&str; 23] = [
    "//", "/*", "#[", "#include", "#define", "#if", "#endif", "}", "def ", "class ", "import ", "from ", "return", "if ",
    "for ", "fn ", "pub ", "let ", "const ", "func ", "function ", "self.", "\"\"\"",
];

impl TextKind {
    pub(crate) fn of(text: &str) -> Self {
        let examined = lines::of(text).take_while(|line| line.start < EXAMINED_BYTES);
        let lines: Vec<_> = examined.map(|line| line.text).collect();
        if is_diff(&lines) || is_coloured_diff(&lines) {
            Self::Diff
        } else if is_from_a_terminal(&lines) {
            Self::Log
        } else {
            by_sample(&lines, ends_with_failure(text))
        }
    }
}

/// Most lines must belong to the diff. A commit message may come first, but a test's output that holds one small diff
/// is a log.
fn is_diff(lines: &[&str]) -> bool {
    let appears_early = |start: &str| lines.iter().take(300).any(|line| line.starts_with(start));
    let has_header = appears_early("+++ ") || lines.first().is_some_and(|line| line.starts_with("@@"));
    let has_change = lines.iter().any(|line| line.starts_with(['+', '-']));
    appears_early("@@ -") && has_header && has_change && percent(lines, is_diff_line) >= 60
}

fn is_coloured_diff(lines: &[&str]) -> bool {
    lines.first().is_some_and(|first| first.starts_with('\x1b')) && {
        let plain: Vec<_> = lines.iter().map(|line| anstream::adapter::strip_str(line).to_string()).collect();
        is_diff(&plain.iter().map(String::as_str).collect::<Vec<_>>())
    }
}

/// Colour codes and the stamps of a CI service are in no document, whatever else a build prints.
fn is_from_a_terminal(lines: &[&str]) -> bool {
    let is_marked = |line: &&&str| line.contains("\x1b[") || terminal::without_ci_stamp(line).len() < line.len();
    lines.len() >= FEWEST_LOG_LINES && lines.iter().filter(is_marked).nth(4).is_some()
}

/// The signs are tried from the surest to the weakest, and the first that applies decides.
fn by_sample(lines: &[&str], ends_with_failure: bool) -> TextKind {
    let sample = sample_of(lines);
    let pieces_of_huge_lines = lines.iter().filter(|line| !line.ends_with('\n')).count();
    let is_html =
        sample.first().is_some_and(|first| is_markup(first) || first.starts_with("<!") || first.starts_with("<?"));
    if sample.len() < FEWEST_LOG_LINES
        || pieces_of_huge_lines * 2 > lines.len()
        || percent(&sample, is_snapshot_line) >= 25
        || is_html
        || percent(&sample, is_long_listing_line) >= 60
    {
        return TextKind::Document;
    }
    let log_percent = percent(&sample, is_log_line);
    if log_percent >= 50 {
        return TextKind::Log;
    }
    // A manual quotes commands and their output, but in fences or indented.
    let outside_fences = without_fences(lines);
    let steps = outside_fences.iter().filter(|line| output_signs::is_step(line)).count();
    let step_percent = steps * 100 / outside_fences.len().max(1);
    let has_fences = outside_fences.len() < lines.len();
    let code_percent = percent(&sample, is_code);
    let is_surely_a_document = (has_fences && is_markdown(lines)) || is_mostly_prose(&sample);
    if !is_surely_a_document
        && (ends_with_failure && (steps >= 3 || code_percent < 25) || steps >= 10 && step_percent >= 3)
    {
        return TextKind::Log;
    }
    if is_markdown(lines) || code_percent >= 45 {
        return TextKind::Document;
    }
    if log_percent >= 12 {
        return TextKind::Log;
    }
    if code_percent >= 25 || is_yaml(&sample) || is_mostly_prose(&sample) || percent(&sample, is_json_line) >= 60 {
        return TextKind::Document;
    }
    if says_one_thing(&sample) {
        TextKind::Log
    } else if is_long_without_paragraphs(lines) || is_repetitive(&sample) {
        TextKind::Repetitive
    } else {
        TextKind::Document
    }
}

/// A program that fails says so near the end of its output.
fn ends_with_failure(text: &str) -> bool {
    const LAST_LINES: usize = 80;
    let end = &text[text.floor_char_boundary(text.len().saturating_sub(EXAMINED_BYTES))..];
    end.lines().rev().take(LAST_LINES).any(|line| !is_code(line) && output_signs::announces_failure(line))
}

fn without_fences<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let mut is_in_fence = false;
    let is_outside = |line: &&str| {
        is_in_fence ^= line.trim_start().starts_with("```");
        !is_in_fence
    };
    lines.iter().copied().filter(is_outside).collect()
}

/// `ls -l` starts a line with a file's permissions. Such a line means nothing without the name of its folder above it.
fn is_long_listing_line(line: &str) -> bool {
    line.get(1..10).is_some_and(|mode| mode.starts_with('r') && mode.bytes().all(|byte| b"rwxsStT-".contains(&byte)))
}

/// JSON with a fault in it is still no log.
fn is_json_line(line: &str) -> bool {
    line.starts_with(' ') && line.trim_start().starts_with('"') && line.contains("\": ")
}

/// Returns lines that are not blank, evenly spread over the text and without their line breaks.
fn sample_of<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let not_blank: Vec<_> = lines.iter().map(|line| line.trim_end()).filter(|line| !line.is_empty()).collect();
    let step = not_blank.len().div_ceil(SAMPLE_LINES).max(1);
    not_blank.into_iter().step_by(step).collect()
}

fn percent(lines: &[&str], counts: fn(&str) -> bool) -> usize {
    lines.iter().filter(|line| counts(line)).count() * 100 / lines.len().max(1)
}

fn total_bytes(lines: &[&str]) -> usize {
    lines.iter().map(|line| line.len()).sum()
}

fn is_diff_line(line: &str) -> bool {
    line.starts_with(['+', '-', ' ', '@', '\\']) || line.starts_with("diff ") || line.starts_with("index ")
}

/// Returns whether the line is a Markdown heading.
pub(crate) fn is_heading(line: &str) -> bool {
    line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
}

/// A log line has a time or a level near its start, or belongs to a stack trace or a compiler's message.
fn is_log_line(line: &str) -> bool {
    const LEVELS: [&str; 7] = ["INFO", "DEBUG", "WARN", "ERROR", "TRACE", "PASS", "FAIL"];
    const REPORT_STARTS: [&str; 5] = ["====", "____", "E  ", "warning: ", "error: "];
    if is_code_statement(line) {
        return false;
    }
    let start = tool_guardian_core::text::prefix(line, 48);
    let has_level = LEVELS.iter().any(|level| start.contains(level));
    let has_colour = start.contains("\x1b[");
    let is_report = REPORT_STARTS.iter().any(|mark| line.starts_with(mark));
    // The rows of a Markdown table start with `|`, as a compiler's notes do.
    let is_trace = stack_trace::is_trace_line(line) && !line.starts_with('|');
    has_time(start) || has_level || has_colour || is_report || is_trace
}

/// Looks for a time such as `12:30:59`.
fn has_time(text: &str) -> bool {
    text.as_bytes().windows(8).any(|window| match *window {
        [h1, h2, b':', m1, m2, b':', s1, s2] => [h1, h2, m1, m2, s1, s2].iter().all(u8::is_ascii_digit),
        _ => false,
    })
}

fn is_code_statement(line: &str) -> bool {
    line.starts_with([' ', '\t']) && line.ends_with([';', ',']) && !stack_trace::is_trace_line(line)
}

/// Recognises the page snapshots of Playwright and Chrome DevTools, which list a page's elements one on each line.
pub(crate) fn is_snapshot_line(line: &str) -> bool {
    let line = line.trim_start();
    (line.starts_with("- ") && line.contains("[ref=")) || line.starts_with("uid=")
}

fn is_code(line: &str) -> bool {
    let code = line.trim_start();
    let is_assignment = code.split(' ').nth(1) == Some("=");
    let is_in_block_comment = line.starts_with(" * ");
    code.ends_with(['{', ';', '('])
        || code.ends_with(" &&")
        || CODE_STARTS.iter().any(|start| code.starts_with(start))
        || is_assignment
        || is_in_block_comment
        || is_markup(code)
}

fn is_markup(code: &str) -> bool {
    let starts_with_tag = code.starts_with('<') && code[1..].starts_with(|c: char| c.is_alphabetic() || c == '/');
    starts_with_tag || code.ends_with("/>") || code.contains("></")
}

fn is_yaml(sample: &[&str]) -> bool {
    let is_yaml_line = |line: &str| {
        line.split_whitespace().next().is_some_and(|first| first.ends_with(':') || first == "-" || first == "#")
    };
    // A log's lines may all start with `name:` too, but only YAML has keys that open a nested block.
    percent(sample, is_yaml_line) >= 85 && percent(sample, |line| line.ends_with(':')) >= 5
}

fn is_markdown(lines: &[&str]) -> bool {
    // A lone `#` may start a comment, so it counts only with a blank line after it.
    let starts_section =
        |line: &str, next: &str| is_heading(line) && (line.starts_with("##") || next.trim().is_empty());
    let sections = lines.windows(2).filter(|pair| starts_section(pair[0], pair[1])).count();
    let list_items = lines.iter().filter(|line| line.starts_with("- ")).count();
    let is_titled_list = lines.first().is_some_and(|first| is_heading(first)) && list_items * 2 > lines.len();
    sections >= 3 || is_titled_list || lines.iter().take(20).any(|line| is_table_rule(line))
}

/// Recognises the `|---|---|` under the header of a Markdown table.
fn is_table_rule(line: &str) -> bool {
    line.starts_with('|') && line.contains("--") && line.chars().all(|c| "|-: \r\n".contains(c))
}

fn is_mostly_prose(sample: &[&str]) -> bool {
    let prose_bytes: usize = sample.iter().filter(|line| is_prose(line)).map(|line| line.len()).sum();
    prose_bytes * 2 > total_bytes(sample)
}

fn is_prose(line: &str) -> bool {
    let words = line.split(' ').count();
    let chars = line.chars().count();
    let prose_chars = line.chars().filter(|c| c.is_alphabetic() || " ,.".contains(*c)).count();
    let is_sentence = line.ends_with(['.', '?', '!', '"', '”']) && words >= 12 && prose_chars * 10 >= chars * 8;
    let is_wrapped_prose = words >= 10 && prose_chars * 100 >= chars * 96;
    let is_cjk_sentence = line.contains('。') && chars >= 20;
    is_sentence || is_wrapped_prose || is_cjk_sentence
}

fn is_long_without_paragraphs(lines: &[&str]) -> bool {
    let blank_lines = lines.iter().filter(|line| line.trim().is_empty()).count();
    lines.len() > 500 && blank_lines * 50 < lines.len()
}

/// Returns whether nearly all lines are one of four sentences, in which only a number or two change.
fn says_one_thing(sample: &[&str]) -> bool {
    let mut lines_by_shape = FxHashMap::<u64, usize>::default();
    for words in sample.iter().map(|line| words::of(line)) {
        let values = words.iter().filter(|word| word.is_value).count();
        if values <= 2 && words.len() > 2 * values {
            *lines_by_shape.entry(words::shape(&words)).or_default() += 1;
        }
    }
    let mut counts: Vec<_> = lines_by_shape.into_values().collect();
    counts.sort_unstable();
    counts.iter().rev().take(4).sum::<usize>() * 10 >= sample.len() * 9
}

/// Returns whether 70% of the text is in lines that start with one of four words, or that end with one of four.
fn is_repetitive(sample: &[&str]) -> bool {
    let mut bytes_by_first_word = FxHashMap::<u64, usize>::default();
    let mut bytes_by_last_word = FxHashMap::<u64, usize>::default();
    let key = |word: Word| words::shape(&[word]);
    for line in sample {
        // A line of one word, such as a path in a listing, has no part that could repeat.
        if let [first, .., last] = words::of(line)[..] {
            *bytes_by_first_word.entry(key(first)).or_default() += line.len();
            *bytes_by_last_word.entry(key(last)).or_default() += line.len();
        }
    }
    [bytes_by_first_word, bytes_by_last_word].into_iter().any(|bytes_by_word| {
        let mut bytes: Vec<_> = bytes_by_word.into_values().collect();
        bytes.sort_unstable();
        let in_commonest_four: usize = bytes.iter().rev().take(4).sum();
        in_commonest_four * 10 >= total_bytes(sample) * 7
    })
}
