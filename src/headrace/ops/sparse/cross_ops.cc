#include <optional>

#include "headrace/ops/sparse/sparse_tensor.h"
#include "headrace/ops/strings/hashes.h"
#include "headrace/ops/strings/string_map.h"
#include "headrace/tensor/string_writer.h"

namespace headrace {
namespace {

// Which inputs hold a feature.
struct Source {
  enum class Kind { kRagged, kSparse, kDense };

  Kind kind;
  int values;
  int rows = -1;  // Splits or indices.
  int shape = -1;
};
using Sources = std::vector<Source>;

Sources SparseCrossSources(const Attrs& attrs) {
  const int sparse = static_cast<int>(attrs.Int("N"));
  if (std::ssize(attrs.Types("sparse_types")) != sparse) {
    throw InvalidArgument("there are ", sparse, " indices, but ", attrs.Types("sparse_types").size(), " values");
  }
  Sources sources;
  for (int i = 0; i < sparse; ++i) sources.push_back({Source::Kind::kSparse, sparse + i, i, 2 * sparse + i});
  for (int i = 0; i < std::ssize(attrs.Types("dense_types")); ++i) {
    sources.push_back({Source::Kind::kDense, 3 * sparse + i});
  }
  return sources;
}

Sources RaggedCrossSources(const Attrs& attrs) {
  const std::string& order = attrs.String("input_order");
  const auto count = [&](char letter, std::string_view types) {
    if (std::ranges::count(order, letter) != std::ssize(attrs.Types(types))) {
      throw InvalidArgument("input_order is ", Quote(order), ", but there are ", attrs.Types(types).size(), " ", types);
    }
    return static_cast<int>(attrs.Types(types).size());
  };
  count('R', "ragged_splits_types");
  const int ragged = count('R', "ragged_values_types");
  const int sparse = count('S', "sparse_values_types");
  if (ragged + sparse + count('D', "dense_types") != std::ssize(order) || sparse != attrs.Int("Nsparse")) {
    throw InvalidArgument("input_order is ", Quote(order), ", but must have one R, S or D for each feature");
  }
  Sources sources;
  int r = 0;
  int s = 2 * ragged;
  int d = s + 3 * sparse;
  for (const char letter : order) {
    if (letter == 'R') sources.push_back({Source::Kind::kRagged, r, ragged + r});
    if (letter == 'S') sources.push_back({Source::Kind::kSparse, sparse + s, s, 2 * sparse + s});
    if (letter == 'D') sources.push_back({Source::Kind::kDense, d});
    ++(letter == 'R' ? r : letter == 'S' ? s : d);
  }
  return sources;
}

// Gives the number of rows, as far as shapes say.
Dim CheckSources(ShapeContext& c, const Sources& sources) {
  Dim rows;
  for (const Source& source : sources) {
    if (source.kind == Source::Kind::kSparse) {
      c.SameDim(SparseInput(c, source.rows, source.values, source.shape).rank, 2, "rank of each feature");
    } else if (source.kind == Source::Kind::kDense) {
      rows = c.SameDim(rows, c.InputOfRank(source.values, 2)[0], "batch size");
    } else {
      c.InputOfRank(source.values, 1);
      rows = c.SameDim(rows, c.InputOfRank(source.rows, 1)[0] - 1, "batch size");
    }
  }
  return rows;
}

void SparseCrossShape(ShapeContext& c) {
  CheckSources(c, SparseCrossSources(c.attrs()));
  SetSparseOutput(c, {Dim(), 2});
}

void RaggedCrossShape(ShapeContext& c) {
  c.SetOutput(0, {Dim()});
  c.SetOutput(1, {CheckSources(c, RaggedCrossSources(c.attrs())) + 1});
}

RowSplits RowsOf(const RunContext& run, const Source& source) {
  const Tensor& values = run.Input(source.values);
  if (source.kind == Source::Kind::kDense) return RowSplits::Uniform(values.dim(0), values.dim(1));
  if (source.kind == Source::Kind::kRagged) return {run.Input(source.rows), values.size()};
  return RowSplits::OfRowIds(run.Input<int64_t>(source.rows), 2, run.Input(source.shape).IntAt(0));
}

// Each row's combinations of one value from every feature. The last feature changes fastest.
class Crosses {
 public:
  Crosses(const RunContext& run, const Sources& sources)
      : run_(run), sources_(sources), features_(FeatureRows(run, sources)), rows_(CountCombinations(features_)) {}

  const RowSplits& rows() const { return rows_; }

  Tensor Joined(std::string_view separator) const {
    Tensor joined(DataType::kString, {rows_.total()});
    ParallelFor(rows_.rows(), 30 * CombinedPerRow(), [&](int64_t begin, int64_t end) {
      StringWriter writer(joined);
      std::string buffer;
      Visit(begin, end, [&](int64_t cross, const Ints& picks) {
        buffer.clear();
        for (size_t f = 0; f < picks.size(); ++f) {
          if (f > 0) buffer += separator;
          const Tensor& values = run_.Input(sources_[f].values);
          if (values.dtype() == DataType::kString) {
            buffer += values.values<std::string_view>()[picks[f]];
          } else {
            AppendNumber(buffer, values.values<int64_t>()[picks[f]]);
          }
        }
        writer.Set(cross, buffer);
      });
    });
    return joined;
  }

