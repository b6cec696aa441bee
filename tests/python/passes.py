"""Compares whole passes over datasets, errors and all, with real TensorFlow's."""

import contextlib
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

import engines
from c_api import StatusError
from differential import value_of

v1 = tf.compat.v1
OUT_OF_RANGE = 11
# A pass that fails this often in a row is taken to be stuck.
MOST_ERRORS = 4


@dataclass
class Names:
    initializer: str
    components: list
    cardinality: str


class Theirs:
    """TensorFlow's session, with the interface of ours."""

    def __init__(self, graph):
        # An op that reads a dataset blocks its thread while the dataset's functions run on others.
        config = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=8)
        config.use_per_session_threads = True
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        self.session = v1.Session(graph=graph, config=config)

    def run(self, feeds, fetches, targets=()):
        try:
            results, _ = self.session.run((list(fetches), list(targets)), {k: v.array for k, v in feeds.items()})
        except tf.errors.OpError as error:
            raise StatusError(error.error_code, error.message) from None
        return [value_of(np.array(r, object) if isinstance(r, bytes) else r) for r in results]

    def close(self):
        self.session.close()


@contextlib.contextmanager
def both_sessions(graph, variant="best"):
    ours = engines.session(graph.as_graph_def().SerializeToString(), variant)
    with contextlib.closing(Theirs(graph)) as theirs, contextlib.closing(ours):
        yield theirs, ours


def with_ops_renamed(graph, names):
    """The graph with other versions of some ops, which take the same inputs and some of the same attributes."""
    definition = graph.as_graph_def()
    assert names.keys() <= {node.op for node in definition.node}
    for node in definition.node:
        if node.op in names:
            node.op = names[node.op]
            for attribute in set(node.attr) - {known.name for known in op_def_registry.get(node.op).attr}:
                del node.attr[attribute]
    with tf.Graph().as_default() as renamed:
        tf.import_graph_def(definition, name="")
    return renamed


@contextlib.contextmanager
def sessions_of(*makers, variant="best", renamed=None):
    """Yields TensorFlow's session, ours, and the Names of an iterator over each dataset that a maker makes."""
    unoptimised = tf.data.Options()
    unoptimised.experimental_optimization.apply_default_optimizations = False
    unoptimised.autotune.enabled = False
    names = []
    with tf.Graph().as_default() as graph:
        for make in makers:
            dataset = make().with_options(unoptimised)
            iterator = v1.data.make_initializable_iterator(dataset)
            components = [tensor.name for tensor in tf.nest.flatten(iterator.get_next(), expand_composites=True)]
            names.append(Names(iterator.initializer.name, components, dataset.cardinality().name))
        setup = v1.global_variables_initializer().name
    with both_sessions(with_ops_renamed(graph, renamed) if renamed else graph, variant) as (theirs, ours):
        theirs.run({}, [], [setup])
        ours.run({}, [], [setup])
        yield theirs, ours, names


def plain(values):
    """Tensors in a form that compares exactly, NaN included."""
    return [
        (v.dtype, v.array.shape, [repr(x) if isinstance(x, float) else x for x in v.array.ravel().tolist()])
        for v in values
    ]


def drain(session, names, feeds=None, failure=lambda error: error.code):
    """Each element of a pass, and what `failure` makes of the error in place of one."""
    try:
        session.run(feeds or {}, [], [names.initializer])
    except StatusError as error:
        return [("initializer", failure(error))]
    seen, errors = [], 0
    while errors < MOST_ERRORS:
        try:
            seen.append(plain(session.run({}, names.components)))
            errors = 0
        except StatusError as error:
            if error.code == OUT_OF_RANGE:
                break
            seen.append(failure(error))
            errors += 1
    return seen


def expect_same_passes(*makers, **options):
    """Each dataset has TensorFlow's elements, errors and cardinality."""
    with sessions_of(*makers, **options) as (theirs, ours, all_names):
        for index, names in enumerate(all_names):
            wanted = drain(theirs, names)
            assert drain(ours, names) == wanted, f"dataset {index}"
            if not wanted or not isinstance(wanted[0], tuple):
                sizes = [plain(session.run({}, [names.cardinality])) for session in (ours, theirs)]
                assert sizes[0] == sizes[1], f"cardinality of dataset {index}"
