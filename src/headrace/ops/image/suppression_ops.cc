#include <algorithm>
#include <cmath>
#include <limits>

#include "headrace/base/small_copy.h"
#include "headrace/graph/rewriter.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

// Two corners, in either order, as [y, x, y, x].
struct Box {
  explicit Box(const float* corners)
      : top(std::min(corners[0], corners[2])),
        left(std::min(corners[1], corners[3])),
        bottom(std::max(corners[0], corners[2])),
        right(std::max(corners[1], corners[3])) {}

  float area() const { return (bottom - top) * (right - left); }

  float IntersectionOverUnion(const Box& other) const {
    const float height = std::min(bottom, other.bottom) - std::max(top, other.top);
    const float width = std::min(right, other.right) - std::max(left, other.left);
    if (height <= 0 || width <= 0 || area() <= 0 || other.area() <= 0) return 0;
    return height * width / (area() + other.area() - height * width);
  }

  float top;
  float left;
  float bottom;
  float right;
};

struct Candidate {
  // A higher score is better, and then a lower index.
  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && index > other.index);
  }

  int32_t index;
  float score;
  size_t compared = 0;  // How many of the selected it has been held against.
};

struct Criteria {
  int64_t most = 0;
  float overlap_threshold = 0;
  float score_threshold = std::numeric_limits<float>::lowest();
  // If positive, overlaps lower a score by a Gaussian of this variance instead of ruling a box out.
  float soft_sigma = 0;
};

// Takes the best candidate left, again and again. Score i is scores[i * stride].
template <class Overlap>
std::vector<Candidate> Suppress(const float* scores, int64_t count, int64_t stride, const Criteria& criteria,
                                const Overlap& overlap) {
  std::vector<Candidate> heap;
  for (int64_t i = 0; i < count; ++i) {
    if (scores[i * stride] > criteria.score_threshold) heap.push_back({static_cast<int32_t>(i), scores[i * stride]});
  }
  std::make_heap(heap.begin(), heap.end());
  std::vector<Candidate> selected;
  while (std::ssize(selected) < criteria.most && !heap.empty()) {
    std::pop_heap(heap.begin(), heap.end());
    Candidate next = heap.back();
    heap.pop_back();
    const float before = next.score;
    bool survives = true;
    // Boxes that overlap tend to score alike, so the latest selections come first.
    for (size_t k = selected.size(); survives && k > next.compared; --k) {
      const float similarity = overlap(next.index, selected[k - 1].index);
      if (criteria.soft_sigma > 0) {
        if (similarity != 0) next.score *= std::exp(-0.5F / criteria.soft_sigma * similarity * similarity);
        survives = next.score > criteria.score_threshold;
      } else {
        survives = similarity <= criteria.overlap_threshold;
      }
    }
    if (!survives) continue;
    next.compared = selected.size();
    if (next.score == before) {
      selected.push_back(next);
    } else {
      heap.push_back(next);
      std::push_heap(heap.begin(), heap.end());
    }
  }
  return selected;
}

// Box i is at boxes[i * box_stride].
std::vector<Candidate> SuppressBoxes(const float* boxes, int64_t box_stride, const float* scores, int64_t count,
                                     int64_t stride, const Criteria& criteria) {
  return Suppress(scores, count, stride, criteria, [=](int64_t i, int64_t j) {
    return Box(boxes + i * box_stride).IntersectionOverUnion(Box(boxes + j * box_stride));
  });
}

float CheckedIouThreshold(float threshold) {
  if (!(threshold >= 0 && threshold <= 1)) throw InvalidArgument("iou_threshold is ", threshold, ", not in [0, 1]");
  return threshold;
}

bool Pads(const Attrs& attrs) { return attrs.Has("pad_to_max_output_size") && attrs.Bool("pad_to_max_output_size"); }

// Each version has one more scalar input than the one before, or one more output.
template <bool kGivenOverlaps>
void SuppressionShape(ShapeContext& c) {
  const PartialShape boxes = c.InputOfRank(0, 2);
  const Dim count = c.SameDim(boxes[0], c.InputOfRank(1, 1)[0], "number of boxes and of scores");
  c.SameDim(boxes[1], kGivenOverlaps ? count : 4,
            kGivenOverlaps ? "number of the overlaps' rows and columns" : "number of a box's coordinates");
  for (int i = 2; i < c.num_inputs(); ++i) c.InputOfRank(i, 0);
  c.SetOutputs({Pads(c.attrs()) ? c.InputScalar(2) : Dim()});
  if (c.num_outputs() > 1) c.SetOutput(c.num_outputs() - 1, PartialShape::Scalar());
}

