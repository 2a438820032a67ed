use proptest::prelude::*;
use serde_json::{Value, json};

use super::{CallWords, Shape};
use crate::catalogue::Tool;
use crate::json::{Json, JsonBuf};

fn shape(value: Value) -> Shape {
    let call_words = CallWords::of_call(&Tool::without_schema("list_widgets"), Json::literal(r#"{"of":["Oslo"]}"#));
    Shape::of(JsonBuf::from(value).as_json(), &call_words)
}

#[test]
fn fields_are_named_with_their_types() {
    for (value, line) in [
        (json!("text"), "string"),
        (json!({"widgets": []}), "{widgets: []}"),
        (json!({"name": "a", "title": "b"}), "{name: string, title: string}"),
        (json!({"humidity": 1.5, "rain": true, "sky": null}), "{humidity: number, rain: boolean, sky: null}"),
        (json!([{"bay": "a", "aisle": "b"}, {"bay": "c", "aisle": null}]), "[{bay: string, aisle: string|null}]"),
        (
            json!({"total": 2, "rows": [{"id": 1_234_567_890_123_456_789_u64, "tags": ["a"]}, {"id": 2}]}),
            "{total: number, rows: [{id: number|bigint, tags?: [string]}]}",
        ),
    ] {
        assert_eq!(shape(value).line(200), line);
    }
}

#[test]
fn keys_that_are_data_are_left_out() {
    for (value, line) in [
        (json!({"ada": 3, "bob": 5, "page": 1}), "{[key]: number}"),
        (json!({"ada": {"age": 3}}), "{[key]: {age: number}}"),
        (json!({"ada_lovelace": ["a"], "bob_page": ["b"], "cy": []}), "{[key]: [string]}"),
        (json!({"ada@example.com": 1, "2026-01-02": "x", "u17": true}), "{[key]: string|number|boolean}"),
        (json!({"jsmith": "admin", "mmeyer": ["dev"], "kwong": "dev"}), "{[key]: [string]|string}"),
        (json!({"STRIPE_KEY": "x", "DEBUG": true, "acme-merger": "y"}), "{[key]: string|boolean}"),
        (json!({"Orders": "A1:G9", "Summary": "A1:B2"}), "{[key]: string}"),
        (json!({"HOME": "/", "API_KEY": "k"}), "{[key]: string}"),
        (json!({"user-service": "up", "file-server": "up"}), "{[key]: string}"),
        (json!({"total": 8, "unit": "kg", "ada": 3, "bob": 5}), "{total: number, unit: string, [key]: number}"),
        (json!({"ok": true, "ada": {"age": 3}, "bob": {"age": 4}}), "{ok: boolean, [key]: {age: number}}"),
        (json!({"ok": true, "oslo": 21}), "{ok: boolean, [key]: number}"),
        (json!([{"ada": 1}, {"bob": 2}]), "[{[key]: number}]"),
        (json!([{"id": 1, "by": {"ada": 1}}, {"id": 2, "by": {"ada": 2}}]), "[{id: number, by: {[key]: number}}]"),
    ] {
        assert_eq!(shape(value).line(200), line);
    }
}

#[test]
fn later_results_add_to_a_shape_unless_they_have_other_fields() {
    let mut known = shape(json!([]));
    for later in [json!([{"id": 1, "name": "a", "note": null}]), json!([]), json!([{"id": 2, "name": null, "url": ""}])]
    {
        assert!(known.absorb(shape(later)));
    }
    assert_eq!(known.line(200), "[{id: number, name: string|null, note?: null, url?: string}]");
    assert!(!known.absorb(shape(json!([{"id": 1, "price": 2, "unit": "kg"}]))));
    assert_eq!(known.line(200), "[{id: number, price: number, unit: string}]");
}

#[test]
fn a_long_line_loses_its_inner_levels_first() {
    let shape = shape(json!({"items": [{"id": 1, "user": {"login": "a", "url": "b", "type": "c"}}]}));
    assert_eq!(shape.line(50), "{items: [{id: number, user: {…}}]}");
}

proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn no_value_is_kept_and_the_same_result_again_changes_nothing(
        rows in prop::collection::vec(prop::collection::btree_map("id|name|[a-c]{2}|[0-9]", 0..4usize, 0..5), 0..4),
    ) {
        let values = [json!("secret"), json!(777), json!(["secret"]), json!({"note": "secret", "n": 777})];
        let row = |row: &std::collections::BTreeMap<String, usize>| -> Value {
            row.iter().map(|(key, at)| (key.clone(), values[*at].clone())).collect()
        };
        let first = shape(rows.iter().map(row).collect());
        let stored = serde_json::to_string(&first).unwrap();
        prop_assert!(!stored.contains("secret") && !stored.contains("777"), "{}", stored);
        let mut known: Shape = serde_json::from_str(&stored).unwrap();
        prop_assert!(known.absorb(first.clone()));
        prop_assert_eq!(known, first);
    }
}
