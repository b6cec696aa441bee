"""Loading each kind of model, running it on tensors, and inspecting it."""

import json

import numpy as np
import pytest
import tensorflow as tf

from cli import export, fail, score, succeed

v1 = tf.compat.v1


@pytest.fixture(scope="module")
def doubler(tmp_path_factory):
    factor = tf.Variable(2.0)
    return export(
        tmp_path_factory.mktemp("model"),
        lambda x, n, s: {"y": factor * x, "m": n + 1, "t": tf.identity(s)},
        factor,
        x=([None, 2], tf.float32),
        n=([None], tf.int32),
        s=(None, tf.string),
    )


def frozen(path, build, as_text=False):
    with tf.Graph().as_default() as graph:
        build()
    tf.io.write_graph(graph, str(path.parent), path.name, as_text=as_text)
    return path


@pytest.mark.parametrize("as_text", [False, True])
def test_a_tensorflow_1_model_with_an_asset_and_two_meta_graphs(tmp_path, as_text):
    (tmp_path / "words.txt").write_text("a\nb\n")
    builder = v1.saved_model.Builder(str(tmp_path / "model"))
    with tf.Graph().as_default(), v1.Session() as session:
        word = v1.placeholder(tf.string, [None])
        table = v1.lookup.StaticHashTable(
            v1.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, -2, tf.int64, -1), 2
        )
        weights = v1.get_variable("w", initializer=[10.0, 20.0, 30.0], use_resource=False)
        signature = v1.saved_model.predict_signature_def({"word": word}, {"y": tf.gather(weights, table.lookup(word))})
        session.run(v1.global_variables_initializer())
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(
            session, ["serve"], {"serving_default": signature}, assets, main_op=v1.tables_initializer()
        )
        builder.add_meta_graph(["serve", "cpu"], {"other": signature}, assets)
    builder.save(as_text)
    (tmp_path / "words.txt").unlink()
    assert score(tmp_path / "model", tmp_path, "word\nb\n\na\n") == "y\n20\n30\n10\n"
    assert score(tmp_path / "model", tmp_path, "word\nb\n", "--tags", "cpu,serve", "--signature", "other") == "y\n20\n"


@pytest.mark.parametrize("name", ["graph.pb", "graph.PBTXT"])
def test_a_frozen_graph_runs_by_its_likely_inputs_and_outputs_or_by_any_tensor(tmp_path, name):
    def build():
        hidden = tf.matmul(v1.placeholder(tf.float32, [None, 2], "in"), [[1.0], [10.0]], name="hidden")
        tf.nn.relu(hidden, name="out")
        v1.placeholder(tf.float32, name="unused")

    path = frozen(tmp_path / name, build, name.endswith("TXT"))
    assert score(path, tmp_path, "a,b\n1,2\n-1,0\n", "--map", "in=a,b") == "out\n21\n0\n"
    assert succeed("run", path, "--input", "in:0=[-1, 0]", "--output", "hidden:0") == "hidden:0: float[1,1] [[-1]]\n"
    assert succeed("run", path, "--input", "hidden=[[-3], [3]]") == "out: float[2,1] [[0], [3]]\n"
    assert json.loads(succeed("inspect", path, "--json"))["signatures"]["serving_default"] == {
        "inputs": {"in": {"dtype": "float", "shape": [None, 2], "tensor": "in:0"}},
        "outputs": {"out": {"dtype": "float", "shape": [None, 1], "tensor": "out:0"}},
        "unsupported": [],
    }


def test_missing_ops_block_only_the_runs_that_need_them_and_are_listed_together(tmp_path):
    path = tmp_path / "graph.pbtxt"
    path.write_text("""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "a" op: "Frobnicate" input: "x" }
        node { name: "b" op: "PyFunc" input: "a" }
        node { name: "fine" op: "Sqrt" input: "x" attr { key: "T" value { type: DT_FLOAT } } }""")
    assert succeed("run", path, "--input", "x=9", "--output", "fine") == "fine: float[] 3\n"
    error = fail("run", path, "--input", "x=9")
    assert "Frobnicate (node 'a')" in error and "PyFunc (node 'b'; it calls Python" in error
    assert json.loads(succeed("inspect", path, "--json"))["unsupported"] == ["Frobnicate", "PyFunc"]


