"""What the benchmarks share."""

from __future__ import annotations

import importlib.util
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

THREADS = int(os.environ.get("BENCH_THREADS", "2"))
# A serialized ConfigProto: THREADS within an op and THREADS between ops.
CONFIG = bytes([0x10, THREADS, 0x28, THREADS])

# A workload's label, and each engine's seconds. An engine that cannot run it is left out.
Row = tuple[str, dict[str, float]]
T = TypeVar("T")


def libtensorflow() -> Path:
    """The C library inside TensorFlow's wheel, found without importing it."""
    spec = importlib.util.find_spec("tensorflow")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent / "libtensorflow_cc.so.2"


def import_openvino() -> Any:
    # Importing it would report to its makers' servers. Without this package, it uses a stub that sends nothing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


def in_own_process(function: Callable[..., T], *arguments: Any) -> T:
    """Keeps one engine's spinning threads and memory away from the next."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def median_seconds(call: Callable[[], object], budget: float = 0.4) -> float:
    """The median time of a call, after a warm-up of a quarter of the budget."""
    times: list[float] = []
    for seconds in (budget / 4, budget):
        times.clear()
        end = time.perf_counter() + seconds
        while len(times) < 3 or time.perf_counter() < end:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return statistics.median(times)
