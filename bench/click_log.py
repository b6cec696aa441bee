"""A click log that the zoo's `tabular` model can score."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np

NUMBERS = [f"n{i}" for i in range(13)]
CATEGORIES = [f"c{i}" for i in range(8)]


def write(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    unfinished = path.with_suffix(".part")
    with unfinished.open("w") as out:
        print("id", *NUMBERS, *CATEGORIES, sep=",", file=out)
        for start in range(0, rows, 100_000):
            n = min(100_000, rows - start)
            columns: list[Iterable[str]] = [map(str, range(start, start + n))]
            for i in range(len(NUMBERS)):
                columns.append(map(str, np.round(np.abs(rng.standard_normal(n)) * 10 ** (i % 4), 3).tolist()))
            for i in range(len(CATEGORIES)):
                columns.append(map("k{:06x}".format, (rng.zipf(1.3, n) % 20000 * (i + 7)).tolist()))
            out.writelines(",".join(row) + "\n" for row in zip(*columns, strict=True))
    unfinished.rename(path)
