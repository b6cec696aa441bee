import itertools

import numpy as np
import pytest
import tensorflow as tf

from differential import expect_error, expect_same, floats

raw = tf.raw_ops
ALIGNMENTS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
FEW_MODES = ("fed", "unknown shape")


def uniform(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).random(shape, dtype=np.float32)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((2, 9, 7, 3), np.uint8), ((1, 6, 11, 1), np.float32), ((2, 5, 4, 19), np.float32), ((1, 3, 2, 2), np.int16)],
)
def test_resizing_up_and_down_in_every_alignment(shape, dtype):
    def resized(images):
        ops = [raw.ResizeBilinear, raw.ResizeNearestNeighbor, raw.ResizeBicubic]
        sizes = [(1, 1), (4, 23), (20, 3), shape[1:3]]
        results = [op(images=images, size=s, **how) for op, s, how in itertools.product(ops, sizes, ALIGNMENTS)]
        return results + [raw.ResizeArea(images=images, size=s, **how) for s in sizes for how in ALIGNMENTS[:2]]

    expect_same(resized, (255 * uniform(*shape)).astype(dtype), modes=FEW_MODES)


def test_large_images_are_resized_on_several_threads():
    methods = ["bilinear", "nearest", "bicubic"]
    expect_same(lambda x: [tf.image.resize(x, (150, 171), m) for m in methods], uniform(2, 97, 120, 3), modes=("fed",))


def test_resizing_needs_pixels():
    expect_error(lambda x, s: raw.ResizeBilinear(images=x, size=s), floats(1, 2, 2, 1), [0, 3], match="at least 1")
    expect_error(lambda x: raw.ResizeArea(images=x, size=[2, 2]), floats(1, 0, 2, 1), match="no pixels")


def test_scale_and_translate_with_every_kernel():
    def scaled(images, scale, shift):
        kernels = ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]
        return [
            raw.ScaleAndTranslate(
                images=images, size=[7, 9], scale=scale, translation=shift, kernel_type=k, antialias=a
            )
            for k in kernels
            for a in (False, True)
        ]

    expect_same(scaled, uniform(2, 13, 6, 5), [0.4, 1.7], [1.5, -2.0], modes=FEW_MODES)


def crop(images, boxes, which, size=(5, 4), **attrs):
    return raw.CropAndResize(image=images, boxes=boxes, box_ind=which, crop_size=size, **attrs)


def test_crops_may_be_flipped_or_pass_the_edges():
    def crops(*inputs):
        methods = ["bilinear", "nearest"]
        return [crop(*inputs, size, method=m, extrapolation_value=-7.0) for m in methods for size in [(5, 4), (1, 1)]]

    expect_same(crops, (255 * uniform(2, 9, 8, 3)).astype(np.uint8), 1.6 * uniform(12, 4) - 0.3, [0, 1, 1] * 4)
    expect_same(crop, uniform(1, 2, 2, 1), floats(0, 4), np.zeros(0, np.int32))
    expect_error(crop, uniform(1, 2, 2, 1), uniform(1, 4), [1], match="image 1")


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_projective_transforms_in_every_fill_mode(dtype):
    def warped(images, transforms):
        given = {"images": images, "transforms": transforms, "output_shape": [9, 12]}
        return [raw.ImageProjectiveTransformV2(**given, interpolation="BILINEAR")] + [
            raw.ImageProjectiveTransformV3(**given, fill_value=9.0, interpolation=how, fill_mode=fill)
            for how in ["NEAREST", "BILINEAR"]
            for fill in ["CONSTANT", "REFLECT", "WRAP", "NEAREST"]
        ]

    transforms = [[2.25, -1.5, -9.0, 0.75, 2.5, -14.25, 0.0, 0.0], [1.0, 0.25, 0.5, -0.25, 1.0, 1.0, -0.125, 0.0]]
    expect_same(warped, (255 * uniform(2, 5, 6, 3)).astype(dtype), transforms, modes=FEW_MODES)


