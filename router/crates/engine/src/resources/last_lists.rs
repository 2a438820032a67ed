//! Each server's last list of resources or prompts. It stands in while the server is too busy to answer.

use std::collections::HashMap;
use std::sync::Mutex;

use tool_guardian_core::json::JsonBuf;

use crate::tasks::lock;
use crate::wire::lists::Kind;

/// A larger list is not kept, so that no server can grow the router.
const MOST_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub(super) struct LastLists(Mutex<HashMap<(Kind, String), Vec<JsonBuf>>>);

impl LastLists {
    pub(super) fn keep(&self, kind: Kind, server: &str, pages: &[JsonBuf]) {
        let key = (kind, server.to_owned());
        if pages.iter().map(JsonBuf::byte_len).sum::<usize>() <= MOST_BYTES {
            lock(&self.0).insert(key, pages.to_vec());
        } else {
            lock(&self.0).remove(&key);
        }
    }

    pub(super) fn of(&self, kind: Kind, server: &str) -> Option<Vec<JsonBuf>> {
        lock(&self.0).get(&(kind, server.to_owned())).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_is_too_large_to_keep_does_not_leave_an_older_one_behind() {
        let (lists, small) = (LastLists::default(), vec![JsonBuf::empty_object()]);
        lists.keep(Kind::Prompt, "a", &small);
        assert_eq!([Kind::Prompt, Kind::Resource].map(|kind| lists.of(kind, "a")), [Some(small), None]);
        lists.keep(Kind::Prompt, "a", &[tool_guardian_core::json::quote(&"x".repeat(MOST_BYTES))]);
        assert_eq!(lists.of(Kind::Prompt, "a"), None);
    }
}