  // `hash_values` gives a number for each value of a feature. With no `seed`, the first feature's takes its place.
  Tensor Hashed(FunctionRef<Tensor(const Source&, const Tensor&)> hash_values, std::optional<uint64_t> seed,
                int64_t buckets) const {
    std::vector<Tensor> hashes;
    hashes.reserve(sources_.size());
    for (const Source& source : sources_) hashes.push_back(hash_values(source, run_.Input(source.values)));
    const auto hash_at = [&](size_t f, int64_t i) { return reinterpret_cast<const uint64_t*>(hashes[f].bytes())[i]; };
    const uint64_t modulus = buckets > 0 ? buckets : INT64_MAX;
    Tensor crossed(DataType::kInt64, {rows_.total()});
    const std::span<uint64_t> ids = crossed.values<uint64_t>();
    ParallelFor(rows_.rows(), 15 * CombinedPerRow(), [&](int64_t begin, int64_t end) {
      Visit(begin, end, [&](int64_t cross, const Ints& picks) {
        uint64_t hash = seed ? CombineFingerprints(*seed, hash_at(0, picks[0])) : hash_at(0, picks[0]);
        for (size_t f = 1; f < picks.size(); ++f) hash = CombineFingerprints(hash, hash_at(f, picks[f]));
        ids[cross] = hash % modulus;
      });
    });
    return crossed;
  }

 private:
  static std::vector<RowSplits> FeatureRows(const RunContext& run, const Sources& sources) {
    std::vector<RowSplits> features;
    features.reserve(sources.size());
    for (const Source& source : sources) {
      features.push_back(RowsOf(run, source));
      ShapeContext::SameDim(features.front().rows(), features.back().rows(), "batch size");
    }
    return features;
  }

  static RowSplits CountCombinations(std::span<const RowSplits> features) {
    return RowSplits::OfLengths(features.empty() ? 0 : features[0].rows(), [&](std::span<int64_t> counts) {
      std::ranges::fill(counts, 1);
      for (const RowSplits& feature : features) {
        for (int64_t row = 0; row < feature.rows(); ++row) counts[row] = CheckedMul(counts[row], feature.length(row));
      }
    });
  }

  double CombinedPerRow() const { return rows_.MeanLength() * static_cast<double>(features_.size()); }

  // Calls visit(position in the output, position in each feature's values) for the combinations of these rows.
  template <class Visitor>
  void Visit(int64_t begin, int64_t end, const Visitor& visit) const {
    Ints picks(features_.size());
    for (int64_t row = begin; row < end; ++row) {
      for (size_t f = 0; f < picks.size(); ++f) picks[f] = features_[f][row];
      for (int64_t cross = rows_[row]; cross < rows_[row + 1]; ++cross) {
        visit(cross, picks);
        for (size_t f = picks.size() - 1; ++picks[f] == features_[f][row + 1] && f > 0; --f) {
          picks[f] = features_[f][row];
        }
      }
    }
  }

  const RunContext& run_;
  const Sources& sources_;
  std::vector<RowSplits> features_;
  RowSplits rows_;
};

// Of an int64, TensorFlow hashes only the first four bytes.
Tensor HashBytes(const Tensor& values, FunctionRef<uint64_t(std::string_view)> hash) {
  Tensor hashes(DataType::kUInt64, {values.size()});
  const std::span<uint64_t> out = hashes.values<uint64_t>();
  ParallelFor(values.size(), 30, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      out[i] = hash(values.dtype() == DataType::kString
                        ? values.values<std::string_view>()[i]
                        : std::string_view(reinterpret_cast<const char*>(&values.values<int64_t>()[i]), 4));
    }
  });
  return hashes;
}

Tensor FingerprintStrings(const Tensor& values) {
  if (values.dtype() != DataType::kString) return values.View(values.shape());
  return HashBytes(values, [](std::string_view text) { return Fingerprint(text); });
}

// What SparseCross and RaggedCross share. Their output type says whether to hash.
class CrossOptions {
 public:
  explicit CrossOptions(const Attrs& attrs) : buckets_(attrs.Int("num_buckets")), key_(attrs.Int("hash_key")) {}

  Tensor Values(const Crosses& crosses, DataType dtype) const {
    if (dtype == DataType::kString) return crosses.Joined("_X_");
    return crosses.Hashed([](const Source&, const Tensor& values) { return FingerprintStrings(values); }, key_,
                          buckets_);
  }

 private:
  int64_t buckets_;
  uint64_t key_;
};

Kernel MakeSparseCross(const KernelSetup& setup) {
  return [sources = SparseCrossSources(setup.attrs()), options = CrossOptions(setup.attrs())](RunContext& run) {
    const Crosses crosses(run, sources);
    SetSparseOutput(run, LeftAligned(crosses.rows(), options.Values(crosses, run.output_type(1))));
  };
}

