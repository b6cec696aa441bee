"""A model on disk with inputs and TensorFlow's answers, as zoo.py and public_models.py write it."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

Inputs = dict[str, np.ndarray]


class Workload:
    """`inputs` and `outputs` map names to tensors of the graph. The first output is the one that is checked."""

    def __init__(self, folder: Path) -> None:
        names = json.loads((folder / "signature.json").read_text())
        self.folder = folder
        self.inputs: dict[str, str] = names["inputs"]
        self.outputs: dict[str, str] = names["outputs"]
        self.signature: str = names.get("signature", "serve")
        self.is_frozen = (folder / "model.pb").exists()
        self.model = folder / ("model.pb" if self.is_frozen else "model")

    def batches(self) -> list[int]:
        return sorted(int(file.stem.removeprefix("inputs-")) for file in self.folder.glob("inputs-*.npz"))

    def sample(self, batch: int) -> Inputs:
        return dict(np.load(self.folder / f"inputs-{batch}.npz", allow_pickle=True))

    def answer(self, batch: int) -> np.ndarray:
        return np.asarray(np.load(self.folder / f"expected-{batch}.npy", allow_pickle=True))
