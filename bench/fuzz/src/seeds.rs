//! The inputs that the fuzzer starts from: real ones where the fixtures have them, and one for each rare shape.

use serde_json::Value;
use tool_guardian_fixtures::generated::tables::{self, FORMATS, Oddity};
use tool_guardian_fixtures::{Recording, captured};

const LONGEST_SEED: usize = 8 * 1024;

/// Each is a schema, and arguments that nearly fit it.
const NEAR_MISSES: [(&str, &str); 6] = [
    (
        r##"{"$ref":"#/$defs/n","$defs":{"n":{"anyOf":[{"properties":{"k":{"const":"a"},"c":{"type":"array","items":{"$ref":"#/$defs/n"}}},"required":["c"]},{"properties":{"t":{"type":"string"}},"required":["t"]}]}}}"##,
        r#"{"k":"A","c":[{"c":{"t":1}}]}"#,
    ),
    (
        r#"{"properties":{"pageSize":{"type":["integer","null"],"minimum":1},"e":{"enum":["all","none"],"default":"all"}},"required":["pageSize"],"additionalProperties":false}"#,
        r#"{"type":"object","properties":{"page_size":"null","e":"None"}}"#,
    ),
    (
        r#"{"properties":{"r":{"type":"array","items":{"type":"array","uniqueItems":true}},"p":{"prefixItems":[{"type":"boolean"}],"contains":{"multipleOf":0.1}}}}"#,
        r#"{"r":"[[1,'a',],2]","p":["true",1e999],"p":null}"#,
    ),
    (
        r#"{"allOf":[{"patternProperties":{"^x-":{"pattern":"^(a+)+\\w{1,9}$"}}}],"propertyNames":{"maxLength":4},"unevaluatedProperties":false}"#,
        r#"{"x-a":"aaa\ud83d","other":1}"#,
    ),
    (
        r#"{"if":{"required":["a"]},"then":{"not":{"minProperties":2}},"dependencies":{"a":["b"]},"oneOf":[{"properties":{"a":{"type":"object","nullable":true}}},false]}"#,
        r#"{"a":"{\"b\":None}"}"#,
    ),
    (r#"{"type":"object","properties":{},"additionalProperties":false}"#, r#"{ "random_string" : "dummy", "_":1 }"#),
];

fn owned(seeds: &[&str]) -> Vec<String> {
    seeds.iter().map(|seed| (*seed).to_owned()).collect()
}

pub(crate) fn streams() -> Vec<String> {
    owned(&[
        "{\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"tools/call\",\"params\":{\"name\":\"a\",\"arguments\":{\"x\":[1.10]}}}\n",
        "{\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"a\\\"\\u00e9\"}]},\"id\":\"x\"}\r\n{\"id\":1,\"error\":{\"code\":-1}}\n",
        "[{\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\"},{\"id\":null,\"method\":\"ping\"}]\n",
        "\u{feff}: open\r\nid: 1\rretry: 5\nevent: message\ndata: {\"id\":1,\ndata: \"result\":{}}\n\ndata: {}",
    ])
}

pub(crate) fn calls() -> Vec<String> {
    owned(&[
        r#"{"tool":"everything__get-sum","a":"1","B":2,"reason":"x","query":"memory"}"#,
        r#"{"server":"filesystem","tool":"edit_file","args":"{'path': '/a', 'edits': {\"oldText\":\"a\",\"newText\":null,}}"}"#,
        r#"{"tool_ref":"memory.create_entities","arguments":{"args":{"entities.name":"A","entities.observations":"[\"x\"]"}}}"#,
        r#"{"type":"object","properties":{"Tool":"echo","Args":{"name":"echo","arguments":{"message":1}}}}"#,
    ])
}

pub(crate) fn schemas_with_arguments() -> Vec<String> {
    NEAR_MISSES.iter().map(|(schema, arguments)| format!("{schema}\n{arguments}")).collect()
}

pub(crate) fn schemas() -> Vec<String> {
    let mut schemas = owned(&NEAR_MISSES.map(|(schema, _)| schema));
    for recording in ["filesystem", "git", "notion"].into_iter().filter_map(Recording::named) {
        let definitions =
            recording.definitions().into_iter().filter_map(|text| serde_json::from_str::<Value>(text).ok());
        schemas.extend(definitions.take(4).map(|tool| tool["inputSchema"].to_string()));
    }
    schemas
}

pub(crate) fn results() -> Vec<String> {
    let tables = FORMATS.map(|format| tables::table(format, 60, Oddity::Failed, 1).text);
    let start = |text: &str| text[..text.floor_char_boundary(LONGEST_SEED)].to_owned();
    captured::ALL.iter().map(|sample| start(sample.text)).chain(tables).collect()
}

pub(crate) fn written_calls() -> Vec<String> {
    owned(&[
        "Looking.\n<tool_call>{\"name\": \"read_file\", \"arguments\": {\"path\": \"a\"}}</tool_call>",
        "<think>x</think><function=read_file>\n<parameter=head>\n3\n</parameter>\n</function>",
        "<|channel|>commentary to=functions.echo<|message|>{\"message\":1} [TOOL_CALLS]echo[ARGS]{}",
    ])
}
