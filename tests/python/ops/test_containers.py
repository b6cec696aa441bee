"""Tensor lists, arrays, stacks, maps and optionals."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import gen_data_flow_ops, list_ops, map_ops

from differential import expect_error, expect_same, floats

raw = tf.raw_ops
FEW_MODES = ("constant", "open batch", "unknown shape")
ROWS = [floats(3, 2), np.array([["a", ""], ["bb", "a longer string than the others"], ["c", "d"]], object)]


def rows_of(x, element_shape=None):
    return list_ops.tensor_list_from_tensor(x, element_shape)


@pytest.mark.parametrize("x", ROWS, ids=["float", "string"])
def test_changing_a_list_leaves_the_original_as_it_was(x):
    def graph(x):
        rows = rows_of(x, [-1])
        popped, last = list_ops.tensor_list_pop_back(rows, x.dtype)
        lists = [
            rows,
            popped,
            list_ops.tensor_list_set_item(rows, 0, last),
            list_ops.tensor_list_set_item(rows, 4, last, resize_if_index_out_of_bounds=True),
            list_ops.tensor_list_push_back(rows, x[0]),
            raw.TensorListResize(input_handle=rows, size=5),
            list_ops.tensor_list_scatter(x, [3, 0, 2], input_handle=rows),
            list_ops.tensor_list_scatter(x, [3, 0, 1]),
            raw.TensorListScatter(tensor=x, indices=[2, 1, 0], element_shape=-1),
            list_ops.tensor_list_concat_lists(rows, popped, x.dtype),
            *tf.unstack(list_ops.tensor_list_push_back_batch(tf.stack([rows, popped]), x[:2]), 2),
        ]
        return (
            [list_ops.tensor_list_stack(each, x.dtype) for each in lists],
            list_ops.tensor_list_gather(rows, [2, 2, 0], x.dtype),
            list_ops.tensor_list_get_item(lists[5], 4, x.dtype),
            list_ops.tensor_list_length(popped),
            [list_ops.tensor_list_element_shape(each, tf.int64) for each in (rows, lists[8])],
        )

    expect_same(graph, x, modes=FEW_MODES)


def test_splitting_and_joining_a_list():
    def graph(x):
        parts = list_ops.tensor_list_split(x, [-1, 2], [2, 0, 3])
        longer = raw.TensorListResize(input_handle=parts, size=4)
        return (
            raw.TensorListConcat(input_handle=parts, element_dtype=x.dtype),
            raw.TensorListConcatV2(
                input_handle=longer, element_shape=-1, leading_dims=[9, 9, 9, 2], element_dtype=x.dtype
            ),
        )

    expect_same(graph, floats(5, 2), modes=FEW_MODES)


def test_lists_and_optionals_add_up():
    def graph(x):
        sparse = list_ops.tensor_list_set_item(list_ops.tensor_list_reserve([2], 3, x.dtype), 1, x[0])
        some = raw.OptionalFromValue(components=[x, tf.size(x)])
        return (
            list_ops.tensor_list_stack(tf.add_n([rows_of(x), sparse, rows_of(x)]), x.dtype),
            raw.OptionalGetValue(
                optional=tf.add_n([some, some]), output_types=[x.dtype, tf.int32], output_shapes=[None, []]
            ),
            [raw.OptionalHasValue(optional=each) for each in (some, raw.OptionalNone())],
        )

    expect_same(graph, floats(3, 2), modes=FEW_MODES)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (lambda x: list_ops.tensor_list_get_item(rows_of(x), 3, x.dtype), "index is 3, but the list has 3"),
        (lambda x: list_ops.tensor_list_length(list_ops.tensor_list_push_back(rows_of(x, [2]), x)), "must fit"),
        (lambda x: list_ops.tensor_list_stack(list_ops.tensor_list_push_back(rows_of(x), x), x.dtype), "must fit"),
        (
            lambda x: list_ops.tensor_list_stack(list_ops.tensor_list_reserve(None, 2, x.dtype), x.dtype),
            "no element is set",
        ),
        (lambda x: list_ops.tensor_list_length(list_ops.tensor_list_split(x, None, [1, 1])), "add up to 2"),
        (
            lambda x: list_ops.tensor_list_length(
                list_ops.tensor_list_push_back(list_ops.empty_tensor_list(None, x.dtype, 0), x)
            ),
            "is full",
        ),
        (lambda x: list_ops.tensor_list_pop_back(rows_of(x[:0]), x.dtype)[1], "is empty"),
        (
            lambda x: raw.OptionalGetValue(optional=raw.OptionalNone(), output_types=[x.dtype], output_shapes=[[]]),
            "no value",
        ),
        (lambda x: map_ops.tensor_map_lookup(map_ops.empty_tensor_map(), x, x.dtype), "has no key"),
    ],
)
def test_misuse_of_a_variant_is_reported(graph, message):
    expect_error(graph, floats(3, 2), match=message)


def new_array(size, dtype, **options):
    return raw.TensorArrayV3(size=size, dtype=dtype, **options)


@pytest.mark.parametrize("x", ROWS, ids=["float", "string"])
def test_arrays_grow_and_fill_gaps_with_zeros(x):
    def graph(x):
        array, flow = new_array(1, x.dtype, dynamic_size=True, clear_after_read=False, element_shape=[2])
        flow = raw.TensorArrayScatterV3(handle=array, indices=[3, 0, 1], value=x, flow_in=flow)
        flow = raw.TensorArrayWriteV3(handle=array, index=4, value=x[0], flow_in=flow)
        parts, split = new_array(2, x.dtype)
        split = raw.TensorArraySplitV3(handle=parts, value=x, lengths=[1, 2], flow_in=split)
        return (
            raw.TensorArraySizeV3(handle=array, flow_in=flow),
            raw.TensorArrayReadV3(handle=array, index=3, flow_in=flow, dtype=x.dtype),
            raw.TensorArrayGatherV3(
                handle=array, indices=[4, 2 if x.dtype.is_floating else 1, 0], flow_in=flow, dtype=x.dtype
            ),
            raw.TensorArrayConcatV3(handle=parts, flow_in=split, dtype=x.dtype),
        )

    expect_same(graph, x, modes=FEW_MODES)


@pytest.mark.parametrize("version", ["", "V2"])
def test_the_older_arrays_do_as_the_newest(version):
    def graph(x, version):
        def op(name, **arguments):
            return getattr(raw, f"TensorArray{name}{version}")(**arguments)

        tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": 15}))  # Newer graphs may not have these ops.
        array = op("", size=4, dtype=x.dtype, clear_after_read=False)
        array = array.handle if version == "V3" else array
        flow = op("Scatter", handle=array, indices=[3, 0, 1], value=x, flow_in=0.0)
        flow = op("Write", handle=array, index=2, value=x[0], flow_in=flow)
        reads = [
            op("Size", handle=array, flow_in=flow),
            op("Read", handle=array, index=3, flow_in=flow, dtype=x.dtype),
            op("Gather", handle=array, indices=[2, 0], flow_in=flow, dtype=x.dtype),
            *op("Concat", handle=array, flow_in=flow, dtype=x.dtype),
        ]
        with tf.control_dependencies(reads), tf.control_dependencies([op("Close", handle=array)]):
            return [tf.identity(read) for read in reads]

    expect_same(lambda x: graph(x, version), floats(3, 2), reference=lambda x: graph(x, "V3"), modes=("fed",))


@pytest.mark.parametrize(("second", "message"), [(0, "written or read before"), (2, "index is 2")])
def test_an_element_of_an_array_is_written_once_and_within_its_size(second, message):
    def graph(x):
        array, flow = new_array(2, x.dtype)
        flow = raw.TensorArrayWriteV3(handle=array, index=0, value=x, flow_in=flow)
        return raw.TensorArrayWriteV3(handle=array, index=second, value=x, flow_in=flow)

    expect_error(graph, 1.0, match=message)


def test_a_read_clears_its_element():
    def graph(x):
        array, flow = new_array(1, x.dtype)
        flow = raw.TensorArrayWriteV3(handle=array, index=0, value=x, flow_in=flow)
        return raw.TensorArrayGatherV3(handle=array, indices=[0, 0], flow_in=flow, dtype=x.dtype)

    expect_error(graph, 1.0, match="cleared by an earlier read")


def test_stacks_give_back_the_last_tensor_first():
    def use(x, stack, push, pop, close):
        with tf.control_dependencies([push(stack, push(stack, x) + 1)]):
            top = pop(stack, x.dtype)
        with tf.control_dependencies([top]):
            bottom = pop(stack, x.dtype)
        with tf.control_dependencies([bottom]), tf.control_dependencies([close(stack)]):
            return tf.identity(top), bottom

    def graph(x, capacity):
        ops = gen_data_flow_ops
        old = use(x, raw.Stack(elem_type=x.dtype), ops.stack_push, ops.stack_pop, ops.stack_close)
        return old, use(x, ops.stack_v2(capacity, x.dtype), ops.stack_push_v2, ops.stack_pop_v2, ops.stack_close_v2)

    expect_same(graph, floats(2), 2, modes=FEW_MODES)
    expect_error(graph, floats(2), 1, match="stack is full")


def test_changing_a_map_leaves_the_original_as_it_was():
    def graph(key, other, x):
        one = map_ops.tensor_map_insert(map_ops.empty_tensor_map(), key, x)
        two = map_ops.tensor_map_insert(map_ops.tensor_map_insert(one, other, x + 1), key, x + 2)
        rest = map_ops.tensor_map_erase(two, key, x.dtype)
        return (
            [map_ops.tensor_map_lookup(each, key, x.dtype) for each in (one, two)],
            [(map_ops.tensor_map_size(each), map_ops.tensor_map_has_key(each, key)) for each in (two, rest)],
            map_ops.tensor_map_stack_keys(rest, key.dtype),
        )

    expect_same(graph, "ab", "abc", floats(2), modes=FEW_MODES)
