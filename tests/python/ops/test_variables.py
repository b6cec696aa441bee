import numpy as np
import pytest
import tensorflow as tf

import engines
from c_api import StatusError
from differential import floats, value_of
from tolerance import difference

ops = tf.raw_ops
v1 = tf.compat.v1


def expect_same_steps(build):
    """`build()` lists tensors and ops to run one by one in a session. Each gives TensorFlow's value or status code."""
    with tf.Graph().as_default() as graph:
        steps = build()
    sessions = [engines.session(graph.as_graph_def().SerializeToString(), variant) for variant in ("plain", "best")]
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with v1.Session(graph=graph, config=config) as theirs:
        for number, step in enumerate(steps):
            request = ([], [step.name]) if isinstance(step, tf.Operation) else ([step.name], [])
            try:
                wanted = theirs.run(step)
            except tf.errors.OpError as error:
                for ours in sessions:
                    with pytest.raises(StatusError) as raised:
                        ours.run({}, *request)
                    assert raised.value.code == error.error_code, f"step {number}: {error.message}"
                continue
            for ours in sessions:
                for got in ours.run({}, *request):
                    assert difference(got, value_of(wanted), None) is None, f"step {number}, {step.name}"


def resource(value, name="v"):
    """A handle, the op that assigns the value, and a read."""
    value = tf.constant(value)
    handle = ops.VarHandleOp(dtype=value.dtype, shape=None, shared_name=name)
    read = ops.ReadVariableOp(resource=handle, dtype=value.dtype)
    return handle, ops.AssignVariableOp(resource=handle, value=value), read


def reference(value):
    value = tf.constant(value)
    ref = ops.VariableV2(dtype=value.dtype, shape=value.shape)
    return ref, ops.Assign(ref=ref, value=value)


def test_a_resource_variable_from_its_first_value_to_its_destruction():
    def steps():
        handle, assign, read = resource(floats(2, 3))
        exists = ops.VarIsInitializedOp(resource=handle)
        add = ops.AssignAddVariableOp(resource=handle, value=floats(2, 3, seed=1))
        subtract = ops.AssignSubVariableOp(resource=handle, value=floats(2, 3, seed=2))
        shape = ops.VariableShape(input=handle)
        destroy = ops.DestroyResourceOp(resource=handle, ignore_lookup_error=False)
        doubled = read * 2
        return [
            *(exists, read, add, shape, assign, exists, shape, doubled),
            *(add, doubled) * 5,
            *(subtract, read, ops.DisableCopyOnRead(resource=handle)),
            ops.ResourceGather(resource=handle, indices=[1, 1, 0], dtype=tf.float32),
            ops.ResourceGather(resource=handle, indices=[[2], [0]], dtype=tf.float32, batch_dims=1),
            ops.ResourceGatherNd(resource=handle, indices=[[1, 2]], dtype=tf.float32),
            ops.AssignAddVariableOp(resource=handle, value=[1.0]),
            ops.AssignVariableOp(resource=ops.VarHandleOp(dtype=tf.int32, shape=None, shared_name="v"), value=[1]),
            ops.AssignVariableOp(resource=handle, value=[1.0], validate_shape=True),
            *(destroy, exists, doubled, destroy, assign, doubled),
        ]

    expect_same_steps(steps)


def test_a_reference_variable_keeps_its_state():
    def steps():
        ref, assign = reference([1, 2])
        exists = ops.IsVariableInitialized(ref=ref)
        add = ops.AssignAdd(ref=ref, value=[10, 20])
        return [exists, ref, add, assign, exists, add, add, ops.AssignSub(ref=add, value=[1, 1]), assign, ref + 1]

    expect_same_steps(steps)


def test_a_value_that_was_read_does_not_see_a_later_update():
    def steps():
        handle, assign, before = resource([1.0, 2.0])
        with tf.control_dependencies([before]):
            update = ops.ResourceScatterAdd(resource=handle, indices=[0], updates=[5.0])
        with tf.control_dependencies([update]):
            both = tf.stack([before, ops.ReadVariableOp(resource=handle, dtype=tf.float32)])
        return [assign, both, both]

    expect_same_steps(steps)


@pytest.mark.parametrize(("dtype", "width"), [(np.float32, 20), (np.int32, 2), (np.float64, 1)])
def test_scatters_into_both_kinds_of_variable(dtype, width):
    start = np.arange(-5, 4 * width - 5).reshape(4, width).astype(dtype)
    updates = np.arange(1, 3 * width + 1).reshape(3, width).astype(dtype)
    rows = np.int64([3, 0, 3])

    def steps():
        handle, assign, read = resource(start)
        ref, assign_ref = reference(start)
        found = [assign, assign_ref]
        for how in ["Add", "Mul", "Min", "Sub", "Div", "Max", "Update"]:
            given = dtype(7) if how == "Sub" else updates
            found += [getattr(ops, f"ResourceScatter{how}")(resource=handle, indices=rows, updates=given), read]
            found += [getattr(ops, f"Scatter{how}")(ref=ref, indices=rows, updates=given)]
        for how in ["Add", "Min", "Sub", "Max", "Update"]:
            found += [getattr(ops, f"ResourceScatterNd{how}")(ref=handle, indices=rows[:, None], updates=updates), read]
            found += [getattr(ops, f"ScatterNd{how}")(ref=ref, indices=rows[:, None], updates=updates)]
        return [
            *found,
            ops.ResourceScatterDiv(resource=handle, indices=rows, updates=dtype(0)),
            ops.ResourceScatterAdd(resource=handle, indices=rows + 1, updates=updates),
            ops.ResourceScatterNdAdd(ref=handle, indices=rows[:, None], updates=updates[..., None]),
        ]

    expect_same_steps(steps)


def test_slices_of_strings_are_assigned():
    def steps():
        handle, assign, read = resource([["a", "b", "c"], ["d", "e", "f"]])
        ref, assign_ref = reference([1, 2, 3])
        place = {"begin": [0, 2], "end": [2, 0], "strides": [1, -1]}
        return [
            *(assign, ops.ResourceStridedSliceAssign(ref=handle, value=["x", "y"], **place), read),
            *(ops.ResourceScatterUpdate(resource=handle, indices=[1], updates="z"), read),
            ops.ResourceStridedSliceAssign(ref=handle, value=["x", "y", "z"], **place),
            *(assign_ref, ops.StridedSliceAssign(ref=ref, begin=[1], end=[3], strides=[1], value=[8, 9])),
        ]

    expect_same_steps(steps)


def test_counters_stop_at_their_limit():
    def steps():
        handle, assign, read = resource(np.int64(1))
        ref, assign_ref = reference(0)
        count = ops.ResourceCountUpTo(resource=handle, limit=3, T=tf.int64)
        return [assign, assign_ref, *(count, ops.CountUpTo(ref=ref, limit=2)) * 3, read, ref]

    expect_same_steps(steps)


def test_a_temporary_variable_starts_afresh_on_each_run():
    def steps():
        ref = ops.TemporaryVariable(shape=[2], dtype=tf.float32, var_name="sum")
        summed = ops.AssignAdd(ref=ops.Assign(ref=ref, value=[1.0, 2.0]), value=[3.0, 4.0])
        total = ops.DestroyTemporaryVariable(ref=summed, var_name="sum")
        return [total, total, ops.DestroyTemporaryVariable(ref=summed, var_name="another")]

    expect_same_steps(steps)
