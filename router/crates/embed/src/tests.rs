//! Tests of whole model folders. The model is tiny, and its sizes are no multiples of a panel's width.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::folder::{LENGTH, POOLING, SHAPE, TOKENIZER};

const WIDTH: usize = 20;
const INNER_WIDTH: usize = 24;
const TEXT: &str = "Read files now read";
/// The model's vectors for `TEXT`, computed from BERT's definition with NumPy in double precision.
const MEAN: [f64; WIDTH] = [
    -0.528795, -0.154603, -0.534180, -0.090746, -0.063027, -0.440845, 0.402010, -0.263139, -0.371795, -0.329055,
    0.009078, -0.287207, -0.162784, -0.300221, 0.069142, -0.469495, 0.385130, 0.353434, -0.382551, -0.144199,
];
const FIRST_TOKEN: [f64; WIDTH] = [
    -0.530658, -0.161051, -0.533845, -0.088288, -0.063799, -0.442972, 0.403492, -0.260620, -0.372271, -0.321497,
    0.007249, -0.270984, -0.167617, -0.311333, 0.065014, -0.470471, 0.384636, 0.352946, -0.385037, -0.154585,
];

struct TestModel {
    folder: TempDir,
    config: Value,
    tokenizer: Value,
    /// Each has a name and a shape. Its numbers follow from its place in this list.
    tensors: Vec<(String, Vec<usize>)>,
    number_type: &'static str,
}

impl TestModel {
    fn new() -> Self {
        let config = json!({
            "model_type": "bert", "hidden_act": "gelu", "vocab_size": 8, "type_vocab_size": 2,
            "max_position_embeddings": 12, "hidden_size": WIDTH, "intermediate_size": INNER_WIDTH,
            "num_attention_heads": 2, "num_hidden_layers": 2, "layer_norm_eps": 0.001,
        });
        let tokenizer = json!({
            "normalizer": {"type": "Lowercase"},
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
            "model": {
                "type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
                "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "read": 3, "file": 4, "##s": 5, "now": 6},
            },
        });
        Self { folder: TempDir::new().unwrap(), config, tokenizer, tensors: tensors(), number_type: "F32" }
    }

    fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Returns the header and the data of the weights.
    fn weights(&self) -> (Value, Vec<u8>) {
        let mut header = json!({"__metadata__": {"format": "pt"}});
        let mut data = Vec::new();
        for (place, (name, shape)) in self.tensors.iter().enumerate() {
            let start = data.len();
            for index in 0..shape.iter().product() {
                let number = (((index * index * 7 + index * 13 + place * 29) % 61) as f32 - 30.0) / 64.0;
                data.extend(stored(number, self.number_type));
            }
            header[name] = json!({"dtype": self.number_type, "shape": shape, "data_offsets": [start, data.len()]});
        }
        (header, data)
    }

    fn load(&self) -> Result<Encoder, EmbedError> {
        let (header, data) = self.weights();
        self.load_with_weights(&safetensors(&header, &data))
    }

    fn load_with_weights(&self, weights: &[u8]) -> Result<Encoder, EmbedError> {
        self.write(SHAPE, self.config.to_string());
        self.write(TOKENIZER, self.tokenizer.to_string());
        self.write(WEIGHTS, weights);
        Encoder::load(self.folder.path())
    }
}

fn tensors() -> Vec<(String, Vec<usize>)> {
    let mut tensors = Vec::new();
    for (table, rows) in [("word", 8), ("position", 12), ("token_type", 2)] {
        tensors.push((format!("embeddings.{table}_embeddings.weight"), vec![rows, WIDTH]));
    }
    let mut add = |name: &str, shape: &[usize]| {
        tensors.push((format!("{name}.weight"), shape.to_vec()));
        tensors.push((format!("{name}.bias"), vec![shape[0]]));
    };
    add("embeddings.LayerNorm", &[WIDTH]);
    for layer in ["encoder.layer.0", "encoder.layer.1"] {
        for part in ["self.query", "self.key", "self.value", "output.dense"] {
            add(&format!("{layer}.attention.{part}"), &[WIDTH, WIDTH]);
        }
        add(&format!("{layer}.intermediate.dense"), &[INNER_WIDTH, WIDTH]);
        add(&format!("{layer}.output.dense"), &[WIDTH, INNER_WIDTH]);
        add(&format!("{layer}.attention.output.LayerNorm"), &[WIDTH]);
        add(&format!("{layer}.output.LayerNorm"), &[WIDTH]);
    }
    tensors
}

