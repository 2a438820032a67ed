//! The files of a model's folder, and the settings in the small ones.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde_json::Value;

use crate::EmbedError;
use crate::json::Field;
use crate::network::Shape;

/// The name of the file that holds the network's weights.
pub const WEIGHTS: &str = "model.safetensors";
pub(crate) const SHAPE: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const POOLING: &str = "1_Pooling/config.json";
pub(crate) const LENGTH: &str = "sentence_bert_config.json";
/// The files of a model, in the order of their download. The weights come last, so a folder that has them is whole.
pub const FILES: [&str; 5] = [SHAPE, POOLING, LENGTH, TOKENIZER, WEIGHTS];
/// The members of [`FILES`] that a model may lack.
pub const OPTIONAL: [&str; 2] = [POOLING, LENGTH];

const MAX_SETTINGS_BYTES: u64 = 16 << 20;
/// A vocabulary of 250,000 tokens takes 9 to 17 MB.
const MAX_TOKENIZER_BYTES: u64 = 128 << 20;

/// How the vectors of a text's tokens become one.
pub(crate) enum Pooling {
    FirstToken,
    Mean,
}

pub(crate) fn read_shape(folder: &Path) -> Result<Shape, EmbedError> {
    Shape::parse(Field::new(SHAPE, "the file", &read_settings(folder, SHAPE)?))
}

pub(crate) fn read_pooling(folder: &Path) -> Result<Pooling, EmbedError> {
    let settings = read_optional_settings(folder, POOLING)?;
    Ok(if settings["pooling_mode_cls_token"] == true { Pooling::FirstToken } else { Pooling::Mean })
}

/// Returns the number of tokens at which a text is cut, if the model sets one.
pub(crate) fn read_token_limit(folder: &Path) -> Result<Option<usize>, EmbedError> {
    let settings = read_optional_settings(folder, LENGTH)?;
    Ok(settings["max_seq_length"].as_u64().and_then(|limit| limit.try_into().ok()))
}

pub(crate) fn read_tokenizer(folder: &Path) -> Result<String, EmbedError> {
    let bytes = read(folder, TOKENIZER, MAX_TOKENIZER_BYTES)?;
    String::from_utf8(bytes).map_err(|error| EmbedError::damaged(TOKENIZER, error))
}

/// Returns the open file and its length in bytes.
pub(crate) fn open(folder: &Path, file: &'static str, max_bytes: u64) -> Result<(File, u64), EmbedError> {
    let path = folder.join(file);
    let unreadable = |cause| EmbedError::Unreadable { path: path.clone(), cause };
    let metadata = path.metadata().map_err(unreadable)?;
    // Opening a pipe could block, and a device might never end.
    if !metadata.is_file() {
        return Err(EmbedError::damaged(file, "it is not a regular file"));
    }
    if metadata.len() > max_bytes {
        return Err(EmbedError::TooLarge { file });
    }
    Ok((File::open(&path).map_err(unreadable)?, metadata.len()))
}

/// A missing file is null. A damaged one is an error, because the defaults would give other vectors than it meant.
fn read_optional_settings(folder: &Path, file: &'static str) -> Result<Value, EmbedError> {
    match read_settings(folder, file) {
        Err(EmbedError::Unreadable { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => Ok(Value::Null),
        result => result,
    }
}

/// People edit these files, so comments, trailing commas and a byte order mark are allowed.
fn read_settings(folder: &Path, file: &'static str) -> Result<Value, EmbedError> {
    let bytes = read(folder, file, MAX_SETTINGS_BYTES)?;
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    let parsed = jsonc_parser::parse_to_ast(&text, &Default::default(), &Default::default())
        .map_err(|error| EmbedError::damaged(file, error))?;
    Ok(parsed.value.map_or(Value::Null, Value::from))
}

fn read(folder: &Path, file: &'static str, max_bytes: u64) -> Result<Vec<u8>, EmbedError> {
    let (opened, length) = open(folder, file, max_bytes)?;
    let mut bytes = Vec::with_capacity(length as usize);
    let outcome = opened.take(length).read_to_end(&mut bytes);
    outcome.map_err(|cause| EmbedError::Unreadable { path: folder.join(file), cause })?;
    Ok(bytes)
}