def test_colour_spaces_and_adjustments():
    def colours(x):
        return [
            raw.RGBToHSV(images=x),
            raw.HSVToRGB(images=tf.cast(x, tf.float64)),
            raw.AdjustHue(images=x - 0.3, delta=-0.4),
            raw.AdjustSaturation(images=x, scale=1.7),
            raw.AdjustContrastv2(images=x, contrast_factor=0.6),
        ]

    images = uniform(2, 5, 7, 3)
    images[0, 0, :3] = [[0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 0]]
    expect_same(colours, images)
    expect_error(lambda x: raw.RGBToHSV(images=x), uniform(2, 4), match="channels")


def test_glimpses_in_every_coordinate_system():
    def glimpses(images, offsets):
        zeros = {"input": images, "size": [3, 4], "uniform_noise": False, "noise": "zero"}
        return [
            op(**zeros, offsets=offsets * (1 if normalized else 6), centered=centered, normalized=normalized)
            for op in (raw.ExtractGlimpse, raw.ExtractGlimpseV2)
            for centered, normalized in itertools.product([False, True], repeat=2)
        ]

    expect_same(glimpses, uniform(6, 8, 9, 2), 2.4 * uniform(6, 2) - 1.2, modes=FEW_MODES)


@pytest.mark.parametrize("noise", ["uniform", "gaussian"])
def test_noise_around_a_glimpse_varies_within_the_images_range(noise):
    def facts(images):
        x = raw.ExtractGlimpseV2(input=images, size=[9, 9], offsets=[[5.0, 5.0]], uniform_noise=False, noise=noise)
        return [x >= 3, x <= 4, tf.reduce_max(x) - tf.reduce_min(x) > 0.3]

    expect_same(facts, 3 + uniform(1, 6, 6, 2), modes=("fed",))


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_boxes_are_drawn_as_far_as_they_are_inside(channels):
    def drawn(images, boxes):
        return [
            raw.DrawBoundingBoxes(images=images, boxes=boxes),
            raw.DrawBoundingBoxesV2(images=images, boxes=boxes, colors=uniform(3, 4)),
        ]

    corners = uniform(2, 13, 2) - 0.3
    expect_same(
        drawn, uniform(2, 20, 25, channels), np.concatenate([corners, corners + uniform(2, 13, 2, seed=1) - 0.1], 2)
    )


def test_every_version_of_non_max_suppression():
    def selections(boxes, scores):
        given = {"boxes": boxes, "scores": scores, "max_output_size": 30, "iou_threshold": 0.2}
        overlaps = {"overlaps": uniform(60, 60), "scores": scores, "max_output_size": 9}
        return [
            raw.NonMaxSuppression(**given),
            raw.NonMaxSuppressionV2(**given),
            raw.NonMaxSuppressionV3(**given, score_threshold=0.5),
            raw.NonMaxSuppressionV4(**given, score_threshold=0.5, pad_to_max_output_size=True),
            raw.NonMaxSuppressionV5(**given, score_threshold=0.1, soft_nms_sigma=0.0, pad_to_max_output_size=True),
            raw.NonMaxSuppressionV5(**given, score_threshold=0.1, soft_nms_sigma=0.3),
            raw.NonMaxSuppressionWithOverlaps(**overlaps, overlap_threshold=0.7, score_threshold=0.2),
        ]

    expect_same(selections, uniform(60, 4), np.round(uniform(60), 1))
    expect_error(selections, uniform(60, 4), uniform(59), match="number of boxes")


@pytest.mark.parametrize("boxes_per_anchor", [1, 3])
def test_combined_suppression_merges_the_classes(boxes_per_anchor):
    def detections(boxes, scores):
        suppress = tf.image.combined_non_max_suppression
        return [suppress(boxes, scores, 4, 20, 0.3, 0.6, pad_per_class=flag, clip_boxes=flag) for flag in (False, True)]

    expect_same(detections, 1.4 * uniform(2, 25, boxes_per_anchor, 4) - 0.2, uniform(2, 25, 3))
