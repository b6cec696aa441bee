"""Unpacks the trained models among the conformance cases as workloads: public_models.py CASES_DIR OUT_DIR"""

from __future__ import annotations

import json
import lzma
import sys
from base64 import b64decode
from pathlib import Path
from typing import Any

import numpy as np
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from c_api import NUMPY_TYPES, STRING


def decode(tensor: dict[str, Any]) -> np.ndarray:
    if tensor["dtype"] == STRING:
        return np.array([b64decode(item) for item in tensor["strings"]], object).reshape(tensor["shape"])
    return np.frombuffer(b64decode(tensor["data"]), NUMPY_TYPES[tensor["dtype"]]).reshape(tensor["shape"])


def names_in_signature(model: Path, feeds: list[str], fetches: list[str]) -> dict[str, Any]:
    signatures = SavedModel.FromString((model / "saved_model.pb").read_bytes()).meta_graphs[0].signature_def
    for name, signature in signatures.items():
        inputs, outputs = (
            {info.name: key for key, info in side.items()} for side in (signature.inputs, signature.outputs)
        )
        if inputs.keys() == set(feeds) and outputs.keys() >= set(fetches):
            return {
                "signature": name,
                "inputs": {inputs[t]: t for t in feeds},
                "outputs": {outputs[t]: t for t in fetches},
            }
    raise LookupError(f"no signature of {model} has the case's tensors")


def unpack(file: Path, folder: Path) -> None:
    case = json.loads(lzma.decompress(file.read_bytes()))
    step = case["steps"][-1]
    for name, content in (case.get("files") or {"model.pb": case["graph"]}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b64decode(content))
    if "saved_model" in case:
        names = names_in_signature(folder / "model", list(step["feeds"]), step["fetches"])
    else:
        names = {"inputs": {t: t for t in step["feeds"]}, "outputs": {t: t for t in step["fetches"]}}
    (folder / "signature.json").write_text(json.dumps(names))
    arrays: dict[str, Any] = {key: decode(step["feeds"][tensor]) for key, tensor in names["inputs"].items()}
    np.savez(folder / "inputs-1.npz", **arrays)
    np.save(folder / "expected-1.npy", decode(step["expect"][0]))


if __name__ == "__main__":
    for path in Path(sys.argv[1]).glob("*.jsonl.xz"):
        unpack(path, Path(sys.argv[2]) / path.name.split(".")[0])
