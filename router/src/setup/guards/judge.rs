//! Says what a client's guards mean for one server. Nothing here does I/O.

use serde_json::Value;
use tool_guardian_core::catalogue::Selector;
use tool_guardian_core::text;

use super::{Effect, Guard, Guards, Reach, Subject, names, wildcard};
use crate::setup::obstacle::Obstacle;
use crate::setup::registration::words;

#[derive(Clone, Copy)]
pub(in crate::setup) struct Server<'a> {
    pub(in crate::setup) name: &'a str,
    /// This is its entry in the client's form.
    pub(in crate::setup) entry: &'a Value,
    /// This is `None` if the server has not been started.
    pub(in crate::setup) tools: Option<&'a [String]>,
    /// Whether only the router's config has it. Then only the guards count that pick it out among others.
    pub(in crate::setup) is_new_to_client: bool,
}

#[derive(Default)]
pub(in crate::setup) struct Verdict {
    pub(in crate::setup) is_off: bool,
    pub(in crate::setup) obstacles: Vec<Obstacle>,
    /// These patterns, in the router's form, deny what the client's rules do.
    pub(in crate::setup) excluded: Vec<String>,
    /// Where one rule makes an exception to another, only a list of the tools that remain can say the same.
    pub(in crate::setup) included: Option<Vec<String>>,
    /// These patterns, in the router's form, ask where the client's rules do.
    pub(in crate::setup) asked: Vec<String>,
    /// Whether a rule allows one of its tools, always or in some projects.
    pub(in crate::setup) has_allowances: bool,
    /// These rules and hooks restrict nothing, and will no longer match.
    pub(in crate::setup) lapsing: Vec<String>,
}

/// A guard, with the patterns for the tools of one server that it is about.
struct Match<'a> {
    guard: &'a Guard,
    patterns: Vec<&'a str>,
}

impl Guards {
    /// `router` is the entry that takes the server's place, with the tools that the router has.
    pub(in crate::setup) fn judge(&self, server: Server, router: Server) -> Verdict {
        let mut verdict = Verdict::default();
        let matches = self.matches(server);
        for Match { guard, patterns } in &matches {
            let is_everything = patterns.iter().any(|pattern| wildcard::is_everything(pattern));
            let label = &guard.label;
            verdict.has_allowances |= matches!(guard.effect, Effect::Allow | Effect::Exception);
            let what = match guard.effect {
                Effect::Off => {
                    verdict.is_off = true;
                    continue;
                }
                Effect::Login => {
                    verdict.obstacles.push(Obstacle::Login);
                    continue;
                }
                Effect::HookAfter if names::is_for_every_tool(label) => {
                    verdict.lapsing.push(format!("a hook in {}", guard.file.display()));
                    continue;
                }
                Effect::Allow if !self.covers(guard, router) => {
                    verdict.lapsing.push(label.clone());
                    continue;
                }
                // A rule for all tools goes on applying, to the router's.
                Effect::Restriction if is_everything && self.covers(guard, router) => continue,
                _ if !self.concerns(guard, server) => continue,
                Effect::Restriction => {
                    format!("{label} applies to it in only some projects, agents or modes, and would stop applying")
                }
                Effect::Condition => format!("the rule {label} looks at its calls"),
                Effect::HookBefore | Effect::HookAfter => "a hook watches its tools".to_owned(),
                Effect::AllowList => "the client permits only listed servers".to_owned(),
                Effect::Unapproved => "you have approved other servers of this project, and not this one".to_owned(),
                Effect::Unreadable => "a file that cannot be parsed mentions it".to_owned(),
                Effect::OtherEntry => "another entry has its name".to_owned(),
                Effect::Variable => format!("{label} is set for the server and not for its entry"),
                Effect::Deny | Effect::Ask | Effect::Allow | Effect::Exception => continue,
            };
            verdict.obstacles.push(guard.obstacle(what));
        }
        self.judge_rules(&matches, server, router, &mut verdict);
        verdict
    }

    /// Returns why the client would not let the model use the router, if it would not.
    pub(in crate::setup) fn against_router(&self, router: Server, file: &std::path::Path) -> Option<Obstacle> {
        let matches = self.matches(router);
        // `install` adds the router to a list in the file that it edits.
        let is_edited = |guard: &Guard| matches!(guard.subject, Subject::Unlisted(_)) && guard.file == file;
        let is_unlisted = |guard: &Guard| matches!(guard.subject, Subject::Unlisted(_)) && !is_edited(guard);
        let mut guards = matches.iter().map(|found| found.guard);
        let off = guards.find(|guard| {
            guard.effect == Effect::Off && !is_edited(guard) || is_unlisted(guard) && guard.effect != Effect::Unapproved
        });
        let mut rules = router.tools.unwrap_or_default().iter().filter_map(|tool| self.last_rule(router.name, tool));
        let guard = off.or_else(|| rules.find(|rule| rule.effect == Effect::Deny))?;
        Some(guard.obstacle(format!("{} would shut out the router too", guard.label)))
    }

