//! Makes a tool's definition short. A local model reads some 20 tokens a second, and reads each new list from its start.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use crate::catalogue::Tool;
use crate::schema::plain::{self, Limits, Plain};
use crate::{text, tokens};

/// A sentence that this many tools share does not tell them apart.
const SHARED_BY: usize = 3;

/// Says how much of a definition's text is kept.
struct Detail {
    description_chars: usize,
    arguments: Limits,
    /// If the definition then has more tokens, the next detail is tried.
    most_tokens: usize,
}

const DETAILS: [Detail; 3] = [
    Detail {
        description_chars: 160,
        arguments: Limits { choices: usize::MAX, required: 100, optional: Some(70) },
        most_tokens: 170,
    },
    Detail {
        description_chars: 130,
        arguments: Limits { choices: usize::MAX, required: 70, optional: Some(0) },
        most_tokens: 300,
    },
    Detail {
        description_chars: 130,
        arguments: Limits { choices: usize::MAX, required: 0, optional: Some(0) },
        most_tokens: 500,
    },
];
/// This is for a spare tool, and for one that is still too large.
const LEAST_DETAIL: Detail = Detail {
    description_chars: 90,
    arguments: Limits { choices: 40, required: 0, optional: None },
    most_tokens: usize::MAX,
};

/// What a model is told of one tool, besides its name.
pub struct Definition {
    pub description: String,
    pub schema: Value,
    /// This is our estimate for the whole definition in a chat request.
    pub tokens: usize,
}

impl Definition {
    pub fn new(name: &str, description: String, schema: Value) -> Self {
        let function = json!({"name": name, "description": description, "parameters": schema});
        let tokens = tokens::estimate(&json!({"type": "function", "function": function}).to_string());
        Self { description, schema, tokens }
    }

    /// Keeps every description whole, and only makes the schema plain.
    pub fn whole(name: &str, tool: &Tool) -> Self {
        let limits = Limits { choices: usize::MAX, required: usize::MAX, optional: Some(usize::MAX) };
        Self::of_plain(name, tool.description.clone(), plain::rewrite(tool.schema(), limits))
    }

    /// Keeps every argument, and as much of the descriptions as is worth its tokens.
    pub(super) fn brief(name: &str, tool: &Tool, shared_sentences: &HashSet<String>, is_spare: bool) -> Self {
        let is_shared = |sentence: &&str| shared_sentences.contains(*sentence);
        let after_preamble = text::sentences(&tool.description).skip_while(is_shared);
        let own: Vec<_> = after_preamble.take_while(|sentence| !is_shared(sentence)).collect();
        let with_detail = |detail: &Detail| {
            let is_kept_whole = own.is_empty() || tool.description.len() <= detail.description_chars;
            let description = if is_kept_whole { &tool.description } else { &own.join("\n") };
            let description = text::first_sentences(description, detail.description_chars);
            Self::of_plain(name, description, plain::rewrite(tool.schema(), detail.arguments))
        };
        let fitting = |detail: &Detail| Some(with_detail(detail)).filter(|brief| brief.tokens <= detail.most_tokens);
        DETAILS.iter().filter(|_| !is_spare).find_map(fitting).unwrap_or_else(|| with_detail(&LEAST_DETAIL))
    }

    fn of_plain(name: &str, description: String, Plain { schema, note }: Plain) -> Self {
        let description = note.map_or_else(|| description.clone(), |note| format!("{description} {note}"));
        Self::new(name, description, schema)
    }
}

pub(super) fn shared_sentences<'a>(tools: impl Iterator<Item = &'a Tool>) -> HashSet<String> {
    // Two servers with the same tool share all its sentences, which says nothing against them.
    let descriptions: HashSet<_> = tools.map(|tool| tool.description.as_str()).collect();
    let mut counts = HashMap::<_, usize>::new();
    for sentence in descriptions.into_iter().flat_map(text::sentences) {
        *counts.entry(sentence).or_default() += 1;
    }
    counts.into_iter().filter(|(_, count)| *count >= SHARED_BY).map(|(sentence, _)| sentence.to_owned()).collect()
}
