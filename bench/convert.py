"""Converts a zoo model for a peer, by the suffix of the output: convert.py SAVED_MODEL OUT.{onnx,xml,tflite}"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np
from common import import_openvino


def erfc(graph: Any, node: Any, _name: str, _arguments: Any) -> None:
    """ONNX lacks the Erfc of Keras's GELU, so it becomes 1 - Erf."""
    one = graph.make_const(f"{node.name}/one", np.array(1, np.float32)).output[0]
    erf = graph.make_node("Erf", [node.input[0]]).output[0]
    node.type, node.domain = "Sub", ""
    graph.replace_inputs(node, [one, erf])


def to_onnx(model: str, out: str) -> None:
    import tf2onnx

    graph, inputs, outputs, _, names = tf2onnx.tf_loader.from_saved_model(
        model, None, None, "serve", ["serve"], return_initialized_tables=True, return_tensors_to_rename=True
    )
    tf2onnx.convert.from_graph_def(
        graph,
        input_names=inputs,
        output_names=outputs,
        opset=18,
        custom_op_handlers={"Erfc": (erfc, [])},
        tensors_to_rename=names,
        output_path=out,
    )


def to_openvino(model: str, out: str) -> None:
    ov = import_openvino()
    ov.save_model(ov.Core().read_model(model), out, compress_to_fp16=False)


def to_litert(model: str, out: str) -> None:
    import tensorflow as tf

    Path(out).write_bytes(tf.lite.TFLiteConverter.from_saved_model(model, signature_keys=["serve"]).convert())


if __name__ == "__main__":
    {".onnx": to_onnx, ".xml": to_openvino, ".tflite": to_litert}[Path(sys.argv[2]).suffix](*sys.argv[1:])
