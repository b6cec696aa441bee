"""The C++ examples, and the graphs that they save and read, against TensorFlow."""

import subprocess

import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework.graph_pb2 import GraphDef

import engines


def example(name, *arguments, check=True):
    command = [engines.BUILD / "bin" / f"example_{name}", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    assert (result.returncode == 0) == check, result.stderr
    return result.stdout.splitlines() if check else result.stderr


def read_graph(path):
    if path.suffix == ".pbtxt":
        return text_format.Parse(path.read_text(), GraphDef())
    return GraphDef.FromString(path.read_bytes())


def session_of(path):
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(read_graph(path), name="")
    return tf.compat.v1.Session(graph=graph)


def converted(graph, folder, *names):
    """The graph after it has been converted to each of these files in turn."""
    source = folder / "source.pb"
    source.write_bytes(graph.SerializeToString())
    for name in names:
        example("convert_graph", source, folder / name)
        source = folder / name
    return read_graph(source)


def test_set_diff():
    assert example("set_diff") == [
        "<ListDiff 'ListDiff'> gives <ListDiff 'ListDiff:0' int32[?]> and <ListDiff 'ListDiff:1' int64[?]>",
        "int32[3] [2, 4, 6]",
        "int64[3] [1, 3, 5]",
        "string[2] ['a', 'c']",
        "int32[2] [0, 2]",
    ]


@pytest.mark.parametrize("name", ["graph.pb", "graph.pbtxt"])
def test_tensorflow_runs_our_control_flow(tmp_path, name):
    assert example("collatz", tmp_path / name) == ["111"]
    assert session_of(tmp_path / name).run("steps:0", {"start:0": 27}) == 111


def test_tensorflow_runs_our_dataset(tmp_path):
    table = tmp_path / "orders.csv"
    table.write_text('item,count,price\nnut,4,0.25\n"bolt, long",,2\nkey,3,1.5\n')
    assert example("read_csv", table, tmp_path / "graph.pb") == [
        "string[2] ['nut', 'bolt, long'] float[2] [1, 2]",
        "string[1] ['key'] float[1] [4.5]",
    ]
    session = session_of(tmp_path / "graph.pb")
    with session.graph.as_default():
        spec = tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.float32)
        dataset = tf.data.experimental.from_variant(session.graph.get_tensor_by_name("totals:0"), spec)
        items, totals = session.run(dataset.unbatch().batch(9).get_single_element(), {"path:0": str(table)})
    assert (items.tolist(), totals.tolist()) == ([b"nut", b"bolt, long", b"key"], [1, 2, 4.5])


def test_a_model_is_called_and_scores_a_table(tmp_path):
    module = tf.Module()
    module.weights = tf.Variable([[1.0], [10.0]])
    serve = tf.function(lambda x: {"y": x @ module.weights}, input_signature=[tf.TensorSpec([None, 2], name="x")])
    tf.saved_model.save(module, str(tmp_path / "model"), signatures=serve)
    (tmp_path / "rows.csv").write_text("a,b\n5,6\n")
    assert example("predict", tmp_path / "model", tmp_path / "rows.csv") == ["y: float[2,1] [[21], [43]]", "y", "65"]


def traced_graph():
    variable = tf.Variable([1.0, 2.0])

    @tf.function(input_signature=[tf.TensorSpec([None, 2])])
    def function(x):
        for row in tf.data.Dataset.from_tensor_slices(x).map(lambda row: row * variable):
            if row[0] > 0:
                variable.assign_add(row)
        return tf.strings.as_string(x), tf.constant([1.5, 1.5], tf.half), tf.constant(1j)

    graph = function.get_concrete_function().graph.as_graph_def(add_shapes=True)
    assert graph.library.function
    return graph


