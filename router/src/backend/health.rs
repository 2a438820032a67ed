//! A server's status, and when one that failed is tried again. Pure: the time is passed in.

use std::time::Duration;

use tokio::time::Instant;

const FIRST_RESTART: Duration = Duration::from_secs(1);
const LATER_RESTART: Duration = Duration::from_secs(5);
/// Two failures this close together make a server DOWN, and it stays so for as long.
const WINDOW: Duration = Duration::from_secs(60);

/// Each `cause` is one or more whole sentences about the server.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Status {
    /// Lazy, known from the cache, and not called yet.
    Idle,
    Starting {
        since: Instant,
    },
    Ok,
    /// Restarts before its next call, which waits until `retry_at`.
    Exited {
        cause: String,
        retry_at: Instant,
    },
    /// It did not start. With no `retry_at`, trying again cannot help.
    Unknown {
        cause: String,
        retry_at: Option<Instant>,
    },
    Down {
        cause: String,
        retry_at: Instant,
    },
}

impl Status {
    pub(crate) fn label(&self) -> &'static str {
        match self {
            Self::Idle => "IDLE",
            Self::Starting { .. } => "STARTING",
            Self::Ok => "OK",
            Self::Exited { .. } => "EXITED",
            Self::Unknown { .. } => "UNKNOWN",
            Self::Down { .. } => "DOWN",
        }
    }

    pub(crate) fn cause(&self) -> Option<&str> {
        match self {
            Self::Exited { cause, .. } | Self::Unknown { cause, .. } | Self::Down { cause, .. } => Some(cause),
            Self::Idle | Self::Starting { .. } | Self::Ok => None,
        }
    }

    /// Calls to it are refused.
    pub(crate) fn is_failed(&self) -> bool {
        matches!(self, Self::Unknown { .. } | Self::Down { .. })
    }

    /// When a failed server may be tried again.
    pub(crate) fn retry_at(&self) -> Option<Instant> {
        match self {
            Self::Unknown { retry_at, .. } => *retry_at,
            Self::Down { retry_at, .. } => Some(*retry_at),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct History {
    has_run: bool,
    last_failure: Option<Instant>,
    was_down: bool,
}

impl History {
    pub(super) fn exited(&mut self, cause: String, now: Instant) -> Status {
        let delay = if std::mem::replace(&mut self.has_run, true) { LATER_RESTART } else { FIRST_RESTART };
        self.was_down = self.fails_again(now);
        if self.was_down {
            Status::Down { cause, retry_at: now + WINDOW }
        } else {
            Status::Exited { cause, retry_at: now + delay }
        }
    }

    pub(super) fn failed_to_start(&mut self, cause: String, now: Instant) -> Status {
        self.was_down |= self.fails_again(now) && self.has_run;
        if self.was_down {
            Status::Down { cause, retry_at: now + WINDOW }
        } else {
            Status::Unknown { cause, retry_at: Some(now + WINDOW) }
        }
    }

    fn fails_again(&mut self, now: Instant) -> bool {
        self.last_failure.replace(now).is_some_and(|last| now - last < WINDOW)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each failure is its second and whether the server had started. Gives each status and its wait in seconds.
    fn replay(failures: &[(u64, bool)]) -> Vec<(&'static str, u64)> {
        let (start, mut history) = (Instant::now(), History::default());
        let replay_one = |(second, had_started): &(u64, bool)| {
            let now = start + Duration::from_secs(*second);
            let status = if *had_started {
                history.exited(String::new(), now)
            } else {
                history.failed_to_start(String::new(), now)
            };
            let retry_at =
                if let Status::Exited { retry_at, .. } = status { retry_at } else { status.retry_at().unwrap() };
            (status.label(), (retry_at - now).as_secs())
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
