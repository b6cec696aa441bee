import gzip
import zlib

import numpy as np
import pytest
import tensorflow as tf

import engines
from c_api import StatusError
from differential import expect_error, expect_same

raw = tf.raw_ops
FEW_MODES = ("constant", "unknown shape")


def feature(values):
    if values is None:
        return {}
    kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
    return {kind: {"value": values}}


def features(**named):
    return {"feature": {name: feature(values) for name, values in named.items()}}


def example(**named):
    return tf.train.Example(features=features(**named)).SerializeToString()


def sequence(context, **lists):
    steps = {name: {"feature": [feature(step) for step in values]} for name, values in lists.items()}
    message = tf.train.SequenceExample(context=features(**context), feature_lists={"feature_list": steps})
    return message.SerializeToString()


RECORDS = [
    example(id=[-1], pair=[1.0, 2.0], tags=[b"a", b"b" * 200], steps=[1, 2, 3, 300], unused=[0.5]),
    example(id=[2**40], pair=None, words=[b"", b"x"]),
    # Concatenated records merge, and the later feature wins.
    example(id=[1], steps=[5, 6]) + example(id=[3], tags=[b"c"]),
    # An id that is not packed.
    b"\x0a\x0c\x0a\x0a\x0a\x02id\x12\x04\x1a\x02\x08\x07",
]
SPEC = {
    "id": tf.io.FixedLenFeature([], tf.int64),
    "pair": tf.io.FixedLenFeature([2], tf.float32, [0.5, 1.5]),
    "name": tf.io.FixedLenFeature([1], tf.string, ["none"]),
    "tags": tf.io.VarLenFeature(tf.string),
    "steps": tf.io.FixedLenSequenceFeature([2], tf.int64, allow_missing=True, default_value=-1),
    "words": tf.io.RaggedFeature(tf.string),
}
SEQUENCES = [sequence({"id": [1]}, xy=[[1.0, 2.0], [3.0, 4.0]], tags=[[b"a"], None, [b"b", b"c"]]), sequence({})]


def test_examples_give_dense_sparse_and_ragged_features():
    expect_same(lambda x: tf.io.parse_example(x, SPEC), RECORDS * 100, modes=("constant", "open batch"))


def test_one_example_has_no_batch_axis():
    expect_same(lambda x: tf.io.parse_single_example(x, SPEC), RECORDS[0], modes=("fed",))


def test_older_example_ops_take_keys_as_inputs_or_attributes():
    def build(x, key, default):
        shared = {"sparse_keys": ["tags"], "sparse_types": [tf.string], "dense_shapes": [[2]]}
        return [
            raw.ParseExample(serialized=x, names=[], dense_keys=[key], dense_defaults=[default], **shared),
            raw.ParseSingleExample(
                serialized=x[1], num_sparse=1, dense_keys=["pair"], dense_defaults=[default], **shared
            ),
        ]

    expect_same(build, RECORDS, "pair", [7.0, 8.0], modes=FEW_MODES)


def test_sequences_are_padded_and_counted():
    context = {"id": tf.io.FixedLenFeature([], tf.int64, 0), "absent": tf.io.RaggedFeature(tf.float32)}
    dense = {"xy": tf.io.FixedLenSequenceFeature([2], tf.float32, allow_missing=True)}

    def build(x):
        kinds = (tf.io.VarLenFeature, tf.io.RaggedFeature)
        return [tf.io.parse_sequence_example(x, context, {**dense, "tags": kind(tf.string)}) for kind in kinds]

    expect_same(build, SEQUENCES, modes=("fed", "open batch"))


def test_older_sequence_ops_agree():
    def build(x):
        shared = {
            "feature_list_dense_missing_assumed_empty": ["xy"],
            "context_sparse_keys": [],
            "context_dense_keys": ["id"],
            "context_dense_defaults": [tf.constant(0, tf.int64)],
            "context_dense_shapes": [[]],
            "feature_list_sparse_keys": ["tags"],
            "feature_list_sparse_types": [tf.string],
            "feature_list_dense_keys": ["xy"],
            "feature_list_dense_types": [tf.float32],
            "feature_list_dense_shapes": [[2]],
        }
        counts = {"Ncontext_dense": 1, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 1}
        return [
            raw.ParseSequenceExample(serialized=x, debug_name=[], **shared, **counts),
            raw.ParseSingleSequenceExample(serialized=x[0], debug_name="", **shared),
        ]

    expect_same(build, SEQUENCES, modes=FEW_MODES)


