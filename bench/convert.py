"""Converts a workload for the peers: convert.py FOLDER. A conversion that fails leaves an empty file."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf2onnx

from common import import_openvino
from workload import Workload


def erfc(graph: Any, node: Any, _name: str, _arguments: Any) -> None:
    """ONNX lacks the Erfc of Keras's GELU, so it becomes 1 - Erf."""
    one = graph.make_const(f"{node.name}/one", np.array(1, np.float32)).output[0]
    erf = graph.make_node("Erf", [node.input[0]]).output[0]
    node.type, node.domain = "Sub", ""
    graph.replace_inputs(node, [one, erf])


def to_onnx(workload: Workload, out: Path) -> None:
    model, tables, names = str(workload.model), None, None
    if workload.is_frozen:
        graph, inputs, outputs = tf2onnx.tf_loader.from_graphdef(model, list(workload.inputs), list(workload.outputs))
    else:
        graph, inputs, outputs, tables, names = tf2onnx.tf_loader.from_saved_model(
            model,
            None,
            None,
            "serve",
            [workload.signature],
            return_initialized_tables=True,
            return_tensors_to_rename=True,
        )
    with tf.device("/cpu:0"):
        tf2onnx.convert._convert_common(  # The public functions take no lookup tables.
            graph,
            input_names=inputs,
            output_names=outputs,
            opset=18,
            custom_op_handlers={"Erfc": (erfc, [])},
            tensors_to_rename=names,
            initialized_tables=tables,
            output_path=str(out),
        )


def to_openvino(workload: Workload, out: Path) -> None:
    ov = import_openvino()
    cut = {"input": list(workload.inputs), "output": list(workload.outputs)} if workload.is_frozen else {}
    ov.save_model(ov.convert_model(workload.model, **cut), out, compress_to_fp16=False)


def to_litert(workload: Workload, out: Path) -> None:
    converter = tf.lite.TFLiteConverter.from_saved_model(str(workload.model), signature_keys=[workload.signature])
    out.write_bytes(converter.convert())


def main() -> None:
    workload = Workload(Path(sys.argv[1]))
    for suffix, convert in ((".xml", to_openvino), (".onnx", to_onnx), (".tflite", to_litert)):
        out = workload.folder / f"model{suffix}"
        out.write_bytes(b"")
        try:
            convert(workload, out)
        except Exception as error:  # Each converter has exceptions of its own.
            print(f"{workload.folder.name} does not convert to {suffix}: {' '.join(str(error).split())[:120]}")


if __name__ == "__main__":
    main()
