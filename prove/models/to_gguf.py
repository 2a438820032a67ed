"""Writes a model's safetensors as the GGUF file that Ollama and llama.cpp load.

Ollama can import neither granite-4.0-350m nor SmolLM3-3B by itself. Usage: to_gguf.py WEIGHTS_FOLDER Q8_0|Q4_0 OUT.gguf
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 - Importing it teaches numpy the weights' type, bfloat16.
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

Tensor = NDArray[Any]

# For each `model_type`: GGUF's name for the architecture, and for the tokenizer's way of splitting words.
FAMILIES = {
    "granite": ("granite", "refact"),
    "granitemoehybrid": ("granite", "dbrx"),
    "smollm3": ("smollm3", "llama-bpe"),
}
LAYER_TENSORS = {
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
    "shared_mlp.output_linear": "ffn_down",
}


def main(folder: Path, quantization: str, out: Path) -> None:
    config = json.loads((folder / "config.json").read_text())
    architecture, word_splitting = FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(out, architecture)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantization}"])
    add_dimensions(writer, config)
    add_tokenizer(writer, config, json.loads((folder / "tokenizer.json").read_text()), word_splitting)
    for path in sorted(folder.glob("*.safetensors")):
        for source_name, source in load_file(path).items():
            for name, tensor in renamed(source_name, source.astype(np.float32), config):
                add_tensor(writer, name, tensor, quantization)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_dimensions(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    if writer.arch == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])
        writer.add_residual_scale(config["residual_multiplier"])


def add_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any], word_splitting: str
) -> None:
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    in_order = [tokens[number] for number in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(word_splitting)
    writer.add_token_list([text for text, _ in in_order])
    writer.add_token_types([kind for _, kind in in_order])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def renamed(name: str, tensor: Tensor, config: dict[str, Any]) -> Iterator[tuple[str, Tensor]]:
    """Yields the GGUF tensors that one tensor of the checkpoint becomes."""
    if name == "model.embed_tokens.weight":
        yield "token_embd", tensor
        return
    if name == "model.norm.weight":
        yield "output_norm", tensor
        return
    layer, part = name.removeprefix("model.layers.").removesuffix(".weight").split(".", 1)
    if part == "self_attn.q_proj":
        yield f"blk.{layer}.attn_q", interleaved(tensor, config["num_attention_heads"])
    elif part == "self_attn.k_proj":
        yield f"blk.{layer}.attn_k", interleaved(tensor, config["num_key_value_heads"])
    elif part == "shared_mlp.input_linear":
        gate, up = np.split(tensor, 2)
        yield f"blk.{layer}.ffn_gate", gate
        yield f"blk.{layer}.ffn_up", up
    else:
        yield f"blk.{layer}.{LAYER_TENSORS[part]}", tensor


def interleaved(tensor: Tensor, heads: int) -> Tensor:
    """The checkpoint rotates the two halves of a head against each other, and GGUF rotates neighbouring rows."""
    return tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)


def add_tensor(writer: gguf.GGUFWriter, name: str, tensor: Tensor, quantization: str) -> None:
    if tensor.ndim == 1:
        writer.add_tensor(f"{name}.weight", tensor)
        return
    # The embedding is also the output layer, where four bits lose the most.
    kind = gguf.GGMLQuantizationType["Q8_0" if name == "token_embd" else quantization]
    writer.add_tensor(f"{name}.weight", gguf.quantize(tensor, kind), raw_dtype=kind)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
