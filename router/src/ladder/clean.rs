//! Takes out only what carries no information: colour codes, runs of blank lines, and repeats, which are counted.

use crate::text::thousands;

/// `None` as soon as it is clear that the result would pass `room`.
pub(super) fn within(text: &str, room: usize) -> Option<String> {
    let (mut cleaned, mut chars) = (String::new(), 0);
    let mut lines = text.split_inclusive('\n').map(plain).peekable();
    while let Some(line) = lines.next() {
        let is_blank = line.trim().is_empty();
        let is_repeat = |next: &String| if is_blank { next.trim().is_empty() } else { *next == line };
        let count = 1 + std::iter::from_fn(|| lines.next_if(is_repeat)).count();
        let mark = format!("[the line above, {} times in all]\n", thousands(count));
        let entry = match count {
            _ if is_blank => "\n".to_owned(),
            2.. if line.len() * (count - 1) > mark.len() => line + &mark,
            _ => line.repeat(count),
        };
        chars += entry.chars().count();
        if chars > room {
            return None;
        }
        cleaned += &entry;
    }
    Some(cleaned)
}

fn plain(line: &str) -> String {
    if line.contains('\x1b') { anstream::adapter::strip_str(line).to_string() } else { line.to_owned() }
}
