// Decoders for connectionist temporal classification. Their logits are [time, batch, classes].

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

using Labels = std::vector<int64_t>;

// The outputs are the indices, the values and the shapes of each path's sparse labels, and then the scores.
void DecoderShape(ShapeContext& c) {
  const PartialShape logits = c.InputOfRank(0, 3);
  if (logits[0].Is(0) || logits[2].Is(0)) {
    throw InvalidArgument("the inputs have the shape ", logits, ", but need at least one step and one class");
  }
  const Dim lengths = c.InputOfRank(1, 1)[0];
  if (lengths.Differs(logits[1])) {
    throw FailedPrecondition("there are ", lengths, " sequence lengths for a batch of ", logits[1]);
  }
  const int paths = c.num_outputs() / 3;
  for (int i = 0; i < paths; ++i) {
    c.SetOutput(i, {Dim(), 2});
    c.SetOutput(paths + i, {Dim()});
    c.SetOutput(2 * paths + i, {2});
  }
  c.SetOutput(3 * paths, {logits[1], paths});
}

// One sequence's logits.
class Steps {
 public:
  Steps(const RunContext& run, int64_t sequence)
      : logits_(run.Input(0)), sequence_(sequence), count_(run.Input(1).IntAt(sequence)), row_(logits_.dim(2)) {
    if (count_ > logits_.dim(0)) {
      throw FailedPrecondition("sequence_length[", sequence, "] is ", count_, ", but there are ", logits_.dim(0),
                               " steps");
    }
  }

  int64_t count() const { return count_; }
  std::span<double> Read(int64_t step) {
    const int64_t first = (step * logits_.dim(1) + sequence_) * logits_.dim(2);
    Dispatch(kFloats, logits_.dtype(),
             [&]<class T>() { std::copy_n(&logits_.values<T>()[first], row_.size(), row_.begin()); });
    return row_;
  }

 private:
  const Tensor& logits_;
  int64_t sequence_;
  int64_t count_;
  std::vector<double> row_;
};

struct Path {
  Labels labels;
  double score = 0;
};

// `decode` fills one sequence's paths.
void DecodeAll(RunContext& run, FunctionRef<void(Steps&, std::span<Path>)> decode) {
  const int count = run.num_outputs() / 3;
  const int64_t batch = run.Input(0).dim(1);
  std::vector<Path> paths(batch * count);
  ParallelFor(batch, 10 * static_cast<double>(run.Input(0).dim(0) * run.Input(0).dim(2)), [&](int64_t i, int64_t end) {
    for (; i < end; ++i) {
      Steps steps(run, i);
      decode(steps, std::span(paths).subspan(i * count, count));
    }
  });
  for (int path = 0; path < count; ++path) {
    std::vector<int64_t> indices;
    Labels values;
    int64_t longest = 0;
    for (int64_t i = 0; i < batch; ++i) {
      const Labels& labels = paths[i * count + path].labels;
      for (int64_t at = 0; at < std::ssize(labels); ++at) indices.insert(indices.end(), {i, at});
      values.insert(values.end(), labels.begin(), labels.end());
      longest = std::max(longest, std::ssize(labels));
    }
    std::ranges::copy(indices, run.AllocateOutput(path, {std::ssize(values), 2}).values<int64_t>().begin());
    std::ranges::copy(values, run.AllocateOutput(count + path, {std::ssize(values)}).values<int64_t>().begin());
    std::ranges::copy(std::array{batch, longest}, run.Output<int64_t>(2 * count + path).begin());
  }
  Dispatch(kFloats, run.Input(0).dtype(), [&]<class T>() {
    for (size_t i = 0; i < paths.size(); ++i) run.Output<T>(3 * count)[i] = static_cast<T>(paths[i].score);
  });
}

Kernel MakeGreedy(const KernelSetup& setup) {
  return [merges = setup.attrs().Bool("merge_repeated"), index = setup.attrs().Int("blank_index")](RunContext& run) {
    const int64_t classes = run.Input(0).dim(2);
    const int64_t blank = index < 0 ? index + classes : index;
    if (blank < 0 || blank >= classes)
      throw InvalidArgument("blank_index is ", index, ", but there are ", classes, " classes");
    DecodeAll(run, [&](Steps& steps, std::span<Path> paths) {
      int64_t previous = -1;
      for (int64_t step = 0; step < steps.count(); ++step) {
        const std::span<const double> row = steps.Read(step);
        const int64_t best = std::ranges::max_element(row) - row.begin();
        paths[0].score -= row[best];
        if (best != blank && !(merges && best == previous)) paths[0].labels.push_back(best);
        previous = best;
      }
    });
  };
}

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

double AddLogarithms(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == kImpossible ? a : a + std::log1p(std::exp(b - a));
}

// A prefix search in which the last class is the blank. All probabilities are logarithms.
class BeamSearch {
 public:
  explicit BeamSearch(int64_t width) : width_(width) { prefixes_[0].now = {.blank = 0, .total = 0}; }

  void Advance(std::span<double> logits) {
    const double most = std::ranges::max(logits);
    double sum = 0;
    for (const double logit : logits) sum += std::exp(logit - most);
    for (double& logit : logits) logit = std::isnan(sum) ? kImpossible : logit - most - std::log(sum);

    const std::vector<int64_t> earlier = Sorted();
    for (const int64_t id : earlier) prefixes_[id].before = prefixes_[id].now;
    for (const int64_t id : earlier) Continue(prefixes_[id], logits);
    std::ranges::make_heap(beam_, IsLikelier{prefixes_});
    for (const int64_t id : earlier) {
      if (!WouldEnter(prefixes_[id].before.total)) continue;
      for (int64_t label = 0; label + 1 < std::ssize(logits); ++label) Extend(id, label, logits[label]);
    }
  }

