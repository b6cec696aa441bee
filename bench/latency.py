"""The time of one call on each zoo model, for headrace and its peers, all called from Python."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from c_api import Call, Library, Session, Value
from common import CONFIG, THREADS, Row, in_own_process, libtensorflow, median_seconds
from tolerance import difference

Inputs = dict[str, np.ndarray]
# An engine's answer, and the ways to call it again. The fastest one counts.
Prepared = tuple[np.ndarray, list[Callable[[], object]]]


def through_c_api(library: Path, folder: Path, inputs: Inputs) -> Prepared:
    names = json.loads((folder / "signature.json").read_text())
    session = Session(Library(str(library)), str(folder / "model"), config=CONFIG)
    call = Call(session, {names["inputs"][key]: Value.of(x) for key, x in inputs.items()}, [names["outputs"]["y"]])
    return call.values()[0].array, [call]


def xla(folder: Path, inputs: Inputs) -> Prepared:
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    model = tf.saved_model.load(str(folder / "model"))
    tensors = {key: tf.constant(x) for key, x in inputs.items()}
    compiled = tf.function(lambda x: model.serve(x)["y"], jit_compile=True).get_concrete_function(tensors)
    return compiled(tensors).numpy(), [lambda: compiled(tensors).numpy()]


def convert_to_onnx(folder: Path) -> Path:
    """Converts once. A model that cannot be converted leaves an empty file."""
    path = folder / "model.onnx"
    if not path.exists():
        command = [sys.executable, str(Path(__file__).with_name("to_onnx.py")), str(folder / "model"), str(path)]
        if subprocess.run(command, capture_output=True, check=False).returncode != 0:
            path.write_bytes(b"")
    return path


def onnx_runtime(folder: Path, inputs: Inputs) -> Prepared:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(convert_to_onnx(folder), options)
    answer = session.run(["y"], inputs)[0]
    binding = session.io_binding()
    for key, x in inputs.items():
        binding.bind_cpu_input(key, x)
    binding.bind_output("y")
    return answer, [partial(session.run, ["y"], inputs), partial(session.run_with_iobinding, binding)]


def openvino(folder: Path, inputs: Inputs) -> Prepared:
    # Converting would report to the makers' servers. Without this package, OpenVINO uses a stub that sends nothing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino as ov

    core = ov.Core()
    model: Any = core.read_model(folder / "model")
    ports = {key: port for port in model.inputs for key in inputs if key in port.names}
    model.reshape({port: list(inputs[key].shape) for key, port in ports.items()})
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS, "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    request.infer(inputs)
    return request.get_output_tensor(0).data.copy(), [partial(request.infer, share_outputs=True)]


def time_engine(prepare: Callable[[Path, Inputs], Prepared], folder: Path) -> dict[int, float | str]:
    """By batch size: the seconds, or why there are none."""
    results: dict[int, float | str] = {}
    for file in folder.glob("inputs-*.npz"):
        batch = int(file.stem.removeprefix("inputs-"))
        try:
            answer, calls = prepare(folder, dict(np.load(file)))
        except Exception as error:  # Each peer has exceptions of its own.
            results[batch] = "fails: " + " ".join(str(error).split())[:120]
            continue
        wrong = difference(Value.of(answer), Value.of(np.load(folder / f"expected-{batch}.npy")))
        results[batch] = f"wrong answer: {wrong}" if wrong else min(map(median_seconds, calls))
    return results


def make_models(work: Path, models: list[str]) -> None:
    missing = [name for name in models if not list((work / name).glob("expected-*"))]
    if missing:
        subprocess.run(
            [sys.executable, Path(__file__).with_name("zoo.py"), work, *missing], stdout=sys.stderr, check=True
        )


def measure(library: Path, work: Path, models: list[str], rounds: int) -> Iterator[Row]:
    """Engines take turns `rounds` times, and each keeps its best median."""
    make_models(work, models)
    for name in models:
        engines: dict[str, Callable[[Path, Inputs], Prepared]] = {
            "headrace": partial(through_c_api, library),
            "libtensorflow": partial(through_c_api, libtensorflow()),
            "XLA": xla,
            "ONNX Runtime": onnx_runtime,
            "OpenVINO": openvino,
        }
        best: dict[int, dict[str, float]] = {}
        for _ in range(rounds):
            for engine, prepare in list(engines.items()):
                for batch, result in in_own_process(time_engine, prepare, work / name).items():
                    times = best.setdefault(batch, {})
                    if isinstance(result, float):
                        times[engine] = min(result, times.get(engine, result))
                    elif engines.pop(engine, None):
                        print(f"{name}, {engine}: {result}", file=sys.stderr)
        for batch in sorted(best):
            yield f"{name} @ {batch}", best[batch]
