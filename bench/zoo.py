"""Builds the benchmark models with TensorFlow and Keras 3: zoo.py OUT_DIR [NAME...]

Each NAME becomes OUT_DIR/NAME/ with model/ (a SavedModel), signature.json (its tensor names) and,
per batch size, inputs-BATCH.npz and TensorFlow's answer expected-BATCH.npy.
Weights are seeded and random, with batch normalization calibrated so that activations are realistic.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from workload import Inputs

Recipe = tuple[keras.Model, Callable[[int], Inputs], tuple[int, ...]]  # model, sampler, batch sizes
rng = np.random.default_rng(0)


def floats(*shape: int) -> np.ndarray:
    return rng.standard_normal(shape, dtype=np.float32)


def ids(limit: int, *shape: int) -> np.ndarray:
    return (rng.zipf(1.3, shape) % limit).astype(np.int32)


def dense_stack(x: Any, widths: tuple[int, ...]) -> Any:
    for width in widths:
        x = layers.Dense(width, activation="relu")(x)
    return x


def mlp() -> Recipe:
    x = keras.Input((64,), name="x")
    y = layers.Dense(5, activation="softmax")(dense_stack(x, (128, 128, 64)))
    return keras.Model({"x": x}, y), lambda n: {"x": floats(n, 64)}, (1, 256)


def click_rows(n: int) -> Inputs:
    """Click-log rows: 13 numbers and 8 categories."""
    rows = {f"n{i}": np.round(np.abs(floats(n, 1)) * 10 ** (i % 4), 3) for i in range(13)}
    return rows | {f"c{i}": np.char.mod("k%06x", ids(20000, n, 1) * (i + 7)) for i in range(8)}


def tabular() -> Recipe:
    numbers = {f"n{i}": keras.Input((1,), name=f"n{i}") for i in range(13)}
    categories = {f"c{i}": keras.Input((1,), dtype="string", name=f"c{i}") for i in range(8)}
    scales = np.array([10.0 ** (i % 4) for i in range(13)])
    parts = [layers.Normalization(mean=scales, variance=scales**2)(layers.Concatenate()(list(numbers.values())))]
    for i, column in enumerate(categories.values()):
        vocabulary = [f"k{v * (i + 7):06x}" for v in range(4999)]
        index = layers.StringLookup(vocabulary=vocabulary) if i < 5 else layers.Hashing(5000)
        parts.append(layers.Flatten()(layers.Embedding(5000, 8)(index(column))))
    y = layers.Dense(1, activation="sigmoid")(dense_stack(layers.Concatenate()(parts), (128, 64)))
    return keras.Model(numbers | categories, y), click_rows, (1, 1024)


def dlrm() -> Recipe:
    dense, sparse = keras.Input((13,), name="dense"), keras.Input((26,), dtype="int32", name="sparse")
    bottom = dense_stack(dense, (256, 64, 16))
    vectors = keras.ops.stack([bottom] + [layers.Embedding(20000, 16)(sparse[:, i]) for i in range(26)], axis=1)
    pairs = layers.Flatten()(layers.Dot(axes=2)([vectors, vectors]))
    y = layers.Dense(1, activation="sigmoid")(dense_stack(layers.Concatenate()([bottom, pairs]), (256, 128)))
    model = keras.Model({"dense": dense, "sparse": sparse}, y)
    return model, lambda n: {"dense": floats(n, 13), "sparse": ids(20000, n, 26)}, (1, 512)


def text_cnn() -> Recipe:
    text = keras.Input((1,), dtype="string", name="text")
    tokens = layers.TextVectorization(vocabulary=[f"w{i}" for i in range(9998)], output_sequence_length=64)(text)
    x = layers.Conv1D(64, 3, activation="relu")(layers.Embedding(10000, 32)(tokens))
    y = layers.Dense(4, activation="softmax")(layers.GlobalMaxPooling1D()(x))

    def sample(n: int) -> Inputs:
        return {
            "text": np.array([[", ".join(f"W{i}" for i in ids(12000, int(rng.integers(10, 60))))] for _ in range(n)])
        }

    return keras.Model({"text": text}, y), sample, (1, 64)


def lstm() -> Recipe:
    x = keras.Input((64, 32), name="x")
    y = layers.Dense(8)(layers.LSTM(128)(layers.LSTM(128, return_sequences=True)(x)))
    return keras.Model({"x": x}, y), lambda n: {"x": floats(n, 64, 32)}, (1, 32)


def encoder(x: Any, depth: int, width: int, heads: int) -> Any:
    for _ in range(depth):
        x = layers.LayerNormalization(epsilon=1e-6)(x + layers.MultiHeadAttention(heads, width // heads)(x, x))
        x = layers.LayerNormalization(epsilon=1e-6)(
            x + layers.Dense(width)(layers.Dense(4 * width, activation="gelu")(x))
        )
    return x


def bert_mini() -> Recipe:
    tokens = keras.Input((128,), dtype="int32", name="tokens")
    x = layers.LayerNormalization()(layers.Embedding(30522, 256)(tokens) + 0.02 * floats(1, 128, 256))
    y = layers.Dense(256, activation="tanh")(encoder(x, 4, 256, 4)[:, 0])
    return keras.Model({"tokens": tokens}, y), lambda n: {"tokens": ids(30522, n, 128)}, (1, 8)


def image_model(application: Any, size: int = 224, scale: float = 1) -> Recipe:
    image = keras.Input((size, size, 3), name="image")
    net = application(weights=None, input_tensor=image, classifier_activation=None)
    for layer in net.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    net([scale * floats(4, size, size, 3)], training=True)
    return keras.Model({"image": image}, net.output), lambda n: {"image": scale * floats(n, size, size, 3)}, (1,)


def unet() -> Recipe:
    image = x = keras.Input((96, 96, 3), name="image")
    skips = []
    for width in (20, 40, 80):
        x = layers.Conv2D(width, 3, padding="same", activation="relu")(
            layers.Conv2D(width, 3, padding="same", activation="relu")(x)
        )
        skips.append(x)
        x = layers.MaxPooling2D()(x)
    for skip in reversed(skips):
        x = layers.Concatenate()([layers.Conv2DTranspose(skip.shape[-1], 2, 2)(x), skip])
        x = layers.Conv2D(skip.shape[-1], 3, padding="same", activation="relu")(x)
    return (
        keras.Model({"image": image}, layers.Conv2D(1, 1, activation="sigmoid")(x)),
        lambda n: {"image": floats(n, 96, 96, 3)},
        (1,),
    )


def vit() -> Recipe:
    image = keras.Input((112, 112, 3), name="image")
    x = layers.Reshape((49, 168))(layers.Conv2D(168, 16, 16)(image)) + 0.02 * floats(1, 49, 168)
    y = layers.Dense(10)(layers.GlobalAveragePooling1D()(encoder(x, 3, 168, 3)))
    return keras.Model({"image": image}, y), lambda n: {"image": floats(n, 112, 112, 3)}, (1, 6)


def masked_gru() -> Recipe:
    tokens = keras.Input((40,), dtype="int32", name="tokens")
    y = layers.Dense(3)(layers.Bidirectional(layers.GRU(75))(layers.Embedding(5000, 50, mask_zero=True)(tokens)))

    def sample(n: int) -> Inputs:
        return {"tokens": (1 + ids(4999, n, 40)) * (np.arange(40) < rng.integers(10, 41, (n, 1)))}

    return keras.Model({"tokens": tokens}, y), sample, (1, 20)


def keyword_spotter() -> Recipe:
    audio = keras.Input((16000,), name="audio")
    x = layers.Permute((2, 1))(layers.MelSpectrogram(512, 160, num_mel_bins=40, power_to_db=False)(audio))
    for _ in range(3):
        x = layers.SeparableConv1D(52, 5, activation="relu")(x)
    return (
        keras.Model({"audio": audio}, layers.Dense(12)(layers.GlobalAveragePooling1D()(x))),
        lambda n: {"audio": floats(n, 16000)},
        (1,),
    )


ZOO: dict[str, Callable[[], Recipe]] = {
    "mlp": mlp,
    "tabular": tabular,
    "dlrm": dlrm,
    "text_cnn": text_cnn,
    "lstm": lstm,
    "bert_mini": bert_mini,
    "mobilenet_v2": lambda: image_model(keras.applications.MobileNetV2),
    "efficientnet_b0": lambda: image_model(keras.applications.EfficientNetB0, scale=100),
    "resnet50": lambda: image_model(keras.applications.ResNet50),
    # These show whether the speed carries over to other shapes and structures. They are not in the headline figures.
    "densenet121": lambda: image_model(keras.applications.DenseNet121, 128),
    "mobilenet_v3": lambda: image_model(keras.applications.MobileNetV3Small, scale=100),
    "unet": unet,
    "vit": vit,
    "masked_gru": masked_gru,
    "keyword_spotter": keyword_spotter,
}


def export(model: keras.Model, path: Path) -> None:
    specs = {key: tf.TensorSpec(x.shape, x.dtype, name=key) for key, x in model.input.items()}
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", lambda inputs: {"y": model(inputs, training=False)}, [specs])
    archive.write_out(str(path), verbose=False)


def tensor_names(path: Path) -> dict[str, dict[str, str]]:
    signature = SavedModel.FromString((path / "saved_model.pb").read_bytes()).meta_graphs[0].signature_def["serve"]
    return {side: {key: info.name for key, info in getattr(signature, side).items()} for side in ("inputs", "outputs")}


def build(out: Path, names: list[str]) -> None:
    for name in names or ZOO:
        keras.utils.set_random_seed(0)
        rng.bit_generator.state = np.random.default_rng(0).bit_generator.state
        model, sample, batches = ZOO[name]()
        export(model, out / name / "model")
        (out / name / "signature.json").write_text(json.dumps(tensor_names(out / name / "model")))
        loaded = tf.saved_model.load(str(out / name / "model"))
        for batch in batches:
            inputs: dict[str, Any] = sample(batch)
            np.savez(out / name / f"inputs-{batch}.npz", **inputs)
            answer = loaded.signatures["serve"](**{key: tf.constant(x) for key, x in inputs.items()})
            np.save(out / name / f"expected-{batch}.npy", answer["y"].numpy())
        print(name, flush=True)


if __name__ == "__main__":
    build(Path(sys.argv[1]), sys.argv[2:])
