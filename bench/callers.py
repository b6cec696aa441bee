"""What ever-changing batch sizes cost, and what a second caller on one session gains."""

from __future__ import annotations

import threading
import time
from pathlib import Path

import numpy as np

from c_api import Call
from common import median_seconds
from runners import make_call, open_session
from workload import Workload

ONE_THREAD = b"\x10\x01"


def changing_over_fixed(library: Path, workload: Workload) -> float:
    """The time of up to 24 batch sizes in turn, over the sum of their times when each is repeated."""
    largest = workload.batches()[-1]
    sample, session = workload.sample(largest), open_session(library, workload)
    sizes = np.random.default_rng(0).permutation(largest)[:24] + 1
    calls = [make_call(session, workload, {key: x[:size] for key, x in sample.items()}) for size in sizes]
    fixed = sum(median_seconds(call, 0.03) for call in calls)

    def in_turn() -> None:
        for call in calls:
            call()

    return median_seconds(in_turn) / fixed


def two_callers_over_one(library: Path, workload: Workload) -> float:
    """Calls a second, each on one thread."""
    sample, session = workload.sample(workload.batches()[-1]), open_session(library, workload, ONE_THREAD)

    def repeat(call: Call, counts: list[int], end: float) -> None:
        while time.perf_counter() < end:
            call()
            counts.append(1)

    def rate(callers: int) -> float:
        counts: list[int] = []
        calls = [make_call(session, workload, sample) for _ in range(callers)]
        start = time.perf_counter()
        threads = [threading.Thread(target=repeat, args=(call, counts, start + 0.6)) for call in calls]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return len(counts) / (time.perf_counter() - start)

    rate(2)
    return rate(2) / rate(1)
