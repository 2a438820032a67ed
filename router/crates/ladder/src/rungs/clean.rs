//! The `clean` rung, which removes only what carries no information.
//!
//! Colour codes go, several blank lines become one, and a line that repeats is written once with its count.

use tool_guardian_core::text::thousands;

/// Returns the cleaned text. It gives up and returns `None` as soon as that passes `room`.
pub(super) fn within(text: &str, room: usize) -> Option<String> {
    let mut cleaned = String::new();
    let mut chars = 0;
    let mut lines = text.split_inclusive('\n').map(without_colour).peekable();
    while let Some(line) = lines.next() {
        let is_blank = line.trim().is_empty();
        let is_repeat = |next: &String| if is_blank { next.trim().is_empty() } else { *next == line };
        let mut count = 1;
        while lines.next_if(is_repeat).is_some() {
            count += 1;
        }
        let entry = if is_blank { "\n".to_owned() } else { counted_if_shorter(line, count) };
        chars += entry.chars().count();
        if chars > room {
            return None;
        }
        cleaned += &entry;
    }
    Some(cleaned)
}

fn counted_if_shorter(line: String, count: usize) -> String {
    let note = format!("[the line above, {} times in all]\n", thousands(count));
    if line.len() * (count - 1) > note.len() { line + &note } else { line.repeat(count) }
}

fn without_colour(line: &str) -> String {
    if line.contains('\x1b') { anstream::adapter::strip_str(line).to_string() } else { line.to_owned() }
}
