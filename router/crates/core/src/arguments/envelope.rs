//! Takes a call apart, in whatever shape the model sent it: first its target and then, once the tool is known, its
//! arguments. A key that the tool itself declares is never taken for part of the envelope.

use super::unwrap::{self, ARGS_KEYS, CLIENT_KEYS, SERVER_KEYS, Spelling, TOOL_KEYS};
use super::{Unreadable, lenient};
use crate::catalogue::{Catalogue, Tool, names};
use crate::json::{self, Json, JsonBuf, Object};
use crate::schema::View;

/// These mean the server only when they hold a server's name.
const LOOSE_SERVER_KEYS: [&str; 2] = ["name", "query"];

/// A call as a model wrote it, with the names of its server and tool taken out.
#[derive(Clone, Debug)]
pub struct Envelope {
    pub server: Option<String>,
    pub tool: Option<String>,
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
        Self { server: server.map(str::to_owned), tool: Some(tool.to_owned()), body: Body::Direct(arguments.to_buf()) }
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
        Some(Self { server, tool: Some(tool?), body: Body::Documented { key, arguments: arguments.to_buf() } })
    }

    fn of_any_shape(given: &Object, catalogue: &Catalogue) -> Self {
        let (mut server, mut tool, mut server_key) = (None, None, None);
        let mut rest = given.to_json();
        for _ in 0..unwrap::MOST_WRAPPERS {
            let mut members = rest.as_json().members();
            server = server.or_else(|| take_name(&mut members, &SERVER_KEYS));
            tool = take_name(&mut members, &TOOL_KEYS[..4]);
            for key in LOOSE_SERVER_KEYS {
                let names_server =
                    || members.string(key).is_some_and(|name| names::find_server(catalogue, &name).is_ok());
                if server.is_none() && names_server() {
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
        Self { server, tool, body: Body::Other { rest, server_key } }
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
                let spelling = Spelling { server: self.server.as_deref(), tool: self.tool.as_deref(), server_key };
                unwrap::arguments(self.other_members(), &spelling, tool)
            }
        }
    }
}

fn needs_no_unwrapping(key: &str, arguments: Json, tool: &Tool) -> bool {
    let may_be_envelope = |key: &str| key.contains('.') || ARGS_KEYS.contains(&key) || TOOL_KEYS.contains(&key);
    let is_the_tools_own = key != "args" && View::of_root(tool.schema()).declares(key);
    !is_the_tools_own && !arguments.entries().any(|(key, _)| may_be_envelope(&key))
}

/// Gemini CLI adds `wait_for_previous` to any call, and a closed schema would refuse it.
fn without_client_key(arguments: JsonBuf, tool: &Tool) -> JsonBuf {
    let key = CLIENT_KEYS[0];
    if arguments.as_json().get(key).is_none() || View::of_root(tool.schema()).declares(key) {
        return arguments;
    }
    let mut members = arguments.as_json().members();
    members.remove(key);
    members.to_json()
}

/// Finds a whole call, with its own tool name, inside `args`.
fn call_inside(members: &Object) -> Option<JsonBuf> {
    let inner = ARGS_KEYS.iter().find_map(|key| lenient::parse_object(members.get(key)?).ok())?;
    let names_target = inner.as_json().entries().any(|(key, _)| TOOL_KEYS.contains(&&*key) || key == "args");
    names_target.then_some(inner)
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
