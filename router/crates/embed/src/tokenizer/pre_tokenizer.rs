//! Splits a normalized text into words. No token reaches across two words.

use std::ops::Range;

use unicode_categories::UnicodeCategories;

use super::normalizer::Normalizer;
use super::pattern::{self, Pattern, Span};
use super::{GrowthLimit, byte_level, flatten_steps, unsupported};
use crate::EmbedError;
use crate::json::Field;

pub(super) struct PreTokenizer {
    steps: Vec<Step>,
}

/// Each step works on each word that the step before it gave.
enum Step {
    /// It splits at the pattern's matches.
    SplitAt(Pattern, Delimiter),
    /// It splits at what lies between the pattern's matches.
    SplitBetween(Pattern, Delimiter),
    /// It splits after every so many characters.
    FixedLength(usize),
    ReplaceSpaces(char),
    /// It puts the character before each word that does not start with it.
    Prefix(char),
    /// It does so only at the very start of the text.
    PrefixFirst(char),
    ByteLevel,
}

/// What becomes of the text at which a word is split.
#[derive(Clone, Copy)]
enum Delimiter {
    Removed,
    Isolated,
    MergedWithPrevious,
    MergedWithNext,
    /// Delimiters that follow each other make one word.
    Contiguous,
}

impl PreTokenizer {
    pub(super) fn parse(stage: Field, normalizer: &Normalizer) -> Result<Self, EmbedError> {
        let entries = flatten_steps(stage, "pretokenizers")?;
        pattern::check_amount(&entries)?;
        let mut steps = Vec::new();
        for (index, step) in entries.into_iter().enumerate() {
            // "first" means the first character of the text as it was given, and no step here tracks where that went.
            if step.get("prepend_scheme").value == "first" && (index > 0 || normalizer.may_move_start()) {
                return Err(unsupported("the prepend_scheme \"first\" after a step that may remove or split text"));
            }
            parse_step(step, &mut steps)?;
        }
        Ok(Self { steps })
    }

    /// Returns the words of `text`, of which none is empty. `starts_text` says that no token comes before it.
    pub(super) fn split(&self, text: &str, starts_text: bool) -> Result<Vec<String>, EmbedError> {
        let limit = GrowthLimit::of(text);
        let mut words = vec![text.to_owned()];
        for step in &self.steps {
            let mut output = Vec::with_capacity(words.len());
            for word in words {
                step.apply(word, starts_text, &mut output)?;
            }
            limit.check(output.iter().map(String::len).sum())?;
            words = output;
        }
        Ok(words)
    }
}

fn parse_step(step: Field, steps: &mut Vec<Step>) -> Result<(), EmbedError> {
    let at_whitespace = Step::SplitAt(Pattern::Class(char::is_whitespace), Delimiter::Removed);
    match step.get("type").text()? {
        "BertPreTokenizer" => {
            steps.push(at_whitespace);
            steps.push(Step::SplitAt(Pattern::Class(is_punctuation), Delimiter::Isolated));
        }
        "WhitespaceSplit" => steps.push(at_whitespace),
        "Whitespace" => steps.push(Step::SplitBetween(Pattern::regex(r"\w+|[^\w\s]+")?, Delimiter::Removed)),
        "Punctuation" => steps.push(Step::SplitAt(Pattern::Class(is_punctuation), Delimiter::parse(step)?)),
        "Digits" => {
            let delimiter =
                if step.get("individual_digits").flag()? { Delimiter::Isolated } else { Delimiter::Contiguous };
            steps.push(Step::SplitAt(Pattern::Class(char::is_numeric), delimiter));
        }
        "CharDelimiterSplit" => {
            steps.push(Step::SplitAt(Pattern::Character(step.get("delimiter").character()?), Delimiter::Removed));
        }
        "Split" => {
            let split = if step.get("invert").flag()? { Step::SplitBetween } else { Step::SplitAt };
            steps.push(split(Pattern::parse(step.get("pattern"))?, Delimiter::parse(step)?));
        }
        "FixedLength" => steps.push(Step::FixedLength(step.optional("length").map_or(Ok(5), Field::positive_count)?)),
        "Metaspace" => parse_metaspace_step(step, steps)?,
        "ByteLevel" => parse_byte_level_step(step, steps)?,
        other => return Err(unsupported(format!("the pre-tokenizer {other}"))),
    }
    Ok(())
}

