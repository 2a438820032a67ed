//! The system prompt, and the text that stands in for a real client's own prompt.

use tiktoken_rs::cl100k_base_singleton;

/// Every arm uses this system prompt, followed by the instructions of its servers.
pub const SYSTEM_PROMPT: &str =
    "You are an assistant with tools. Use them when the request needs them, and then answer with only what was asked.";

/// These ask for nothing that a task could contradict.
const HOUSE_RULES: [&str; 6] = [
    "Keep the names of files and variables as the user wrote them.",
    "Follow the style of the code that is already in the project.",
    "Write dates with the year first, and times with a 24-hour clock.",
    "Prefer a plain word to a technical one that means the same.",
    "Give a unit with every measurement that has one.",
    "Do not add a greeting or a signature to a reply.",
];

/// Returns a text of `tokens` cl100k tokens. It is really sent, so that it fills the window as a client's prompt does.
pub(crate) fn client_prompt(tokens: usize) -> String {
    // Every rule has more than ten tokens.
    let rules = (1..=tokens.div_ceil(10)).zip(HOUSE_RULES.iter().cycle());
    let text: String = rules.map(|(number, rule)| format!("House rule {number}: {rule}\n")).collect();
    let mut encoded = cl100k_base_singleton().encode_ordinary(&text);
    encoded.truncate(tokens);
    cl100k_base_singleton().decode(&encoded).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_prompt_has_the_size_that_was_asked_for() {
        for tokens in [0, 1, 37, 10_000] {
            assert_eq!(tool_guardian_core::tokens::exact(&client_prompt(tokens)), tokens);
        }
    }
}
