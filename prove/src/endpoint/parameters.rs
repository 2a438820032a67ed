//! The optional parameters of a chat request. Hosted reasoning models refuse some of them, and say which.

use serde_json::{Map, Value, json};

/// These are the parameters as the endpoint has taken them so far.
pub(super) struct Parameters {
    max_tokens_name: &'static str,
    max_tokens: u64,
    temperature: Option<f64>,
    takes_seed: bool,
}

impl Parameters {
    pub(super) fn new(max_tokens: u64, temperature: f64) -> Self {
        Self { max_tokens_name: "max_tokens", max_tokens, temperature: Some(temperature), takes_seed: true }
    }

    pub(super) fn to_json(&self, seed: u64) -> Map<String, Value> {
        let temperature = self.temperature.map(|temperature| ("temperature", json!(temperature)));
        let seed = self.takes_seed.then(|| ("seed", json!(seed % (1 << 31))));
        let all = temperature.into_iter().chain(seed).chain([(self.max_tokens_name, json!(self.max_tokens))]);
        all.map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// Renames or drops the parameter that an error reply refuses. Returns a note for the user if there was one.
    pub(super) fn adapt_to(&mut self, error: &str) -> Option<&'static str> {
        let names = |parameter: &str| error.split(|c: char| !c.is_alphanumeric() && c != '_').any(|w| w == parameter);
        if self.max_tokens_name == "max_tokens" && names("max_completion_tokens") {
            self.max_tokens_name = "max_completion_tokens";
            Some("The endpoint wants max_completion_tokens, so --max-tokens is sent under that name.")
        } else if self.temperature.is_some() && names("temperature") {
            self.temperature = None;
            Some("The endpoint refuses this temperature, so the model runs at its own default.")
        } else if self.takes_seed && names("seed") {
            self.takes_seed = false;
            Some("The endpoint takes no seed, so the model's sampling cannot be repeated.")
        } else {
            None
        }
    }
}
