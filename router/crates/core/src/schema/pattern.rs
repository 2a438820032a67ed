//! Makes a short text that matches a regular expression, for use in an example.

use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind};

const LONGEST_BYTES: usize = 200;
const LONGEST_PATTERN: usize = 1_000;

/// Each repetition such as `+` or `*` is taken `repeats` times, as far as its own bounds allow. Returns `None` if the
/// pattern cannot be parsed or the text would be too long.
pub(super) fn sample(pattern: &str, repeats: u32) -> Option<String> {
    if pattern.len() > LONGEST_PATTERN || !crate::validation::is_applicable(pattern) {
        return None;
    }
    let mut text = String::new();
    write(&regex_syntax::parse(pattern).ok()?, repeats, &mut text)?;
    Some(text)
}

fn write(node: &Hir, repeats: u32, text: &mut String) -> Option<()> {
    match node.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => text.push_str(std::str::from_utf8(&literal.0).ok()?),
        HirKind::Class(Class::Unicode(class)) => text.push(readable_member(class)?),
        HirKind::Class(Class::Bytes(_)) => return None,
        HirKind::Repetition(repetition) => {
            let times = repetition.min.max(repeats).min(repetition.max.unwrap_or(u32::MAX));
            for _ in 0..times {
                let length_before = text.len();
                write(&repetition.sub, repeats, text)?;
                // Repeating nothing would never reach the limit on the length.
                if text.len() == length_before {
                    break;
                }
            }
        }
        HirKind::Capture(group) => write(&group.sub, repeats, text)?,
        HirKind::Concat(parts) => {
            for part in parts {
                write(part, repeats, text)?;
            }
        }
        HirKind::Alternation(branches) => write(branches.first()?, repeats, text)?,
    }
    if text.len() <= LONGEST_BYTES { Some(()) } else { None }
}

/// Prefers a letter or a digit, because the first member of a class such as `[^/]` is a control character.
fn readable_member(class: &ClassUnicode) -> Option<char> {
    for candidate in ['a', 'A', '1'] {
        if class.iter().any(|range| (range.start()..=range.end()).contains(&candidate)) {
            return Some(candidate);
        }
    }
    class.iter().next().map(|range| range.start())
}
