"""`headrace ops`, and the ND4J options of `headrace inspect`."""

import json
import subprocess

import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.python.framework import op_def_registry

import engines


def headrace(*arguments, status=0):
    result = subprocess.run([engines.BUILD / "bin" / "headrace", *arguments], capture_output=True, check=False)
    assert result.returncode == status, result.stderr
    return result.stdout if status == 0 else result.stderr


def test_every_format_lists_the_same_ops():
    ops = OpList.FromString(headrace("ops", "--format", "opdef"))
    names = [op.name for op in ops.op]
    assert all(op_def_registry.get(name) for name in names)
    assert text_format.Parse(headrace("ops", "--format", "opdef-text"), OpList()) == ops
    assert [line.split()[0] for line in headrace("ops").decode().splitlines()] == names
    nd4j = headrace("ops", "--format", "nd4j-text").decode().splitlines()
    assert [line.split('"')[1] for line in nd4j if line.startswith("  name:")] == names


def test_one_op_is_explained():
    text = headrace("ops", "ConcatV2").decode()
    assert "Inputs\n  values: N*T\n  axis: Tidx\n" in text
    assert "N: int >= 2\n  T: type\n  Tidx: type in [int32, int64] = int32\n" in text


def test_a_wrong_name_gets_suggestions():
    assert b"ListDiff" in headrace("ops", "diff", status=1)


def test_the_page_of_ops_is_current():
    page = (engines.ROOT / "docs" / "ops.md").read_bytes()
    is_current = page == headrace("ops", "--format", "markdown")
    assert is_current, "run: headrace ops --format markdown > docs/ops.md"


@pytest.fixture
def files(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.raw_ops.Erf(x=tf.nn.relu(tf.nn.relu(-tf.compat.v1.placeholder(tf.float32, [None]))))
    (tmp_path / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    (tmp_path / "ops.pbtxt").write_text('opList { name: "relu" opDeclarationType: CONFIGURABLE_OP_IMPL }')
    (tmp_path / "rules.pbtxt").write_text("""
        mappings { frameworkName: "tensorflow" opName: "relu" inputFrameworkOpName: "Relu" rule { ruleName: "r" } }
        mappings { frameworkName: "tensorflow" opName: "erf" inputFrameworkOpName: "Erf" }
        mappings { frameworkName: "onnx" opName: "relu" inputFrameworkOpName: "Neg" }""")
    return tmp_path / "model.pb", tmp_path / "ops.pbtxt", tmp_path / "rules.pbtxt"


def test_inspect_says_what_samediff_imports(files):
    model, ops, rules = files
    command = "inspect", model, "--nd4j-ops", ops, "--nd4j-rules", rules
    assert json.loads(headrace(*command, "--json")) == {
        "Erf": {"nodes": 1, "imports": False, "nd4j_op": "erf", "declaration": None},
        "Neg": {"nodes": 1, "imports": False, "nd4j_op": None, "declaration": None},
        "Relu": {"nodes": 2, "imports": True, "nd4j_op": "relu", "declaration": "CONFIGURABLE_OP_IMPL"},
    }
    text = headrace(*command).decode()
    assert "relu (CONFIGURABLE_OP_IMPL)" in text
    assert "can import 1 of the model's 3 ops" in text


def test_inspect_needs_both_files_in_their_places(files):
    model, ops, rules = files
    assert b"--nd4j-rules" in headrace("inspect", model, "--nd4j-ops", ops, status=2)
    assert b"holds no op descriptors" in headrace("inspect", model, "--nd4j-ops", rules, "--nd4j-rules", ops, status=1)
