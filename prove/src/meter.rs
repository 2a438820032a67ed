//! Counts the tokens of a conversation's requests: the endpoint's own figures where it gives them, and otherwise ours.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tool_guardian_core::tokens;

use crate::completion::{Completion, Usage};
use crate::cost::Cost;
use crate::truncation::PromptSize;

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub(crate) struct MeasuredCost {
    #[serde(flatten)]
    pub(crate) cost: Cost,
    /// Whether any count of prompt or completion tokens is our own estimate, and not the endpoint's.
    pub(crate) is_estimated: bool,
    /// The same for the count of cached tokens.
    pub(crate) is_cache_estimated: bool,
}

/// Remembers the last request, which is what a local server keeps in its cache. It outlives a conversation, because
/// the next one may start with the same tools and system prompt.
#[derive(Default)]
pub(crate) struct Meter {
    /// These are the request's tools and then its messages, each with its estimated tokens.
    last_request: Vec<(Value, u64)>,
    /// This many parts at its start were in the request before it too.
    repeated_parts: usize,
}

impl Meter {
    /// Notes the request that is about to be sent, and returns its estimated tokens.
    pub(crate) fn begin_request(&mut self, tools: &Value, messages: &[Value]) -> u64 {
        let parts = || std::iter::once(tools).chain(messages);
        let repeated = parts().zip(&self.last_request).take_while(|(part, (last, _))| *part == last).count();
        self.last_request.truncate(repeated);
        self.repeated_parts = repeated;
        self.last_request.extend(parts().skip(repeated).map(|part| (part.clone(), estimate_tokens(part))));
        self.estimated_tokens()
    }

    pub(crate) fn add_reply(&self, total: &mut MeasuredCost, completion: &Completion) {
        let Usage { prompt_tokens, cached_tokens, completion_tokens } = completion.usage;
        total.is_estimated |= prompt_tokens.is_none() || completion_tokens.is_none();
        total.is_cache_estimated |= cached_tokens.is_none();
        let prompt_tokens = prompt_tokens.unwrap_or_else(|| self.estimated_tokens());
        total.cost += Cost::of_request(
            prompt_tokens,
            cached_tokens.unwrap_or_else(|| self.repeated_share_of(prompt_tokens)),
            completion_tokens.unwrap_or_else(|| estimate_tokens(&completion.message)),
        );
    }

    /// The request that failed counts at its full size, so that an arm does not look cheap for having failed. The
    /// server has not kept it, so it adds nothing to the cache.
    pub(crate) fn add_failed_request(&mut self, total: &mut MeasuredCost, size: PromptSize) {
        let prompt_tokens = size.estimated.max(size.reported.unwrap_or_default());
        total.cost += Cost::of_request(prompt_tokens, self.repeated_share_of(prompt_tokens), 0);
        total.is_estimated = true;
        self.last_request.truncate(self.repeated_parts);
    }

    fn estimated_tokens(&self) -> u64 {
        self.last_request.iter().map(|(_, tokens)| tokens).sum()
    }

    /// The model's tokenizer is not ours, so the share is carried over and not the count.
    fn repeated_share_of(&self, prompt_tokens: u64) -> u64 {
        let repeated_tokens = self.last_request.iter().take(self.repeated_parts).map(|(_, tokens)| tokens).sum();
        prompt_tokens.saturating_mul(repeated_tokens) / self.estimated_tokens().max(1)
    }
}

/// Counts the cl100k tokens of a message or of the list of tools.
fn estimate_tokens(part: &Value) -> u64 {
    let count = match part["content"].as_str() {
        Some(content) => tokens::exact(content) + tokens::exact(&part["tool_calls"].to_string()),
        None => tokens::exact(&part.to_string()),
    };
    count as u64
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_request_that_failed_is_not_in_the_cache_for_the_next() {
        let (mut meter, mut total) = (Meter::default(), MeasuredCost::default());
        for _ in 0..2 {
            let estimated = meter.begin_request(&json!([{"name": "read"}]), &[json!({"content": "Read it."})]);
            meter.add_failed_request(&mut total, PromptSize { estimated, reported: Some(1000) });
        }
        assert_eq!((total.cost.prompt_tokens, total.cost.cached_tokens), (2000, 0));
    }
}
