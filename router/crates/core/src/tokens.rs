//! Counts tokens, exactly for reports and by a cheap estimate while serving.

/// The estimate counts in hundredths of a token.
const ONE_TOKEN: usize = 100;

/// Counts with the cl100k tokenizer. The first call loads its vocabulary, which takes more time and memory than
/// starting the whole router does.
pub fn exact(text: &str) -> usize {
    tiktoken_rs::cl100k_base_singleton().encode_ordinary(text).len()
}

/// Splits the text into words, numbers and punctuation as cl100k does, and guesses the tokens of each piece. It errs on
/// the high side, so that a text that is fitted to a budget with it stays within that budget.
pub fn estimate(text: &str) -> usize {
    estimate_hundredths(text).div_ceil(ONE_TOKEN)
}

/// Returns the estimate in hundredths of a token, so that many short texts can be added up without rounding each.
pub fn estimate_hundredths(text: &str) -> usize {
    let mut total = 0;
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let piece = match first {
            'a'..='z' | 'A'..='Z' => leading_word(rest.as_bytes()),
            '0'..='9' => leading_number(rest.as_bytes()),
            _ if first.is_ascii() => leading_punctuation(rest.as_bytes()),
            _ => non_ascii(first),
        };
        total += piece.cost;
        rest = &rest[piece.bytes..];
    }
    total
}

struct Piece {
    bytes: usize,
    cost: usize,
}

fn leading_word(text: &[u8]) -> Piece {
    let capitals = run_length(text, u8::is_ascii_uppercase);
    let bytes = capitals + run_length(&text[capitals..], u8::is_ascii_lowercase);
    let mut cost = word_cost(&text[..bytes]) + capitals.saturating_sub(1) * 25;
    // Letters that run into digits are more likely part of an id than a word.
    if bytes > 2 && text.get(bytes).is_some_and(u8::is_ascii_digit) {
        cost += ONE_TOKEN;
    }
    Piece { bytes, cost }
}

/// A common word is one token. A long one, or one that is not spelt like English, breaks into more.
fn word_cost(word: &[u8]) -> usize {
    // Schemas are full of these words, which the rules below would overestimate.
    if let b"description" | b"properties" | b"required" | b"object" | b"integer" | b"boolean" | b"query" = word {
        return ONE_TOKEN;
    }
    let mut cost = ONE_TOKEN + word.len().saturating_sub(6) * 14;
    let mut consonants_in_a_row = 0;
    let mut vowels_in_a_row = 0;
    for letter in word.iter().map(u8::to_ascii_lowercase) {
        if b"aeiouy".contains(&letter) {
            vowels_in_a_row += 1;
            consonants_in_a_row = 0;
        } else {
            consonants_in_a_row += 1;
            vowels_in_a_row = 0;
        }
        if consonants_in_a_row > 3 || vowels_in_a_row > 2 || b"jqxz".contains(&letter) {
            cost += ONE_TOKEN;
        }
    }
    cost
}

/// A token holds up to three digits.
fn leading_number(text: &[u8]) -> Piece {
    let bytes = run_length(text, u8::is_ascii_digit);
    Piece { bytes, cost: bytes.div_ceil(3) * ONE_TOKEN }
}

/// White space counts as punctuation here.
fn leading_punctuation(text: &[u8]) -> Piece {
    let bytes = run_length(text, |byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
    let mut marks = &text[..bytes];
    // A word takes the space before it into its own token, and usually takes a lone mark too.
    if text.get(bytes).is_some_and(u8::is_ascii_alphabetic) {
        match marks {
            [before_space @ .., b' '] => marks = before_space,
            [_] => return Piece { bytes, cost: 15 },
            _ => {}
        }
    }
    let mut tokens = marks.len().div_ceil(4);
    if marks.len() > 1 && marks.ends_with(b" ") {
        tokens += 1;
    }
    Piece { bytes, cost: tokens * ONE_TOKEN }
}

fn non_ascii(character: char) -> Piece {
    let bytes = character.len_utf8();
    let cost = match bytes {
        2 => 100,
        3 => 230,
        _ => 300,
    };
    Piece { bytes, cost }
}

fn run_length(text: &[u8], belongs: fn(&u8) -> bool) -> usize {
    text.iter().take_while(|byte| belongs(byte)).count()
}