def test_json_examples_parse_as_binary_ones():
    text = (
        '{"features": {"feature": {"id": {"int64List": {"value": ["5"]}}, "tags": {"bytesList": {"value": ["YQ=="]}}}}}'
    )
    expect_same(lambda x: tf.io.parse_example(tf.io.decode_json_example(x), SPEC), [text], modes=("fed",))


def test_raw_bytes_become_numbers():
    def build(x):
        types = (tf.uint8, tf.int16, tf.float32)
        lengths = (None, 4, 12)
        return [tf.io.decode_raw(x, t, little, n) for t in types for little in (True, False) for n in lengths]

    expect_same(build, [["abcdefgh", "12345678"]], modes=FEW_MODES)


def test_text_becomes_numbers():
    def build(reals, ints):
        wholes = [tf.strings.to_number(ints, t) for t in (tf.int32, tf.int64, tf.uint32, tf.uint64)]
        return wholes + [tf.strings.to_number(reals, t) for t in (tf.float32, tf.float64)]

    expect_same(build, ["1.5", " -2e3 ", "inf", "1e40"], ["0", " 42", "2147483647"], modes=FEW_MODES)


def test_tensors_round_trip_through_their_serialized_form():
    def build(*tensors):
        serialized = [tf.io.serialize_tensor(x) for x in tensors]
        return serialized + [tf.io.parse_tensor(s, x.dtype) for s, x in zip(serialized, tensors, strict=True)]

    expect_same(build, [[1.5, 2.5]], ["a", ""], np.int64(3), modes=FEW_MODES)


def test_compressed_strings_are_expanded():
    def build(*packed):
        return [tf.io.decode_compressed(x, kind) for x, kind in zip(packed, ("", "GZIP", "ZLIB"), strict=True)]

    text = b"many words " * 1000
    expect_same(build, [text], [gzip.compress(text)], [zlib.compress(text)], modes=("fed",))


def test_files_are_written_listed_and_read(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_ALLOW_WRITE", str(tmp_path))
    for name in ("a.txt", ".hidden", "b.csv"):
        (tmp_path / name).write_text(name)

    def build(contents):
        target = tmp_path / "new" / "c.txt"
        target.unlink(missing_ok=True)
        with tf.control_dependencies([tf.io.write_file(str(target), contents)]):
            patterns = [f"{tmp_path}/{pattern}" for pattern in ("*", "*/?.txt", "[ab].*", "none")]
            return [tf.io.read_file(str(target)), *map(tf.io.matching_files, patterns)]

    expect_same(build, "written", modes=FEW_MODES)


def test_files_outside_the_allowed_folder_are_refused(tmp_path, monkeypatch):
    (tmp_path / "allowed").mkdir()
    (tmp_path / "allowed" / "link").symlink_to(tmp_path)
    (tmp_path / "other.txt").write_text("other")
    monkeypatch.setenv("HEADRACE_ALLOW_READ", str(tmp_path / "allowed"))
    with tf.Graph().as_default() as graph:
        nodes = [
            tf.io.read_file(f"{tmp_path}/other.txt").op,
            tf.io.matching_files(f"{tmp_path}/*").op,
            tf.io.matching_files(f"{tmp_path}/allowed/*/*.txt").op,
            tf.io.write_file(f"{tmp_path}/allowed/new.txt", ""),
        ]
    session = engines.session(graph.as_graph_def().SerializeToString())
    for node in nodes:
        with pytest.raises(StatusError, match="the model may not"):
            session.run({}, [output.name for output in node.outputs], [node.name])
    session.close()


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (example(pair=[1.0, 2.0]), "example 1: the feature 'id' is missing"),
        (example(id=[1.0]), "'id' holds float, but must hold int64"),
        (example(id=[1, 2]), "'id' has 2 values"),
        (example(id=[1], steps=[1, 2, 3]), "'steps' has 3 values"),
        (example(id=[1])[:-3], "cut short"),
    ],
    ids=["missing", "type", "size", "stride", "cut"],
)
def test_records_that_do_not_fit_are_refused(record, message):
    expect_error(lambda x: tf.io.parse_example(tf.reshape(x, [-1]), SPEC), [RECORDS[1], record], match=message)


@pytest.mark.parametrize(
    ("function", "text", "message"),
    [
        (lambda x: tf.strings.to_number(x, tf.int32), "1.5", "'1.5' is no number of type int32"),
        (lambda x: tf.io.decode_raw(x, tf.int16), "abc", "3 bytes"),
        (lambda x: tf.io.decode_raw(x, tf.uint8), ["a", "bc"], "length of each string"),
        (tf.io.decode_json_example, '{"x": 1}', "no tf.Example"),
    ],
)
def test_bytes_that_do_not_decode_are_refused(function, text, message):
    expect_error(function, text, match=message)
