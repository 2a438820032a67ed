//! What state a server is in, and when one that failed is tried again. The time is passed in.

use std::time::Duration;

use tokio::time::Instant;

use super::ServerError;

const FIRST_RESTART: Duration = Duration::from_secs(1);
const LATER_RESTART: Duration = Duration::from_secs(5);
/// Two failures this close together make a server DOWN, and it stays so for as long.
const FAILURE_WINDOW: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub enum ServerState {
    /// Its tools are known, and it starts for its next call. It is lazy, or was stopped after its `idleTimeout`.
    Idle,
    Starting {
        since: Instant,
    },
    Ok,
    /// It restarts before its next call, which waits until `retry_at`.
    Exited {
        error: ServerError,
        retry_at: Instant,
    },
    /// It did not start. With no `retry_at`, trying again cannot help.
    Unknown {
        error: ServerError,
        retry_at: Option<Instant>,
    },
    /// It has failed twice within a minute.
    Down {
        error: ServerError,
        retry_at: Instant,
    },
}

impl ServerState {
    pub fn label(&self) -> &'static str {
        match self {
            Self::Idle => "IDLE",
            Self::Starting { .. } => "STARTING",
            Self::Ok => "OK",
            Self::Exited { .. } => "EXITED",
            Self::Unknown { .. } => "UNKNOWN",
            Self::Down { .. } => "DOWN",
        }
    }

    pub fn error(&self) -> Option<&ServerError> {
        match self {
            Self::Exited { error, .. } | Self::Unknown { error, .. } | Self::Down { error, .. } => Some(error),
            Self::Idle | Self::Starting { .. } | Self::Ok => None,
        }
    }

    /// Returns whether calls to the server are refused.
    pub fn is_failed(&self) -> bool {
        matches!(self, Self::Unknown { .. } | Self::Down { .. })
    }

    /// Returns when a failed server may be tried again.
    pub fn retry_at(&self) -> Option<Instant> {
        match self {
            Self::Unknown { retry_at, .. } => *retry_at,
            Self::Down { retry_at, .. } => Some(*retry_at),
            _ => None,
        }
    }

    pub(super) fn is_starting(&self) -> bool {
        matches!(self, Self::Starting { .. })
    }
}

/// Remembers enough of a server's failures to give the state that the next one leads to.
#[derive(Default)]
pub(super) struct FailureHistory {
    has_run: bool,
    last_failure: Option<Instant>,
    was_down: bool,
}

impl FailureHistory {
    pub(super) fn exited(&mut self, error: ServerError, now: Instant) -> ServerState {
        let delay = if self.has_run { LATER_RESTART } else { FIRST_RESTART };
        self.has_run = true;
        self.was_down = self.fails_again(now);
        if self.was_down {
            ServerState::Down { error, retry_at: now + FAILURE_WINDOW }
        } else {
            ServerState::Exited { error, retry_at: now + delay }
        }
    }

    pub(super) fn failed_to_start(&mut self, error: ServerError, now: Instant) -> ServerState {
        self.was_down |= self.fails_again(now) && self.has_run;
        if self.was_down {
            ServerState::Down { error, retry_at: now + FAILURE_WINDOW }
        } else {
            ServerState::Unknown { error, retry_at: Some(now + FAILURE_WINDOW) }
        }
    }

    fn fails_again(&mut self, now: Instant) -> bool {
        self.last_failure.replace(now).is_some_and(|last| now - last < FAILURE_WINDOW)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes each failure as its second and whether the server had started. Returns each state and its wait in seconds.
    fn replay(failures: &[(u64, bool)]) -> Vec<(&'static str, u64)> {
        let start = Instant::now();
        let mut history = FailureHistory::default();
        let replay_one = |(second, had_started): &(u64, bool)| {
            let now = start + Duration::from_secs(*second);
            let error = ServerError::stopped();
            let state = if *had_started { history.exited(error, now) } else { history.failed_to_start(error, now) };
            let retry_at =
                if let ServerState::Exited { retry_at, .. } = state { retry_at } else { state.retry_at().unwrap() };
            (state.label(), (retry_at - now).as_secs())
        };
        failures.iter().map(replay_one).collect()
    }

    #[test]
    fn restarts_wait_one_second_then_five_and_two_close_failures_are_down() {
        let expected = [("EXITED", 1), ("EXITED", 5), ("DOWN", 60), ("DOWN", 60), ("EXITED", 5)];
        assert_eq!(replay(&[(0, true), (100, true), (159, true), (220, false), (400, true)]), expected);
    }

    #[test]
    fn a_server_that_never_ran_stays_unknown_and_a_failed_restart_is_down() {
        let expected = [("UNKNOWN", 60), ("UNKNOWN", 60), ("EXITED", 1), ("DOWN", 60)];
        assert_eq!(replay(&[(0, false), (61, false), (200, true), (201, false)]), expected);
    }
}