    /// Turns the rules that deny, ask and allow into filters, where filters can say the same.
    fn judge_rules(&self, matches: &[Match], server: Server, router: Server, verdict: &mut Verdict) {
        let all: Vec<_> = matches.iter().filter(|found| found.guard.effect.is_rule()).collect();
        // A rule for all of its tools overrides every rule below it.
        let is_final = |found: &&Match| {
            found.guard.effect != Effect::Exception && found.patterns.iter().any(|own| wildcard::is_everything(own))
        };
        let rules = &all[all.iter().rposition(is_final).unwrap_or(0)..];

        let asks_for_router = self
            .last_rule(router.name, "call_tool")
            .is_some_and(|rule| rule.effect == Effect::Ask && self.covers(rule, router));
        for (position, rule) in rules.iter().enumerate() {
            let label = &rule.guard.label;
            let overlaps = |later: &&&Match| {
                let overlaps_rule = |own: &&str| rule.patterns.iter().any(|other| wildcard::may_overlap(own, other));
                ![Effect::Deny, rule.guard.effect].contains(&later.guard.effect)
                    && later.patterns.iter().any(overlaps_rule)
            };
            let exceptions: Vec<_> = rules[position + 1..].iter().filter(overlaps).collect();
            if rule.guard.effect == Effect::Ask && !asks_for_router && self.asks(rule.guard, server) {
                // The router's list has no exceptions, and the user could edit it where an administrator's rule holds.
                if self.client.has_elicitation() && exceptions.is_empty() && rule.guard.reach != Reach::Managed {
                    verdict.asked.extend(self.filters(rule, server));
                } else {
                    verdict
                        .obstacles
                        .push(rule.guard.obstacle(format!("the client asks before its calls, by {label}")));
                }
            }
            if rule.guard.effect != Effect::Deny {
                continue;
            }
            match (exceptions.iter().find(|later| later.guard.effect == Effect::Exception), server.tools) {
                _ if exceptions.is_empty() => verdict.excluded.extend(self.filters(rule, server)),
                (None, Some(tools)) => {
                    let is_denied =
                        |tool: &str| self.last_rule(server.name, tool).is_some_and(|last| last.effect == Effect::Deny);
                    let allowed = tools.iter().filter(|tool| !is_denied(tool));
                    verdict.included = Some(allowed.map(|tool| Selector::escape(tool)).collect());
                }
                (sometimes, _) => {
                    let exception = sometimes.unwrap_or(&exceptions[0]).guard;
                    verdict
                        .obstacles
                        .push(exception.obstacle(format!("{} makes an exception to {label}", exception.label)));
                    verdict.excluded.extend(self.filters(rule, server));
                }
            }
        }
    }

    /// Returns the router's patterns for a rule. A tool whose name the client shortens is listed by itself.
    fn filters(&self, rule: &Match, server: Server) -> Vec<String> {
        let mut filters: Vec<_> = rule.patterns.iter().map(|pattern| wildcard::for_router(pattern)).collect();
        for tool in server.tools.unwrap_or_default() {
            let is_covered = rule.patterns.iter().any(|pattern| wildcard::matches(pattern, tool));
            if !is_covered && self.is_about(rule.guard, server.name, tool) {
                filters.push(Selector::escape(tool));
            }
        }
        filters
    }

