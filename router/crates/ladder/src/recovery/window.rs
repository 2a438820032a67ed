//! Returns a range of whole lines, exactly as they stand in the text.

use super::Limits;
use crate::lines::{self, Line};

pub struct Window<'a> {
    pub text: &'a str,
    pub last_line: usize,
    pub total_lines: usize,
}

/// Returns the lines from `first_line` on that fit in the limits, or `None` if the text has no such line. The first is
/// returned even if it passes them, so that paging always advances.
pub fn of(whole: &str, first_line: usize, limits: Limits) -> Option<Window<'_>> {
    let first = lines::of(whole).nth(first_line.checked_sub(1)?)?;
    let more = first.following(whole).take(limits.lines.saturating_sub(1));
    let mut size = limits.size.of(first.text);
    let fits = |line: &Line| {
        size += limits.size.of(line.text);
        size <= limits.size.most()
    };
    let last = more.take_while(fits).last().unwrap_or(first);
    let total_lines = last.number + last.following(whole).count();
    Some(Window { text: &whole[first.start..last.end()], last_line: last.number, total_lines })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::lines::LONGEST;
    use crate::recovery::{Limits, Size};

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn pages_join_to_the_exact_original(
            parts in prop::collection::vec(("(?s).{0,12}|\n|\r\n", prop_oneof![4 => 1..4usize, 1 => 1..3000usize]), 0..12),
            most_lines in 1..300usize,
            most_bytes in 1..10_000usize,
        ) {
            let whole: String = parts.iter().map(|(part, times)| part.repeat(*times)).collect();
            let (mut joined, mut next) = (String::new(), 1);
            let limits = Limits { lines: most_lines.max(whole.len() / 500), size: Size::Bytes(most_bytes.max(whole.len() / 50)) };
            while let Some(window) = super::of(&whole, next, limits) {
                prop_assert!(window.text.len() <= most_bytes.max(LONGEST));
                joined += window.text;
                next = window.last_line + 1;
            }
            prop_assert_eq!(joined, whole);
        }
    }
}
