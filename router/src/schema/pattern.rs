//! A short text that matches a regular expression, for examples.

use regex_syntax::hir::{Class, Hir, HirKind};

const LONGEST: usize = 200;

/// `stretch` is how often an open repetition repeats, for patterns that come with a minimum length.
pub(super) fn sample(pattern: &str, stretch: u32) -> Option<String> {
    let mut text = String::new();
    write(&regex_syntax::parse(pattern).ok()?, stretch, &mut text)?;
    Some(text)
}

fn write(node: &Hir, stretch: u32, text: &mut String) -> Option<()> {
    match node.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => text.push_str(std::str::from_utf8(&literal.0).ok()?),
        HirKind::Class(Class::Unicode(class)) => {
            let holds = |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            text.push(['a', 'A', '1'].into_iter().find(holds).or_else(|| Some(class.iter().next()?.start()))?);
        }
        HirKind::Class(Class::Bytes(_)) => return None,
        HirKind::Repetition(repetition) => {
            let times = repetition.min.max(stretch).min(repetition.max.unwrap_or(u32::MAX));
            (0..times).try_for_each(|_| write(&repetition.sub, stretch, text))?;
        }
        HirKind::Capture(group) => write(&group.sub, stretch, text)?,
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| write(part, stretch, text))?,
        HirKind::Alternation(branches) => write(branches.first()?, stretch, text)?,
    }
    (text.len() <= LONGEST).then_some(())
}
