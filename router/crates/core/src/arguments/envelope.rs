//! Takes a call apart, in whatever shape the model sent it: first its target and then, once the tool is known, its
//! arguments. A key that the tool itself declares is never taken for part of the envelope.

use super::unwrap::{self, ARGS_KEYS, CLIENT_KEYS, SERVER_KEYS, Spelling, TOOL_KEYS};
use super::{Unreadable, result_filter, schema_shape};
use crate::catalogue::{Catalogue, Tool, names};
use crate::json::{self, Json, JsonBuf, Object};
use crate::schema::keys;
use crate::text;

/// These mean the server only when they hold a server's name.
const LOOSE_SERVER_KEYS: [&str; 2] = ["name", "query"];
const MOST_KEYS_TO_RESPELL: usize = 256;

/// A call as a model wrote it, with the names of its server and tool taken out.
#[derive(Clone, Debug)]
pub struct Envelope {
    pub server: Option<String>,
    pub tool: Option<String>,
    /// The tool is named by `tool_ref`, as in the mode `compact`, where the arguments stand under `arguments`.
    is_compact: bool,
    body: Body,
}

#[derive(Clone, Debug)]
enum Body {
    /// The tool was called by its own name, so there is no wrapper to take off.
    Direct(JsonBuf),
    /// The call has the documented shape: the names, and one object under `key`. Nearly all calls do.
    Documented { key: &'static str, arguments: JsonBuf },
    /// `rest` holds everything but the names. `server_key` is the loose key that named the server, which the tool may
    /// turn out to want as an argument.
    Other { rest: JsonBuf, server_key: Option<(&'static str, JsonBuf)> },
}

impl Envelope {
    /// Makes the envelope for a call by the tool's own name. `arguments` must be an object.
    pub fn direct(server: Option<&str>, tool: &str, arguments: Json) -> Self {
        let (server, tool) = (server.map(str::to_owned), Some(tool.to_owned()));
        Self { server, tool, is_compact: false, body: Body::Direct(arguments.to_buf()) }
    }

    /// Reads the object that a router tool was given.
    pub fn open(given: &Object, catalogue: &Catalogue) -> Self {
        let mut envelope = Self::of_documented_shape(given).unwrap_or_else(|| Self::of_any_shape(given, catalogue));
        envelope.correct_server(catalogue);
        envelope
    }

    fn of_documented_shape(given: &Object) -> Option<Self> {
        let name = |value: Json| value.string().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
        let (mut server, mut tool, mut body) = (None, None, None);
        for (key, value) in given.iter() {
            match key {
                "server" if server.is_none() => server = Some(name(value)?),
                "tool" | "tool_ref" if tool.is_none() => tool = Some(name(value)?),
                "args" if body.is_none() && value.is_object() => body = Some(("args", value)),
                "arguments" if body.is_none() && value.is_object() => body = Some(("arguments", value)),
                _ => return None,
            }
        }
        let (key, arguments) = body?;
        let body = Body::Documented { key, arguments: arguments.to_buf() };
        Some(Self { server, tool: Some(tool?), is_compact: given.get("tool_ref").is_some(), body })
    }

    fn of_any_shape(given: &Object, catalogue: &Catalogue) -> Self {
        let (mut server, mut tool, mut server_key) = (None, None, None);
        let mut rest = given.to_json();
        let mut is_compact = false;
        for _ in 0..unwrap::MOST_WRAPPERS {
            rest = with_documented_keys(rest);
            let mut members = rest.as_json().members();
            server = server.or_else(|| take_name(&mut members, &SERVER_KEYS));
            let has_tool_ref = members.get("tool_ref").is_some();
            tool = take_name(&mut members, &TOOL_KEYS[..4]);
            // The key that named the tool has just been taken out.
            is_compact = has_tool_ref && members.get("tool_ref").is_none();
            for key in LOOSE_SERVER_KEYS {
                if server.is_none()
                    && members.string(key).is_some_and(|name| may_own(catalogue, &name, tool.as_deref()))
                {
                    server = take_name(&mut members, &[key]);
                    server_key = server.as_deref().map(|name| (key, json::quote(name)));
                }
            }
            // `name` comes last, because it is also a common argument.
            tool = tool.or_else(|| take_name(&mut members, &["name"]));
            let inner_call = if tool.is_none() { call_inside(&members) } else { None };
            let is_done = inner_call.is_none();
            rest = inner_call.unwrap_or_else(|| members.to_json());
            if is_done {
                break;
            }
        }
        Self { server, tool, is_compact, body: Body::Other { rest, server_key } }
    }

    /// Handles a `server` that names no server.
    fn correct_server(&mut self, catalogue: &Catalogue) {
        let Some(name) = self.server.as_ref().filter(|name| names::find_server(catalogue, name).is_err()) else {
            return;
        };
        let is_full_name = names::qualifying_server(catalogue, name).is_some()
            && self.tool.as_ref().is_none_or(|tool| name.ends_with(tool));
        if is_full_name {
            self.tool = self.server.take();
        } else if names::normalise(name).ends_with("tool_guardian") {
            // Models name the router itself, which is the only server that their client shows them.
            self.server = None;
        } else if self.tool.as_ref().is_some_and(|tool| is_server_with(catalogue, tool, name)) {
            std::mem::swap(&mut self.server, &mut self.tool);
        } else if let (Body::Other { server_key, .. }, Some(tool)) = (&mut self.body, &self.tool)
            && names::qualifying_server(catalogue, tool).is_some()
        {
            // The tool's name says which server it is, so this may be an argument, such as a DNS server.
            *server_key = Some(("server", json::quote(name)));
            self.server = None;
        }
    }

    pub fn byte_len(&self) -> usize {
        let (Body::Direct(json) | Body::Documented { arguments: json, .. } | Body::Other { rest: json, .. }) =
            &self.body;
        json.byte_len()
    }

    /// Returns what was given beside the names of the server and the tool.
    pub fn other_members(&self) -> Object<'_> {
        match &self.body {
            Body::Direct(rest) | Body::Other { rest, .. } => rest.as_json().members(),
            Body::Documented { key, arguments } => Object::from_iter([(*key, arguments.as_json())]),
        }
    }

    /// Takes out `select`, `grep` and `max_chars`, as one object, unless they are arguments of `tool`.
    pub fn take_result_filter(&mut self, tool: &Tool) -> Option<JsonBuf> {
        let Body::Other { rest, .. } = &mut self.body else { return None };
        // Splitting reads and copies the arguments, which most calls can be spared.
        rest.as_json().entries().find_map(|(key, _)| result_filter::filter_key(&key))?;
        let filter;
        (filter, *rest) = result_filter::split(&rest.as_json().members(), tool);
        filter
    }

    /// Returns the arguments for `tool`, not yet validated. Arguments that need no unwrapping keep their text.
    pub fn into_arguments(self, tool: &Tool) -> Result<JsonBuf, Unreadable> {
        match self.body {
            Body::Direct(arguments) => unwrap::within_depth(without_client_key(arguments, tool)),
            Body::Documented { key, arguments } if needs_no_unwrapping(key, arguments.as_json(), tool) => {
                unwrap::within_depth(arguments)
            }
            _ => {
                let server_key = match &self.body {
                    Body::Other { server_key: Some((key, name)), .. } => Some((*key, name.as_json())),
                    _ => None,
                };
                let (server, is_compact) = (self.server.as_deref(), self.is_compact);
                let spelling = Spelling { server, tool: self.tool.as_deref(), server_key, is_compact };
                unwrap::arguments(self.other_members(), &spelling, tool)
            }
        }
    }
}

fn is_server_with(catalogue: &Catalogue, server: &str, tool: &str) -> bool {
    names::find_server(catalogue, server).is_ok_and(|server| catalogue.servers[server].find(tool).is_some())
}

/// Returns whether `name` is a server that may have the tool. Otherwise the member that holds it is an argument.
fn may_own(catalogue: &Catalogue, name: &str, tool: Option<&str>) -> bool {
    let Ok(server) = names::find_server(catalogue, name) else { return false };
    tool.is_none_or(|tool| {
        let is_elsewhere = || {
            catalogue.servers[server].listing.is_some()
                && names::resolve(catalogue, Some(server), tool).is_err()
                && names::resolve(catalogue, None, tool).is_ok()
        };
        names::qualifying_server(catalogue, tool).is_none() && !is_elsewhere()
    })
}

/// Takes off a wrapper in the shape of `call_tool`'s schema, and respells keys such as `Tool` and `toolRef`. In a
/// flattened call such a key may be the tool's own, so it is respelt only where the call lacks that part.
fn with_documented_keys(call: JsonBuf) -> JsonBuf {
    let has_any = |call: &Object, keys: &[&str]| keys.iter().any(|key| call.get(key).is_some());
    let own_keys = || SERVER_KEYS.into_iter().chain(TOOL_KEYS[..4].iter().copied()).chain(["args", "arguments"]);
    let names_tool = has_any(&call.as_json().members(), &TOOL_KEYS[..4]);
    let unwrapped = if names_tool { None } else { schema_shape::unwrapped(call.as_json(), &own_keys().collect()) };
    let call = unwrapped.unwrap_or(call);
    let given = call.as_json().members();
    let lacks_tool = !has_any(&given, &TOOL_KEYS[..4]);
    let has_args = has_any(&given, &ARGS_KEYS[..2]);
    let meant = |key: &str, value: Json| {
        let plain = keys::without_style(text::prefix(key, 20));
        let own = own_keys().find(|own| keys::without_style(own) == plain)?;
        let is_lacking = match own {
            _ if own_keys().any(|own| own == key) => false,
            "args" | "arguments" => !has_args && value.string_or_text().starts_with('{'),
            _ if SERVER_KEYS.contains(&own) => (lacks_tool || has_args) && !has_any(&given, &SERVER_KEYS),
            _ => lacks_tool,
        };
        is_lacking.then_some(own)
    };
    if given.len() > MOST_KEYS_TO_RESPELL {
        return call;
    }
    given.iter().map(|(key, value)| (meant(key, value).unwrap_or(key), value)).collect::<Object>().to_json()
}

fn needs_no_unwrapping(key: &str, arguments: Json, tool: &Tool) -> bool {
    let may_be_envelope = |key: &str| key.contains('.') || ARGS_KEYS.contains(&key) || TOOL_KEYS.contains(&key);
    let is_the_tools_own = key != "args" && tool.declared_keys().has(key);
    !is_the_tools_own && !arguments.entries().any(|(key, _)| may_be_envelope(&key))
}

/// Gemini CLI adds `wait_for_previous` to any call, and a closed schema would refuse it.
fn without_client_key(arguments: JsonBuf, tool: &Tool) -> JsonBuf {
    let key = CLIENT_KEYS[0];
    if arguments.as_json().get(key).is_none() || tool.declared_keys().has(key) {
        return arguments;
    }
    let mut members = arguments.as_json().members();
    members.remove(key);
    members.to_json()
}

/// Finds a whole call, with its own tool name, inside `args`. A filter that stands outside it still counts.
fn call_inside(members: &Object) -> Option<JsonBuf> {
    let inner = unwrap::wrapped_arguments(members)?;
    let names_target = inner.as_json().entries().any(|(key, _)| TOOL_KEYS.contains(&&*key) || key == "args");
    let filter = members.iter().filter(|(key, _)| result_filter::filter_key(key).is_some());
    let outer = filter.filter(|(key, _)| inner.as_json().get(key).is_none()).map(|(key, value)| (key.into(), value));
    names_target.then(|| inner.as_json().entries().chain(outer).collect::<Object>().to_json())
}

fn take_name(members: &mut Object, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| {
        let value = members.get(key).filter(|value| value.is_string() || value.is_null())?;
        members.remove(key);
        value.string().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{catalogue_of_names, tool_with_schema};
    use proptest::prelude::*;
    use serde_json::{Value, json};

    const KEYS: &str = r"q|q\.n|name|tool|server|args|arguments|input|query|_meta";

    fn open(schema: Value, call: Value) -> String {
        let call = JsonBuf::from(call);
        described(Envelope::open(&call.as_json().members(), &catalogue_of_names(&[("s", &["t"])])), schema)
    }

    fn described(envelope: Envelope, schema: Value) -> String {
        let names =
            format!("{} {}", envelope.server.as_deref().unwrap_or("-"), envelope.tool.as_deref().unwrap_or("-"));
        match envelope.into_arguments(&tool_with_schema(schema)) {
            Ok(arguments) => format!("{names} {arguments}"),
            Err(error) => format!("{names} {error}"),
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn the_short_way_for_the_documented_shape_changes_no_call(
            tool_key in "tool|tool_ref",
            args_key in "args|arguments",
            arguments in prop::collection::vec((KEYS, r#"1|"t"|"s"|\{"q":1\}|\{\}"#), 0..4),
            declared in prop::collection::vec(KEYS, 0..3),
            is_open: bool,
        ) {
            let arguments: Vec<_> = arguments.iter().map(|(key, value)| format!(r#""{key}":{value}"#)).collect();
            let call = format!(r#"{{"server":"s","{tool_key}":" t","{args_key}":{{{}}}}}"#, arguments.join(","));
            let call = Object::parse(&call).unwrap();
            let properties: Value = declared.into_iter().map(|key| (key, json!({}))).collect();
            let schema = json!({"properties": properties, "additionalProperties": is_open});
            let short_way = Envelope::of_documented_shape(&call).unwrap();
            let long_way = Envelope::of_any_shape(&call, &catalogue_of_names(&[("s", &["t"])]));
            prop_assert_eq!(described(short_way, schema.clone()), described(long_way, schema));
        }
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
            json!({"type": "object", "properties": {"server": "s", "tool": "t", "args": args}}),
            json!({"Server": "s", "toolRef": "t", "Args": args}),
            json!({"server": "s", "tool": "t", "args": args, "arguments": args, "q": {"n": 1}}),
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
        let schema =
            json!({"properties": {"args": {}, "name": {}, "query": {}, "tool": {}, "a.b": {}, "a": {}, "server": {}}});
        for (call, opened) in [
            (json!({"tool": "t", "args": {"args": {"x": 1}}}), r#"- t {"args":{"x":1}}"#),
            (json!({"tool": "t", "args": ["-l"], "name": "ls"}), r#"- t {"args":["-l"],"name":"ls"}"#),
            (json!({"tool": "t", "args": {"tool": "other", "a.b": 1}}), r#"- t {"tool":"other","a.b":1}"#),
            (json!({"tool": "t", "query": "s"}), r#"s t {"query":"s"}"#),
            (json!({"tool": "s.t", "query": "s", "a": 1}), r#"- s.t {"query":"s","a":1}"#),
            (json!({"tool": "s.t", "server": "192.0.2.1"}), r#"- s.t {"server":"192.0.2.1"}"#),
        ] {
            assert_eq!(open(schema.clone(), call), opened);
        }
    }

    #[test]
    fn a_tool_with_an_argument_named_arguments_is_called_in_either_shape() {
        let schema = json!({"properties": {"command": {}, "arguments": {}}});
        let both = json!({"arguments": {"x": 1}, "command": "ls"});
        for (call, opened) in [
            (json!({"tool_ref": "t", "arguments": {"command": "ls"}}), json!({"command": "ls"})),
            (json!({"tool_ref": "t", "arguments": {"x": 1}}), json!({"x": 1})),
            (json!({"tool_ref": "t", "arguments": null}), json!({})),
            (json!({"tool_ref": "t", "arguments": both}), both.clone()),
            (json!({"tool_ref": "t", "arguments": both.to_string()}), both.clone()),
            (json!({"name": "t", "arguments": both}), both.clone()),
            (json!({"tool_ref": "t", "arguments": {"x": 1}, "command": "ls"}), both.clone()),
            (json!({"tool_ref": "t", "arguments": "-l"}), json!({"arguments": "-l"})),
            (json!({"tool_ref": "t", "arguments": []}), json!({"arguments": []})),
            (json!({"tool": "t", "arguments": {"x": 1}}), json!({"arguments": {"x": 1}})),
        ] {
            assert_eq!(open(schema.clone(), call.clone()), format!("- t {opened}"), "{call}");
        }
    }

    #[test]
    fn text_beside_the_tools_own_name_is_no_wrapper() {
        let args = json!({"name": "t", "input": "hello"});
        assert_eq!(open(json!({}), json!({"tool": "t", "args": args})), format!("- t {args}"));
    }

    #[test]
    fn a_dotted_key_that_is_valid_as_it_stands_is_not_nested() {
        let call = json!({"tool": "t", "args": {"user.name": "x"}});
        for (schema, opened) in [
            (json!({"properties": {"user": {"type": "string"}}}), r#"- t {"user.name":"x"}"#),
            (json!({"properties": {"user": {}}, "additionalProperties": true}), r#"- t {"user.name":"x"}"#),
            (json!({"properties": {"user": {}}, "patternProperties": {"^user": {}}}), r#"- t {"user.name":"x"}"#),
            (json!({"required": ["user"], "additionalProperties": true}), r#"- t {"user":{"name":"x"}}"#),
            (json!({"properties": {"user": {"type": "object"}}}), r#"- t {"user":{"name":"x"}}"#),
        ] {
            assert_eq!(open(schema, call.clone()), opened);
        }
    }

    #[test]
    fn no_member_that_may_be_an_argument_is_dropped() {
        let schema = json!({"properties": {"q": {}, "dryRun": {}}, "additionalProperties": false});
        let opened = |call| open(schema.clone(), call);
        assert_eq!(opened(json!({"tool": "t", "q": 1, "force": true, "reason": "x"})), r#"- t {"q":1,"force":true}"#);
        assert_eq!(opened(json!({"tool": "t", "args": {"q": 1}, "dry_run": true})), r#"- t {"q":1,"dry_run":true}"#);
        for twice in [
            json!({"tool": "t", "args": {"q": 1}, "q": 2}),
            json!({"tool": "t", "args": {"q": 1}, "params": {"dryRun": true}}),
            json!({"tool": "t", "args": {"q": 1}, "arguments": {"q": 2}}),
        ] {
            assert!(opened(twice).contains("two readings"));
        }
    }

    #[test]
    fn a_member_beside_args_joins_them_if_the_schema_invites_other_keys() {
        let args = json!({"q": 1});
        let call =
            json!({"tool": "t", "args": args, "force": true, "why": "x", "name": "t", "input": args, "_meta": {}});
        for schema in [json!({"additionalProperties": true}), json!({"patternProperties": {"^f": {}}})] {
            assert_eq!(open(schema, call.clone()), r#"- t {"q":1,"force":true}"#);
        }
        assert_eq!(open(json!({"properties": {"q": {}}}), call), r#"- t {"q":1}"#);
    }

    #[test]
    fn a_tool_named_inside_args_never_replaces_the_outer_one() {
        assert_eq!(
            open(json!({}), json!({"tool": "t", "args": {"tool": "u", "args": {}}})),
            r#"- t {"tool":"u","args":{}}"#
        );
    }
}
