"""ListDiff, which C++ calls SetDiff1D, on a million elements."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from c_api import Call, Library, Session, Value
from common import CONFIG, Row, in_own_process, libtensorflow, median_seconds

SIZE = 1_000_000


def graph_for(dtype: str) -> bytes:
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        x, y = (tf.compat.v1.placeholder(dtype, [None], name=name) for name in "xy")
        tf.raw_ops.ListDiff(x=x, y=y, name="diff")
    return bytes(graph.as_graph_def().SerializeToString())


def time_library(library: Path, graph: bytes, x: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    session = Session(Library(str(library)), graph, config=CONFIG)
    call = Call(session, {"x": Value.of(x), "y": Value.of(y)}, ["diff:0", "diff:1"])
    positions = call.values()[1].array
    return median_seconds(call), positions


def measure(library: Path) -> list[Row]:
    """Half of x is in y, which is half as long. The integers are spread over all 63 bits."""
    rng = np.random.default_rng(0)
    numbers = rng.integers(0, 2**63, SIZE)
    rows = []
    for dtype, x in (("int64", numbers), ("string", np.char.mod("id%x", numbers))):
        arguments = (in_own_process(graph_for, dtype), x, rng.permutation(x)[: SIZE // 2])
        ours, found = in_own_process(time_library, library, *arguments)
        theirs, wanted = in_own_process(time_library, libtensorflow(), *arguments)
        np.testing.assert_array_equal(found, wanted)
        rows.append((f"{SIZE:,} of {dtype}", {"headrace": ours, "libtensorflow": theirs}))
    return rows
