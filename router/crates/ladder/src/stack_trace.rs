//! Recognises the lines that explain an error: those of a stack trace, and the notes of a compiler or a test runner.

const STARTS: [&str; 12] =
    ["File \"", "--> ", "| ", "= note", "= help", "note: ", "help: ", "Caused by", "... ", "^", "E  ", ">  "];

pub(crate) fn is_trace_line(line: &str) -> bool {
    if line.contains('\x1b') {
        is_plain_trace_line(&anstream::adapter::strip_str(line).to_string())
    } else {
        is_plain_trace_line(line)
    }
}

/// `line` must hold no colour codes.
fn is_plain_trace_line(line: &str) -> bool {
    let content = line.trim();
    if STARTS.iter().any(|start| content.starts_with(start)) || content.contains(": note: ") {
        return true;
    }
    let is_indented = line.starts_with([' ', '\t']);
    let after_number = content.trim_start_matches(|c: char| c.is_ascii_digit());
    if after_number.len() < content.len() {
        // Compilers quote source as `12 | code`, and a Rust backtrace numbers its frames as `  3: name`.
        return after_number.starts_with(" |") || (is_indented && after_number.starts_with(": "));
    }
    let is_ruby_frame = content.starts_with("from ") && content.contains(":in ");
    is_indented && (content == "|" || content.starts_with("at ") || is_ruby_frame)
}
