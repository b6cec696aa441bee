"""The small models of the benchmark give TensorFlow's answers."""

import json
import subprocess
import sys

import numpy as np

import engines
from c_api import Value
from tolerance import difference


def test_zoo_models_match_tensorflow(tmp_path):
    names = ["mlp", "tabular", "dlrm", "text_cnn", "lstm"]
    subprocess.run(
        [sys.executable, engines.ROOT / "bench" / "zoo.py", tmp_path, *names], check=True, capture_output=True
    )
    for name in names:
        tensors = json.loads((tmp_path / name / "signature.json").read_text())
        for variant in engines.variants():
            session = engines.session(str(tmp_path / name / "model"), variant)
            for file in (tmp_path / name).glob("inputs-*"):
                feeds = {tensors["inputs"][key]: Value.of(x) for key, x in np.load(file).items()}
                wanted = np.load(file.with_name(file.stem.replace("inputs", "expected") + ".npy"))
                (got,) = session.run(feeds, [tensors["outputs"]["y"]])
                assert difference(got, Value.of(wanted)) is None, (file, variant)
            session.close()
