"""Runs the command, and exports small models for it."""

import csv
import io
import subprocess

import numpy as np
import tensorflow as tf

import engines

PROGRAM = engines.BUILD / "bin" / "headrace"


def headrace(*arguments, **options):
    return subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, timeout=120, check=False, **options)


def succeed(*arguments, **options):
    result = headrace(*arguments, **options)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode()


def fail(*arguments, **options):
    """Returns the message."""
    result = headrace(*arguments, **options)
    assert result.returncode == 1, (result.returncode, result.stderr.decode())
    return result.stderr.decode()


def columns_of(text):
    header, *rows = csv.reader(io.StringIO(text, newline=""))
    return {name: [row[i] for row in rows] for i, name in enumerate(header)}


def numbers(cells):
    return np.array(cells, np.float64).astype(np.float32)


def export(folder, function, *tracked, **specs):
    """Saves `function(**inputs)` as a SavedModel. Each spec is a shape and a dtype."""
    module = tf.Module()
    module.tracked = list(tracked)
    inputs = {name: tf.TensorSpec(*spec, name=name) for name, spec in specs.items()}
    signature = tf.function(function, autograph=False).get_concrete_function(**inputs)
    tf.saved_model.save(module, str(folder), signatures=signature)
    return folder


def score(model, folder, text, *arguments, run=succeed):
    """Scores a table that is given as text or bytes."""
    table = folder / "table.csv"
    table.write_bytes(text.encode() if isinstance(text, str) else text)
    return run("run", model, "--csv", table, *arguments)
