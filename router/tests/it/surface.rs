//! The router's own tool definitions: what they name, what they cost, and that every provider accepts them.

use serde_json::{Map, Value, json};
use tool_guardian_fixtures::{Recording, SEVEN};

use crate::context::*;

fn router_tokens(home: &Home, args: &[&str]) -> u64 {
    let report: Value = serde_json::from_str(&home.run(&[&["--selftest", "--json"], args].concat()).stdout).unwrap();
    report["router_tokens"].as_u64().unwrap()
}

fn named_tools(names: impl Iterator<Item = String>) -> Value {
    stub(json!({"tools": names.map(|name| json!({"name": name})).collect::<Vec<_>>()}))
}

#[test]
fn the_surface_in_front_of_the_seven() {
    let mut router = Home::empty().spawn(&["--demo"]);
    let greeting = router.initialize("2025-11-25", &json!({})).unwrap();
    router.ok("list_capabilities", "{}");
    let tools: Vec<_> = router.tools().iter().map(Value::to_string).collect();
    insta::assert_snapshot!(format!("{}\n{}", greeting.result()["instructions"], tools.join("\n")));
}

#[test]
fn all_95_names_are_visible_within_680_tokens() {
    let mut router = Home::empty().serve_with(&["--demo"], json!({}));
    router.ok("list_capabilities", "{}");
    let descriptions = router.descriptions();
    let words: Vec<_> = descriptions.split_whitespace().collect();
    let recordings = SEVEN.map(|name| Recording::named(name).unwrap());
    let names =
        recordings.iter().flat_map(Recording::definitions).map(|tool| serde_json::from_str::<Value>(tool).unwrap());
    assert_eq!(names.filter(|tool| words.contains(&tool["name"].as_str().unwrap())).count(), 95);
    assert_eq!(router_tokens(&Home::empty(), &["--demo"]), 628);
}

#[test]
fn preset_small_names_only_the_servers_within_400_tokens() {
    let home = Home::with_servers(recorded(tool_guardian_fixtures::names())).env("TOOL_GUARDIAN_PRESET", "small");
    assert!(router_tokens(&home, &[]) <= 400);
    let descriptions = home.serve().descriptions();
    assert_has(&descriptions, &tool_guardian_fixtures::names().collect::<Vec<_>>());
    assert_lacks(&descriptions, &["read_file", "browser_click"]);
}

#[test]
fn the_real_count_stays_within_the_budget_whatever_the_names() {
    let scrambled = |number: u64| number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let letters =
        |number: u64| (0..9).map(|at| char::from(b'a' + (scrambled(number) >> (6 * at)) as u8 % 26)).collect();
    let han = |number: u64| {
        (0..4).filter_map(|at| char::from_u32(0x4e00 + (scrambled(number) >> (13 * at)) as u32 % 8000)).collect()
    };
    let catalogues = [
        recorded(tool_guardian_fixtures::names()),
        json!({"hex": named_tools((1..300).map(|number| format!("t{:x}", scrambled(number))))}),
        json!({"letters": named_tools((1..300).map(letters))}),
        json!({"han": named_tools((1..300).map(han))}),
    ];
    for servers in catalogues {
        let (first, home) = (servers.as_object().unwrap().keys().next().cloned(), Home::with_servers(servers));
        let tokens = router_tokens(&home, &[]);
        assert!((480..=680).contains(&tokens), "{tokens} tokens for {first:?}");
    }
    assert!(router_tokens(&Home::empty(), &["--demo", "--budget", "500"]) <= 500);
}

#[test]
fn a_large_server_leaves_room_for_a_small_one_and_its_description() {
    let small = merged(stub(json!("time")), json!({"description": "clocks and time zones"}));
    let mut router = Home::with_servers(json!({"big": stub(json!({"generated_tools": 900})), "small": small})).serve();
    router.ok("list_capabilities", "{}");
    assert_has(&router.descriptions(), &["small (clocks and time zones): get_current_time convert_time", " more"]);
}

#[test]
fn no_description_passes_2048_characters() {
    let servers: Map<_, _> = (0..12).map(|at| (format!("s{at}"), stub(json!({"generated_tools": 200})))).collect();
    let mut router = Home::with_servers(servers.into()).serve_with(&["--budget", "100000"], json!({}));
    router.ok("list_capabilities", "{}");
    assert!(router.tools().iter().all(|tool| tool["description"].as_str().unwrap().chars().count() <= 2048));
    assert_has(&router.descriptions(), &["\ns0: ", "\ns11: "]);
}

#[test]
fn schemas_are_plain_and_annotations_honest() {
    for tool in Home::with_probe().serve().tools() {
        let (name, schema) = (tool["name"].as_str().unwrap(), tool["inputSchema"].as_object().unwrap());
        let properties = schema["properties"].as_object().unwrap();
        assert!(schema.keys().all(|key| ["type", "properties", "required"].contains(&key.as_str())), "{name}");
        assert!(schema["type"] == "object" && !properties.is_empty() && !properties.contains_key("name"), "{name}");
        for (key, property) in properties {
            let is_plain = |word: &String| ["type", "enum", "description"].contains(&word.as_str()) || key == "args";
            assert!(property["type"].is_string() && property.as_object().unwrap().keys().all(is_plain), "{name}.{key}");
        }
        let required = schema.get("required").and_then(Value::as_array).into_iter().flatten();
        assert!(required.into_iter().all(|key| properties.contains_key(key.as_str().unwrap())), "{name}");
        assert!(tool["title"].is_string() && tool.get("outputSchema").is_none(), "{name}");
        assert_eq!(tool["annotations"]["readOnlyHint"], name != "call_tool");
    }
}
