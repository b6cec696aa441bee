import numpy as np
import pytest
import tensorflow as tf

import engines
from c_api import StatusError
from differential import expect_error, expect_same, floats

raw = tf.raw_ops
FEW_MODES = ("constant", "open batch")


def after(effect, function):
    with tf.control_dependencies([effect]):
        return function()


def near_misses():
    """Strings of every short length that differ in a single byte, or only in their length."""
    return np.array(
        [b"a" * i + tail + b"a" * (n - i) for n in range(20) for i in range(n + 1) for tail in (b"b", b"\0")]
        + [b"a" * n for n in range(21)],
        object,
    )


@pytest.mark.parametrize(
    "wanted",
    [
        near_misses(),
        np.arange(-40, 40, dtype=np.int32),
        np.arange(-3000, 3000) * 1_000_003,
        np.array([2**63 - 1, -(2**63), 2**63 - 2, 0]),
        np.array([2**63 - 1, 0, -(2**63), -1]),
    ],
    ids=["strings", "close", "scattered", "close to the end", "both ends"],
)
def test_a_static_table_finds_its_keys_and_no_others(wanted):
    keys = wanted[::2]
    value_type = np.int32 if keys.dtype == np.int32 else np.int64

    def graph(wanted):
        contents = tf.lookup.KeyValueTensorInitializer(keys, np.arange(len(keys), dtype=value_type))
        table = tf.lookup.StaticHashTable(contents, -1)
        return table.lookup(wanted), table.size()

    expect_same(graph, wanted, modes=FEW_MODES)


@pytest.mark.parametrize("values", [["x", "", "x"], [1.5, 2.5, 1.5], [True, False, True]])
def test_the_first_versions_with_a_repeated_key(values):
    def graph(wanted, values):
        table = raw.HashTable(key_dtype=tf.string, value_dtype=values.dtype)
        with tf.control_dependencies([raw.InitializeTable(table_handle=table, keys=["a", "b", "a"], values=values)]):
            found = raw.LookupTableFind(table_handle=table, keys=wanted, default_value=values[1])
            exported = raw.LookupTableExport(table_handle=table, Tkeys=tf.string, Tvalues=values.dtype)
            return found, raw.LookupTableSize(table_handle=table), tf.size(exported.values)

    expect_same(graph, [["b", "c"], ["a", ""]], values, modes=FEW_MODES)


def test_a_static_table_must_be_filled_and_consistent():
    def unfilled(key):
        table = raw.HashTableV2(key_dtype=tf.int64, value_dtype=tf.int64)
        return raw.LookupTableFindV2(table_handle=table, keys=key, default_value=key)

    def ambiguous(keys):
        table = raw.AnonymousHashTable(key_dtype=tf.string, value_dtype=tf.int32)
        return after(raw.InitializeTableV2(table_handle=table, keys=keys, values=[1, 2]), lambda: tf.size(keys))

    expect_error(unfilled, np.int64(1), match="before it is initialized")
    expect_error(ambiguous, ["a", "a"], match="two different values")


def changed(table, keys, values, default):
    """Inserts all keys, then the first with another value, removes the second, and looks all up."""
    steps = [
        lambda: raw.LookupTableImportV2(table_handle=table, keys=keys[:0], values=values[:0]),
        lambda: raw.LookupTableInsertV2(table_handle=table, keys=keys, values=values),
        lambda: raw.LookupTableInsertV2(table_handle=table, keys=keys[:1], values=values[2:3]),
        lambda: raw.LookupTableRemoveV2(table_handle=table, keys=keys[1:2]),
    ]
    done = tf.no_op()
    for step in steps[1:] if "Dense" in table.op.type else steps:
        done = after(done, step)
    with tf.control_dependencies([done]):
        return raw.LookupTableFindV2(table_handle=table, keys=keys, default_value=default), raw.LookupTableSizeV2(
            table_handle=table
        )


def test_mutable_tables_of_scalars_and_vectors():
    def graph(words, numbers, vectors, pairs):
        return (
            changed(raw.MutableHashTableV2(key_dtype=tf.int64, value_dtype=tf.string), numbers, words, "none"),
            changed(raw.AnonymousMutableHashTable(key_dtype=tf.string, value_dtype=tf.int64), words, numbers, -numbers),
            changed(
                raw.MutableHashTableOfTensorsV2(key_dtype=tf.string, value_dtype=tf.float32, value_shape=[2]),
                words,
                vectors,
                vectors[0],
            ),
            changed(
                raw.AnonymousMutableHashTableOfTensors(key_dtype=tf.int64, value_dtype=tf.string, value_shape=[2]),
                numbers,
                pairs,
                ["", "?"],
            ),
        )

    pairs = [["ab", "c"], ["a", "bc"], ["", "abc"]]
    expect_same(graph, ["a", "", "c"], np.array([5, -6, 7]), floats(3, 2), pairs, modes=FEW_MODES)


