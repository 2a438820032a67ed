//! Rate limits over a sliding window: `60/min` never lets a 61st call into any minute. The time is passed in.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::Breach;
use crate::catalogue::Selector;
use crate::tasks::lock;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rate {
    pub(crate) calls: usize,
    pub(crate) window: Duration,
}

#[derive(Default)]
pub(crate) struct Limits {
    /// Each server has this many to itself.
    pub(crate) default: Option<Rate>,
    /// The first that matches applies, in place of the default. All that it matches count together.
    pub(crate) particular: Vec<(Selector, Rate)>,
    recent: Mutex<HashMap<Counter, VecDeque<Instant>>>,
}

#[derive(Clone, Eq, Hash, PartialEq)]
enum Counter {
    Server(String),
    Particular(String),
}

impl Rate {
    /// `60/min`, `10/s`, `100/hour`, `5/10s`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (calls, window) = text.split_once('/')?;
        let window = window.trim().to_ascii_lowercase();
        let (count, unit) = window.split_at(window.find(|c: char| !c.is_ascii_digit())?);
        let seconds: u64 = match unit.trim() {
            "s" | "sec" | "second" | "seconds" => 1,
            "m" | "min" | "minute" | "minutes" => 60,
            "h" | "hr" | "hour" | "hours" => 3_600,
            "d" | "day" | "days" => 86_400,
            _ => return None,
        };
        let count: u32 = if count.is_empty() { 1 } else { count.parse().ok()? };
        Some(Self { calls: calls.trim().parse().ok()?, window: Duration::from_secs(seconds * u64::from(count)) })
    }
}

impl Limits {
    /// A changed config does not start the count again.
    pub(crate) fn go_on_from(&self, earlier: &Self) {
        let recent = lock(&earlier.recent).clone();
        *lock(&self.recent) = recent;
    }

    /// Counts the call, unless it is refused.
    pub(crate) fn admit(&self, server: &str, tool: &str, now: Instant) -> Result<(), Breach> {
        let (counter, rate) =
            match self.particular.iter().position(|(selector, _)| selector.matches_loosely(server, tool)) {
                Some(at) => (Counter::Particular(self.particular[at].0.typed().to_owned()), &self.particular[at].1),
                None => match &self.default {
                    Some(rate) => (Counter::Server(server.to_owned()), rate),
                    None => return Ok(()),
                },
            };
        let mut recent = lock(&self.recent);
        let recent = recent.entry(counter).or_default();
        while recent.pop_front_if(|sent| now.duration_since(*sent) >= rate.window).is_some() {}
        if recent.len() < rate.calls {
            recent.push_back(now);
            return Ok(());
        }
        let wait = rate.window - recent.front().map_or(Duration::ZERO, |oldest| now.duration_since(*oldest));
        let (calls, window) = (crate::text::counted(rate.calls, "call"), rate.window.as_secs_f64());
        Err(Breach::blocking(
            "rate_limit",
            format!("the limit is {calls} in {window} s; retry in {} s", wait.as_secs_f64().ceil()),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_slides_and_refusals_do_not_count() {
        let limits = Limits {
            default: Rate::parse("2/min"),
            particular: vec![(Selector::new("a_busy"), Rate::parse("3 / 10s").unwrap())],
            ..Limits::default()
        };
        let start = Instant::now();
        let admit = |server, tool, second| {
            limits.admit(server, tool, start + Duration::from_secs(second)).map_err(|breach| breach.reason)
        };
        assert_eq!([admit("a", "x", 0), admit("a", "y", 30), admit("b", "x", 31)], [Ok(()), Ok(()), Ok(())]);
        assert_eq!(admit("a", "x", 45), Err("the limit is 2 calls in 60 s; retry in 15 s".to_owned()));
        assert_eq!([46, 46, 46, 46].map(|second| admit("a", "busy", second).is_ok()), [true, true, true, false]);
        assert_eq!([60, 61, 90].map(|second| admit("a", "x", second).is_ok()), [true, false, true]);
    }
}
