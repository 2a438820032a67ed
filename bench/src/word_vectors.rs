//! Derives the table of word vectors, so that search by words knows a little of meaning with no model at hand.
//!
//! The words are those that the cl100k tokenizer has whole, which are the most frequent ones in prose and code. Their
//! vectors are those of all-MiniLM-L6-v2. No query and no catalogue is read.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use tool_guardian_core::search::{keyword_stems, word_record};
use tool_guardian_embed::Encoder;

use crate::checkouts::read_json;

const TOKENS: u32 = 100_000;
/// A stem gets the mean vector of this many of its most frequent forms.
const FORMS_PER_STEM: usize = 3;

pub fn table(model: &Path) -> Result<Vec<u8>> {
    let encoder = Encoder::load(model)?;
    let mut sums = BTreeMap::<String, (Vec<f32>, usize)>::new();
    for word in frequent_words(model)? {
        let Some(stem) = keyword_stems(&word).into_iter().next() else { continue };
        let (sum, forms) = sums.entry(stem).or_default();
        if *forms < FORMS_PER_STEM {
            add(sum, &unit(encoder.encode(&word)?), 1.0);
            *forms += 1;
        }
    }
    let vectors: Vec<_> = sums.into_iter().map(|(stem, (sum, _))| (stem, unit(sum))).collect();

    // The vectors of all single words share a direction, which would make any two seem related.
    let mut mean = Vec::new();
    for (_, vector) in &vectors {
        add(&mut mean, vector, 1.0 / vectors.len() as f32);
    }
    let record = |(stem, mut vector): (String, Vec<f32>)| {
        add(&mut vector, &mean, -1.0);
        word_record(&stem, &vector)
    };
    Ok(vectors.into_iter().filter_map(record).flatten().collect())
}

/// A token may be only the start of a word. It counts if it also occurs with a capital, or the model knows it too.
fn frequent_words(model: &Path) -> Result<Vec<String>> {
    let cl100k = tiktoken_rs::cl100k_base_singleton();
    let tokenizer: Value = read_json(&model.join("tokenizer.json"))?;
    let is_word = |word: &String| {
        word.len() >= 3 && word.bytes().all(|byte| byte.is_ascii_lowercase()) && {
            let with_capital = format!(" {}{}", word[..1].to_uppercase(), &word[1..]);
            tokenizer["model"]["vocab"].get(word).is_some() || cl100k.encode_ordinary(&with_capital).len() == 1
        }
    };
    let after_space = |token: u32| Some(cl100k.decode(&[token]).ok()?.strip_prefix(' ')?.to_owned());
    Ok((0..TOKENS).filter_map(after_space).filter(is_word).collect())
}

fn add(sum: &mut Vec<f32>, vector: &[f32], times: f32) {
    sum.resize(vector.len(), 0.0);
    for (total, number) in sum.iter_mut().zip(vector) {
        *total += times * number;
    }
}

fn unit(vector: Vec<f32>) -> Vec<f32> {
    let length = vector.iter().map(|number| number * number).sum::<f32>().sqrt();
    vector.into_iter().map(|number| number / length).collect()
}
