//! A conversation's context as it grows, and what its requests cost under a prompt cache.

use tool_guardian_prove::cost::Cost;

/// This is an allowance for the model's answer, which is one sentence.
pub(crate) const ANSWER_TOKENS: usize = 30;

#[derive(Clone)]
pub(crate) struct Context {
    tokens: usize,
    cached: usize,
    pub(crate) cost: Cost,
}

impl Context {
    /// The cache is warm: an earlier conversation has sent the same system prompt and definitions.
    pub(crate) fn with_prefix(tokens: usize) -> Self {
        Self { tokens, cached: tokens, cost: Cost::default() }
    }

    /// Adds a message of the user's, or a result.
    pub(crate) fn add(&mut self, tokens: usize) {
        self.tokens += tokens;
    }

    /// Sends the context to the model, and adds a reply of that many tokens.
    pub(crate) fn request(&mut self, reply_tokens: usize) {
        self.cost += Cost::of_request(self.tokens as u64, self.cached as u64, reply_tokens as u64);
        self.cached = self.tokens;
        self.tokens += reply_tokens;
    }
}

/// Returns what the same requests cost after a client's own prompt, which is cached too.
pub(crate) fn with_client_prompt(cost: Cost, tokens: u64) -> Cost {
    Cost {
        prompt_tokens: cost.prompt_tokens + cost.requests * tokens,
        cached_tokens: cost.cached_tokens + cost.requests * tokens,
        peak_context: cost.peak_context + tokens,
        ..cost
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_request_reads_anew_what_was_added_since_the_last() {
        let cost_after = |prefix: usize| {
            let mut context = Context::with_prefix(prefix);
            context.add(10);
            context.request(5);
            context.add(200);
            context.request(30);
            context.cost
        };
        let cost = cost_after(100);
        assert_eq!((cost.prompt_tokens, cost.read_anew(), cost.peak_context), (110 + 315, 10 + 205, 345));
        assert_eq!(with_client_prompt(cost, 1_000), cost_after(1_100));
    }
}