template <bool kGivenOverlaps>
Kernel MakeSuppression(const KernelSetup& setup) {
  const float fixed_threshold = setup.num_inputs() == 3 ? setup.attrs().Float("iou_threshold") : 0;
  return [=, pads = Pads(setup.attrs())](RunContext& run) {
    const auto scalar = [&](int i, float absent) { return i < run.num_inputs() ? run.Input<float>(i)[0] : absent; };
    const Criteria criteria = {.most = run.Input<int32_t>(2)[0],
                               .overlap_threshold = scalar(3, fixed_threshold),
                               .score_threshold = scalar(4, Criteria().score_threshold),
                               .soft_sigma = scalar(5, 0)};
    if (criteria.most < 0) throw InvalidArgument("max_output_size is ", criteria.most, ", but must not be negative");
    if (!(criteria.soft_sigma >= 0))
      throw InvalidArgument("soft_nms_sigma is ", criteria.soft_sigma, ", not at least 0");
    const float* boxes = run.Input<float>(0).data();
    const float* scores = run.Input<float>(1).data();
    const int64_t count = run.Input(1).size();
    std::vector<Candidate> selected;
    if constexpr (kGivenOverlaps) {
      selected = Suppress(scores, count, 1, criteria, [=](int64_t i, int64_t j) { return boxes[i * count + j]; });
    } else {
      CheckedIouThreshold(criteria.overlap_threshold);
      selected = SuppressBoxes(boxes, 4, scores, count, 1, criteria);
    }

    const auto fill = [&]<class T>(int output, T Candidate::* field) {
      if (!pads) run.AllocateOutput(output, {std::ssize(selected)});
      const std::span<T> values = run.Output<T>(output);
      std::fill(std::ranges::transform(selected, values.begin(), field).out, values.end(), T());
    };
    fill(0, &Candidate::index);
    if (run.num_outputs() == 3) fill(1, &Candidate::score);
    if (run.num_outputs() > 1) run.Output<int32_t>(run.num_outputs() - 1)[0] = static_cast<int32_t>(selected.size());
  };
}

void CombinedShape(ShapeContext& c) {
  const PartialShape boxes = c.InputOfRank(0, 4);
  const PartialShape scores = c.InputOfRank(1, 3);
  const Dim batch = c.SameDim(boxes[0], scores[0], "batch size");
  c.MixesAlong(c.SameDim(boxes[1], scores[1], "number of boxes and of scores"));
  if (boxes[2].Differs(1)) c.SameDim(boxes[2], scores[2], "number of classes");
  c.SameDim(boxes[3], 4, "number of a box's coordinates");
  for (int i = 2; i < c.num_inputs(); ++i) c.InputOfRank(i, 0);
  for (const int i : {2, 3}) {
    const Dim limit = c.InputScalar(i);
    if (limit.known() && limit.value() <= 0)
      throw InvalidArgument("a maximum size is ", limit, ", but must be positive");
  }
  Dim size = c.InputScalar(3);
  if (c.attrs().Bool("pad_per_class")) {
    const Dim all_classes = c.InputScalar(2) * scores[2];
    size = size.known() && all_classes.known() ? std::min(size.value(), all_classes.value()) : Dim();
  }
  c.SetOutputs({batch, size});
  c.SetOutput(0, {batch, size, 4});
  c.SetOutput(3, {batch});
}

