//! What a conversation costs, in the three ways in which users pay: in their window, in time, and in money.

use serde::{Deserialize, Serialize};

// Prices are relative to an input token without a cache. These are Anthropic's ratios; other providers' are similar.
const CACHE_READ_PRICE: f64 = 0.1;
const CACHE_WRITE_PRICE: f64 = 1.25;
const OUTPUT_PRICE: f64 = 5.0;

/// The tokens of a conversation's requests, added up.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Cost {
    pub requests: u64,
    pub prompt_tokens: u64,
    /// These are the prompt tokens that came from a cache.
    pub cached_tokens: u64,
    pub completion_tokens: u64,
    /// This is the largest request with its reply, which the model's window must hold.
    pub peak_context: u64,
}

impl Cost {
    pub fn of_request(prompt_tokens: u64, cached_tokens: u64, completion_tokens: u64) -> Self {
        Self {
            requests: 1,
            prompt_tokens,
            cached_tokens: cached_tokens.min(prompt_tokens),
            completion_tokens,
            peak_context: prompt_tokens.saturating_add(completion_tokens),
        }
    }

    pub fn tokens(&self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }

    /// Returns the prompt tokens that no cache held. Reading them is what a local server spends its time on.
    pub fn read_anew(&self) -> u64 {
        self.prompt_tokens.saturating_sub(self.cached_tokens)
    }

    /// Returns the price with a prompt cache, as the number of plain input tokens that cost the same.
    pub fn price(&self) -> f64 {
        CACHE_READ_PRICE * self.cached_tokens as f64
            + CACHE_WRITE_PRICE * self.read_anew() as f64
            + OUTPUT_PRICE * self.completion_tokens as f64
    }
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        // An endpoint may report any number.
        self.prompt_tokens = self.prompt_tokens.saturating_add(other.prompt_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.completion_tokens = self.completion_tokens.saturating_add(other.completion_tokens);
        self.peak_context = self.peak_context.max(other.peak_context);
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        let mut total = Self::default();
        for cost in costs {
            total += cost;
        }
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_lowers_the_price_and_not_the_peak() {
        let cost: Cost = [Cost::of_request(1_000, 800, 20), Cost::of_request(1_400, 1_000, 10)].into_iter().sum();
        assert_eq!((cost.tokens(), cost.peak_context, cost.read_anew()), (2_430, 1_410, 600));
        assert_eq!(cost.price(), 180.0 + 750.0 + 150.0);
    }

    #[test]
    fn no_more_is_cached_than_was_sent() {
        assert_eq!(Cost::of_request(100, 500, 0).cached_tokens, 100);
    }
}
