"""Models as people export them from Keras 3 and tf-keras give TensorFlow's results, at more than one batch size."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import engines
from cli import columns_of, export, headrace, numbers, score
from differential import floats, value_of
from tolerance import difference

WORDS = ["the", "cat", "sat", "on", "a", "mat", "dog"]
SENTENCES = np.array([["The cat sat."], ["a DOG, on the mat; a cat"], [""], ["zebra"], ["mat mat mat"]], object)
IDS = np.array(
    [[3, 1, 4, 1, 0, 0], [5, 9, 2, 6, 5, 3], [7, 0, 0, 0, 0, 0], [1, 2, 0, 0, 0, 0], [8, 8, 8, 8, 8, 0]], np.int32
)


def chain(*layers):
    def apply(x):
        for layer in layers:
            x = layer(x)
        return x

    return apply


def unet(L):
    def apply(x):
        near = L.Conv2D(6, 3, padding="same", activation="elu")(x)
        far = L.Conv2D(9, 3, padding="same", dilation_rate=2, activation="relu")(L.MaxPooling2D()(near))
        ups = [L.Conv2DTranspose(5, 3, 2, "same")(far), L.UpSampling2D(interpolation="bilinear")(far), near]
        return L.Conv2D(2, 1, activation="sigmoid")(L.Concatenate()(ups))

    return apply


def mobile_block(L):
    def apply(x):
        x = L.ReLU(6)(L.BatchNormalization()(L.Conv2D(12, 3, 2)(L.ZeroPadding2D(((0, 1), (0, 1)))(x))))
        y = L.Activation("swish")(L.BatchNormalization()(L.DepthwiseConv2D(5, padding="same")(x)))
        gate = L.Conv2D(12, 1, activation="hard_sigmoid")(L.GlobalAveragePooling2D(keepdims=True)(y))
        return L.SeparableConv2D(7, 3, depth_multiplier=2)(L.Add()([x, L.Multiply()([y, gate])]))

    return apply


def transformer(L):
    def apply(ids):
        x = L.Embedding(10, 12, mask_zero=True)(ids)
        x = L.LayerNormalization()(x + L.MultiHeadAttention(3, 4)(x, x, use_causal_mask=True))
        return L.GlobalAveragePooling1D()(L.Dense(12, activation="gelu")(x))

    return apply


def attention(L):
    return lambda x: L.Concatenate()([L.Attention()([x, x]), L.AdditiveAttention()([x, x])])


def encodings(L):
    def apply(x):
        bins = L.Discretization([-1.0, 0.0, 0.5])(x)
        return L.CategoryEncoding(3, output_mode="count")(L.IntegerLookup(vocabulary=[1, 3])(bins))

    return apply


def masked(L, *layers):
    return chain(L.Embedding(10, 5, mask_zero=True), *layers)


IMAGES, SERIES = floats(5, 12, 12, 3), floats(5, 9, 4)
# By name: the inputs, and what makes the model's function from a `layers` module.
MODELS = {
    "unet": (IMAGES, unet),
    "mobile block": (IMAGES, mobile_block),
    "grouped": (
        floats(5, 8, 8, 4),
        lambda L: chain(L.Conv2D(8, 3), L.GroupNormalization(2), L.PReLU(), L.AveragePooling2D(3, 2, "same")),
    ),
    "volumes": (
        floats(5, 4, 6, 6, 2),
        lambda L: chain(L.Conv3D(3, 2), L.MaxPooling3D(), L.Conv3DTranspose(2, 2), L.Flatten()),
    ),
    "causal": (
        SERIES,
        lambda L: chain(
            L.Conv1D(5, 2, padding="causal", dilation_rate=3),
            L.LeakyReLU(),
            L.Conv1DTranspose(3, 3, 2),
            L.Cropping1D(),
            L.MaxPooling1D(),
        ),
    ),
    "resizing": (
        IMAGES,
        lambda L: chain(
            L.Resizing(17, 15, "bicubic"), L.CenterCrop(9, 9), L.Rescaling(0.5, 1), L.RandomFlip(), L.Dropout(0.5)
        ),
    ),
    "masked lstm": (IDS, lambda L: masked(L, L.LSTM(6, return_sequences=True), L.TimeDistributed(L.Dense(2)))),
    "bidirectional gru": (
        IDS,
        lambda L: masked(L, L.Bidirectional(L.GRU(6, return_sequences=True)), L.Bidirectional(L.GRU(3))),
    ),
    "simple rnn": (
        SERIES,
        lambda L: chain(
            L.Masking(), L.SimpleRNN(5, go_backwards=True), L.RepeatVector(2), L.GRU(3, reset_after=False, unroll=True)
        ),
    ),
    "conv lstm": (floats(5, 3, 6, 6, 2), lambda L: L.ConvLSTM2D(3, 3, padding="same")),
    "transformer": (IDS, transformer),
    "attention": (SERIES, attention),
    "activations": (
        floats(5, 7),
        lambda L: chain(
            *(L.Dense(7, activation=a) for a in ("selu", "softplus", "softsign", "mish", "exponential")),
            L.UnitNormalization(),
        ),
    ),
    "encodings": (floats(5, 3), encodings),
    "tokens": (
        SENTENCES,
        lambda L: chain(
            L.TextVectorization(vocabulary=WORDS, output_sequence_length=6), L.Embedding(9, 4), L.GlobalMaxPooling1D()
        ),
    ),
    "tf-idf": (
        SENTENCES,
        lambda L: L.TextVectorization(
            vocabulary=[*WORDS, "the cat"], ngrams=2, output_mode="tf_idf", idf_weights=np.arange(1.0, 9)
        ),
    ),
    "salted hash": (
        SENTENCES,
        lambda L: chain(L.Hashing(7, salt=[1, 2]), L.StringLookup(vocabulary=WORDS, invert=True)),
    ),
    "mixed_float16": (
        IMAGES,
        lambda L: chain(L.Conv2D(4, 3), L.BatchNormalization(), L.Flatten(), L.Dense(3, activation="softmax")),
    ),
    "mixed_bfloat16": (SERIES, lambda L: chain(L.Dense(8), L.LayerNormalization(), L.LSTM(3))),
}
APPLICATIONS = {
    keras: ["ConvNeXtTiny", "DenseNet121", "EfficientNetV2B0", "InceptionV3", "MobileNetV3Small", "Xception"],
    tf_keras: ["MobileNet", "NASNetMobile", "RegNetY002", "ResNet50V2"],
}


def expect_same_predictions(library, model, inputs, folder, variants, tolerance=None):
    if library is keras:
        model.export(str(folder), verbose=False)
    else:
        tf.saved_model.save(model, str(folder), options=tf.saved_model.SaveOptions(experimental_custom_gradients=False))
    loaded = tf.saved_model.load(str(folder))
    meta_graph = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]
    signature = meta_graph.signature_def["serving_default"]
    ((key, feed),), ((name, fetch),) = signature.inputs.items(), signature.outputs.items()
    batches = [inputs, inputs[1:2]]
    wanted = [loaded.signatures["serving_default"](**{key: tf.constant(x)})[name].numpy() for x in batches]
    for variant in variants:
        session = engines.session(str(folder), variant)
        for batch, want in zip(batches, wanted, strict=True):
            (got,) = session.run({feed.name: value_of(batch)}, [fetch.name])
            assert difference(got, value_of(want), tolerance) is None, variant
        session.close()


def randomize_statistics(model):
    """Fresh biases and normalizations are zeros and ones, which would hide a fault in folding them."""
    for index, weight in enumerate(model.weights):
        if len(weight.shape) == 1 and weight.shape[0] and "float" in str(weight.dtype):
            weight.assign(np.array(weight) + 0.2 * np.abs(floats(*weight.shape, seed=index)))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("library", [keras, pytest.param(tf_keras, marks=pytest.mark.slow)], ids=["keras", "tf_keras"])
def test_layers(library, name, tmp_path):
    inputs, make = MODELS[name]
    library.utils.set_random_seed(0)
    library.mixed_precision.set_global_policy(name if name.startswith("mixed") else "float32")
    try:
        x = library.Input(inputs.shape[1:], dtype=tf.as_dtype(inputs.dtype).name)
        model = library.Model(x, make(library.layers)(x))
    finally:
        library.mixed_precision.set_global_policy("float32")
    randomize_statistics(model)
    expect_same_predictions(library, model, inputs, tmp_path, engines.variants())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "name"),
    [(library, name) for library, names in APPLICATIONS.items() for name in names],
    ids=lambda x: getattr(x, "__name__", x),
)
def test_applications(library, name, tmp_path):
    library.utils.set_random_seed(0)
    model = getattr(library.applications, name)(weights=None, include_top=False, input_shape=(96, 96, 3))
    randomize_statistics(model)
    # Deep networks with random weights amplify rounding: TensorFlow's own float32 is this far from its float64.
    expect_same_predictions(library, model, 50 * floats(2, 96, 96, 3), tmp_path, ["best"], tolerance=1e-3)


@pytest.mark.slow
def test_feature_columns_scored_from_a_table(tmp_path):
    fc = tf.feature_column
    word = fc.categorical_column_with_vocabulary_list("word", WORDS, num_oov_buckets=2)
    size = fc.bucketized_column(fc.numeric_column("size"), [0.0, 1.0])
    columns = [fc.embedding_column(word, 3), size, fc.indicator_column(fc.crossed_column([word, size], 11))]
    layer = tf_keras.layers.DenseFeatures(columns)
    inputs = {
        "word": tf.constant([["cat"], [""], ["emu"], ["mat"]]),
        "size": tf.constant([[-1.0], [0.5], [2.0], [0.0]]),
    }
    wanted = layer(inputs)
    specs = {name: ([None, 1], x.dtype) for name, x in inputs.items()}
    model = export(tmp_path / "model", lambda **row: {"y": layer(row)}, layer, **specs)
    result = score(model, tmp_path, "word,size\ncat,-1\n,0.5\nemu,2\nmat,0\n", run=headrace)
    assert result.stderr == b"", "it runs in batches"
    np.testing.assert_allclose(numbers(list(columns_of(result.stdout.decode()).values())).T, wanted, rtol=1e-5)