def test_npy_files_in_and_an_npz_file_out(doubler, tmp_path):
    x = np.arange(6.0).reshape(3, 2)
    for name, array in {"x": np.asfortranarray(x), "n": np.array([1, -2], ">i8"), "s": np.array([["zoë", ""]])}.items():
        np.save(tmp_path / name, array)
    inputs = [word for name in "xns" for word in ("--input", f"{name}={tmp_path / name}.npy")]
    succeed("run", doubler, *inputs, "-o", tmp_path / "out.npz")
    out = np.load(tmp_path / "out.npz")
    assert out["y"].dtype == np.float32 and out["y"].tolist() == (2 * x).tolist()
    assert out["m"].tolist() == [2, -1] and out["t"].tolist() == [["zoë".encode(), b""]]

    np.save(tmp_path / "n", [2**40])
    assert "which int32 cannot hold" in fail("run", doubler, *inputs)
    (tmp_path / "x.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-1])
    assert "cut short" in fail("run", doubler, *inputs)


def test_literals_in_and_values_printed(doubler):
    inputs = ["--input", "x=[[1, 2.5]]", "--input", "n=[4,5]", "--input", "s=a,b c"]
    assert succeed("run", doubler, *inputs) == "m: int32[2] [5, 6]\nt: string[] 'a,b c'\ny: float[1,2] [[2, 5]]\n"
    assert "no value is given for the inputs 'n', 's'" in fail("run", doubler, *inputs[:2])
    assert "its inputs are 'n', 's', 'x'" in fail("run", doubler, "--input", "z=1")
    assert "the model takes [?,2]" in fail("run", doubler, "--input", "x=[[1, 2, 3]]")
    assert "rectangular" in fail("run", doubler, "--input", "x=[[1, 2], [3]]")


def test_inspect_shows_signatures_sizes_and_ops(doubler):
    report = json.loads(succeed("inspect", doubler, "--json"))
    assert report["signatures"]["serving_default"]["inputs"]["s"]["shape"] is None
    assert report["bytes"]["graph"] == (doubler / "saved_model.pb").stat().st_size
    assert report["ops"]["Mul"] == 1 and "SaveV2" not in report["ops"]
    assert "float[?,2]" in succeed("inspect", doubler)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("saved_model.pb", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("model.h5", b"\x89HDF\r\n", "model.export"),
        ("graph.pb", b"\x0a\x7f cut", "not a GraphDef"),
        ("graph.pbtxt", b"node {\n name: }", "line 2"),
    ],
)
def test_a_file_that_is_no_model_says_what_it_is(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in fail("inspect", tmp_path / name)


def test_a_model_reads_only_the_files_that_the_caller_names(tmp_path):
    note = tmp_path / "note.txt"
    note.write_text("hello")
    fixed = frozen(tmp_path / "fixed.pb", lambda: tf.io.read_file(str(note), name="text"))
    assert "--allow-read" in fail("run", fixed)
    assert "hello" in succeed("run", fixed, "--allow-read", tmp_path)
    fed = frozen(tmp_path / "fed.pb", lambda: tf.io.read_file(v1.placeholder(tf.string, [], "path"), name="text"))
    assert "hello" in succeed("run", fed, "--input", f"path={note}")
    assert "may not read" in score(fed, tmp_path, f"path\n{note}\n", run=fail)


def test_bench_profiles_by_the_users_names_and_writes_a_trace(tmp_path):
    path = frozen(
        tmp_path / "graph.pb", lambda: tf.matmul(v1.placeholder(tf.float32, [None, 8]), tf.ones([8, 3]), name="mine")
    )
    text = succeed("bench", path, "--batch-size", 4, "--seconds", 0.01, "--profile", "--trace", tmp_path / "trace.json")
    assert "median" in text and text.split()[-2:] == ["_Dense", "mine"]
    assert [event["name"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]] == ["mine"]