Kernel MakeCombined(const KernelSetup& setup) {
  return [clips = setup.attrs().Bool("clip_boxes")](RunContext& run) {
    const Criteria criteria = {.most = run.Input<int32_t>(2)[0],
                               .overlap_threshold = CheckedIouThreshold(run.Input<float>(4)[0]),
                               .score_threshold = run.Input<float>(5)[0]};
    const int64_t batch = run.Input(1).dim(0);
    const int64_t count = run.Input(1).dim(1);
    const int64_t classes = count == 0 ? 0 : run.Input(1).dim(2);
    const int64_t box_stride = 4 * run.Input(0).dim(2);
    const auto boxes_of = [&](int64_t image, int64_t label) {
      return run.Input<float>(0).data() + image * count * box_stride + (box_stride > 4 ? 4 * label : 0);
    };
    std::vector<std::vector<Candidate>> by_class(batch * classes);
    ParallelFor(batch * classes, 20 * static_cast<double>(count), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const float* scores = run.Input<float>(1).data() + i / classes * count * classes + i % classes;
        by_class[i] = SuppressBoxes(boxes_of(i / classes, i % classes), box_stride, scores, count, classes, criteria);
      }
    });

    for (int i = 0; i < 3; ++i) Repeat(0.0F, run.Output(i).size(), run.Output<float>(i).data());
    const int64_t size = run.Output(1).dim(1);
    for (int64_t image = 0; image < batch; ++image) {
      std::vector<std::pair<Candidate, int64_t>> found;
      for (int64_t label = 0; label < classes; ++label) {
        for (const Candidate& candidate : by_class[image * classes + label]) found.emplace_back(candidate, label);
      }
      std::ranges::stable_sort(found, std::greater(), [](const auto& entry) { return entry.first.score; });
      const int64_t kept = std::min(size, std::ssize(found));
      for (int64_t k = 0; k < kept; ++k) {
        const auto& [candidate, label] = found[k];
        const float* box = boxes_of(image, label) + candidate.index * box_stride;
        std::transform(box, box + 4, &run.Output<float>(0)[4 * (image * size + k)],
                       [&](float at) { return clips ? std::clamp(at, 0.0F, 1.0F) : at; });
        run.Output<float>(1)[image * size + k] = candidate.score;
        run.Output<float>(2)[image * size + k] = static_cast<float>(label);
      }
      run.Output<int32_t>(3)[image] = static_cast<int32_t>(kept);
    }
  };
}

template <bool kGivenOverlaps = false>
constexpr OpDef Suppression(std::string_view name, std::string_view summary, std::string_view signature,
                            std::string_view attrs) {
  return {.name = name,
          .summary = summary,
          .signature = signature,
          .attrs = attrs,
          .traits = Trait::kPure,
          .shape = SuppressionShape<kGivenOverlaps>,
          .kernel = MakeSuppression<kGivenOverlaps>,
          .lower = ComputeNarrowFloatsAsFloat};
}

constexpr std::string_view kTypes = "T: {half, float} = float; T_threshold: {half, float} = float";

constexpr std::array kOps = {
    Suppression("NonMaxSuppression", "Picks boxes by falling score, skipping those that overlap a picked one too much.",
                "(boxes: float, scores: float, max_output_size: int32) -> (selected_indices: int32)",
                "iou_threshold: float = 0.5"),
    Suppression(
        "NonMaxSuppressionV2", "NonMaxSuppression with its threshold as an input.",
        "(boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold) -> (selected_indices: int32)",
        kTypes),
    Suppression("NonMaxSuppressionV3", "NonMaxSuppressionV2 with a threshold for scores.",
                "(boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold, "
                "score_threshold: T_threshold) -> (selected_indices: int32)",
                kTypes),
    Suppression("NonMaxSuppressionV4", "NonMaxSuppressionV3 that can pad its result, and gives its true length.",
                "(boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold, "
                "score_threshold: T_threshold) -> (selected_indices: int32, valid_outputs: int32)",
                "T: {half, float} = float; T_threshold: {half, float} = float; pad_to_max_output_size: bool = false"),
    Suppression("NonMaxSuppressionV5", "NonMaxSuppressionV4 that can lower the scores of overlapping boxes instead.",
                "(boxes: T, scores: T, max_output_size: int32, iou_threshold: T, score_threshold: T, "
                "soft_nms_sigma: T) -> (selected_indices: int32, selected_scores: T, valid_outputs: int32)",
                "T: {half, float} = float; pad_to_max_output_size: bool = false"),
    Suppression<true>("NonMaxSuppressionWithOverlaps", "NonMaxSuppressionV3 on a matrix of overlaps.",
                      "(overlaps: float, scores: float, max_output_size: int32, overlap_threshold: float, "
                      "score_threshold: float) -> (selected_indices: int32)",
                      ""),
    OpDef{.name = "CombinedNonMaxSuppression",
          .summary = "Suppresses within each class of each image, and gives each image's best boxes.",
          .signature = "(boxes: float, scores: float, max_output_size_per_class: int32, max_total_size: int32, "
                       "iou_threshold: float, score_threshold: float) -> (nmsed_boxes: float, nmsed_scores: float, "
                       "nmsed_classes: float, valid_detections: int32)",
          .attrs = "pad_per_class: bool = false; clip_boxes: bool = true",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = CombinedShape,
          .kernel = MakeCombined},
};

}  // namespace

OpTable SuppressionOps() { return kOps; }

}  // namespace headrace
