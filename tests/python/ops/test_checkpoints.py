import struct
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import engines
from c_api import StatusError
from differential import floats, value_of
from tolerance import difference

ops = tf.raw_ops
v1 = tf.compat.v1
INVALID_ARGUMENT, NOT_FOUND, PERMISSION_DENIED, DATA_LOSS = 3, 5, 7, 15
TENSORS = {
    "floats": floats(200, 2),
    "flags": np.array([True, False]),
    "scalar": np.int64(-7),
    "empty": np.zeros((0, 3), np.float16),
    "strings": np.array([[b"", b"a" * 300], [b"\0\xff", b"b"]], object),
}


def run(build, prefix, engine="headrace"):
    """Runs `build(prefix)`, which gives tensors or an op. The prefix is fed, which lets the run touch its files."""
    with tf.Graph().as_default() as graph:
        fed = v1.placeholder(tf.string, [])
        result = build(fed)
    if engine == "tensorflow":
        with v1.Session(graph=graph) as session:
            return [value_of(np.asarray(array)) for array in session.run(result, {fed: str(prefix)}) or []]
    request = ([], [result.name]) if isinstance(result, tf.Operation) else ([tensor.name for tensor in result], [])
    session = engines.session(graph.as_graph_def().SerializeToString())
    return session.run({fed.name: value_of(np.array(str(prefix), object))}, *request)


def save(tensors, slices=None):
    return lambda prefix: ops.SaveV2(
        prefix=prefix,
        tensor_names=list(tensors),
        shape_and_slices=slices or [""] * len(tensors),
        tensors=list(tensors.values()),
    )


def restore(tensors, slices=None):
    return lambda prefix: ops.RestoreV2(
        prefix=prefix,
        tensor_names=list(tensors),
        shape_and_slices=slices or [""] * len(tensors),
        dtypes=[tf.as_dtype(tensor.dtype) for tensor in tensors.values()],
    )


def expect_stored(prefix, tensors, slices=None, engine="headrace"):
    for got, (name, wanted) in zip(run(restore(tensors, slices), prefix, engine), tensors.items(), strict=True):
        assert difference(got, value_of(wanted), None) is None, name


def expect_failure(build, prefix, code, match):
    with pytest.raises(StatusError, match=match) as raised:
        run(build, prefix)
    assert raised.value.code == code


def save_in_shards(prefix):
    """As TensorFlow's savers do, with two tensors partitioned over both shards."""
    weights, strings = TENSORS["floats"], TENSORS["strings"]
    names = [ops.ShardedFilename(basename=prefix + "_temp/part", shard=i, num_shards=2) for i in range(2)]
    first = save({"floats": weights[:130], "strings": strings[:, :1]}, ["200 2 0,130:-", "2 2 -:0,1"])
    second = save(
        {"floats": weights[130:], "strings": strings[:, 1:], "scalar": TENSORS["scalar"]},
        ["200 2 130,70:0,2", "2 2 -:1,1", ""],
    )
    with tf.control_dependencies([first(names[0]), second(names[1])]):
        return ops.MergeV2Checkpoints(checkpoint_prefixes=names, destination_prefix=prefix)


both_ways = pytest.mark.parametrize(("writer", "reader"), [("tensorflow", "headrace"), ("headrace", "tensorflow")])


@both_ways
def test_each_reads_what_the_other_saves(tmp_path, writer, reader):
    tensors = TENSORS | {f"layer{i}/bias": np.int32([i]) for i in range(150)}
    run(save(tensors), tmp_path / "model", writer)
    expect_stored(tmp_path / "model", tensors, engine=reader)
    expect_stored(tmp_path / "model", {"floats": TENSORS["floats"][5:8, 1:]}, ["200 2 5,3:1,1"], reader)


@both_ways
def test_partitioned_tensors_in_several_shards(tmp_path, writer, reader):
    run(save_in_shards, tmp_path / "model", writer)
    files = ["model.data-00000-of-00002", "model.data-00001-of-00002", "model.index"]
    assert sorted(path.name for path in tmp_path.iterdir()) == files
    expect_stored(tmp_path / "model", {name: TENSORS[name] for name in ("floats", "scalar")}, engine=reader)
    # TensorFlow saves slices of strings, but cannot put them together again.
    expect_stored(tmp_path / "model", {"strings": TENSORS["strings"]})
    expect_stored(tmp_path / "model", {"floats": TENSORS["floats"][120:140]}, ["200 2 120,20:-"], reader)


def test_names_of_shards():
    def names(prefix):
        return [
            ops.ShardedFilename(basename=prefix, shard=3, num_shards=12),
            ops.ShardedFilespec(basename=prefix, num_shards=12),
        ]

    assert [name.array.item() for name in run(names, "w")] == [b"w-00003-of-00012", b"w-?????-of-00012"]


