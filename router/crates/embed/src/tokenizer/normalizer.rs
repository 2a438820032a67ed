//! Rewrites a text into the form on which the model was trained.

use unicode_categories::UnicodeCategories;
use unicode_normalization_alignments::UnicodeNormalization;
use unicode_normalization_alignments::char::is_combining_mark;

use super::charsmap::Charsmap;
use super::pattern::{self, Pattern};
use super::{GrowthLimit, byte_level, flatten_steps, unsupported};
use crate::EmbedError;
use crate::json::Field;

pub(super) struct Normalizer {
    steps: Vec<Step>,
}

enum Step {
    /// It replaces each character with the function's result, or removes it.
    Filter(fn(char) -> Option<char>),
    SpaceIdeographs,
    Lowercase,
    Nfc,
    Nfd,
    Nfkc,
    Nfkd,
    TrimStart,
    TrimEnd,
    Prepend(String),
    Replace(Pattern, String),
    Precompiled(Charsmap),
    ByteLevel,
}

impl Normalizer {
    pub(super) fn parse(stage: Field) -> Result<Self, EmbedError> {
        let entries = flatten_steps(stage, "normalizers")?;
        pattern::check_amount(&entries)?;
        let mut steps = Vec::new();
        for step in entries {
            parse_step(step, &mut steps)?;
        }
        Ok(Self { steps })
    }

    /// Returns whether the start of the output might not stem from the first character of the input.
    pub(super) fn may_move_start(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Filter(_) | Step::TrimStart | Step::Replace(..)))
    }

    pub(super) fn apply(&self, text: &str) -> Result<String, EmbedError> {
        let limit = GrowthLimit::of(text);
        let mut text = text.to_owned();
        for step in &self.steps {
            text = step.apply(&text, limit)?;
            limit.check(text.len())?;
        }
        Ok(text)
    }
}

fn parse_step(step: Field, steps: &mut Vec<Step>) -> Result<(), EmbedError> {
    match kind_of(step)? {
        "BertNormalizer" | "Bert" => parse_bert_step(step, steps)?,
        "Strip" => {
            if step.get("strip_left").flag()? {
                steps.push(Step::TrimStart);
            }
            if step.get("strip_right").flag()? {
                steps.push(Step::TrimEnd);
            }
        }
        "StripAccents" => steps.push(Step::Filter(without_combining_mark)),
        "Nmt" => steps.push(Step::Filter(clean_for_nmt)),
        "Lowercase" => steps.push(Step::Lowercase),
        "NFC" => steps.push(Step::Nfc),
        "NFD" => steps.push(Step::Nfd),
        "NFKC" => steps.push(Step::Nfkc),
        "NFKD" => steps.push(Step::Nfkd),
        "ByteLevel" => steps.push(Step::ByteLevel),
        "Prepend" => steps.push(Step::Prepend(step.get("prepend").text()?.to_owned())),
        "Precompiled" => steps.push(Step::Precompiled(Charsmap::parse(step.get("precompiled_charsmap").text()?)?)),
        "Replace" => {
            let content = step.get("content").text()?.to_owned();
            steps.push(Step::Replace(Pattern::parse(step.get("pattern"))?, content));
        }
        other => return Err(unsupported(format!("the normalizer {other}"))),
    }
    Ok(())
}

/// Old files name no type, so a step is then known by one of its settings.
fn kind_of<'a>(step: Field<'a>) -> Result<&'a str, EmbedError> {
    const KINDS: [(&str, &str); 5] = [
        ("clean_text", "BertNormalizer"),
        ("strip_left", "Strip"),
        ("precompiled_charsmap", "Precompiled"),
        ("pattern", "Replace"),
        ("prepend", "Prepend"),
    ];
    match KINDS.iter().find(|(setting, _)| step.has(setting)) {
        Some((_, kind)) => step.get("type").text_or(kind),
        None => step.get("type").text(),
    }
}

