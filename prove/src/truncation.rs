//! Notices an endpoint that cuts a long prompt and says nothing, as Ollama does.

/// No context is shorter, so a smaller count is not a cut one.
const SHORTEST_CONTEXT: u64 = 1_000;

#[derive(Clone, Copy)]
pub(crate) struct Size {
    /// By our count, with another tokenizer than the model's.
    pub(crate) estimated: u64,
    pub(crate) reported: Option<u64>,
}

/// `before` is the previous request of the same conversation.
pub(crate) fn was_cut(now: Size, before: Option<Size>, context_length: Option<u64>) -> bool {
    // Endpoints drop parts of a schema, so only a wide gap counts.
    let is_far_above = |count: u64| now.estimated * 5 > count * 8;
    let is_past_limit =
        context_length.is_some_and(|limit| is_far_above(limit) || now.reported.is_some_and(|count| count + 1 >= limit));
    let Some(reported) = now.reported else { return is_past_limit };
    // Old messages may be dropped instead, which shows as a prompt that did not grow with the history.
    let lost_history = before.and_then(|before| Some((now.estimated.checked_sub(before.estimated)?, before.reported?)));
    let lost_history = lost_history
        .is_some_and(|(added, earlier)| reported < earlier || added > 500 && reported < earlier + added / 3);
    let has_room = context_length.is_some_and(|limit| 2 * now.estimated < limit);
    is_past_limit || !has_room && reported >= SHORTEST_CONTEXT && (is_far_above(reported) || lost_history)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(estimated: u64, reported: u64) -> Size {
        Size { estimated, reported: Some(reported) }
    }

    #[test]
    fn a_cut_shows_by_the_limit_by_the_gap_or_by_a_history_that_does_not_grow() {
        assert!(was_cut(size(4_000, 4_096), None, Some(4_096)));
        assert!(was_cut(size(14_000, 4_096), None, None));
        assert!(was_cut(size(4_400, 3_100), Some(size(3_300, 3_200)), Some(4_096)));
        assert!(was_cut(Size { estimated: 14_000, reported: None }, None, Some(4_096)));
    }

    #[test]
    fn another_tokenizer_or_a_thinner_schema_is_no_cut() {
        assert!(!was_cut(size(14_000, 10_500), None, None));
        assert!(!was_cut(size(14_000, 7_000), None, Some(131_072)));
        assert!(!was_cut(size(900, 1_150), Some(size(700, 900)), Some(4_096)));
    }
}
