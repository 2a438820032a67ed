//! Takes a call apart, in whatever shape the model sent it: first its target, then, once the tool is known, its
//! arguments. A key that the tool itself declares is never taken for part of the envelope.

use super::{Unreadable, edit, lenient};
use crate::catalogue::{Catalogue, Tool, names};
use crate::json::{self, Object};
use crate::limits;
use crate::schema::View;

const SERVER_KEYS: [&str; 3] = ["server", "server_name", "serverName"];
/// These mean the server only when they hold a server's name.
const LOOSE_SERVER_KEYS: [&str; 2] = ["name", "query"];
const TOOL_KEYS: [&str; 5] = ["tool", "tool_name", "toolName", "tool_ref", "name"];
const ARGS_KEYS: [&str; 5] = ["args", "arguments", "parameters", "params", "input"];
/// Hosts add these to any call. They are not the tool's.
pub(crate) const HOST_KEYS: [&str; 2] = ["wait_for_previous", "_meta"];
const MOST_WRAPPERS: usize = 3;
const MOST_DOTTED_KEYS: usize = 256;

#[derive(Clone, Debug, Default)]
pub(crate) struct Envelope {
    pub(crate) server: Option<String>,
    pub(crate) tool: Option<String>,
    /// The raw object that is left: `args`, and any spare keys.
    rest: String,
    /// The key that named the server, in case the tool turns out to want it as an argument.
    loose_server: Option<(&'static str, String)>,
    /// `rest` is the arguments themselves.
    is_direct: bool,
}

impl Envelope {
    /// A call by the tool's own name, which has no wrapper to take off.
    pub(crate) fn direct(server: Option<String>, tool: &str, args: &str) -> Self {
        Self { server, tool: Some(tool.to_owned()), rest: args.to_owned(), is_direct: true, loose_server: None }
    }

    /// `raw` is the object that a router tool was given.
    pub(crate) fn open(raw: &str, catalogue: &Catalogue) -> Self {
        let mut envelope = Self { rest: raw.to_owned(), ..Self::default() };
        for _ in 0..MOST_WRAPPERS {
            envelope.take_target(catalogue);
            if envelope.tool.is_some() || !envelope.hoist() {
                break;
            }
        }
        let is_full_name = |name: &String| {
            names::find_server(catalogue, name).is_err() && names::qualifying_server(catalogue, name).is_some()
        };
        if let Some(full_name) = envelope
            .server
            .take_if(|name| is_full_name(name) && envelope.tool.as_ref().is_none_or(|tool| name.ends_with(tool)))
        {
            envelope.tool = Some(full_name);
        }
        // Models name the router itself, which is the only server that their host shows them.
        envelope.server.take_if(|name| {
            names::find_server(catalogue, name).is_err() && names::normalise(name).ends_with("tool_guardian")
        });
        envelope
    }

    fn take_target(&mut self, catalogue: &Catalogue) {
        let mut members = Object::of_raw(&self.rest).unwrap_or_default();
        self.server = self.server.take().or_else(|| take_name(&mut members, &SERVER_KEYS));
        self.tool = take_name(&mut members, &TOOL_KEYS[..4]);
        for key in LOOSE_SERVER_KEYS {
            let is_server = |name: &str| self.server.is_none() && names::find_server(catalogue, name).is_ok();
            if members.string(key).is_some_and(|name| is_server(&name)) {
                self.server = take_name(&mut members, &[key]);
                self.loose_server = self.server.as_deref().map(|name| (key, json::quote(name)));
            }
        }
        // Only now, because `name` is also a common argument.
        self.tool = self.tool.take().or_else(|| take_name(&mut members, &["name"]));
        self.rest = members.to_raw();
    }

    /// Moves one level in, for a whole call inside `args`.
    fn hoist(&mut self) -> bool {
        let members = self.members();
        let inner = ARGS_KEYS.iter().find_map(|key| lenient::parse_object(members.get(key)?).ok());
        let names_target = |inner: &String| {
            Object::of_raw(inner).is_some_and(|inner| inner.keys().any(|key| TOOL_KEYS.contains(&key) || key == "args"))
        };
        inner.filter(names_target).map(|inner| self.rest = inner).is_some()
    }

    pub(crate) fn size(&self) -> usize {
        self.rest.len()
    }

    /// What is left beside the server and the tool.
    pub(crate) fn members(&self) -> Object<'_> {
        Object::of_raw(&self.rest).unwrap_or_default()
    }

