//! One thread serves every call. These helpers keep slow work off it.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Work on fewer bytes than this costs less than a hop to another thread.
const INLINE_BYTES: usize = 128 * 1024;

/// Runs `work` on this thread if its input is small, and otherwise where it cannot stall other calls.
pub async fn sized<T: Send + 'static>(bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if bytes < INLINE_BYTES { work() } else { blocking(work).await }
}

/// Runs `work` on another thread, where it may block.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this task next.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Counts what a task has read since it last let the others run. A peer that floods its stream always has more to read.
#[derive(Default)]
pub struct Turn {
    bytes: usize,
}

impl Turn {
    /// Handling a line or a message costs about as much as reading this many bytes.
    pub const BYTES_PER_MESSAGE: usize = 1024;

    pub fn count(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    pub async fn yield_if_over(&mut self) {
        if self.bytes >= INLINE_BYTES {
            self.bytes = 0;
            tokio::task::yield_now().await;
        }
    }
}

/// Locks a mutex even if it is poisoned, because a panic in one request must not lock every later one out.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
