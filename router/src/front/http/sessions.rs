//! The sessions of clients that speak a revision before 2026-07-28. Few clients end theirs, so idle ones make room.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::front::session::Session;
use crate::tasks::lock;
use crate::{limits, text};

#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<String, (Arc<Session>, Instant)>>);

impl Sessions {
    /// Gives its id. `None` if every place is taken by one that is in use.
    pub(super) fn add(&self, session: Arc<Session>) -> Option<String> {
        let mut all = lock(&self.0);
        if all.len() >= limits::HTTP_SESSIONS {
            // An open stream holds the session too.
            let idle = all.iter().filter(|(_, (session, _))| Arc::strong_count(session) == 1 && !session.is_busy());
            let oldest = idle.min_by_key(|(_, (_, last_used))| *last_used)?.0.clone();
            all.remove(&oldest)?.0.end();
        }
        let id = text::random_id();
        all.insert(id.clone(), (session, Instant::now()));
        Some(id)
    }

    pub(super) fn get(&self, id: &str) -> Option<Arc<Session>> {
        lock(&self.0).get_mut(id).map(|(session, last_used)| {
            *last_used = Instant::now();
            session.clone()
        })
    }

    pub(super) fn end(&self, id: &str) {
        lock(&self.0).remove(id).iter().for_each(|(session, _)| session.end());
    }

    pub(super) fn len(&self) -> usize {
        lock(&self.0).len()
    }
}
