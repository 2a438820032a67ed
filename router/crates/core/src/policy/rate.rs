//! Limits calls over a sliding window, so `60/min` never lets a 61st call into any minute. The time is passed in.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use crate::breach::{Breach, Rule};
use crate::catalogue::Selector;
use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub struct Rate {
    pub calls: usize,
    pub window: Duration,
}

#[derive(Default)]
pub struct Limits {
    /// Each server's calls are counted separately against this rate.
    pub default: Option<Rate>,
    /// The first of these that matches replaces the default. Calls to all the tools that it matches count together.
    pub particular: Vec<(Selector, Rate)>,
}

/// Remembers when each call that still counts toward a limit was sent.
#[derive(Default)]
pub struct RecentCalls(HashMap<Counter, VecDeque<Instant>>);

#[derive(Clone, Eq, Hash, PartialEq)]
enum Counter {
    Server(String),
    Particular(String),
}

impl Rate {
    /// Reads a rate such as `60/min`, `10/s`, `100/hour` or `5/10s`.
    pub fn parse(text: &str) -> Option<Self> {
        let (calls, window) = text.split_once('/')?;
        let window = window.trim().to_ascii_lowercase();
        let (count, unit) = window.split_at(window.find(|c: char| !c.is_ascii_digit())?);
        let unit_seconds: u64 = match unit.trim() {
            "s" | "sec" | "second" | "seconds" => 1,
            "m" | "min" | "minute" | "minutes" => 60,
            "h" | "hr" | "hour" | "hours" => 3_600,
            "d" | "day" | "days" => 86_400,
            _ => return None,
        };
        let count: u32 = if count.is_empty() { 1 } else { count.parse().ok()? };
        Some(Self { calls: calls.trim().parse().ok()?, window: Duration::from_secs(unit_seconds * u64::from(count)) })
    }
}

impl Limits {
    pub fn is_empty(&self) -> bool {
        self.default.is_none() && self.particular.is_empty()
    }

    fn applying_to(&self, server: &str, tool: &str) -> Option<(Counter, &Rate)> {
        match self.particular.iter().find(|(selector, _)| selector.matches_loosely(server, tool)) {
            Some((selector, rate)) => Some((Counter::Particular(selector.typed().to_owned()), rate)),
            None => self.default.as_ref().map(|rate| (Counter::Server(server.to_owned()), rate)),
        }
    }
}

impl RecentCalls {
    /// Counts the call, unless a limit refuses it.
    pub fn admit(&mut self, limits: &Limits, server: &str, tool: &str, now: Instant) -> Result<(), Breach> {
        let Some((counter, rate)) = limits.applying_to(server, tool) else { return Ok(()) };
        let recent = self.0.entry(counter).or_default();
        while recent.front().is_some_and(|sent| now.duration_since(*sent) >= rate.window) {
            recent.pop_front();
        }
        if recent.len() < rate.calls {
            recent.push_back(now);
            return Ok(());
        }
        let age_of_oldest = recent.front().map_or(Duration::ZERO, |oldest| now.duration_since(*oldest));
        let wait = (rate.window - age_of_oldest).as_secs_f64().ceil();
        let calls = text::counted(rate.calls, "call");
        let reason = format!("the limit is {calls} in {} s; retry in {wait} s", rate.window.as_secs_f64());
        Err(Breach::blocking(Rule::RateLimit, reason))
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
        };
        let start = Instant::now();
        let mut recent = RecentCalls::default();
        let mut admit = |server, tool, second| {
            recent.admit(&limits, server, tool, start + Duration::from_secs(second)).map_err(|breach| breach.reason)
        };
        assert_eq!([admit("a", "x", 0), admit("a", "y", 30), admit("b", "x", 31)], [Ok(()), Ok(()), Ok(())]);
        assert_eq!(admit("a", "x", 45), Err("the limit is 2 calls in 60 s; retry in 15 s".to_owned()));
        assert_eq!([46, 46, 46, 46].map(|second| admit("a", "busy", second).is_ok()), [true, true, true, false]);
        assert_eq!([60, 61, 90].map(|second| admit("a", "x", second).is_ok()), [true, false, true]);
    }
}
