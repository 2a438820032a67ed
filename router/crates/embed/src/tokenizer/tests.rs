//! Tests of each stage, with vocabularies so small that the right tokens can be read off.

use base64::Engine;
use serde_json::json;

use super::*;

fn normalize(stage: Value, text: &str) -> Result<String, EmbedError> {
    Normalizer::parse(Field::new(TOKENIZER, "normalizer", &stage))?.apply(text)
}

fn words(stage: Value, text: &str) -> Result<Vec<String>, EmbedError> {
    let normalizer = Normalizer::parse(Field::new(TOKENIZER, "normalizer", &Value::Null))?;
    PreTokenizer::parse(Field::new(TOKENIZER, "pre_tokenizer", &stage), &normalizer)?.split(text, true)
}

fn ids(file: &Value, text: &str) -> Vec<u32> {
    Tokenizer::parse(&file.to_string(), 8).unwrap().encode(text).unwrap()
}

fn word_piece() -> Value {
    json!({
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {
            "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 6,
            "vocab": {"[UNK]": 0, "[SEP]": 1, "a": 2, "ab": 3, "##b": 4, "##c": 5, "##cé": 6},
        },
    })
}

fn added_token(content: &str, flags: &[&str]) -> Value {
    let mut token = json!({"id": 99, "content": content});
    for flag in ["single_word", "lstrip", "rstrip", "normalized", "special"] {
        token[flag] = flags.contains(&flag).into();
    }
    token
}

/// Returns a normalizer whose table replaces the one-byte text `key`.
fn precompiled(key: u8, replacement: &str) -> Value {
    let mut nodes = [0_u32; 512];
    nodes[0] = 256 << 10;
    nodes[256 ^ usize::from(key)] = 1 << 10 | 1 << 8 | u32::from(key);
    nodes[256 ^ usize::from(key) ^ 1] = 1 << 31 | 2;
    let mut bytes = 2048_u32.to_le_bytes().to_vec();
    bytes.extend(nodes.iter().flat_map(|node| node.to_le_bytes()));
    bytes.extend(format!("-\0{replacement}\0").bytes());
    json!({"type": "Precompiled", "precompiled_charsmap": base64::engine::general_purpose::STANDARD.encode(bytes)})
}

#[test]
fn the_bert_normalizer_follows_each_of_its_options() {
    let cases = [
        (true, true, None, true, "e οσ  中 "),
        (true, true, None, false, "É ΟΣ  中 "),
        (true, false, Some(true), false, "E ΟΣ 中"),
        (false, false, Some(false), true, "é\t\0οσ\u{200b}\u{a0}中\u{fffd}"),
    ];
    for (clean, chinese, accents, lowercase, expected) in cases {
        let stage = json!({
            "type": "BertNormalizer", "clean_text": clean, "handle_chinese_chars": chinese,
            "strip_accents": accents, "lowercase": lowercase,
        });
        assert_eq!(normalize(stage, "É\t\0ΟΣ\u{200b}\u{a0}中\u{fffd}").unwrap(), expected);
    }
}

