//! Token counts: an exact one for reports, and a cheap estimate for the serving path.

/// cl100k. The first call loads the vocabulary, which takes longer and more memory than a whole serving router.
pub(crate) fn exact(text: &str) -> usize {
    tiktoken_rs::cl100k_base_singleton().encode_ordinary(text).len()
}

/// Splits as cl100k does before it merges, then prices each piece by its look. It errs on the high side, so that
/// what is fitted with it stays within a budget.
pub(crate) fn estimate(text: &str) -> usize {
    estimate_hundredths(text).div_ceil(100)
}

/// The estimate in hundredths of a token, for sums over many short pieces.
pub(crate) fn estimate_hundredths(text: &str) -> usize {
    let mut total = 0;
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let run = |belongs: fn(&u8) -> bool| rest.bytes().take_while(belongs).count();
        let (length, cost) = match first {
            'a'..='z' | 'A'..='Z' => {
                let capitals = run(u8::is_ascii_uppercase);
                let length = capitals + rest[capitals..].bytes().take_while(u8::is_ascii_lowercase).count();
                // Letters among digits are seldom a word.
                let in_id = usize::from(length > 2 && rest.as_bytes().get(length).is_some_and(u8::is_ascii_digit));
                (length, word_cost(&rest.as_bytes()[..length]) + capitals.saturating_sub(1) * 25 + in_id * 100)
            }
            '0'..='9' => (run(u8::is_ascii_digit), run(u8::is_ascii_digit).div_ceil(3) * 100),
            _ if !first.is_ascii() => (first.len_utf8(), [0, 0, 100, 230, 300][first.len_utf8()]),
            _ => {
                let length = run(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
                let before_word = rest.as_bytes().get(length).is_some_and(u8::is_ascii_alphabetic);
                (length, punctuation_cost(&rest[..length], before_word))
            }
        };
        total += cost;
        rest = &rest[length..];
    }
    total
}

/// Common words are one token. Long ones, and those that do not read like English, break into more.
fn word_cost(word: &[u8]) -> usize {
    if let b"description" | b"properties" | b"required" | b"object" | b"integer" | b"boolean" | b"query" = word {
        return 100;
    }
    let (mut cost, mut consonants, mut vowels) = (100 + word.len().saturating_sub(6) * 14, 0, 0);
    for letter in word.iter().map(u8::to_ascii_lowercase) {
        (consonants, vowels) = if b"aeiouy".contains(&letter) { (0, vowels + 1) } else { (consonants + 1, 0) };
        if consonants > 3 || vowels > 2 || b"jqxz".contains(&letter) {
            cost += 100;
        }
    }
    cost
}

fn punctuation_cost(run: &str, before_word: bool) -> usize {
    // A word takes one space, or a lone mark, into its own token.
    let (marks, joined) = match run.strip_suffix(' ') {
        Some(marks) if before_word => (marks, 0),
        _ if before_word && run.len() == 1 => ("", 15),
        _ => (run, 0),
    };
    let spaced = usize::from(marks.len() > 1 && marks.ends_with(' '));
    joined + (marks.len().div_ceil(4) + spaced) * 100
}
