"""A model that parses tf.Example is fed from columns."""

import numpy as np
import pytest
import tensorflow as tf

from cli import columns_of, export, fail, numbers, score, succeed

FEATURES = {
    "age": tf.io.FixedLenFeature([], tf.int64),
    "point": tf.io.FixedLenFeature([2], tf.float32, [7.0, 8.0]),
    "city": tf.io.VarLenFeature(tf.string),
    "scores": tf.io.RaggedFeature(tf.float32),
    "steps": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True, default_value=-1),
    "label": tf.io.FixedLenFeature([], tf.int64, 0),
}
TABLE = "age,point_0,point_1,city,a,b,steps\n30,1,2,Oslo,0.5,0.25,4\n41,,,,,3,\n"


def predict(examples):
    parsed = tf.io.parse_example(examples, FEATURES)
    city = tf.sparse.to_dense(tf.sparse.reset_shape(parsed["city"], tf.stack([tf.size(examples, tf.int64), 1])), "none")
    return {
        "age": parsed["age"] + 1,
        "point": parsed["point"],
        "city": city,
        "score": tf.reduce_sum(parsed["scores"], 1),
        "steps": tf.reduce_sum(tf.maximum(parsed["steps"], 0), 1),
    }


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return export(tmp_path_factory.mktemp("model"), predict, examples=([None], tf.string))


def test_columns_give_what_tensorflow_gives_for_the_same_examples(model, tmp_path):
    first, second = tf.train.Example(), tf.train.Example()
    for example, values in (
        (first, {"age": [30], "point": [1.0, 2.0], "city": [b"Oslo"], "scores": [0.5, 0.25], "steps": [4]}),
        (second, {"age": [41], "scores": [3.0]}),
    ):
        for name, items in values.items():
            kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(items[0])]
            getattr(example.features.feature[name], kind).value.extend(items)
    wanted = predict(tf.constant([first.SerializeToString(), second.SerializeToString()]))
    got = columns_of(score(model, tmp_path, TABLE, "--map", "scores=a,b"))
    assert got["city"] == [name.decode() for name in wanted["city"].numpy()[:, 0]]
    for name in ("age", "score", "steps"):
        np.testing.assert_array_equal(numbers(got[name]), wanted[name])
    np.testing.assert_array_equal(numbers([got["point_0"], got["point_1"]]).T, wanted["point"])


def test_a_required_feature_cannot_be_empty_and_a_general_fill_reaches_only_it(model, tmp_path):
    text = TABLE.replace("41", "")
    assert "line 3: column 'age'" in score(model, tmp_path, text, "--map", "scores=a,b", run=fail)
    got = columns_of(score(model, tmp_path, text, "--map", "scores=a,b", "--fill", 5))
    assert (got["age"][1], got["point_0"][1], got["score"][1]) == ("6", "7", "3")


def test_a_feature_with_no_column_must_be_declared_absent(model, tmp_path):
    assert "--map scores=" in score(model, tmp_path, TABLE, run=fail)
    assert columns_of(score(model, tmp_path, TABLE, "--map", "scores="))["score"] == ["0", "0"]


def test_a_single_example_is_fed_row_by_row(tmp_path):
    def single(example):
        parsed = tf.io.parse_single_example(example, {name: FEATURES[name] for name in ("age", "city")})
        return {"y": parsed["age"] + parsed["city"].dense_shape[0]}

    assert score(export(tmp_path / "m", single, example=([], tf.string)), tmp_path, TABLE) == "y\n31\n41\n"


def test_inspect_lists_the_features_that_are_used(model):
    text = succeed("inspect", model)
    assert "feature point: float[2], optional" in text and "label" not in text
