import ctypes

from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.python.framework import op_def_registry

import engines


class Buffer(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("length", ctypes.c_size_t)]


def our_ops():
    function = engines.library().c.TF_GetAllOpList
    function.restype = ctypes.POINTER(Buffer)
    buffer = function().contents
    return OpList.FromString(ctypes.string_at(buffer.data, buffer.length)).op


def facts(op):
    def arguments(args):
        return [(a.name, a.type, a.type_attr, a.number_attr, a.type_list_attr, a.is_ref) for a in args]

    def attribute(a):
        allowed = {*a.allowed_values.list.type, *a.allowed_values.list.s}
        return a.name, a.type, a.HasField("default_value") and str(a.default_value), a.has_minimum, a.minimum, allowed

    return arguments(op.input_arg), arguments(op.output_arg), [attribute(a) for a in op.attr]


def test_every_signature_is_tensorflows():
    ops = our_ops()
    assert len(ops) == len({op.name for op in ops}) > 0
    assert [op.name for op in ops if facts(op) != facts(op_def_registry.get(op.name))] == []


def test_every_op_has_a_summary():
    assert [op.name for op in our_ops() if not op.summary.endswith(".")] == []