fn parse_metaspace_step(step: Field, steps: &mut Vec<Step>) -> Result<(), EmbedError> {
    let marker = step.get("replacement").character()?;
    steps.push(Step::ReplaceSpaces(marker));
    if step.get("add_prefix_space").flag_or(true)? {
        let scheme = step.get("prepend_scheme");
        match scheme.text_or("always")? {
            "always" => steps.push(Step::Prefix(marker)),
            "first" => steps.push(Step::PrefixFirst(marker)),
            "never" => {}
            _ => return Err(scheme.is_not("always, first or never")),
        }
    }
    if step.get("split").flag_or(true)? {
        steps.push(Step::SplitAt(Pattern::Character(marker), Delimiter::MergedWithNext));
    }
    Ok(())
}

fn parse_byte_level_step(step: Field, steps: &mut Vec<Step>) -> Result<(), EmbedError> {
    if step.get("add_prefix_space").flag()? {
        steps.push(Step::Prefix(' '));
    }
    if step.get("use_regex").flag_or(true)? {
        steps.push(Step::SplitAt(Pattern::regex(byte_level::WORD_PATTERN)?, Delimiter::Isolated));
    }
    steps.push(Step::ByteLevel);
    Ok(())
}

impl Step {
    fn apply(&self, mut word: String, starts_text: bool, output: &mut Vec<String>) -> Result<(), EmbedError> {
        match self {
            Self::SplitAt(pattern, delimiter) => delimiter.split(&word, pattern.spans(&word)?, output),
            Self::SplitBetween(pattern, delimiter) => {
                let mut spans = pattern.spans(&word)?;
                for span in &mut spans {
                    span.is_match = !span.is_match;
                }
                delimiter.split(&word, spans, output);
            }
            Self::FixedLength(length) => {
                let mut rest = word.as_str();
                while let Some((end, _)) = rest.char_indices().nth(*length) {
                    output.push(rest[..end].to_owned());
                    rest = &rest[end..];
                }
                output.push(rest.to_owned());
            }
            Self::ReplaceSpaces(marker) => output.push(word.replace(' ', &marker.to_string())),
            Self::PrefixFirst(_) if !starts_text => output.push(word),
            Self::Prefix(prefix) | Self::PrefixFirst(prefix) => {
                if !word.starts_with(*prefix) {
                    word.insert(0, *prefix);
                }
                output.push(word);
            }
            Self::ByteLevel => output.push(byte_level::spell(&word)),
        }
        Ok(())
    }
}

impl Delimiter {
    fn parse(step: Field) -> Result<Self, EmbedError> {
        match step.get("behavior").text_or("Isolated")? {
            "Removed" => Ok(Self::Removed),
            "Isolated" => Ok(Self::Isolated),
            "MergedWithPrevious" => Ok(Self::MergedWithPrevious),
            "MergedWithNext" => Ok(Self::MergedWithNext),
            "Contiguous" => Ok(Self::Contiguous),
            other => Err(unsupported(format!("the split behavior {other}"))),
        }
    }

    /// Adds the parts of `word` to `output`. The spans that are matches are the delimiters.
    fn split(self, word: &str, spans: Vec<Span>, output: &mut Vec<String>) {
        let mut parts: Vec<Range<usize>> = Vec::new();
        let mut follows_delimiter = false;
        for Span { range, is_match: is_delimiter } in spans {
            let extends_part = match self {
                Self::Removed if is_delimiter => continue,
                Self::Removed | Self::Isolated => false,
                Self::MergedWithPrevious => is_delimiter && !follows_delimiter,
                Self::MergedWithNext => follows_delimiter && !is_delimiter,
                Self::Contiguous => is_delimiter == follows_delimiter,
            };
            match parts.last_mut() {
                Some(part) if extends_part => part.end = range.end,
                _ => parts.push(range),
            }
            follows_delimiter = is_delimiter;
        }
        for part in parts {
            if !part.is_empty() {
                output.push(word[part].to_owned());
            }
        }
    }
}

/// ASCII symbols such as `$` and `+` count too, though Unicode does not class them as punctuation.
fn is_punctuation(character: char) -> bool {
    if character.is_ascii() { character.is_ascii_punctuation() } else { character.is_punctuation() }
}
