"""Turn a BERT or XLM-R checkpoint into an int8 ONNX graph, without PyTorch.

The graph reads one unpadded text, so it needs no attention mask, and activations are quantised from that text alone.
"""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from sparkx.models.local.checkpoint import Checkpoint

_RUNTIME_DOMAIN = "com.microsoft"
_TABLE_LEVELS = 127
# Processors without VNNI add pairs of 8-bit products in 16 bits, which full-range weights would overflow.
_MATRIX_LEVELS = 63
_ROWS_AT_ONCE = 8192


def build_graph(checkpoint: Checkpoint) -> onnx.ModelProto:
    """The input `ids` has the shape [1, tokens], and the output [1, tokens, dimensions].

    A model that scores pairs of texts also takes each token's type, as `types`, and its output is [1, 1].
    """
    builder = _Builder(checkpoint)
    hidden = builder.embeddings("ids", "types" if checkpoint.scores_pairs else None)
    for number in range(checkpoint.config["num_hidden_layers"]):
        hidden = builder.layer(hidden, f"encoder.layer.{number}")
    if checkpoint.scores_pairs:
        hidden = builder.score(hidden)
    for name in ("ids", "types") if checkpoint.scores_pairs else ("ids",):
        builder.graph.input.append(helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"]))
    builder.graph.output.append(helper.make_tensor_value_info(hidden, TensorProto.FLOAT, None))
    return builder.model


def _quantise_rows(matrix: NDArray[Any], levels: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Works in blocks, because a multilingual vocabulary takes hundreds of MB as floats."""
    integers = np.empty(matrix.shape, np.int8)
    scales = np.empty(len(matrix), np.float32)
    for start in range(0, len(matrix), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        block = matrix[rows].astype(np.float32)
        scales[rows] = np.maximum(np.abs(block).max(axis=1) / levels, 1e-12)
        integers[rows] = np.rint(block / scales[rows, None])
    return integers, scales


class _Builder:
    """Each method adds nodes and returns the name of their result."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._weights = checkpoint.weights
        self.model = helper.make_model(
            helper.make_graph([], "encoder", [], []),
            ir_version=9,
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME_DOMAIN, 1)],
        )
        self.graph = self.model.graph

    def embeddings(self, ids: str, types: str | None) -> str:
        table, scales = _quantise_rows(self._weights.stored("embeddings.word_embeddings.weight"), _TABLE_LEVELS)
        words = self._node("Cast", self._node("Gather", self._constant(table), ids), to=TensorProto.FLOAT)
        words = self._node("Mul", words, self._node("Gather", self._constant(scales[:, None]), ids))
        positions = self._weights["embeddings.position_embeddings.weight"][self._checkpoint.first_position :]
        type_table = self._weights["embeddings.token_type_embeddings.weight"]
        if types:
            words = self._node("Add", words, self._node("Gather", self._constant(type_table), types))
        else:
            # A single text is all of the first token type, so that row is folded into the positions.
            positions = positions + type_table[0]
        length = self._node("Shape", ids, start=1)
        used = self._node("Slice", self._constant(positions), self._constant(np.zeros(1, np.int64)), length)
        return self._add_and_normalise(words, used, "embeddings.LayerNorm")

    def layer(self, hidden: str, name: str) -> str:
        projections = [self._linear(hidden, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        heads = self._checkpoint.config["num_attention_heads"]
        attended = self._node("MultiHeadAttention", *projections, num_heads=heads, domain=_RUNTIME_DOMAIN)
        attended = self._linear(attended, f"{name}.attention.output.dense")
        hidden = self._add_and_normalise(hidden, attended, f"{name}.attention.output.LayerNorm")
        widened = self._node("Gelu", self._linear(hidden, f"{name}.intermediate.dense"), domain=_RUNTIME_DOMAIN)
        narrowed = self._linear(widened, f"{name}.output.dense")
        return self._add_and_normalise(hidden, narrowed, f"{name}.output.LayerNorm")

    def score(self, hidden: str) -> str:
        """The head reads the first token alone, so it can stay in full precision at no cost."""
        is_bert = self._checkpoint.config["model_type"] == "bert"
        inner, outer = ("pooler.dense", "classifier") if is_bert else ("classifier.dense", "classifier.out_proj")
        if len(self._weights[f"{outer}.bias"]) != 1:
            raise ValueError("it gives more than one score")
        first = self._node("Gather", hidden, self._constant(np.zeros(1, np.int64)), axis=1)
        pooled = self._node("Tanh", self._exact_linear(self._node("Flatten", first), inner))
        return self._exact_linear(pooled, outer)

    def _exact_linear(self, source: str, name: str) -> str:
        matrix, bias = (self._constant(self._weights[f"{name}.{part}"]) for part in ("weight", "bias"))
        return self._node("Gemm", source, matrix, bias, transB=1)

    def _linear(self, source: str, name: str) -> str:
        integers, scales = _quantise_rows(self._weights.stored(f"{name}.weight"), _MATRIX_LEVELS)
        matrix, scale = self._constant(integers.T), self._constant(scales)
        bias = self._constant(self._weights[f"{name}.bias"])
        no_zero_point = ""
        return self._node("DynamicQuantizeMatMul", source, matrix, scale, no_zero_point, bias, domain=_RUNTIME_DOMAIN)

    def _add_and_normalise(self, left: str, right: str, name: str) -> str:
        scale, bias = (self._constant(self._weights[f"{name}.{part}"]) for part in ("weight", "bias"))
        epsilon = self._checkpoint.config.get("layer_norm_eps", 1e-12)
        return self._node("LayerNormalization", self._node("Add", left, right), scale, bias, epsilon=epsilon)

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(operator, inputs, [name], **attributes))
        return name
