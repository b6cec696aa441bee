"""How each engine loads a zoo model and is called, from Python, with its inputs built ahead."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from c_api import Call, Library, Session, Value
from common import CONFIG, THREADS, import_openvino

Inputs = dict[str, np.ndarray]
# An engine's first answer, and the ways to call it again. The fastest one counts.
Prepared = tuple[np.ndarray, list[Callable[[], object]]]


def through_c_api(library: Path, model: Path, inputs: Inputs) -> Prepared:
    names = json.loads(model.with_name("signature.json").read_text())
    session = Session(Library(str(library)), str(model), config=CONFIG)
    call = Call(session, {names["inputs"][key]: Value.of(x) for key, x in inputs.items()}, [names["outputs"]["y"]])
    return call.values()[0].array, [call]


def xla(model: Path, inputs: Inputs) -> Prepared:
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    loaded = tf.saved_model.load(str(model))
    tensors = {key: tf.constant(x) for key, x in inputs.items()}
    compiled = tf.function(lambda x: loaded.serve(x)["y"], jit_compile=True).get_concrete_function(tensors)
    return compiled(tensors).numpy(), [lambda: compiled(tensors).numpy()]


def onnx_runtime(model: Path, inputs: Inputs) -> Prepared:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options)
    answer = session.run(["y"], inputs)[0]
    binding = session.io_binding()
    for key, x in inputs.items():
        binding.bind_cpu_input(key, x)
    binding.bind_output("y")
    return answer, [partial(session.run, ["y"], inputs), partial(session.run_with_iobinding, binding)]


def openvino(model: Path, inputs: Inputs) -> Prepared:
    """With static shapes, and float32 where it would choose bfloat16."""
    core = import_openvino().Core()
    graph = core.read_model(model)
    graph.reshape({key: list(x.shape) for key, x in inputs.items()})
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS, "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    request.infer(inputs)
    return request.get_output_tensor(0).data.copy(), [partial(request.infer, share_outputs=True)]


def litert(model: Path, inputs: Inputs) -> Prepared:
    from ai_edge_litert.interpreter import Interpreter

    run = Interpreter(str(model), num_threads=THREADS).get_signature_runner("serve")
    return run(**inputs)["y"], [partial(run, **inputs)]