UNUSUAL = r"""
node {
  name: "all" op: "NoSuchOp" input: ["x:1", "^y"] device: "/device:GPU:1"
  attr { key: "none" value {} }
  attr { key: "bytes" value { s: "\377\000" } }
  attr { key: "int" value { i: 0 } }
  attr { key: "float" value { f: -inf } }
  attr { key: "bool" value { b: false } }
  attr { key: "reference" value { type: DT_FLOAT_REF } }
  attr { key: "unknown_type" value { type: 77 } }
  attr { key: "shape" value { shape { dim { size: -1 name: "batch" } dim { size: -7 } } } }
  attr { key: "repeated" value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 9 } } float_val: 1 } } }
  attr { key: "short" value { tensor { dtype: DT_INT32 tensor_content: "x" } } }
  attr { key: "float8" value { tensor { dtype: DT_FLOAT8_E5M2 float8_val: "a" } } }
  attr { key: "variant" value { tensor { dtype: DT_VARIANT variant_val { type_name: "t" tensors {} } } } }
  attr { key: "handle" value { tensor { dtype: DT_RESOURCE resource_handle_val { name: "v" hash_code: 1 } } } }
  attr { key: "func" value { func { name: "f" attr { key: "T" value { placeholder: "U" } } } } }
  attr { key: "empty" value { list {} } }
  attr { key: "list" value { list {
    s: "a" i: 1 f: 0.1 b: true type: [DT_BOOL, 78] shape { unknown_rank: true } func { name: "f" }
    tensor { dtype: DT_STRING string_val: "s" } } } }
  experimental_debug_info { original_node_names: "n" original_func_names: "f" }
  experimental_type { type_id: TFT_PRODUCT args { type_id: 9999 i: 0 } }
}
library {
  function {
    signature {
      name: "f" description: "d" is_commutative: true control_output: ["b", "a"] deprecation { version: 3 }
      input_arg { name: "x" type: DT_INT32_REF description: "d" handle_data { dtype: DT_FLOAT } }
      output_arg { name: "y" type_attr: "T" number_attr: "N" }
      attr { name: "T" type: "type" default_value { type: DT_HALF_REF } allowed_values { list { type: DT_HALF } } }
      attr { name: "N" type: "novel" has_minimum: true minimum: 2 default_value {} }
    }
    ret { key: "y" value: "x" } control_ret { key: "a" value: "n" } control_ret { key: "b" value: "n" }
    attr { key: "_noinline" value { b: true } } resource_arg_unique_id { key: 0 value: 1 }
    arg_attr { key: 0 value { attr { key: "_user_specified_name" value { s: "x" } } } }
  }
  gradient { function_name: "f" gradient_func: "g" }
  registered_gradients { gradient_func: "g" registered_op_type: "h" }
}
version: 1 versions { producer: 5 min_consumer: 2 bad_consumers: 3 }
debug_info {
  files: "a.py" frames_by_id { key: 7 value { file_index: 0 line: 3 } } traces_by_id { key: 8 value { frame_id: 7 } }
  name_to_trace_id { key: "all" value: 8 } traces { key: "t" value { file_line_cols { col: 1 } } }
}
"""


def unusual_graph():
    return text_format.Parse(UNUSUAL, GraphDef())


@pytest.mark.parametrize("make", [traced_graph, unusual_graph, GraphDef])
def test_a_graph_comes_back_equal(tmp_path, make):
    graph = make()
    assert converted(graph, tmp_path, "ours.pb") == graph
    assert converted(graph, tmp_path, "ours.pbtxt") == graph
    (tmp_path / "theirs.pbtxt").write_text(text_format.MessageToString(graph))
    example("convert_graph", tmp_path / "theirs.pbtxt", tmp_path / "ours.pb")
    assert read_graph(tmp_path / "ours.pb") == graph


def test_unknown_fields_come_back_also_through_text(tmp_path):
    graph = unusual_graph()
    node, function = graph.node[0], graph.library.function[0]
    places = [graph, graph.versions, graph.library, node, function, function.signature, function.signature.attr[0]]
    places += [function.signature.output_arg[0], node.attr["none"], node.attr["int"], node.attr["shape"].shape.dim[1]]
    places += [node.attr["repeated"].tensor, node.attr["func"].func.attr["T"], node.attr["list"].list]
    for number, message in enumerate(places):
        message.MergeFromString(b"\x98\x06" + bytes([number]))
    assert graph != unusual_graph()
    assert converted(graph, tmp_path, "ours.pb") == graph
    assert converted(graph, tmp_path, "ours.pbtxt", "ours.pb") == graph
    assert read_graph(tmp_path / "ours.pbtxt") == unusual_graph()


def test_a_damaged_graph_is_named_with_its_line(tmp_path):
    (tmp_path / "bad.pbtxt").write_text("node {\n  name: 3\n}")
    message = example("convert_graph", tmp_path / "bad.pbtxt", tmp_path / "out.pb", check=False)
    assert "bad.pbtxt" in message
    assert "line 2" in message