#[test]
fn a_sequence_of_normalizers_runs_in_order() {
    let stage = json!({"type": "Sequence", "normalizers": [
        {"type": "Nmt"},
        {"type": "NFKD"},
        {"type": "StripAccents"},
        {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": "."},
        {"type": "Replace", "pattern": {"String": "."}, "content": "_"},
        {"type": "Strip", "strip_left": true, "strip_right": false},
        {"type": "Prepend", "prepend": ">"},
    ]});
    assert_eq!(normalize(stage, " ﬁ\u{1}\t\né ").unwrap(), ">fi_e ");
}

#[test]
fn a_precompiled_table_replaces_short_graphemes_whole_and_long_ones_in_parts() {
    assert_eq!(normalize(precompiled(b'a', "xy"), "bab").unwrap(), "bxyb");
    assert_eq!(normalize(precompiled(b'a', "x"), "a\u{301}").unwrap(), "x");
    assert_eq!(normalize(precompiled(b'a', "x"), "a\u{301}\u{301}\u{301}").unwrap(), "x\u{301}\u{301}\u{301}");
    for damaged in ["", "!", "/////w==", "AAAAAA=="] {
        let stage = json!({"type": "Precompiled", "precompiled_charsmap": damaged});
        assert!(matches!(normalize(stage, "a"), Err(EmbedError::Damaged { .. })), "{damaged}");
    }
}

#[test]
fn each_pre_tokenizer_gives_its_words() {
    let cases = [
        (json!({"type": "BertPreTokenizer"}), " a$b  «c»€", "a|$|b|«|c|»|€"),
        (json!({"type": "Whitespace"}), "a_b?! c", "a_b|?!|c"),
        (json!({"type": "Digits", "individual_digits": false}), "a12b", "a|12|b"),
        (json!({"type": "FixedLength", "length": 2}), "äbcde", "äb|cd|e"),
        (json!({"type": "Metaspace", "replacement": "▁"}), "a  b", "▁a|▁|▁b"),
        (json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": "never", "split": false}), "a b", "a▁b"),
        (json!({"type": "ByteLevel", "add_prefix_space": true}), "it's  í\n", "Ġit|'s|Ġ|ĠÃŃ|Ċ"),
        (json!({"type": "Punctuation", "behavior": "Removed"}), "a--b", "a|b"),
        (json!({"type": "Punctuation", "behavior": "MergedWithPrevious"}), "a--b", "a-|-|b"),
        (json!({"type": "Punctuation", "behavior": "MergedWithNext"}), "a--b", "a|-|-b"),
        (json!({"type": "Split", "pattern": {"String": "-"}, "behavior": "Removed", "invert": true}), "a--b", "-|-"),
    ];
    for (stage, text, expected) in cases {
        assert_eq!(words(stage, text).unwrap().join("|"), expected);
    }
}

#[test]
fn word_piece_takes_the_longest_tokens_or_gives_up_on_the_whole_word() {
    assert_eq!(ids(&word_piece(), "ABbcéc a"), [3, 4, 6, 5, 2]);
    assert_eq!(ids(&word_piece(), "abx abbbbbb a"), [0, 0, 2]);
}

#[test]
fn unigram_takes_the_best_split_and_joins_unknown_characters() {
    let vocabulary = json!([["<unk>", 0], ["a", -1], ["ab", -1], ["bc", -1], ["c", -5], ["<0x78>", -9]]);
    let mut file = json!({"model": {"unk_id": 0, "vocab": vocabulary}});
    assert_eq!(ids(&file, "abc"), [1, 3]);
    assert_eq!(ids(&file, "abxxa"), [2, 0, 1]);
    file["model"]["byte_fallback"] = json!(true);
    assert_eq!(ids(&file, "abxxaé"), [2, 5, 5, 1, 0]);
}

#[test]
fn bpe_merges_by_rank_in_either_form_of_the_list() {
    let vocabulary = json!({"?": 0, "a": 1, "b": 2, "c": 3, "ab": 4, "bc": 5, "abc": 6, "aa": 7});
    for merges in [json!(["#version: 0.2", "b c", "a b", "a a"]), json!([["b", "c"], ["a", "b"], ["a", "a"]])] {
        let mut file = json!({"model": {"vocab": vocabulary, "merges": merges, "unk_token": "?"}});
        assert_eq!(ids(&file, "abc"), [1, 5]);
        assert_eq!(ids(&file, "aaaxxab"), [7, 1, 0, 0, 4]);
        file["model"]["fuse_unk"] = json!(true);
        file["model"]["ignore_merges"] = json!(true);
        assert_eq!(ids(&file, "abc"), [6]);
        assert_eq!(ids(&file, "xxab"), [0, 4]);
    }
}

#[test]
fn added_tokens_are_found_before_or_after_normalizing_and_numbered_after_the_vocabulary() {
    let mut file = word_piece();
    file["added_tokens"] = json!([
        added_token("[SEP]", &["special"]),
        added_token("New", &["normalized"]),
        added_token("Newer", &["normalized"]),
        added_token("c", &["single_word"]),
    ]);
    assert_eq!(ids(&file, "a[SEP]a [sep]"), [2, 1, 2, 0, 0, 0]);
    assert_eq!(ids(&file, "aNEW newer"), [2, 7, 8]);
    assert_eq!(ids(&file, "ac c"), [2, 5, 9]);
}

#[test]
fn an_added_token_can_take_the_spaces_beside_it() {
    let file = json!({
        "added_tokens": [added_token("<", &["lstrip"]), added_token(">", &["rstrip"])],
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"},
        "model": {"unk_token": "?", "vocab": {"?": 0, "a": 1, "▁a": 2, "▁": 3, "<": 4, ">": 5}},
    });
    assert_eq!(ids(&file, "a < a > a"), [2, 4, 2, 3, 5, 1]);
}

#[test]
fn the_template_keeps_its_tokens_when_the_text_is_cut() {
    let mut file = word_piece();
    let template = json!({
        "type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": "start"}}, {"Sequence": {"id": "A"}}, {"SpecialToken": {"id": "end"}}],
        "special_tokens": {"start": {"ids": [10, 11]}, "end": {"ids": [12]}},
    });
    file["post_processor"] = json!({"type": "Sequence", "processors": [{"type": "ByteLevel"}, template]});
    assert_eq!(ids(&file, ""), [10, 11, 12]);
    assert_eq!(ids(&file, "a a a a abbb a"), [10, 11, 2, 2, 2, 2, 3, 12]);
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let first = json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"});
    let replace = |regex: &str| json!({"type": "Replace", "pattern": {"Regex": regex}, "content": ""});
    let cases = [
        ("normalizer", replace(r"\w{100}"), "the pattern"),
        ("normalizer", replace(&"a".repeat(3_000)), "bytes of regular expressions"),
        ("normalizer", json!({"normalizers": vec![replace("a"); 300]}), "steps in one stage"),
        ("normalizer", replace(r"(a)\g<1>"), "subroutine call"),
        ("version", json!("2.0"), "version 2.0"),
        ("normalizer", json!({"type": "Novel"}), "normalizer Novel"),
        ("pre_tokenizer", json!({"type": "UnicodeScripts"}), "pre-tokenizer UnicodeScripts"),
        ("pre_tokenizer", json!({"pretokenizers": [{"type": "WhitespaceSplit"}, first]}), "\"first\""),
        ("post_processor", json!({"single": []}), "exactly once"),
        ("model", json!({"vocab": {}, "merges": [], "dropout": 0.1}), "dropout"),
    ];
    for (key, value, name) in cases {
        let mut file = word_piece();
        file[key] = value;
        let error = Tokenizer::parse(&file.to_string(), 8).err().unwrap();
        assert!(matches!(&error, EmbedError::Unsupported { feature, .. } if feature.contains(name)), "{error}");
    }
}

#[test]
fn steps_that_keep_doubling_a_text_are_stopped() {
    let doubling = vec![json!({"type": "Replace", "pattern": {"String": "a"}, "content": "aa"}); 64];
    assert!(matches!(normalize(json!({"normalizers": doubling}), "a"), Err(EmbedError::Damaged { .. })));
    let doubling = vec![json!({"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}); 64];
    assert!(matches!(words(json!({"pretokenizers": doubling}), "é"), Err(EmbedError::Damaged { .. })));
}
