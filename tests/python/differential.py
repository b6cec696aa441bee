"""Compares headrace with real TensorFlow on a graph that a function builds."""

import numpy as np
import pytest
import tensorflow as tf

import engines
from c_api import BFLOAT16, StatusError, Value
from tolerance import difference

v1 = tf.compat.v1
# How a test's inputs enter the graph: folded away, planned ahead, with an open batch, or with nothing known.
INPUT_MODES = {
    "constant": None,
    "fed": lambda shape: shape,
    "open batch": lambda shape: (None, *shape[1:]) if shape else shape,
    "unknown shape": lambda shape: None,
}


def value_of(array):
    array = np.asarray(array)
    if array.dtype == tf.bfloat16.as_numpy_dtype:
        return Value(BFLOAT16, array.view(np.uint16))
    return Value.of(array)


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, dtype=np.float32)


def _as_array(item):
    """Python numbers get TensorFlow's default types, float32 and int32."""
    if isinstance(item, np.ndarray | np.generic):
        return np.asarray(item)
    array = np.asarray(item)
    if array.dtype.kind in "SU":
        return np.asarray(item, object)
    return array.astype({"f": np.float32, "i": np.int32}.get(array.dtype.kind, array.dtype))


def _build(function, arrays, declare):
    with tf.Graph().as_default() as graph:
        if declare is None:
            tensors, feeds = [tf.constant(array) for array in arrays], {}
        else:
            tensors = [v1.placeholder(tf.as_dtype(a.dtype), declare(a.shape)) for a in arrays]
            feeds = {tensor.name: array for tensor, array in zip(tensors, arrays, strict=True)}
        fetches = [tensor.name for tensor in tf.nest.flatten(function(*tensors), expand_composites=True)]
        setup = tf.group(v1.global_variables_initializer(), v1.tables_initializer()).name
    return graph, feeds, fetches, setup


def _run_tensorflow(graph, feeds, fetches, setup):
    config = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with v1.Session(graph=graph, config=config) as session:
        session.run(setup)
        results = session.run(fetches, feeds)
    return [value_of(np.array(r, object) if isinstance(r, bytes) else r) for r in results]


def _run_headrace(variant, graph, feeds, fetches, setup):
    session = engines.session(graph.as_graph_def().SerializeToString(), variant)
    try:
        session.run({}, [], [setup])
        return session.run({name: value_of(array) for name, array in feeds.items()}, fetches)
    finally:
        session.close()


def expect_same(function, *inputs, tolerance=None, reference=None, modes=tuple(INPUT_MODES)):
    """`function(*tensors)` gives TensorFlow's results, in every input mode, plain and on every instruction set.

    `reference` builds the graph that TensorFlow runs instead, where its CPU kernels refuse the real one.
    `modes` leaves out those in which the function cannot build its graph.
    """
    arrays = [_as_array(item) for item in inputs]
    wanted = _run_tensorflow(*_build(reference or function, arrays, INPUT_MODES["fed" if "fed" in modes else modes[0]]))
    assert wanted, "the function returns no tensor"
    for mode in modes:
        built = _build(function, arrays, INPUT_MODES[mode])
        for variant in engines.variants():
            for index, (got, want) in enumerate(zip(_run_headrace(variant, *built), wanted, strict=True)):
                how = difference(got, want, tolerance)
                assert how is None, f"result {index}, inputs {mode}, {variant}: {how}"


def expect_error(function, *inputs, match):
    """The graph fails with TensorFlow's status code, and our message matches the regular expression."""
    built = _build(function, [_as_array(item) for item in inputs], INPUT_MODES["unknown shape"])
    with pytest.raises(tf.errors.OpError) as theirs:
        _run_tensorflow(*built)
    for variant in engines.variants():
        with pytest.raises(StatusError, match=match) as ours:
            _run_headrace(variant, *built)
        assert ours.value.code == theirs.value.error_code, variant