Kernel MakeRaggedCross(const KernelSetup& setup) {
  return [sources = RaggedCrossSources(setup.attrs()), options = CrossOptions(setup.attrs())](RunContext& run) {
    const Crosses crosses(run, sources);
    run.SetOutput(0, options.Values(crosses, run.output_type(0)));
    run.SetOutput(1, crosses.rows().ToTensor(run.output_type(1)));
  };
}

Kernel MakeSparseCrossV2(const KernelSetup& setup) {
  return [sources = SparseCrossSources(setup.attrs())](RunContext& run) {
    const Crosses crosses(run, sources);
    const std::string_view separator = run.inputs().back()->scalar<std::string_view>();
    SetSparseOutput(run, LeftAligned(crosses.rows(), crosses.Joined(separator)));
  };
}

Kernel MakeSparseCrossHashed(const KernelSetup& setup) {
  return [sources = SparseCrossSources(setup.attrs())](RunContext& run) {
    const std::span<const Tensor* const> options = run.inputs().last(3);
    const bool strong = options[1]->scalar<bool>();
    const std::span<const uint64_t> salt = options[2]->values<uint64_t>();
    if (salt.size() != 2) throw InvalidArgument("the salt has ", salt.size(), " elements, but must have 2");
    const auto hash_values = [&](const Source& source, const Tensor& values) {
      if (!strong && source.kind == Source::Kind::kDense) return FingerprintStrings(values);
      return HashBytes(values, [&](std::string_view bytes) {
        return strong ? KeyedHash({salt[0], salt[1]}, bytes) : Fingerprint(bytes);
      });
    };
    const Crosses crosses(run, sources);
    SetSparseOutput(run, LeftAligned(crosses.rows(), crosses.Hashed(hash_values, {}, options[0]->scalar<int64_t>())));
  };
}

constexpr std::array kOps = {
    OpDef{.name = "SparseCross",
          .summary = "Each row's combinations of sparse and dense features, joined or hashed.",
          .signature = "(indices: N*int64, values: sparse_types, shapes: N*int64, dense_inputs: dense_types) -> "
                       "(output_indices: int64, output_values: out_type, output_shape: int64)",
          .attrs = "N: int >= 0; hashed_output: bool; num_buckets: int >= 0; hash_key: int; sparse_types: list({int64, "
                   "string}) >= 0; dense_types: list({int64, string}) >= 0; out_type: {int64, string}; internal_type: "
                   "{int64, string}",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = SparseCrossShape,
          .kernel = MakeSparseCross},
    OpDef{.name = "SparseCrossV2",
          .summary = "Each row's combinations of sparse and dense features, joined by a separator.",
          .signature = "(indices: N*int64, values: sparse_types, shapes: N*int64, dense_inputs: dense_types, sep: "
                       "string) -> (output_indices: int64, output_values: string, output_shape: int64)",
          .attrs = "N: int >= 0; sparse_types: list({int64, string}) >= 0; dense_types: list({int64, string}) >= 0",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = SparseCrossShape,
          .kernel = MakeSparseCrossV2},
    OpDef{
        .name = "SparseCrossHashed",
        .summary = "Each row's combinations of sparse and dense features, hashed with an optional salt.",
        .signature =
            "(indices: N*int64, values: sparse_types, shapes: N*int64, dense_inputs: dense_types, num_buckets: int64, "
            "strong_hash: bool, salt: int64) -> (output_indices: int64, output_values: int64, output_shape: int64)",
        .attrs = "N: int >= 0; sparse_types: list({int64, string}) >= 0; dense_types: list({int64, string}) >= 0",
        .traits = Trait::kPure | Trait::kPassesTensors,
        .shape = SparseCrossShape,
        .kernel = MakeSparseCrossHashed},
    OpDef{.name = "RaggedCross",
          .summary = "Each row's combinations of ragged, sparse and dense features, joined or hashed.",
          .signature = "(ragged_values: ragged_values_types, ragged_row_splits: ragged_splits_types, sparse_indices: "
                       "Nsparse*int64, sparse_values: sparse_values_types, sparse_shape: Nsparse*int64, dense_inputs: "
                       "dense_types) -> (output_values: out_values_type, output_row_splits: out_row_splits_type)",
          .attrs = "Nsparse: int >= 0; input_order: string; hashed_output: bool; num_buckets: int >= 0; hash_key: int; "
                   "ragged_values_types: list({int64, string}) >= 0; ragged_splits_types: list({int32, int64}) >= 0; "
                   "sparse_values_types: list({int64, string}) >= 0; dense_types: list({int64, string}) >= 0; "
                   "out_values_type: {int64, string}; out_row_splits_type: {int32, int64}",
          .traits = Trait::kPure | Trait::kPassesTensors,
          .shape = RaggedCrossShape,
          .kernel = MakeRaggedCross},
};

}  // namespace

OpTable CrossOps() { return kOps; }

}  // namespace headrace
