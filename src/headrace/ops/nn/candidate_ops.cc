#include <algorithm>
#include <limits>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

void AccidentalHitsShape(ShapeContext& c) {
  c.SameDim(c.InputOfRank(0, 2)[1], c.attrs().Int("num_true"), "number of true classes");
  c.InputOfRank(1, 1);
  c.SetOutputs({Dim()});
}

// Of candidates that repeat, the last one counts.
void ComputeAccidentalHits(RunContext& run) {
  absl::flat_hash_map<int64_t, int64_t> places;
  const std::span<const int64_t> candidates = run.Input<int64_t>(1);
  for (int64_t i = 0; i < std::ssize(candidates); ++i) places[candidates[i]] = i;
  std::vector<int64_t> rows;
  std::vector<int64_t> hits;
  const std::span<const int64_t> classes = run.Input<int64_t>(0);
  for (int64_t i = 0; i < std::ssize(classes); ++i) {
    const auto place = places.find(classes[i]);
    if (place == places.end()) continue;
    rows.push_back(i / run.Input(0).dim(1));
    hits.push_back(place->second);
  }
  const Shape shape = {std::ssize(hits)};
  StoreIndices(rows, run.AllocateOutput(0, shape));
  StoreIndices(hits, run.AllocateOutput(1, shape));
  std::ranges::fill(run.AllocateOutput(2, shape).values<float>(), std::numeric_limits<float>::lowest());
}

constexpr std::array kOps = {
    OpDef{
        .name = "ComputeAccidentalHits",
        .summary = "Where sampled candidates are true classes, with a weight that rules them out.",
        .signature = "(true_classes: int64, sampled_candidates: int64) -> (indices: int32, ids: int64, weights: float)",
        .attrs = "num_true: int; seed: int = 0; seed2: int = 0",
        .traits = Trait::kPure,
        .shape = AccidentalHitsShape,
        .kernel = Plain<ComputeAccidentalHits>},
};

}  // namespace

OpTable CandidateOps() { return kOps; }

}  // namespace headrace
