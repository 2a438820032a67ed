//! Blanks out the strings and comments of JavaScript, so that what is left can be searched as code.

/// After one of these words a slash begins a regular expression, and is no division.
const BEFORE_EXPRESSION: [&str; 8] = ["return", "typeof", "case", "in", "of", "else", "await", "throw"];

/// Returns ASCII with the same length and line ends. A comment becomes spaces, the inside of a literal becomes `~`, and
/// a letter that is not ASCII becomes `_`.
pub(crate) fn masked(code: &str) -> String {
    let mut masker = Masker { code: code.as_bytes(), masked: String::with_capacity(code.len()) };
    // For each open brace, whether it is that of a `${` in a template.
    let mut braces = Vec::new();
    while let Some(byte) = masker.peek(0) {
        match (byte, masker.peek(1)) {
            (b'/', Some(b'/')) => masker.blank(masker.distance_to("\n").unwrap_or(usize::MAX), ' '),
            (b'/', Some(b'*')) => masker.blank(masker.distance_to("*/").map_or(usize::MAX, |at| at + 2), ' '),
            (b'/', _) if masker.expects_expression() => masker.literal(byte),
            (b'"' | b'\'', _) => masker.literal(byte),
            (b'`', _) => braces.extend(masker.template().then_some(true)),
            (b'}', _) if braces.pop() == Some(true) => braces.extend(masker.template().then_some(true)),
            _ => {
                braces.extend((byte == b'{').then_some(false));
                masker.copy();
            }
        }
    }
    masker.masked
}

struct Masker<'a> {
    code: &'a [u8],
    masked: String,
}

impl Masker<'_> {
    fn peek(&self, ahead: usize) -> Option<u8> {
        self.code.get(self.masked.len() + ahead).copied()
    }

    fn distance_to(&self, end: &str) -> Option<usize> {
        self.code[self.masked.len()..].windows(end.len()).position(|window| window == end.as_bytes())
    }

    fn copy(&mut self) {
        self.masked.extend(self.peek(0).map(|byte| if byte.is_ascii() { char::from(byte) } else { '_' }));
    }

    fn blank(&mut self, bytes: usize, filler: char) {
        let blanked = self.code[self.masked.len()..].iter().take(bytes);
        self.masked.extend(blanked.map(|byte| if *byte == b'\n' { '\n' } else { filler }));
    }

    fn expects_expression(&self) -> bool {
        let before = self.masked.trim_end();
        let word = &before[before.trim_end_matches(is_word_character).len()..];
        let ends_value = ["++", "--", ")", "]", "\"", "'", "`"].iter().any(|end| before.ends_with(end));
        if word.is_empty() { !ends_value } else { BEFORE_EXPRESSION.contains(&word) }
    }

    /// Masks a string or a regular expression. One that is never closed ends with its line.
    fn literal(&mut self, quote: u8) {
        self.copy();
        let mut is_in_class = false;
        while let Some(byte) = self.peek(0).filter(|byte| *byte != b'\n') {
            match byte {
                _ if byte == quote && !is_in_class => return self.copy(),
                b'\\' => self.blank(1, '~'),
                b'[' | b']' if quote == b'/' => is_in_class = byte == b'[',
                _ => {}
            }
            self.blank(1, '~');
        }
    }

    /// Masks a template from its start or from a `}`. Returns true if it stops at a `${`.
    fn template(&mut self) -> bool {
        self.copy();
        while let Some(byte) = self.peek(0) {
            match (byte, self.peek(1)) {
                (b'`', _) => {
                    self.copy();
                    return false;
                }
                (b'$', Some(b'{')) => {
                    self.blank(1, '~');
                    self.copy();
                    return true;
                }
                (b'\\', _) => self.blank(2, '~'),
                _ => self.blank(1, '~'),
            }
        }
        false
    }
}

pub(crate) fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$')
}

pub(crate) fn first_word(text: &str) -> &str {
    text.trim_start().split(|character| !is_word_character(character)).next().unwrap_or_default()
}

pub(crate) fn line_at(text: &str, at: usize) -> usize {
    1 + text[..at].matches('\n').count()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_code_is_left() {
        for (code, masked) in [
            (r#"a("x\";", 'é') // b;"#, r#"a("~~~~", '~~')      "#),
            ("a / b / c; x = /[/;]\\//g /* \n */", "a / b / c; x = /~~~~~~/g    \n   "),
            ("`a;${ {k: `${b}`}.k }\\`c`;", "`~~~{ {k: `~{b}`}.k }~~~`;"),
            ("# it's\nb\\", "# it'~\nb\\"),
        ] {
            assert_eq!(super::masked(code), masked);
        }
    }
}
