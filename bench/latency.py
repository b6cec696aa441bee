"""Each model on headrace and its peers: the time of a call, the time to the first answer, and memory."""

from __future__ import annotations

import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import runners
from c_api import Value
from common import Row, in_own_process, libtensorflow, median_seconds
from tolerance import difference
from workload import Inputs, Workload

HERE = Path(__file__).resolve().parent
Prepare = Callable[[Workload, Inputs], runners.Prepared]


@dataclass
class Trial:
    """One engine on one model, in a process of its own."""

    calls: dict[int, float] = field(default_factory=dict)  # Seconds, by batch size.
    start_seconds: float = 0  # From before the library is loaded to the first answer, at the smallest batch.
    peak_bytes: float = 0  # What that added to the process.
    fault: str = ""


@dataclass
class Tables:
    calls: list[Row] = field(default_factory=list)
    starts: list[Row] = field(default_factory=list)
    memory: list[Row] = field(default_factory=list)


def peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def try_engine(prepare: Prepare, workload: Workload) -> Trial:
    trial = Trial()
    for batch in workload.batches():
        inputs = workload.sample(batch)
        memory, start = peak_bytes(), time.perf_counter()
        try:
            answer, calls = prepare(workload, inputs)
        except Exception as error:  # Each peer has exceptions of its own.
            return Trial(fault=" ".join(str(error).split())[:120])
        if not trial.calls:
            trial.start_seconds, trial.peak_bytes = time.perf_counter() - start, peak_bytes() - memory
        if wrong := difference(Value.of(answer), Value.of(workload.answer(batch))):
            return Trial(fault=f"wrong answer: {wrong}")
        trial.calls[batch] = min(map(median_seconds, calls))
    return trial


def make_models(work: Path, models: list[str]) -> None:
    if missing := [name for name in models if not list((work / name).glob("expected-*"))]:
        subprocess.run([sys.executable, HERE / "zoo.py", work, *missing], stdout=sys.stderr, check=True)


def unpack_public_models(cases: Path, work: Path) -> list[str]:
    subprocess.run([sys.executable, HERE / "public_models.py", cases, work], stdout=sys.stderr, check=True)
    return sorted(file.name.split(".")[0] for file in cases.glob("*.jsonl.xz"))


def measure_model(library: Path, folder: Path, rounds: int, tables: Tables) -> None:
    """Engines take turns `rounds` times, and each keeps its best figures."""
    if not (folder / "model.tflite").exists():
        subprocess.run(
            [sys.executable, HERE / "convert.py", folder], stdout=sys.stderr, stderr=subprocess.DEVNULL, check=False
        )
    contenders: dict[str, Prepare] = {
        "headrace": partial(runners.through_c_api, library),
        "libtensorflow": partial(runners.through_c_api, libtensorflow()),
        "XLA": runners.xla,
        "ONNX Runtime": runners.onnx_runtime,
        "OpenVINO": runners.openvino,
        "LiteRT": runners.litert,
    }
    trials: dict[str, list[Trial]] = {}
    for _ in range(rounds):
        for engine, contender in list(contenders.items()):
            trial = in_own_process(try_engine, contender, Workload(folder))
            if trial.fault:
                print(f"{folder.name} fails on {engine}: {trial.fault}", file=sys.stderr)
                del contenders[engine]
            else:
                trials.setdefault(engine, []).append(trial)
    for batch in next(iter(trials.values()))[0].calls:
        best = {engine: min(trial.calls[batch] for trial in tried) for engine, tried in trials.items()}
        tables.calls.append((f"{folder.name} @ {batch}", best))
    tables.starts.append((folder.name, {name: min(t.start_seconds for t in tried) for name, tried in trials.items()}))
    tables.memory.append((folder.name, {name: min(t.peak_bytes for t in tried) for name, tried in trials.items()}))


def measure(library: Path, work: Path, models: list[str], rounds: int) -> Tables:
    make_models(work, models)
    tables = Tables()
    for name in models:
        print(f"timing {name}", file=sys.stderr)
        measure_model(library, work / name, rounds, tables)
    return tables
