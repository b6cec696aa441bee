"""Checks the answers of headrace and its peers, and prints their times side by side as Markdown."""

from __future__ import annotations

import argparse
import os
import statistics
from importlib.metadata import version
from pathlib import Path

import callers
import csv_dataset
import csv_job
import latency
import set_diff
from common import THREADS, Row
from workload import Workload

BUILD = Path(__file__).resolve().parent.parent / "build"
MODELS = ["mlp", "tabular", "dlrm", "text_cnn", "lstm", "bert_mini", "mobilenet_v2", "efficientnet_b0", "resnet50"]
PARTS = ["latency", "callers", "job", "dataset", "setdiff"]
PEERS = ["tensorflow-cpu", "onnxruntime", "openvino", "ai-edge-litert", "polars", "pyarrow", "duckdb"]


def lead(times: dict[str, float]) -> float:
    """How many times as fast as its best peer headrace is. LiteRT is shown, and is not counted."""
    return min(seconds for engine, seconds in times.items() if engine not in ("headrace", "LiteRT")) / times["headrace"]


def print_table(title: str, scale: float, rows: list[Row]) -> None:
    engines = list(dict.fromkeys(engine for _, times in rows for engine in times))
    print(f"\n| {title} | {' | '.join(engines)} | lead |\n|---|{'--:|' * (len(engines) + 1)}")
    for label, times in rows:
        cells = [f"{times[engine] * scale:,.1f}" if engine in times else "fails" for engine in engines]
        print(
            f"| {label} | {' | '.join(cells)} | {f'{lead(times):.2f}x' if 'headrace' in times else 'none'} |",
            flush=True,
        )


def print_means(rows: list[Row]) -> None:
    converted = [row for row in rows if row[1].keys() & {"ONNX Runtime", "OpenVINO"}]
    for label, some in (("in all", rows), ("that a converter runs", converted)):
        if some and all("headrace" in times for _, times in some):
            mean = statistics.geometric_mean(lead(times) for _, times in some)
            print(f"\nGeometric mean of the leads, over the {len(some)} workloads {label}: {mean:.2f}x")


def print_callers(library: Path, workloads: list[Workload]) -> None:
    print("\n| headrace alone | changing batch sizes / fixed ones, in time | two callers / one, in calls |")
    print("|---|--:|--:|")
    for workload in workloads:
        changing = f"{callers.changing_over_fixed(library, workload):.2f}" if workload.batches()[-1] > 1 else ""
        print(f"| {workload.folder.name} | {changing} | {callers.two_callers_over_one(library, workload):.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--models", nargs="+", default=MODELS, help="for the latency table; zoo.py has more")
    parser.add_argument("--rounds", type=int, default=2, help="how often the engines take turns at latency")
    parser.add_argument("--work", type=Path, default=BUILD / "bench", help="where models and tables are kept")
    parser.add_argument("--public", type=Path, help="time the models in this folder of conformance cases instead")
    options = parser.parse_args()
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    options.work.mkdir(parents=True, exist_ok=True)
    if options.public:
        options.models = latency.unpack_public_models(options.public, options.work)
    library = BUILD / "lib" / "libheadrace.so"

    print(f"{THREADS} threads; {', '.join(f'{peer} {version(peer)}' for peer in PEERS)}")
    if "latency" in options.parts:
        tables = latency.measure(library, options.work, options.models, options.rounds)
        print_table("one call (µs)", 1e6, tables.calls)
        print_means(tables.calls)
        print_table("load to first answer (ms)", 1e3, tables.starts)
        print_table("peak memory (MB)", 1e-6, tables.memory)
    if "callers" in options.parts:
        latency.make_models(options.work, options.models)
        print_callers(library, [Workload(options.work / name) for name in options.models])
    if "job" in options.parts:
        latency.make_models(options.work, ["tabular"])
        row, memory = csv_job.measure(BUILD / "bin" / "headrace", options.work)
        print_table("CSV to CSV (ms)", 1e3, [row])
        print(f"\nheadrace's peak memory: {memory / 1e6:.0f} MB")
    if "dataset" in options.parts:
        print_table("CSVDataset and batch (ms)", 1e3, csv_dataset.measure(library, options.work))
    if "setdiff" in options.parts:
        print_table("SetDiff1D (ms)", 1e3, set_diff.measure(library))


if __name__ == "__main__":
    main()
