//! Derives the table of related words, so that search by words knows a little of meaning with no model at hand.
//!
//! The words are those that the cl100k tokenizer has whole, which are the most frequent ones in prose and code. Two
//! words are related if all-MiniLM-L6-v2 gives them similar vectors. No query and no catalogue is read.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use tool_guardian_core::search::stem_of_keyword;
use tool_guardian_embed::Encoder;

use crate::checkouts::read_json;

const TOKENS: u32 = 100_000;
const FORMS_PER_STEM: usize = 3;
/// Tools are described in common words, so only these most frequent stems can be another's relatives.
const COMMON_STEMS: usize = 4_000;
const MOST_RELATIVES: usize = 14;
const CLOSE: f32 = 0.5;
const LOOSE: f32 = 0.33;
/// The tokenizer learnt from the web. Words that are near these have no place in the table.
const UNWANTED: [&str; 5] = ["pornography", "sexual", "profanity", "swearing insult", "racial slur"];
const NEAR_UNWANTED: f32 = 0.36;

struct Stem {
    text: String,
    vector: Vec<f32>,
}

pub fn table(model: &Path) -> Result<String> {
    let stems = stems(model)?;
    let mut lines = BTreeMap::new();
    for stem in &stems {
        let others = stems.iter().take(COMMON_STEMS).filter(|other| other.text != stem.text);
        let mut nearest: Vec<_> = others.map(|other| (dot(&stem.vector, &other.vector), other.text.as_str())).collect();
        nearest.retain(|(similarity, _)| *similarity >= LOOSE);
        nearest.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        nearest.truncate(MOST_RELATIVES);
        let (close, loose) = nearest.split_at(nearest.partition_point(|(similarity, _)| *similarity >= CLOSE));
        let [close, loose] = [close, loose].map(|list| list.iter().map(|(_, text)| *text).collect::<Vec<_>>());
        if !nearest.is_empty() {
            lines.insert(&stem.text, format!("{}:{}|{}\n", stem.text, close.join(" "), loose.join(" ")));
        }
    }
    Ok(lines.into_values().collect())
}

/// Returns the stems, the most frequent first. Each has the mean vector of its most frequent forms.
fn stems(model: &Path) -> Result<Vec<Stem>> {
    let encoder = Encoder::load(model)?;
    let mut stems: Vec<Stem> = Vec::new();
    let mut places_and_forms = HashMap::new();
    for word in frequent_words(model)? {
        let Some(text) = stem_of_keyword(&word) else { continue };
        let (place, forms) = places_and_forms.entry(text.clone()).or_insert((stems.len(), 0));
        *forms += 1;
        if *forms == 1 {
            stems.push(Stem { text, vector: unit(encoder.encode(&word)?) });
        } else if *forms <= FORMS_PER_STEM {
            add(&mut stems[*place].vector, &unit(encoder.encode(&word)?), 1.0);
        }
    }

    // The vectors of all single words share a direction, which would make any two seem related.
    let mut mean = vec![0.0; stems.first().map_or(0, |stem| stem.vector.len())];
    for stem in &stems {
        add(&mut mean, &unit(stem.vector.clone()), 1.0 / stems.len() as f32);
    }
    let centred = |vector: Vec<f32>| {
        let mut vector = unit(vector);
        add(&mut vector, &mean, -1.0);
        unit(vector)
    };
    let unwanted = UNWANTED.iter().map(|text| Ok(centred(encoder.encode(text)?))).collect::<Result<Vec<_>>>()?;
    let stems = stems.into_iter().map(|stem| Stem { vector: centred(stem.vector), ..stem });
    Ok(stems.filter(|stem| unwanted.iter().all(|vector| dot(vector, &stem.vector) < NEAR_UNWANTED)).collect())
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

fn add(sum: &mut [f32], vector: &[f32], times: f32) {
    for (total, number) in sum.iter_mut().zip(vector) {
        *total += times * number;
    }
}

fn unit(vector: Vec<f32>) -> Vec<f32> {
    let length = dot(&vector, &vector).sqrt();
    vector.into_iter().map(|number| number / length).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
