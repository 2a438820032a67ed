//! The sessions of clients that speak a revision before 2026-07-28. Few clients end theirs, so idle ones make room.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tool_guardian_core::limits;
use tool_guardian_engine::random;
use tool_guardian_engine::tasks::lock;

use crate::front::session::Session;

#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<String, Entry>>);

struct Entry {
    session: Arc<Session>,
    last_used: Instant,
}

impl Sessions {
    /// Returns the new session's id, or `None` if the limit is reached and every session is in use.
    pub(super) fn add(&self, session: Arc<Session>) -> Option<String> {
        let mut all = lock(&self.0);
        if all.len() >= limits::HTTP_SESSIONS {
            // An open stream holds a reference to its session.
            let idle =
                all.iter().filter(|(_, entry)| Arc::strong_count(&entry.session) == 1 && !entry.session.is_busy());
            let oldest = idle.min_by_key(|(_, entry)| entry.last_used)?.0.clone();
            all.remove(&oldest)?.session.end();
        }
        let id = random::id();
        all.insert(id.clone(), Entry { session, last_used: Instant::now() });
        Some(id)
    }

    pub(super) fn get(&self, id: &str) -> Option<Arc<Session>> {
        let mut all = lock(&self.0);
        let entry = all.get_mut(id)?;
        entry.last_used = Instant::now();
        Some(entry.session.clone())
    }

    pub(super) fn end(&self, id: &str) {
        if let Some(entry) = lock(&self.0).remove(id) {
            entry.session.end();
        }
    }

    pub(super) fn len(&self) -> usize {
        lock(&self.0).len()
    }
}
