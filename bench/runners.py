"""How each engine loads a workload and is called, from Python, with its inputs built ahead."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from c_api import Call, Library, Session, Value
from common import CONFIG, THREADS, import_openvino
from workload import Inputs, Workload

# An engine's first answer, and the ways to call it again. The fastest one counts.
Prepared = tuple[np.ndarray, list[Callable[[], object]]]


def open_session(library: Path, workload: Workload, config: bytes = CONFIG) -> Session:
    model = workload.model.read_bytes() if workload.is_frozen else str(workload.model)
    return Session(Library(str(library)), model, config=config)


def make_call(session: Session, workload: Workload, inputs: Inputs) -> Call:
    feeds = {workload.inputs[key]: Value.of(x) for key, x in inputs.items()}
    return Call(session, feeds, list(workload.outputs.values()))


def through_c_api(library: Path, workload: Workload, inputs: Inputs) -> Prepared:
    call = make_call(open_session(library, workload), workload, inputs)
    return call.values()[0].array, [call]


def xla(workload: Workload, inputs: Inputs) -> Prepared:
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    read = tf.compat.v1.GraphDef.FromString if workload.is_frozen else tf.saved_model.load
    loaded = read(workload.model.read_bytes() if workload.is_frozen else str(workload.model))

    def predict(tensors: dict[str, Any]) -> Any:
        if workload.is_frozen:
            return tf.import_graph_def(loaded, tensors, list(workload.outputs))
        results = loaded.signatures[workload.signature](**tensors)
        return [results[key] for key in workload.outputs]

    tensors = {key: tf.constant(x) for key, x in inputs.items()}
    compiled = tf.function(predict, jit_compile=True, autograph=False).get_concrete_function(tensors)
    return compiled(tensors)[0].numpy(), [lambda: compiled(tensors)[0].numpy()]


def onnx_runtime(workload: Workload, inputs: Inputs) -> Prepared:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(workload.folder / "model.onnx", options)
    run = partial(session.run, list(workload.outputs), inputs)
    answer = run()[0]
    if any(x.dtype.kind in "OU" for x in inputs.values()):
        return answer, [run]
    binding = session.io_binding()
    for key, x in inputs.items():
        binding.bind_cpu_input(key, x)
    for key in workload.outputs:
        binding.bind_output(key)
    return answer, [run, partial(session.run_with_iobinding, binding)]


def openvino(workload: Workload, inputs: Inputs) -> Prepared:
    """With static shapes, and float32 where it would choose bfloat16."""
    core = import_openvino().Core()
    graph = core.read_model(workload.folder / "model.xml")
    graph.reshape({key: list(x.shape) for key, x in inputs.items()})
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS, "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    return request.infer(inputs)[next(iter(workload.outputs))], [partial(request.infer, share_outputs=True)]


def litert(workload: Workload, inputs: Inputs) -> Prepared:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(workload.folder / "model.tflite"), num_threads=THREADS)
    run = partial(interpreter.get_signature_runner(workload.signature), **inputs)
    return run()[next(iter(workload.outputs))], [run]