fn parse_bert_step(step: Field, steps: &mut Vec<Step>) -> Result<(), EmbedError> {
    let lowercase = step.get("lowercase").flag()?;
    if step.get("clean_text").flag()? {
        steps.push(Step::Filter(clean_for_bert));
    }
    if step.get("handle_chinese_chars").flag()? {
        steps.push(Step::SpaceIdeographs);
    }
    if step.get("strip_accents").flag_or(lowercase)? {
        steps.push(Step::Nfd);
        steps.push(Step::Filter(without_nonspacing_mark));
    }
    if lowercase {
        steps.push(Step::Lowercase);
    }
    Ok(())
}

impl Step {
    fn apply(&self, text: &str, limit: GrowthLimit) -> Result<String, EmbedError> {
        Ok(match self {
            Self::Filter(filter) => text.chars().filter_map(filter).collect(),
            Self::SpaceIdeographs => space_ideographs(text),
            // `str::to_lowercase` would give a sigma at the end of a word another form.
            Self::Lowercase => text.chars().flat_map(char::to_lowercase).collect(),
            Self::Nfc => characters(&mut text.nfc()),
            Self::Nfd => characters(&mut text.nfd()),
            Self::Nfkc => characters(&mut text.nfkc()),
            Self::Nfkd => characters(&mut text.nfkd()),
            Self::TrimStart => text.trim_start().to_owned(),
            Self::TrimEnd => text.trim_end().to_owned(),
            Self::Prepend(_) if text.is_empty() => String::new(),
            Self::Prepend(prefix) => format!("{prefix}{text}"),
            Self::Replace(pattern, content) => replace(text, pattern, content, limit)?,
            Self::Precompiled(charsmap) => charsmap.apply(text, limit)?,
            Self::ByteLevel => byte_level::spell(text),
        })
    }
}

/// The normalization crate pairs each character with its effect on the text's length, which is not needed here.
fn characters(normalized: &mut dyn Iterator<Item = (char, isize)>) -> String {
    normalized.map(|(character, _)| character).collect()
}

fn replace(text: &str, pattern: &Pattern, content: &str, limit: GrowthLimit) -> Result<String, EmbedError> {
    let mut output = String::new();
    for span in pattern.spans(text)? {
        output.push_str(if span.is_match { content } else { &text[span.range] });
        limit.check(output.len())?;
    }
    Ok(output)
}

/// Chinese has no spaces between words, so BERT makes each ideograph a word.
fn space_ideographs(text: &str) -> String {
    let mut output = String::with_capacity(text.len());
    for character in text.chars() {
        if is_ideograph(character) {
            output.push(' ');
            output.push(character);
            output.push(' ');
        } else {
            output.push(character);
        }
    }
    output
}

/// The ranges are those of Hugging Face's tokenizers, which leave out U+2B820 to U+2B91F.
fn is_ideograph(character: char) -> bool {
    matches!(
        u32::from(character),
        0x3400..=0x4dbf
            | 0x4e00..=0x9fff
            | 0xf900..=0xfaff
            | 0x20000..=0x2a6df
            | 0x2a700..=0x2b81f
            | 0x2b920..=0x2ceaf
            | 0x2f800..=0x2fa1f
    )
}

fn clean_for_bert(character: char) -> Option<char> {
    match character {
        ' '..='~' => Some(character),
        '\t' | '\n' | '\r' => Some(' '),
        _ if character == char::REPLACEMENT_CHARACTER || character.is_other() => None,
        _ if character.is_whitespace() => Some(' '),
        _ => Some(character),
    }
}

fn clean_for_nmt(character: char) -> Option<char> {
    match u32::from(character) {
        0x09 | 0x0a | 0x0c | 0x0d | 0x1680 | 0x200b..=0x200f | 0x2028 | 0x2029 | 0x2581 | 0xfeff | 0xfffd => Some(' '),
        0x01..=0x1f | 0x7f | 0x8f | 0x9f => None,
        _ => Some(character),
    }
}

fn without_nonspacing_mark(character: char) -> Option<char> {
    if character.is_mark_nonspacing() { None } else { Some(character) }
}

fn without_combining_mark(character: char) -> Option<char> {
    if is_combining_mark(character) { None } else { Some(character) }
}
