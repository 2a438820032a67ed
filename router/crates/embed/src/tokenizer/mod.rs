//! Turns a text into token ids, as a `tokenizer.json` in the format of Hugging Face's tokenizers describes it.
//!
//! The steps are these:
//! 1. `added` finds tokens such as `[SEP]` that are written out in the text.
//! 2. `normalizer` rewrites the text between them, for example in lower case.
//! 3. `pre_tokenizer` splits that into words.
//! 4. `model` splits each word into tokens of the vocabulary.
//! 5. `template` puts special tokens around the result.

mod added;
mod byte_level;
mod charsmap;
mod model;
mod normalizer;
mod pattern;
mod pre_tokenizer;
mod template;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fmt::Display;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::EmbedError;
use crate::folder::TOKENIZER;
use crate::json::Field;
use added::{AddedTokens, Segment};
use model::Model;
use normalizer::Normalizer;
use pre_tokenizer::PreTokenizer;
use template::Template;

pub(crate) struct Tokenizer {
    added: AddedTokens,
    normalizer: Normalizer,
    pre_tokenizer: PreTokenizer,
    model: Model,
    template: Template,
    /// The number of tokens that the template leaves for the text.
    room: usize,
}

impl Tokenizer {
    /// `token_limit` includes the special tokens. The file's own settings for truncation and padding are not used.
    pub(crate) fn parse(json: &str, token_limit: usize) -> Result<Self, EmbedError> {
        let (settings, [model]) = parse_object(json, ["model"])?;
        let settings = Field::new(TOKENIZER, "the file", &settings);
        let version = settings.get("version").text_or("1.0")?;
        if version != "1.0" {
            return Err(unsupported(format!("version {version} of the format")));
        }
        let model = Model::parse(model.ok_or_else(|| damaged("it has no \"model\""))?)?;
        let normalizer = Normalizer::parse(settings.get("normalizer"))?;
        let pre_tokenizer = PreTokenizer::parse(settings.get("pre_tokenizer"), &normalizer)?;
        let added = AddedTokens::parse(settings.get("added_tokens"), model.vocabulary(), &normalizer)?;
        let template = Template::parse(settings.get("post_processor"), token_limit)?;
        let room = token_limit.saturating_sub(template.before.len() + template.after.len());
        Ok(Self { added, normalizer, pre_tokenizer, model, template, room })
    }

    pub(crate) fn encode(&self, text: &str) -> Result<Vec<u32>, EmbedError> {
        let mut ids = Vec::new();
        for segment in self.added.split_original(text) {
            match segment {
                _ if ids.len() >= self.room => break,
                Segment::Token(id) => ids.push(id),
                Segment::Text(text) => self.encode_normalized(&self.normalizer.apply(text)?, &mut ids)?,
            }
        }
        ids.truncate(self.room);
        Ok([self.template.before.as_slice(), &ids, &self.template.after].concat())
    }

    fn encode_normalized(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), EmbedError> {
        for segment in self.added.split_normalized(text) {
            match segment {
                Segment::Token(id) => ids.push(id),
                Segment::Text(text) => {
                    let starts_text = ids.is_empty();
                    for word in self.pre_tokenizer.split(text, starts_text)? {
                        if ids.len() >= self.room {
                            return Ok(());
                        }
                        self.model.encode(&word, ids)?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Returns a JSON object without the members named in `large`, and the text of each of those. A vocabulary would take
/// several times its size as a `Value`.
fn parse_object<'a, const COUNT: usize>(
    json: &'a str,
    large: [&str; COUNT],
) -> Result<(Value, [Option<&'a str>; COUNT]), EmbedError> {
    let mut members: HashMap<String, &RawValue> = serde_json::from_str(json).map_err(damaged)?;
    let large = large.map(|name| members.remove(name).map(RawValue::get));
    let mut object = serde_json::Map::new();
    for (name, member) in members {
        object.insert(name, serde_json::from_str(member.get()).map_err(damaged)?);
    }
    Ok((Value::Object(object), large))
}

/// Returns the steps of a stage, in order. A step that has a list under `key` is a sequence of further steps.
fn flatten_steps<'a>(stage: Field<'a>, key: &'a str) -> Result<Vec<Field<'a>>, EmbedError> {
    if stage.value.is_null() {
        return Ok(Vec::new());
    }
    let Some(sequence) = stage.optional(key) else {
        return Ok(vec![stage]);
    };
    let mut steps = Vec::new();
    for step in sequence.items()? {
        steps.append(&mut flatten_steps(step, key)?);
    }
    Ok(steps)
}

/// The length in bytes to which a stage may grow a text. Steps that each double it would otherwise fill the memory.
#[derive(Clone, Copy)]
struct GrowthLimit(usize);

impl GrowthLimit {
    /// Unicode's longest decomposition is 11 times as long as its character.
    fn of(text: &str) -> Self {
        Self(text.len().saturating_mul(32).saturating_add(256))
    }

    fn check(self, length: usize) -> Result<(), EmbedError> {
        if length > self.0 { Err(damaged("its steps make a text more than 32 times as long")) } else { Ok(()) }
    }
}

fn damaged(problem: impl Display) -> EmbedError {
    EmbedError::damaged(TOKENIZER, problem)
}

fn unsupported(feature: impl Display) -> EmbedError {
    EmbedError::unsupported(TOKENIZER, feature)
}
