//! Notices an endpoint that cuts a long prompt and says nothing, as Ollama does.

/// No model has a shorter context than this, so a prompt with fewer tokens has not been cut.
const SHORTEST_CONTEXT: u64 = 1_000;

/// The number of tokens in one request.
#[derive(Clone, Copy)]
pub(crate) struct PromptSize {
    /// This is our own count, made with another tokenizer than the model's.
    pub(crate) estimated: u64,
    /// This is the endpoint's count of what the model saw.
    pub(crate) reported: Option<u64>,
}

/// Returns true if the model saw only part of the prompt. `previous` is the request before it in the conversation.
pub(crate) fn was_cut(now: PromptSize, previous: Option<PromptSize>, context_length: Option<u64>) -> bool {
    if let Some(limit) = context_length {
        let fills_context = now.reported.is_some_and(|reported| reported + 1 >= limit);
        if fills_context || is_far_above(now.estimated, limit) {
            return true;
        }
        if 2 * now.estimated < limit {
            return false;
        }
    }
    let Some(reported) = now.reported else { return false };
    if reported < SHORTEST_CONTEXT {
        return false;
    }
    is_far_above(now.estimated, reported) || previous.is_some_and(|previous| has_lost_history(now, previous))
}

/// Tokenizers differ, and endpoints drop parts of a schema, so only an estimate of over 1.6 times the count means a
/// cut.
fn is_far_above(estimated: u64, count: u64) -> bool {
    estimated * 5 > count * 8
}

/// An endpoint may drop old messages to make room. The prompt then shrinks, or grows much less than the history did.
fn has_lost_history(now: PromptSize, previous: PromptSize) -> bool {
    let Some(reported) = now.reported else { return false };
    let Some(reported_before) = previous.reported else { return false };
    let Some(added) = now.estimated.checked_sub(previous.estimated) else { return false };
    reported < reported_before || (added > 500 && reported < reported_before + added / 3)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(estimated: u64, reported: u64) -> PromptSize {
        PromptSize { estimated, reported: Some(reported) }
    }

    #[test]
    fn a_cut_shows_by_the_limit_by_the_gap_or_by_a_history_that_does_not_grow() {
        assert!(was_cut(size(4_000, 4_096), None, Some(4_096)));
        assert!(was_cut(size(14_000, 4_096), None, None));
        assert!(was_cut(size(4_400, 3_100), Some(size(3_300, 3_200)), Some(4_096)));
        assert!(was_cut(PromptSize { estimated: 14_000, reported: None }, None, Some(4_096)));
    }

    #[test]
    fn another_tokenizer_or_a_thinner_schema_is_no_cut() {
        assert!(!was_cut(size(14_000, 10_500), None, None));
        assert!(!was_cut(size(14_000, 7_000), None, Some(131_072)));
        assert!(!was_cut(size(900, 1_150), Some(size(700, 900)), Some(4_096)));
    }
}