    /// The raw arguments for `tool`, not yet validated. Plain `args` keep their text.
    pub(crate) fn arguments_for(&self, tool: &Tool) -> Result<String, Unreadable> {
        let schema = View::of_root(tool.schema());
        let mut spare = self.members();
        if self.is_direct {
            let given = spare.0.len();
            spare.0.retain(|(key, _)| key != HOST_KEYS[0] || schema.declares(key));
            return within_depth(if spare.0.len() == given { self.rest.clone() } else { spare.to_raw() });
        }
        let mut args = take_args(&mut spare, &schema)?;
        if let Some((key, name)) = self.loose_server.as_ref().filter(|(key, _)| args == "{}" && schema.declares(key)) {
            spare.set(key, name);
        }
        // Unwrapping parses each level again, so the limit comes first, with room for the wrappers.
        if json::depth(&args) > limits::ARGUMENT_DEPTH + MOST_WRAPPERS {
            return Err(Unreadable::TooDeep);
        }
        for _ in 0..MOST_WRAPPERS {
            match self.unwrapped(&args, &schema, tool) {
                Some(inner) => args = inner?,
                None => break,
            }
        }
        within_depth(rebuild_dotted(lift(args, &spare, &schema)?, &schema)?)
    }

    /// `args` without a wrapper or a repeated target, if it has either.
    fn unwrapped(&self, args: &str, schema: &View, tool: &Tool) -> Option<Result<String, Unreadable>> {
        let mut members = Object::of_raw(args)?;
        let repeats_target = |key: &str, raw: &str| {
            let is = |name: &str| json::string(raw).is_some_and(|given| given == name);
            let is_tool = || TOOL_KEYS.contains(&key) && (is(&tool.name) || self.tool.as_deref().is_some_and(is));
            (is_tool() || SERVER_KEYS.contains(&key) && self.server.as_deref().is_none_or(is)) && !schema.declares(key)
        };
        let before = members.0.len();
        let names_tool =
            members.0.iter().any(|(key, raw)| TOOL_KEYS.contains(&key.as_ref()) && repeats_target(key, raw));
        members.0.retain(|(key, raw)| !(names_tool && repeats_target(key, raw)));
        match &members.0[..] {
            [(key, inner)] if ARGS_KEYS.contains(&key.as_ref()) && !schema.declares(key) => {
                let inner = lenient::parse_object(inner);
                // A tool that declares nothing may really take `params` or `input`.
                let fits = |inner: &String| {
                    Object::of_raw(inner).is_some_and(|inner| inner.keys().any(|key| schema.declares(key)))
                };
                let is_wrapper = names_tool
                    || inner.as_ref().is_ok_and(|inner| ARGS_KEYS[..2].contains(&key.as_ref()) || fits(inner));
                is_wrapper.then_some(inner)
            }
            // Where the tool would accept them, the keys are left: valid arguments go through untouched.
            _ => (members.0.len() < before && schema.is_closed()).then(|| Ok(members.to_raw())),
        }
    }
}

fn within_depth(args: String) -> Result<String, Unreadable> {
    if json::depth(&args) > limits::ARGUMENT_DEPTH { Err(Unreadable::TooDeep) } else { Ok(args) }
}

fn take_name(members: &mut Object, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| {
        let raw = members.get(key).filter(|raw| raw.starts_with('"') || *raw == "null")?;
        members.remove(key);
        json::string(raw).map(|name| name.trim().to_owned()).filter(|name| !name.is_empty())
    })
}

fn take_args(spare: &mut Object, schema: &View) -> Result<String, Unreadable> {
    for key in ARGS_KEYS {
        let Some(raw) = spare.get(key) else { continue };
        match lenient::parse_object(raw) {
            // A flattened call to a tool with an argument of this name, such as a command's `args`.
            _ if schema.declares(key) && (key != "args" || raw.starts_with('[')) => {}
            // Text that opens like an object is a cut-off one, whatever its key.
            Err(_)
                if !ARGS_KEYS[..2].contains(&key)
                    && !json::string(raw).is_some_and(|text| text.trim_start().starts_with('{')) => {}
            parsed => {
                spare.remove(key);
                // `args: {}` beside `arguments: {…}` must not hide the latter.
                if parsed.as_deref() != Ok("{}") {
                    return parsed;
                }
            }
        }
    }
    Ok("{}".to_owned())
}

/// Moves spare keys into `args`: those that the tool declares, and, for a flattened call to a tool that allows it, all.
fn lift(args: String, spare: &Object, schema: &View) -> Result<String, Unreadable> {
    if spare.is_empty() {
        return Ok(args);
    }
    let mut members = Object::of_raw(&args).unwrap_or_default();
    let takes_any = members.is_empty() && !schema.is_closed();
    let is_flattened = members.is_empty();
    let given: std::collections::HashSet<String> = members.keys().map(str::to_owned).collect();
    let before = members.0.len();
    for (key, raw) in &spare.0 {
        match ARGS_KEYS[..2].iter().find_map(|wrapper| key.strip_prefix(wrapper)?.strip_prefix('.')) {
            Some(inner) if given.contains(inner) => return Err(Unreadable::Conflict),
            Some(inner) => members.0.push((inner.into(), raw)),
            None if given.contains(key.as_ref()) => {}
            None if declares_start_of(key, schema) || takes_any && !HOST_KEYS.contains(&key.as_ref()) => {
                members.0.push((key.clone(), raw))
            }
            // Dropped, a misspelt argument would let the call run without it. Validation names the right one.
            None if is_flattened && names::nearest(key, schema.names().map(|name| (name, ()))).pop().is_some() => {
                members.0.push((key.clone(), raw))
            }
            None => {}
        }
    }
    Ok(if members.0.len() == before { args.clone() } else { members.to_raw() })
}

