"""Download Granite 4.0 350M and write it as an 8-bit GGUF file: `granite_to_gguf.py OUTPUT`.

conda-forge's llama.cpp comes without its converter, which would need PyTorch. This model has only attention layers and
no experts, so it fits llama.cpp's dense `granite` architecture.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

from sparkx.models.local.checkpoint import Weights

MODEL = "ibm-granite/granite-4.0-350m"
FILES = ["config.json", "tokenizer.json", "chat_template.jinja", "model.safetensors"]


def describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_name(MODEL)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def describe_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokens = [f"[PAD{number}]" for number in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for token, number in tokenizer["model"]["vocab"].items():
        tokens[number], kinds[number] = token, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template((folder / "chat_template.jinja").read_text("utf-8"))


def interleave_halves(matrix: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Rotary embedding pairs a head's two halves in transformers, and neighbouring rows in llama.cpp."""
    return matrix.reshape(heads, 2, -1, matrix.shape[1]).transpose(0, 2, 1, 3).reshape(matrix.shape)


def layer_tensors(weights: Weights, config: dict[str, Any], number: int) -> dict[str, NDArray[np.float32]]:
    def read(name: str) -> NDArray[np.float32]:
        return weights[f"model.layers.{number}.{name}.weight"]

    gate, up = np.split(read("shared_mlp.input_linear"), 2)
    return {
        "attn_norm": read("input_layernorm"),
        "attn_q": interleave_halves(read("self_attn.q_proj"), config["num_attention_heads"]),
        "attn_k": interleave_halves(read("self_attn.k_proj"), config["num_key_value_heads"]),
        "attn_v": read("self_attn.v_proj"),
        "attn_output": read("self_attn.o_proj"),
        "ffn_norm": read("post_attention_layernorm"),
        "ffn_gate": gate,
        "ffn_up": up,
        "ffn_down": read("shared_mlp.output_linear"),
    }


def add_tensor(writer: gguf.GGUFWriter, name: str, tensor: NDArray[np.float32]) -> None:
    precision = gguf.GGMLQuantizationType.F32 if tensor.ndim == 1 else gguf.GGMLQuantizationType.Q8_0
    writer.add_tensor(f"{name}.weight", gguf.quantize(tensor, precision), raw_dtype=precision)


def convert(output: Path) -> None:
    folder = Path(snapshot_download(MODEL, allow_patterns=FILES))
    config = json.loads((folder / "config.json").read_bytes())
    weights = Weights(folder / "model.safetensors")
    draft = output.with_suffix(".draft")
    writer = gguf.GGUFWriter(draft, "granite")
    describe_model(writer, config)
    describe_tokenizer(writer, config, folder)
    add_tensor(writer, "token_embd", weights["model.embed_tokens.weight"])
    add_tensor(writer, "output_norm", weights["model.norm.weight"])
    for number in range(config["num_hidden_layers"]):
        for name, tensor in layer_tensors(weights, config, number).items():
            add_tensor(writer, f"blk.{number}.{name}", tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(output)


if __name__ == "__main__":
    convert(Path(sys.argv[1]))
