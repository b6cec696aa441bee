"""The main job: a million rows through `tabular`, from a CSV file to a CSV file."""

from __future__ import annotations

import os
import subprocess
import time
from pathlib import Path

import numpy as np

import click_log
from common import THREADS, Row, in_own_process

ROWS = 1_000_000


def polars_and_tensorflow(model: Path, table: Path, out: Path) -> float:
    """The best time over several batch sizes. Imports are not counted."""
    os.environ["POLARS_MAX_THREADS"] = str(THREADS)
    import polars as pl
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    schema = dict.fromkeys(click_log.NUMBERS, pl.Float32) | dict.fromkeys(click_log.CATEGORIES, pl.String)

    def job(batch: int) -> float:
        start = time.perf_counter()
        loaded = tf.saved_model.load(str(model))
        frame = pl.read_csv(table, columns=list(schema), schema_overrides=schema)
        parts = []
        for rows in frame.iter_slices(batch):
            inputs = {name: tf.constant(rows[name].to_numpy()[:, None]) for name in schema}
            parts.append(loaded.signatures["serve"](**inputs)["y"].numpy()[:, 0])
        pl.DataFrame({"y": np.concatenate(parts)}).write_csv(out)
        return time.perf_counter() - start

    return min(job(batch) for batch in (8192, 16384, 32768, 131072))


def headrace(program: Path, model: Path, table: Path, out: Path) -> tuple[float, int]:
    """The whole process's seconds, and its peak memory in bytes."""
    command = [program, "run", model, "--csv", table, "-o", out, "--threads", str(THREADS), "--quiet"]
    start = time.perf_counter()
    # A child of this process would count the memory that it was forked with.
    report = subprocess.run(["/usr/bin/time", "-f", "%M", *map(str, command)], capture_output=True, check=True)
    return time.perf_counter() - start, int(report.stderr) * 1024


def measure(program: Path, work: Path) -> tuple[Row, int]:
    """Also returns headrace's peak memory. The zoo's `tabular` is in `work`."""
    model, table = work / "tabular" / "model", work / "clicks.csv"
    if not table.exists():
        click_log.write(table, ROWS)
    theirs = in_own_process(polars_and_tensorflow, model, table, work / "theirs.csv")
    runs = [headrace(program, model, table, work / "ours.csv") for _ in range(4)]
    ours, wanted = (np.loadtxt(work / name, skiprows=1) for name in ("ours.csv", "theirs.csv"))
    np.testing.assert_allclose(ours, wanted, rtol=1e-4, atol=1e-6)
    times = {"headrace": min(seconds for seconds, _ in runs), "polars + TensorFlow": theirs}
    return (f"tabular, {ROWS:,} rows", times), max(memory for _, memory in runs)
