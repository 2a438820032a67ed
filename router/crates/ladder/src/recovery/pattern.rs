//! Compiles what a model searches for. Case is ignored, and a character also matches its escape in JSON.
//!
//! Python writes `ö` as `\u00f6`, Go writes `&` as `\u0026`, and PHP writes `/` as `\/`. A model that has not seen the
//! text cannot know that, and would take a search without a match as proof that no such row exists.

use std::convert::Infallible;

use regex::{Regex, RegexBuilder};
use regex_syntax::ast::{self, Ast, Literal};

/// `typed` is taken as plain text if it is no valid regular expression, or matches nothing in `whole` as one.
pub fn of_regex(typed: &str, whole: &str) -> Option<Regex> {
    compile(typed, whole).filter(|regex| regex.is_match(whole)).or_else(|| of_text(typed, whole))
}

pub(super) fn of_text(typed: &str, whole: &str) -> Option<Regex> {
    compile(&regex::escape(typed), whole)
}

fn compile(pattern: &str, whole: &str) -> Option<Regex> {
    let pattern = if whole.contains('\\') { &with_escapes(pattern)? } else { pattern };
    RegexBuilder::new(pattern).case_insensitive(true).multi_line(true).crlf(true).build().ok()
}

fn with_escapes(pattern: &str) -> Option<String> {
    let Ok(literals) = ast::visit(&ast::parse::Parser::new().parse(pattern).ok()?, Literals::default());
    let (mut widened, mut copied_to) = (String::new(), 0);
    for Literal { span, c: character, .. } in literals {
        if !character.is_ascii() || character.is_ascii_punctuation() {
            let (start, end) = (span.start.offset, span.end.offset);
            widened += &pattern[copied_to..start];
            widened += &format!("(?:{}|{})", &pattern[start..end], escapes(character).join("|"));
            copied_to = end;
        }
    }
    Some(widened + &pattern[copied_to..])
}

/// Returns a pattern for each way to escape the character, in either case.
fn escapes(character: char) -> Vec<String> {
    let by_number = |text: String| text.encode_utf16().map(|unit| format!(r"\\u{unit:04x}")).collect();
    let cases = [character.to_string(), character.to_lowercase().collect(), character.to_uppercase().collect()];
    let mut escapes = cases.map(by_number).to_vec();
    if matches!(character, '"' | '\\' | '/') {
        escapes.push(regex::escape(&format!("\\{character}")));
    }
    escapes.sort();
    escapes.dedup();
    escapes
}

/// Collects the characters of a pattern that stand for themselves outside a class, in their order.
#[derive(Default)]
struct Literals(Vec<Literal>);

impl ast::Visitor for Literals {
    type Output = Vec<Literal>;
    type Err = Infallible;

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Infallible> {
        if let Ast::Literal(literal) = node {
            self.0.push(Literal::clone(literal));
        }
        Ok(())
    }

    fn finish(self) -> Result<Vec<Literal>, Infallible> {
        Ok(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found<'a>(typed: &str, whole: &'a str) -> Vec<&'a str> {
        of_regex(typed, whole).unwrap().find_iter(whole).map(|found| found.as_str()).collect()
    }

    #[test]
    fn a_character_matches_each_way_in_which_json_writes_it() {
        for (typed, written) in [
            ("Köln", r"K\u00f6ln"),
            ("köln", r"K\u00D6LN"),
            ("東京", r"\u6771\u4eac"),
            ("ok 👍", r"ok \ud83d\udc4d"),
            ("R&D <b>", r"R\u0026D \u003cb\u003e"),
            ("src/main.rs", r"src\/main.rs"),
            (r#"say "hi""#, r#"say \"hi\""#),
            (r"C:\Users", r"C:\\Users"),
            ("größe (cm", r"gr\u00f6\u00dfe (cm"),
            (r"K\u00f6ln", r"K\u00f6ln"),
        ] {
            assert_eq!(found(typed, &format!("[\"a {written} b\"]")), [written], "{typed}");
        }
    }

    #[test]
    fn the_rest_of_a_regex_keeps_its_meaning() {
        let whole = r"Paris, K\u00f6ln, Köln, Koln, K\u00e4ln, K\u00f6\u00f6ln 1-2";
        assert_eq!(found("^paris|Köln", whole), ["Paris", r"K\u00f6ln", "Köln"]);
        assert_eq!(found("Kö{2}ln", whole), [r"K\u00f6\u00f6ln"]);
        assert_eq!(found(r"K[o,-]ln|\d-\d$", whole), ["Koln", "1-2"]);
        assert_eq!(found("Kuln", whole), [""; 0]);
    }
}