def with_trailer(block, compression):
    """A table's block, followed by its type and its masked CRC-32C."""
    stored, crc = block + bytes([compression]), 0xFFFFFFFF
    for byte in stored:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return stored + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def test_an_index_compressed_with_snappy(tmp_path):
    tensors = {"w": floats(3)}
    run(save(tensors), tmp_path / "model", "tensorflow")
    index = tmp_path / "model.index"
    # The file is so small that every offset and size is one byte. Its only data block ends before the meta index.
    plain = index.read_bytes()
    entries = plain[: plain[-48] - 5]
    compressed = bytes([len(entries), 60 << 2, len(entries) - 1]) + entries  # One literal.
    table = with_trailer(compressed, 1)
    blocks = bytes([0, 1, 2]) + b"x" + bytes([0, len(compressed)]) + struct.pack("<II", 0, 1)
    footer = bytes([0, 0, len(table), len(blocks)]).ljust(40, b"\0") + plain[-8:]
    index.write_bytes(table + with_trailer(blocks, 0) + footer)
    for engine in ("tensorflow", "headrace"):
        expect_stored(tmp_path / "model", tensors, engine=engine)


@pytest.mark.parametrize("suffix", [".index", ".data-00000-of-00001"])
def test_files_that_are_cut_short_damaged_or_missing(tmp_path, suffix):
    prefix = tmp_path / "model"
    run(save(TENSORS), prefix)
    path = Path(f"{prefix}{suffix}")
    whole = path.read_bytes()
    for size in (0, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        expect_failure(restore(TENSORS), prefix, DATA_LOSS, "cut short")
    for place in (0, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        expect_failure(restore(TENSORS), prefix, DATA_LOSS, "damaged")
    path.unlink()
    expect_failure(restore(TENSORS), prefix, NOT_FOUND, suffix)


def test_requests_that_do_not_match_the_checkpoint(tmp_path):
    prefix, weights = tmp_path / "model", floats(4, 2)
    run(save({"w": weights, "half": weights}, ["", "8 2 0,4:-"]), prefix)
    expect_failure(restore({"other": weights}), prefix, NOT_FOUND, "'other'.*no such tensor")
    expect_failure(restore({"w": np.int32(0)}), prefix, INVALID_ARGUMENT, "is float in the checkpoint")
    expect_failure(restore({"w": weights}, ["5 2 -:-"]), prefix, INVALID_ARGUMENT, r"has the shape \[4,2\]")
    expect_failure(save({"w": weights}, ["4 2 3,4:-"]), prefix, INVALID_ARGUMENT, "not within axis 0")
    expect_failure(restore({"half": weights}), prefix, DATA_LOSS, "do not make up")
    expect_failure(save({"w": weights}, ["8 2 0,3:-"]), prefix, INVALID_ARGUMENT, "its slice")
    expect_stored(prefix, {"w": weights})


def test_a_graph_cannot_save_where_the_caller_did_not_ask(tmp_path):
    expect_failure(
        lambda _: save(TENSORS)(str(tmp_path / "new/model")), "elsewhere", PERMISSION_DENIED, "may not write"
    )
    assert list(tmp_path.iterdir()) == []


def test_a_keras_model_saved_without_export_is_restored_through_its_objects(tmp_path):
    layers = [keras.layers.Dense(4), keras.layers.BatchNormalization(), keras.layers.Dense(2)]
    model = keras.Sequential([keras.Input((3,)), *layers])
    model.set_weights([np.abs(floats(*w.shape, seed=i)) for i, w in enumerate(model.weights)])
    tf.saved_model.save(model, str(tmp_path))
    saved = SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes())
    signature = saved.meta_graphs[0].signature_def["serving_default"]
    (feed,), (fetch,), x = signature.inputs.values(), signature.outputs.values(), floats(5, 3)
    (got,) = engines.session(str(tmp_path)).run({feed.name: value_of(x)}, [fetch.name])
    assert difference(got, value_of(model(x).numpy()), None) is None


def test_a_saved_models_own_saver_writes_its_present_state(tmp_path):
    module = tf.Module()
    module.total = tf.Variable([1.0, 2.0])
    add = tf.function(lambda x: module.total.assign_add(x), input_signature=[tf.TensorSpec([2], name="x")])
    tf.saved_model.save(module, str(tmp_path / "model"), signatures=add)
    meta = SavedModel.FromString((tmp_path / "model/saved_model.pb").read_bytes()).meta_graphs[0]
    (fetch,) = meta.signature_def["serving_default"].outputs.values()
    session, prefix = engines.session(str(tmp_path / "model")), str(tmp_path / "later")
    for _ in range(2):
        session.run({"serving_default_x:0": value_of(np.float32([10, 20]))}, [fetch.name])
    session.run({meta.saver_def.filename_tensor_name: value_of(np.array(prefix))}, [meta.saver_def.save_tensor_name])
    tf.train.Checkpoint(module).read(prefix).assert_consumed()
    assert module.total.numpy().tolist() == [21, 42]