/// The test's numbers have so few digits that each type holds them exactly.
fn stored(number: f32, number_type: &str) -> Vec<u8> {
    match number_type {
        "F64" => f64::from(number).to_le_bytes().to_vec(),
        "BF16" => number.to_le_bytes()[2..].to_vec(),
        "F16" => {
            let sign = if number < 0.0 { 0x8000 } else { 0 };
            let magnitude = (number.abs().to_bits() >> 13).saturating_sub((127 - 15) << 10);
            (sign | magnitude as u16).to_le_bytes().to_vec()
        }
        _ => number.to_le_bytes().to_vec(),
    }
}

fn safetensors(header: &Value, data: &[u8]) -> Vec<u8> {
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

#[track_caller]
fn assert_gives(model: &TestModel, expected: [f64; WIDTH]) {
    let vector = model.load().unwrap().encode(TEXT).unwrap();
    assert_eq!(vector.len(), WIDTH);
    for (&number, expected) in vector.iter().zip(expected) {
        assert!((f64::from(number) - expected).abs() < 3e-6, "{vector:?}");
    }
}

#[track_caller]
fn assert_fails<T>(result: Result<T, EmbedError>, words: &str) {
    let message = result.err().expect("it should fail").to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn each_type_of_weight_gives_the_known_mean() {
    for number_type in ["F32", "F16", "BF16", "F64"] {
        assert_gives(&TestModel { number_type, ..TestModel::new() }, MEAN);
    }
}

#[test]
fn the_pooling_file_can_choose_the_first_token() {
    let model = TestModel::new();
    model.write(POOLING, "\u{feff}{\"pooling_mode_cls_token\": true, /* edited */}");
    assert_gives(&model, FIRST_TOKEN);
    model.write(POOLING, "{\"pooling_mode_cls_token\": tr");
    assert_fails(model.load(), "1_Pooling/config.json is damaged");
}

#[test]
fn tensors_may_have_a_prefix_and_the_older_names() {
    let mut model = TestModel::new();
    for (name, _) in &mut model.tensors {
        *name = format!("bert.{name}").replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta");
    }
    assert_gives(&model, MEAN);
}

#[test]
fn a_text_is_cut_at_the_limit_which_lies_between_eight_and_the_number_of_positions() {
    let model = TestModel::new();
    for (setting, words_kept) in [(json!(null), 10), (json!(500), 10), (json!(9), 7), (json!(1), 6)] {
        model.write(LENGTH, json!({"max_seq_length": setting}).to_string());
        let encoder = model.load().unwrap();
        let encode = |words: usize| encoder.encode(&"now ".repeat(words)).unwrap();
        assert_eq!(encode(50), encode(words_kept), "{setting}");
        assert_ne!(encode(50), encode(words_kept - 1), "{setting}");
    }
}

#[test]
fn threads_can_share_an_encoder() {
    let encoder = std::sync::Arc::new(TestModel::new().load().unwrap());
    let shared = encoder.clone();
    let other = std::thread::spawn(move || shared.encode(TEXT).unwrap());
    assert_eq!(encoder.encode(TEXT).unwrap(), other.join().unwrap());
}

#[test]
fn the_check_of_a_folder_needs_only_its_config() {
    let model = TestModel::new();
    let check = || Encoder::check_folder(model.folder.path());
    assert_fails(check(), "cannot read");
    for other_kind in [json!({"model_type": "mpnet"}), json!({"model_type": "bert", "hidden_act": "relu"}), json!([])] {
        model.write(SHAPE, other_kind.to_string());
        assert_fails(check(), "no BERT");
    }
    model.write(SHAPE, model.config.to_string());
    check().unwrap();
}

#[test]
fn sizes_that_do_not_fit_the_weights_are_refused_before_anything_is_allocated() {
    let cases = [
        ("vocab_size", u64::MAX, "has the shape"),
        ("hidden_size", 1 << 40, "has the shape"),
        ("intermediate_size", 1 << 40, "has the shape"),
        ("num_hidden_layers", 1 << 40, "no tensor encoder.layer.2"),
        ("type_vocab_size", 0, "above zero"),
        ("num_attention_heads", 0, "above zero"),
        ("num_attention_heads", 3, "a multiple"),
    ];
    for (key, size, words) in cases {
        let mut model = TestModel::new();
        model.config[key] = size.into();
        assert_fails(model.load(), words);
    }
}

#[test]
fn damaged_weights_are_refused() {
    let mut model = TestModel::new();
    let (header, data) = model.weights();
    let whole = safetensors(&header, &data);
    assert_fails(model.load_with_weights(b""), "no header");
    assert_fails(model.load_with_weights(&[0xff; 64]), "does not start with");
    assert_fails(model.load_with_weights(&whole[..whole.len() - 1]), "its header lists");

    let mut overlapping = header.clone();
    overlapping["copy"] = header["embeddings.LayerNorm.bias"].clone();
    assert_fails(model.load_with_weights(&safetensors(&overlapping, &data)), "overlap");

    let not_numbers = safetensors(&header, &vec![0xff; data.len()]);
    assert_fails(model.load_with_weights(&not_numbers).unwrap().encode(TEXT), "not finite");

    let mut inflated = header;
    inflated["embeddings.word_embeddings.weight"]["shape"][0] = json!(1_u64 << 62);
    model.config["vocab_size"] = json!(1_u64 << 62);
    assert_fails(model.load_with_weights(&safetensors(&inflated, &data)), "does not fit its shape");

    assert_fails(TestModel { number_type: "I32", ..TestModel::new() }.load(), "weights of the type I32");
}

#[test]
fn tokens_that_the_network_cannot_take_are_errors() {
    let mut model = TestModel::new();
    model.tokenizer["model"]["vocab"]["now"] = json!(8);
    model.tokenizer["post_processor"] = Value::Null;
    model.config["max_position_embeddings"] = json!(2);
    model.tensors[1].1[0] = 2;
    let encoder = model.load().unwrap();
    assert_fails(encoder.encode("now"), "token 8 is not among the weights");
    assert_fails(encoder.encode(" "), "no tokens");
    assert_fails(encoder.encode("read read read"), "3 tokens");
}

#[test]
fn a_text_whose_attention_would_fill_the_memory_is_an_error() {
    let mut model = TestModel::new();
    model.config["max_position_embeddings"] = json!(9_000);
    model.tensors[1].1[0] = 9_000;
    assert_fails(model.load().unwrap().encode(&"now ".repeat(9_000)), "9000 tokens");
}

#[test]
fn a_changed_byte_in_any_file_causes_no_panic() {
    let model = TestModel::new();
    model.load().unwrap();
    let mut random = fastrand::Rng::with_seed(3);
    for file in [SHAPE, TOKENIZER, WEIGHTS] {
        let original = fs::read(model.folder.path().join(file)).unwrap();
        let mut refusals = 0;
        for _ in 0..60 {
            let mut changed = original.clone();
            // The start of the weights is their header.
            changed[random.usize(..original.len().min(4_000))] = random.choice(*b"0189-\"x").unwrap();
            model.write(file, changed);
            if Encoder::load(model.folder.path()).and_then(|encoder| encoder.encode(TEXT)).is_err() {
                refusals += 1;
            }
        }
        assert!(refusals > 30, "{file}");
        model.write(file, original);
    }
}
