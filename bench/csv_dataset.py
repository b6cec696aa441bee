"""CSVDataset and batch, against the readers of polars, pyarrow and DuckDB, on three shapes of file."""

from __future__ import annotations

import csv
import hashlib
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import click_log
from c_api import Call, Library, Session, StatusError
from common import CONFIG, THREADS, Row, in_own_process

OUT_OF_RANGE = 11
# A batch has about this many fields, whatever the file's width.
BATCH_FIELDS = 400_000
REPEATS = 5
QUOTE = '"'


@dataclass
class Table:
    label: str
    path: Path
    # Each column's name, and float32, int64 or string.
    types: dict[str, str]


# What reads the whole file and is timed, and what reads it into one array for each column.
Reader = tuple[Callable[[], object], Callable[[], Iterable[Any]]]


def write_rows(path: Path, names: Iterable[str], rows: Iterable[Iterable[object]], quoting: Any) -> None:
    unfinished = path.with_suffix(".part")
    with unfinished.open("w", newline="") as out:
        writer = csv.writer(out, quoting=quoting, lineterminator="\n")
        writer.writerow(names)
        writer.writerows(rows)
    unfinished.rename(path)


def narrow(work: Path) -> Table:
    types = (
        {"id": "int64"} | dict.fromkeys(click_log.NUMBERS, "float32") | dict.fromkeys(click_log.CATEGORIES, "string")
    )
    table = Table("narrow", work / "clicks.csv", types)
    if not table.path.exists():
        click_log.write(table.path, 1_000_000)
    return table


def wide(work: Path) -> Table:
    """Measurements with four decimals, and a count after every three."""
    table = Table("400 columns", work / "wide.csv", {f"x{i}": "int64" if i % 4 == 3 else "float32" for i in range(400)})
    if not table.path.exists():
        rng, rows = np.random.default_rng(0), 50_000
        columns = [
            rng.integers(0, 100_000, rows) if kind == "int64" else np.round(rng.standard_normal(rows) * 10, 4)
            for kind in table.types.values()
        ]
        write_rows(table.path, table.types, zip(*(c.tolist() for c in columns), strict=True), csv.QUOTE_MINIMAL)
    return table


def quoted(work: Path) -> Table:
    """Reviews with every field in quotes. Their text holds commas, line ends and quotes."""
    types = {"id": "int64", "stars": "float32"} | dict.fromkeys(["user", "place", "title", "text"], "string")
    table = Table("heavily quoted", work / "quoted.csv", types)
    if not table.path.exists():
        rng, rows = np.random.default_rng(0), 700_000
        plain = ["".join(rng.choice(list("etaoinshrdlu"), size)) for size in rng.integers(2, 9, 1000)]
        words = np.array(
            plain + [f"{w}," for w in plain[:100]] + [f'"{w}"' for w in plain[:40]] + [f"{w}.\n" for w in plain[:20]],
            object,
        )

        def phrases(most: int) -> Iterable[str]:
            picks = words[rng.integers(0, len(words), (rows, most))].tolist()
            return (" ".join(row[:size]) for row, size in zip(picks, rng.integers(1, most + 1, rows), strict=True))

        stars = np.round(rng.uniform(1, 5, rows), 1).tolist()
        columns = [range(rows), stars, phrases(1), phrases(3), phrases(6), phrases(40)]
        write_rows(table.path, types, zip(*columns, strict=True), csv.QUOTE_ALL)
    return table


def graph_of(table: Table) -> bytes:
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        required = [tf.as_dtype(kind) for kind in table.types.values()]
        records = tf.data.experimental.CsvDataset(str(table.path), required, header=True)
        batches = records.batch(BATCH_FIELDS // len(table.types))
        iterator = tf.compat.v1.data.make_initializable_iterator(batches)
        iterator.get_next(name="next")
    return bytes(graph.as_graph_def().SerializeToString())


def headrace(table: Table, library: Path, graph: bytes, fetches: bool) -> Reader:
    """Like its peers, it is timed until the columns are in its own memory, or else until they are TF_Tensors."""
    os.environ["HEADRACE_ALLOW_READ"] = str(table.path.parent)
    session = Session(Library(str(library)), graph, config=CONFIG)
    call = Call(session, {}, [f"next:{i}" for i in range(len(table.types))])

    def each_batch(fetch: Callable[[], object]) -> None:
        session.run({}, [], ["MakeIterator"])
        try:
            while True:
                fetch()
                session.library.check()
        except StatusError as error:
            if error.code != OUT_OF_RANGE:
                raise

    def columns() -> Iterable[Any]:
        batches = []
        each_batch(lambda: batches.append(call.values()))
        return (np.concatenate([part.array for part in parts]) for parts in zip(*batches, strict=True))

    return lambda: each_batch(call if fetches else Call(session, {}, [], ["next"])), columns


def polars(table: Table) -> Reader:
    os.environ["POLARS_MAX_THREADS"] = str(THREADS)
    import polars as pl

    kinds = {"float32": pl.Float32, "int64": pl.Int64, "string": pl.String}

    def read() -> Any:
        return pl.read_csv(table.path, schema={name: kinds[kind] for name, kind in table.types.items()})

    return read, lambda: (column.to_numpy() for column in read())


def pyarrow(table: Table) -> Reader:
    import pyarrow as pa
    import pyarrow.csv

    pa.set_cpu_count(THREADS)
    parsing = pyarrow.csv.ParseOptions(newlines_in_values="text" in table.types)
    types = pyarrow.csv.ConvertOptions(column_types=table.types)

    def read() -> Any:
        return pyarrow.csv.read_csv(table.path, parse_options=parsing, convert_options=types)

    return read, lambda: (column.to_numpy() for column in read().columns)


def duckdb(table: Table) -> Reader:
    import duckdb

    connection = duckdb.connect(config={"threads": THREADS})
    kinds = {"float32": "FLOAT", "int64": "BIGINT", "string": "VARCHAR"}
    types = {name: kinds[kind] for name, kind in table.types.items()}

    def read() -> Any:
        return connection.read_csv(
            str(table.path), header=True, auto_detect=False, quotechar=QUOTE, escapechar=QUOTE, columns=types
        ).to_arrow_table()

    return read, lambda: (column.to_numpy() for column in read().columns)


def digest(columns: Iterable[Any]) -> str:
    result = hashlib.sha256()
    for column in columns:
        if column.dtype == object:
            result.update(b"\0".join(item if isinstance(item, bytes) else item.encode() for item in column))
        else:
            result.update(column.tobytes())
    return result.hexdigest()


def run(engine: Callable[..., Reader], *arguments: object) -> tuple[float, str]:
    """The best time, and a digest of every value that was read."""
    read, columns = engine(*arguments)
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        read()
        times.append(time.perf_counter() - start)
    return min(times), digest(columns())


def measure(library: Path, work: Path) -> list[Row]:
    rows = []
    for table in (narrow(work), wide(work), quoted(work)):
        graph = in_own_process(graph_of, table)
        results = {"headrace": in_own_process(run, headrace, table, library, graph, False)}
        for name, engine in (("polars", polars), ("pyarrow", pyarrow), ("DuckDB", duckdb)):
            results[name] = in_own_process(run, engine, table)
            if results[name][1] != results["headrace"][1]:
                raise AssertionError(f"{name} and headrace read different values from {table.path}")
        times = {name: seconds for name, (seconds, _) in results.items()}
        fetched, _ = in_own_process(run, headrace, table, library, graph, True)
        rows += [(table.label, times), (f"{table.label}, fetched through the C API", times | {"headrace": fetched})]
    return rows
