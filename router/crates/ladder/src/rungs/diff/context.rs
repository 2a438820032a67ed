//! Replaces the unchanged lines of a diff that are far from a change with their count.

use tool_guardian_core::text;

/// Keeps `context` unchanged lines on each side of a change. Returns `None` as soon as the output passes `room`.
pub(super) fn reduce(diff: &str, context: usize, room: usize) -> Option<String> {
    let mut kept = String::new();
    let mut chars = 0;
    let mut is_in_hunk = false;
    let mut follows_change = false;
    let mut lines = diff.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        let entry_start = kept.len();
        if is_in_hunk && is_unchanged(line) {
            let mut unchanged = vec![line];
            while let Some(next) = lines.next_if(|next| is_unchanged(next)) {
                unchanged.push(next);
            }
            let precedes_change = lines.peek().is_some_and(|next| is_change(next));
            let keep_first = if follows_change { context } else { 0 };
            let keep_last = if precedes_change { context } else { 0 };
            kept += &without_middle(&unchanged, keep_first, keep_last);
        } else {
            // "\ No newline at end of file" belongs to the change above it.
            follows_change = is_change(line) || line.starts_with('\\');
            is_in_hunk = line.starts_with("@@") || (is_in_hunk && follows_change);
            kept += line;
        }
        chars += kept[entry_start..].chars().count();
        if chars > room {
            return None;
        }
    }
    Some(kept)
}

/// Replaces the lines in the middle with their count, unless the count would be the longer of the two.
fn without_middle(unchanged: &[&str], keep_first: usize, keep_last: usize) -> String {
    let (first, rest) = unchanged.split_at(keep_first.min(unchanged.len()));
    let (middle, last) = rest.split_at(rest.len().saturating_sub(keep_last));
    let note = format!("[… {} unchanged]\n", text::counted(middle.len(), "line"));
    let middle_bytes: usize = middle.iter().map(|line| line.len()).sum();
    if note.len() < middle_bytes { first.concat() + &note + &last.concat() } else { unchanged.concat() }
}

fn is_change(line: &str) -> bool {
    line.starts_with(['+', '-'])
}

fn is_unchanged(line: &str) -> bool {
    line.starts_with(' ')
}
