"""Converts a zoo model with tf2onnx: to_onnx.py SAVED_MODEL OUT.onnx"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import tf2onnx
from tf2onnx import tf_loader


def erfc(graph: Any, node: Any, _name: str, _arguments: Any) -> None:
    """ONNX lacks the Erfc of Keras's GELU, so it becomes 1 - Erf."""
    one = graph.make_const(f"{node.name}/one", np.array(1, np.float32)).output[0]
    erf = graph.make_node("Erf", [node.input[0]]).output[0]
    node.type, node.domain = "Sub", ""
    graph.replace_inputs(node, [one, erf])


def main() -> None:
    graph, inputs, outputs, _, names = tf_loader.from_saved_model(
        sys.argv[1], None, None, "serve", ["serve"], return_initialized_tables=True, return_tensors_to_rename=True
    )
    tf2onnx.convert.from_graph_def(
        graph,
        input_names=inputs,
        output_names=outputs,
        opset=18,
        custom_op_handlers={"Erfc": (erfc, [])},
        tensors_to_rename=names,
        output_path=sys.argv[2],
    )


if __name__ == "__main__":
    main()