  void ReadBest(bool merges_repeats, std::span<Path> paths) const {
    if (paths.size() > beam_.size()) {
      throw InvalidArgument("top_paths is ", paths.size(), ", but the beam holds ", beam_.size(), " paths");
    }
    const std::vector<int64_t> best = Sorted();
    for (size_t i = 0; i < paths.size(); ++i) {
      Labels& labels = paths[i].labels;
      for (int64_t id = best[i]; id != 0; id = prefixes_[id].parent) labels.push_back(prefixes_[id].label);
      std::ranges::reverse(labels);
      if (merges_repeats) labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
      paths[i].score = prefixes_[best[i]].now.total;
    }
  }

 private:
  // Of the alignments that end in a blank, of those that end in the label, and of both.
  struct Probability {
    double blank = kImpossible;
    double label = kImpossible;
    double total = kImpossible;
  };

  struct Prefix {
    // Of the alignments that `next` would make longer. A repeated label needs a blank in between.
    double Before(int64_t next) const { return next == label ? before.blank : before.total; }
    bool in_beam() const { return now.total != kImpossible; }

    int64_t parent = -1;
    int64_t label = -1;
    Probability before = {};
    Probability now = {};
  };

  struct IsLikelier {
    bool operator()(int64_t a, int64_t b) const { return prefixes[a].now.total > prefixes[b].now.total; }
    const std::vector<Prefix>& prefixes;
  };

  std::vector<int64_t> Sorted() const {
    std::vector<int64_t> ids = beam_;
    std::ranges::sort(ids, IsLikelier{prefixes_});
    return ids;
  }

  bool WouldEnter(double total) const {
    return total > (std::ssize(beam_) < width_ ? kImpossible : prefixes_[beam_.front()].now.total);
  }

  void Continue(Prefix& prefix, std::span<const double> logits) {
    if (prefix.parent >= 0) {
      const Prefix& parent = prefixes_[prefix.parent];
      if (parent.in_beam()) prefix.now.label = AddLogarithms(prefix.now.label, parent.Before(prefix.label));
      prefix.now.label += logits[prefix.label];
    }
    prefix.now.blank = prefix.before.total + logits.back();
    prefix.now.total = AddLogarithms(prefix.now.blank, prefix.now.label);
  }

  void Extend(int64_t parent, int64_t label, double logit) {
    const double total = prefixes_[parent].Before(label) + logit;
    auto child = children_.find(std::pair(parent, label));
    if (child != children_.end() && prefixes_[child->second].in_beam()) return;
    if (!WouldEnter(total)) {
      // As in TensorFlow, a prefix that has just left the beam and fails to return is not extended either.
      if (child != children_.end()) prefixes_[child->second].before = {};
      return;
    }
    if (child == children_.end()) {
      child = children_.emplace(std::pair(parent, label), prefixes_.size()).first;
      prefixes_.push_back({parent, label});
    }
    if (std::ssize(beam_) == width_) {
      std::ranges::pop_heap(beam_, IsLikelier{prefixes_});
      prefixes_[beam_.back()].now = {};
      beam_.pop_back();
    }
    prefixes_[child->second].now = {.label = total, .total = total};
    beam_.push_back(child->second);
    std::ranges::push_heap(beam_, IsLikelier{prefixes_});
  }

  int64_t width_;
  std::vector<Prefix> prefixes_{1};  // A tree, with the empty prefix first.
  absl::flat_hash_map<std::pair<int64_t, int64_t>, int64_t> children_;
  std::vector<int64_t> beam_ = {0};  // A heap with the least likely on top.
};

Kernel MakeBeamSearch(const KernelSetup& setup) {
  return [merges = setup.attrs().Bool("merge_repeated"), width = setup.attrs().Int("beam_width")](RunContext& run) {
    DecodeAll(run, [&](Steps& steps, std::span<Path> paths) {
      BeamSearch search(width);
      for (int64_t step = 0; step < steps.count(); ++step) search.Advance(steps.Read(step));
      search.ReadBest(merges, paths);
    });
  };
}

constexpr std::array kOps = {
    OpDef{.name = "CTCGreedyDecoder",
          .summary = "The likeliest class of each step, without the blanks.",
          .signature = "(inputs: T, sequence_length: int32) -> "
                       "(decoded_indices: int64, decoded_values: int64, decoded_shape: int64, log_probability: T)",
          .attrs = "merge_repeated: bool = false; blank_index: int = -1; T: {float, double} = float",
          .traits = Trait::kPure,
          .shape = DecoderShape,
          .kernel = MakeGreedy},
    OpDef{.name = "CTCBeamSearchDecoder",
          .summary = "The likeliest label sequences that a beam search finds.",
          .signature = "(inputs: T, sequence_length: int32) -> (decoded_indices: top_paths*int64, "
                       "decoded_values: top_paths*int64, decoded_shape: top_paths*int64, log_probability: T)",
          .attrs = "beam_width: int >= 1; top_paths: int >= 1; merge_repeated: bool = true; T: {float, double} = float",
          .traits = Trait::kPure,
          .shape = DecoderShape,
          .kernel = MakeBeamSearch},
};

}  // namespace

OpTable CtcOps() { return kOps; }

}  // namespace headrace
