"""Checks that each layer of src/headrace includes only earlier ones, and that heavy libraries stay in theirs."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src" / "headrace"
LAYERS = [
    "base",
    "tensor",
    "simd",
    "linear",
    "graph",
    "formats",
    "ops",
    "compile",
    "runtime",
    "model",
    "api",
    "c_api",
    "cli",
]
HOMES = {
    "hwy/": "simd",
    "Eigen/": "linear",
    "unsupported/Eigen/": "linear",
    "google/protobuf/": "formats",
    "headrace/formats/proto/": "formats",
}


def faults(file: Path) -> Iterator[str]:
    layer = file.relative_to(SOURCE).parts[0]
    if layer not in LAYERS:
        yield f"{layer} is not a layer"
        return
    for name in re.findall(r'^#include ["<]([^">]+)', file.read_text(), re.MULTILINE):
        parts = name.split("/")
        if parts[0] == "headrace" and parts[1] in LAYERS[LAYERS.index(layer) + 1 :]:
            yield f"{name} is in a later layer"
        for prefix, home in HOMES.items():
            if name.startswith(prefix) and layer != home:
                yield f"{name} belongs in {home}/"


def main() -> int:
    files = sorted(file for file in SOURCE.glob("*/**/*") if file.suffix in (".h", ".cc"))
    found = [f"{file}: {fault}" for file in files for fault in faults(file)]
    print(*found, f"layers: {len(found)} faults in {len(files)} files", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