@pytest.mark.parametrize(
    ("keys", "empty", "deleted"),
    [
        (np.array([3, 20, 7, 14, 5]), np.int64(0), np.int64(-1)),
        (np.array([b"a", b"quite a long key", b"c", b"dd", b"e"], object), "", "$"),
        (np.array([[1, 2], [2, 1], [0, 1], [5, 5], [9, 0]]), np.zeros(2, np.int64), -np.ones(2, np.int64)),
    ],
)
def test_a_dense_table_restores_from_its_buckets(keys, empty, deleted):
    def graph(keys, values):
        options = {"empty_key": empty, "deleted_key": deleted, "value_dtype": tf.float32, "initial_num_buckets": 4}
        table, copy = raw.MutableDenseHashTableV2(**options), raw.AnonymousMutableDenseHashTable(**options)
        found, size = changed(table, keys, values, -1.0)
        with tf.control_dependencies([found, size]):
            buckets = raw.LookupTableExportV2(table_handle=table, Tkeys=keys.dtype, Tvalues=tf.float32)
        with tf.control_dependencies(
            [raw.LookupTableImportV2(table_handle=copy, keys=buckets.keys, values=buckets.values)]
        ):
            return (
                found,
                size,
                tf.shape(buckets.keys),
                raw.LookupTableFindV2(table_handle=copy, keys=keys, default_value=-2.0),
            )

    expect_same(graph, keys, floats(5), modes=("open batch",))


@pytest.mark.parametrize(
    "keys", [np.array([[3], [20]]), np.array([[b"a"], [b"quite a long key"]], object), np.array([[1, 2], [7, 1]])]
)
def test_a_dense_table_saves_its_keys_where_tensorflow_looks_for_them(keys):
    def graph(keys):
        empty = tf.zeros_like(keys[0])
        table = raw.MutableDenseHashTableV2(
            empty_key=empty, deleted_key=keys[0] + keys[1], value_dtype=tf.float32, initial_num_buckets=64
        )
        with tf.control_dependencies([raw.LookupTableInsertV2(table_handle=table, keys=keys, values=[1.0, 2.0])]):
            return raw.LookupTableExportV2(table_handle=table, Tkeys=keys.dtype, Tvalues=tf.float32)

    expect_same(graph, keys, modes=("fed",))


def test_a_dense_table_refuses_its_reserved_keys():
    def graph(keys):
        table = raw.MutableDenseHashTableV2(empty_key=np.int64(0), deleted_key=np.int64(-1), value_dtype=tf.float32)
        return raw.LookupTableFindV2(table_handle=table, keys=keys, default_value=0.0)

    expect_error(graph, np.array([4, -1]), match="key 1 is the table's empty_key or deleted_key")


def from_file(path, wanted, default, **options):
    default = tf.convert_to_tensor(default)
    table = raw.HashTableV2(key_dtype=wanted.dtype, value_dtype=default.dtype)
    filled = raw.InitializeTableFromTextFileV2(table_handle=table, filename=path, **options)
    return after(filled, lambda: raw.LookupTableFindV2(table_handle=table, keys=wanted, default_value=default))


def test_vocabulary_files_by_line_and_by_column(tmp_path):
    path = tmp_path / "words.txt"
    path.write_bytes(b"a,7,0.5\r\nb b,-8,1e3\nc,9,2")

    def graph(path, words, numbers):
        return (
            from_file(path, words, np.int64(-1), key_index=-2, value_index=-1, offset=10),
            from_file(path, words, -1.0, key_index=0, value_index=2, delimiter=",", vocab_size=2),
            from_file(path, numbers, "?", key_index=1, value_index=0, delimiter=","),
        )

    expect_same(graph, str(path), ["b b", "c", "c,9,2", "a,7,0.5"], np.array([9, -8, 1]), modes=("fed",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\t2\n\n", "line 2 is empty"),
        ("1\t2\n3\n", "line 2: it has 1 columns"),
        ("1\tx\n2\t3\n", "'x' is not a valid"),
        ("1\t2\n", "vocab_size is 2"),
    ],
)
def test_a_bad_vocabulary_file_is_reported_by_line(tmp_path, text, message):
    path = tmp_path / "words.txt"
    path.write_text(text)
    expect_error(
        lambda path, key: from_file(path, key, np.int64(0), key_index=0, value_index=1, vocab_size=2),
        str(path),
        "1",
        match=message,
    )


def test_a_graph_may_not_name_its_own_vocabulary_file(tmp_path):
    path = tmp_path / "words.txt"
    path.write_text("a\n")
    with tf.Graph().as_default() as graph:
        found = from_file(str(path), tf.constant("a"), np.int64(-1), key_index=-2, value_index=-1)
    with pytest.raises(StatusError, match="may not read"):
        engines.session(graph.as_graph_def().SerializeToString()).run({}, [found.name])
