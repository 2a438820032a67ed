//! Reads a string in single or double quotes, with the escapes that Python prints.

pub struct StringLiteral {
    /// If the literal was cut off, this is as much of its value as there is.
    pub value: String,
    /// Its bytes in the source with both quotes, or `None` if it never ends.
    pub length: Option<usize>,
}

impl StringLiteral {
    /// The first character of `source` is the opening quote.
    pub fn at_start_of(source: &str) -> Self {
        let mut characters = source.chars();
        let quote = characters.next();
        let mut value = String::new();
        while let Some(character) = characters.next() {
            if Some(character) == quote {
                return Self { value, length: Some(source.len() - characters.as_str().len()) };
            }
            let escaped = if character == '\\' { characters.next() } else { None };
            let mut hexadecimal = |digits: usize| {
                let code = u32::from_str_radix(&characters.by_ref().take(digits).collect::<String>(), 16);
                code.ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER)
            };
            value.push(match escaped {
                None => character,
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some('x') => hexadecimal(2),
                Some('u') => hexadecimal(4),
                Some('U') => hexadecimal(8),
                Some(other) => other,
            });
        }
        Self { value, length: None }
    }
}