    fn matches(&self, server: Server) -> Vec<Match<'_>> {
        let any_other = Server { name: "\0", entry: &Value::Null, tools: Some(&[]), is_new_to_client: false };
        let counts = |guard: &&Guard| match guard.effect {
            _ if !server.is_new_to_client => true,
            Effect::OtherEntry | Effect::Login | Effect::Variable => false,
            effect => effect.is_rule() || !self.covers(guard, any_other),
        };
        let matches =
            self.list.iter().filter(counts).map(|guard| Match { guard, patterns: self.patterns(guard, server) });
        let has_tool =
            |guard: &Guard| server.tools.unwrap_or_default().iter().any(|tool| self.is_about(guard, server.name, tool));
        matches.filter(|found| !found.patterns.is_empty() || has_tool(found.guard)).collect()
    }

    fn patterns<'a>(&self, guard: &'a Guard, server: Server) -> Vec<&'a str> {
        let is_whole_server = match &guard.subject {
            Subject::Server(name) => name == server.name,
            Subject::EveryServer => true,
            Subject::Unlisted(names) => !names.iter().any(|name| name == server.name),
            Subject::NamedIn(text) => text.contains(server.name),
            Subject::EntryText(text) => server.entry.to_string().contains(text),
            Subject::Launch(item) => may_have_launch(server.entry, item),
            Subject::Matcher(matcher) => names::is_picked(self.client, matcher, server.name, server.tools),
            Subject::ToolsOf { server: own, pattern } if own == server.name => return vec![pattern],
            Subject::ToolsOf { .. } => false,
            Subject::Named(pattern) => {
                let prefixes = names::prefixes(self.client, server.name);
                let rests = prefixes.iter().flat_map(|prefix| wildcard::remainders(pattern, prefix));
                return rests.filter(|rest| !rest.is_empty()).collect();
            }
            // Most such rules are about the client's own tools, so one counts only if the server may have that tool.
            Subject::Bare(pattern) => {
                let may_match =
                    wildcard::has_wildcard(pattern) || server.tools.is_none_or(|tools| tools.contains(pattern));
                return if may_match { vec![pattern] } else { Vec::new() };
            }
        };
        if is_whole_server { vec!["*"] } else { Vec::new() }
    }

    fn is_about(&self, guard: &Guard, server: &str, tool: &str) -> bool {
        match &guard.subject {
            Subject::Server(name) => name == server,
            Subject::EveryServer => true,
            Subject::ToolsOf { server: own, pattern } => own == server && wildcard::matches(pattern, tool),
            Subject::Named(pattern) => {
                names::full_names(self.client, server, tool).iter().any(|name| wildcard::matches(pattern, name))
            }
            Subject::Bare(pattern) => wildcard::matches(pattern, tool),
            Subject::Unlisted(_)
            | Subject::NamedIn(_)
            | Subject::EntryText(_)
            | Subject::Launch(_)
            | Subject::Matcher(_) => false,
        }
    }

    /// A pattern such as `*_write` leaves room for a tool of every server, and concerns only those that have one.
    fn concerns(&self, guard: &Guard, server: Server) -> bool {
        match server.tools {
            Some(tools) if !self.names_server(guard, server.name) => {
                tools.iter().any(|tool| self.is_about(guard, server.name, tool))
            }
            _ => true,
        }
    }

    fn names_server(&self, guard: &Guard, server: &str) -> bool {
        match &guard.subject {
            Subject::Named(pattern) => names::prefixes(self.client, server).iter().any(|own| pattern.starts_with(own)),
            Subject::Bare(_) => false,
            _ => true,
        }
    }

    /// Returns whether a rule that asks has the last word on a tool, or on one that the server may get.
    fn asks(&self, rule: &Guard, server: Server) -> bool {
        let Some(tools) = server.tools else { return true };
        let mut own = tools.iter().filter(|tool| self.is_about(rule, server.name, tool)).peekable();
        if own.peek().is_none() {
            return self.names_server(rule, server.name);
        }
        own.any(|tool| self.last_rule(server.name, tool).is_some_and(|last| last.effect == Effect::Ask))
    }

    fn covers(&self, guard: &Guard, server: Server) -> bool {
        self.patterns(guard, server).iter().any(|pattern| wildcard::is_everything(pattern))
    }

    fn last_rule(&self, server: &str, tool: &str) -> Option<&Guard> {
        let always_holds = |guard: &Guard| guard.effect.is_rule() && guard.effect != Effect::Exception;
        self.list.iter().rfind(|guard| always_holds(guard) && self.is_about(guard, server, tool))
    }
}

impl Effect {
    fn is_rule(self) -> bool {
        matches!(self, Self::Deny | Self::Ask | Self::Allow | Self::Exception)
    }
}

impl Guard {
    fn obstacle(&self, what: String) -> Obstacle {
        Obstacle::Guard {
            what: text::one_line(&what),
            file: self.file.clone(),
            is_managed: self.reach == Reach::Managed,
        }
    }
}

/// The client compares after it has expanded variables, so a word that has one may be anything.
fn may_have_launch(entry: &Value, item: &Value) -> bool {
    if let (Some(pattern), Some(url)) = (item["serverUrl"].as_str(), entry["url"].as_str()) {
        let (pattern, url) = (pattern.to_lowercase(), url.to_lowercase());
        // A pattern without a path stands for every path.
        return url.contains("${") || wildcard::matches(&pattern, &url) || wildcard::matches(&(pattern + "/*"), &url);
    }
    let own = words(entry);
    item["serverCommand"].as_array().is_some_and(|listed| {
        listed.len() == own.len() && listed.iter().zip(&own).all(|(listed, own)| listed == own || own.contains("${"))
    })
}