fn declares_start_of(key: &str, schema: &View) -> bool {
    schema.declares(key) || key.split_once('.').is_some_and(|(first, _)| schema.declares(first))
}

/// `{"params.limit": 1}` becomes `{"params": {"limit": 1}}` for a tool that declares `params`.
fn rebuild_dotted(args: String, schema: &View) -> Result<String, Unreadable> {
    let is_dotted = |key: &str| key.contains('.') && !schema.declares(key) && declares_start_of(key, schema);
    let (dotted, plain): (Vec<_>, Vec<_>) =
        Object::of_raw(&args).unwrap_or_default().0.into_iter().partition(|(key, _)| is_dotted(key));
    if dotted.is_empty() || dotted.len() > MOST_DOTTED_KEYS {
        return Ok(args);
    }
    dotted.iter().try_fold(Object(plain).to_raw(), |args, (key, raw)| {
        let keys: Vec<_> = key.split('.').collect();
        if keys.len() > limits::ARGUMENT_DEPTH {
            return Err(Unreadable::TooDeep);
        }
        edit::insert(&args, &keys, raw).ok_or(Unreadable::Conflict)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{catalogue_of_names, tool_with_schema};
    use serde_json::{Value, json};

    fn open(schema: Value, call: Value) -> String {
        let envelope = Envelope::open(&call.to_string(), &catalogue_of_names(&[("s", &["t"])]));
        let args = envelope.arguments_for(&tool_with_schema(schema)).unwrap_or_else(|error| error.to_string());
        format!("{} {} {args}", envelope.server.as_deref().unwrap_or("-"), envelope.tool.as_deref().unwrap_or("-"))
    }

    #[test]
    fn every_shape_gives_the_same_call() {
        let args = json!({"q": {"n": 1}});
        for call in [
            json!({"server": "s", "tool": "t", "args": args, "wait_for_previous": true, "why": "x"}),
            json!({"server": "s", "tool": "t", "args": args.to_string()}),
            json!({"server": "s", "tool": "t", "args": json!(args.to_string()).to_string()}),
            json!({"server": "s", "tool": "t", "q": {"n": 1}, "wait_for_previous": true}),
            json!({"server": "s", "tool": "t", "args": {}, "q": {"n": 1}}),
            json!({"server": "s", "tool": "t", "args": {"args": args}}),
            json!({"server": "s", "tool": "t", "args": {"name": "t", "arguments": args}}),
            json!({"server": "s", "tool": "t", "args": {"server": "s", "tool": "t", "args": args}}),
            json!({"server": "s", "tool": "t", "args.q.n": 1}),
            json!({"server": "s", "tool": "t", "args": {"q.n": 1}}),
            json!({"args": {"server": "s", "tool": "t", "q": {"n": 1}}}),
            json!({"args": json!({"server": "s", "tool": "t", "args": args}).to_string()}),
            json!({"query": "s", "tool_name": "t", "arguments": args}),
            json!({"name": "s", "toolName": "t", "parameters": args}),
            json!({"server_name": "s", "name": "t", "args": null, "input": args}),
        ] {
            assert_eq!(open(json!({"properties": {"q": {}}}), call.clone()), r#"s t {"q":{"n":1}}"#, "{call}");
        }
    }

    #[test]
    fn nothing_at_all_is_an_empty_object() {
        for args in [json!(null), json!(""), json!("{}"), json!([])] {
            assert_eq!(open(json!({}), json!({"server": "s.t", "args": args})), "- s.t {}");
        }
    }

    #[test]
    fn keys_that_the_tool_declares_are_its_own() {
        let schema = json!({"properties": {"args": {}, "name": {}, "query": {}, "tool": {}, "a.b": {}, "a": {}}});
        for (call, opened) in [
            (json!({"tool": "t", "args": {"args": {"x": 1}}}), r#"- t {"args":{"x":1}}"#),
            (json!({"tool": "t", "args": ["-l"], "name": "ls"}), r#"- t {"args":["-l"],"name":"ls"}"#),
            (json!({"tool": "t", "args": {"tool": "other", "a.b": 1}}), r#"- t {"tool":"other","a.b":1}"#),
            (json!({"tool": "t", "query": "s"}), r#"s t {"query":"s"}"#),
        ] {
            assert_eq!(open(schema.clone(), call), opened);
        }
    }

    #[test]
    fn a_tool_named_inside_args_never_replaces_the_outer_one() {
        assert_eq!(
            open(json!({}), json!({"tool": "t", "args": {"tool": "u", "args": {}}})),
            r#"- t {"tool":"u","args":{}}"#
        );
    }
}
