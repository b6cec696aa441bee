"""Graphs that TensorFlow's own C API refuses to load, although what is asked of them can run."""

import numpy as np
import pytest
import tensorflow as tf

import engines
from c_api import StatusError, Value

v1 = tf.compat.v1


def scaling_graph():
    with tf.Graph().as_default() as graph:
        scale = v1.Variable(3.0, name="scale", use_resource=False)
        tf.multiply(v1.placeholder(tf.float32, [], name="x"), scale, name="y")
    return graph.as_graph_def()


def node_named(graph, name):
    return next(node for node in graph.node if node.name == name)


def run(graph, targets=()):
    session = engines.session(graph.SerializeToString())
    return session.run({"x:0": Value.of(np.array(2, np.float32))}, ["y:0"], list(targets))[0].array


def frozen_graph():
    graph = scaling_graph()
    scale = node_named(graph, "scale")
    scale.CopyFrom(node_named(graph, "scale/initial_value"))
    scale.name = "scale"
    return graph


def test_an_assign_that_freezing_left_behind_blocks_only_a_run_of_it():
    assert run(frozen_graph()) == 6
    with pytest.raises(StatusError, match="'scale/Assign'.*must be a reference"):
        run(frozen_graph(), ["scale/Assign"])


def test_a_newer_attribute_is_ignored_if_it_is_zero_false_or_empty():
    graph = frozen_graph()
    attributes = node_named(graph, "y").attr
    attributes["count"].i, attributes["flag"].b, attributes["mode"].s, attributes["rate"].f = 0, False, b"", 0
    attributes["axes"].list.SetInParent()
    node_named(graph, "scale/Assign").attr["unneeded"].b = True
    assert run(graph) == 6


def test_a_newer_attribute_with_any_other_value_is_named():
    graph = frozen_graph()
    node_named(graph, "y").attr["saturate"].b = True
    with pytest.raises(StatusError, match="'y'.*'saturate'"):
        run(graph)
