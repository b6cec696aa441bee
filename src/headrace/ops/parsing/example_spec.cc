#include "headrace/ops/parsing/example_spec.h"

#include <algorithm>
#include <numeric>

#include "headrace/base/parallel.h"
#include "headrace/base/small_copy.h"
#include "headrace/ops/sparse/sparse_tensor.h"

namespace headrace {
namespace {

using Kind = FeatureSpec::Kind;

constexpr double kCyclesPerFeature = 40;

std::vector<DataType> TypesOrNone(const Attrs& attrs, std::string_view name) {
  return attrs.Has(name) ? attrs.Types(name) : std::vector<DataType>();
}

void CheckSameLength(std::string_view a, size_t a_size, std::string_view b, size_t b_size) {
  if (a_size != b_size) throw InvalidArgument("there are ", a_size, " ", a, ", but ", b_size, " ", b);
}

bool IsFixed(const FeatureSpec& feature) { return feature.kind == Kind::kDense && !feature.is_padded(); }

void CheckDefault(const FeatureSpec& feature) {
  const Tensor& value = feature.default_value;
  if (feature.is_padded() ? value.size() != 1 : value.size() > 0 && !feature.shape.Admits(value.shape())) {
    throw InvalidArgument("the default of ", Quote(feature.key), " has the shape ", value.shape(), ", but must have ",
                          feature.is_padded() ? "one element to pad with" : StrCat("the shape ", feature.shape));
  }
}

// `stride` is the feature's, which is too slow to work out for each record.
void ReadFixed(const FeatureSpec& feature, int64_t stride, const EncodedFeature& found, std::byte* row) {
  if (found.dtype() != DataType::kInvalid) {
    if (found.size() != stride) {
      throw InvalidArgument("the feature ", Quote(feature.key), " has ", found.size(), " values, but its shape is ",
                            feature.shape);
    }
    found.ReadInto(row);
  } else if (feature.default_value.size() > 0) {
    CopyBytes(feature.default_value.bytes(), row, feature.default_value.byte_size());
  } else {
    throw InvalidArgument("the feature ", Quote(feature.key), " is missing and has no default");
  }
}

Tensor PadValues(const FeatureSpec& feature, const Shape& batch, std::span<const EncodedFeature> rows) {
  const int64_t stride = feature.stride();
  const int64_t width = RowsOf(rows).Longest();
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].size() > 0 && (stride == 0 || rows[i].size() % stride != 0)) {
      throw InvalidArgument("example ", i, ": the feature ", Quote(feature.key), " has ", rows[i].size(),
                            " values, but its shape is ", feature.shape);
    }
  }
  Tensor values(feature.dtype, batch + feature.shape.With(0, width == 0 ? 0 : width / stride).ToShape());
  const int64_t size = values.element_size();
  ParallelFor(std::ssize(rows), kCyclesPerFeature + 4.0 * width, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      std::byte* row = values.bytes() + i * width * size;
      rows[i].ReadInto(row);
      for (int64_t k = rows[i].size(); k < width; ++k) CopyBytes(feature.default_value.bytes(), row + k * size, size);
    }
  });
  return values;
}

void MakeLists(const FeatureSpec& feature, bool batched, std::span<const EncodedFeature> cells,
               std::span<Tensor> outputs) {
  const RowSplits rows = RowsOf(cells);
  outputs[feature.values_output] = JoinValues(feature.dtype, cells, rows);
  if (feature.kind == Kind::kRagged) {
    outputs[feature.splits_output] = rows.ToTensor(feature.splits_dtype);
  } else if (batched) {
    SparseTensor matrix = LeftAligned(rows, {});
    outputs[feature.indices_output] = std::move(matrix.indices);
    outputs[feature.shape_output] = std::move(matrix.shape);
  } else {
    Tensor& indices = outputs[feature.indices_output] = Tensor(DataType::kInt64, {rows.total(), 1});
    std::iota(indices.values<int64_t>().begin(), indices.values<int64_t>().end(), 0);
    outputs[feature.shape_output] = Tensor::Vector<int64_t>(std::array{rows.total()});
  }
}

}  // namespace

void FeatureSpec::RejectType(const EncodedFeature& found) const {
  throw InvalidArgument("the feature ", Quote(key), " holds ", found.dtype(), ", but must hold ", dtype);
}

std::vector<FeatureSpec> DescribeFeatures(const Attrs& attrs, const FeatureAttrNames& names) {
  const std::vector<DataType>& sparse = attrs.Types(names.sparse_types);
  const std::vector<DataType>& dense = attrs.Types(names.dense_types);
  const std::vector<PartialShape>& shapes = attrs.Shapes(names.dense_shapes);
  const std::vector<DataType> ragged = TypesOrNone(attrs, names.ragged_types);
  const std::vector<DataType> splits = TypesOrNone(attrs, names.splits_types);
  CheckSameLength(names.dense_types, dense.size(), names.dense_shapes, shapes.size());
  CheckSameLength(names.ragged_types, ragged.size(), names.splits_types, splits.size());

  std::vector<FeatureSpec> features;
  const int num_sparse = static_cast<int>(sparse.size());
  for (int i = 0; i < num_sparse; ++i) {
    features.push_back({.kind = Kind::kSparse,
                        .dtype = sparse[i],
                        .values_output = num_sparse + i,
                        .indices_output = i,
                        .shape_output = 2 * num_sparse + i});
  }
  int output = 3 * num_sparse;
  for (size_t i = 0; i < dense.size(); ++i) {
    if (!shapes[i].has_rank() || (shapes[i].rank() > 1 && !shapes[i].From(1).known())) {
      throw InvalidArgument(names.dense_shapes, "[", i, "] is ", shapes[i], ", but only its first size may be unknown");
    }
    features.push_back({.kind = Kind::kDense, .dtype = dense[i], .shape = shapes[i], .values_output = output++});
  }
  for (size_t i = 0; i < ragged.size(); ++i, ++output) {
    features.push_back({.kind = Kind::kRagged,
                        .dtype = ragged[i],
                        .splits_dtype = splits[i],
                        .values_output = output,
                        .splits_output = output + static_cast<int>(ragged.size())});
  }
  return features;
}

void SetKeys(std::span<FeatureSpec> features, Kind kind, std::span<const std::string_view> keys) {
  CheckSameLength("keys", keys.size(), "features of their kind",
                  std::ranges::count(features, kind, &FeatureSpec::kind));
  auto key = keys.begin();
  for (FeatureSpec& feature : features) {
    if (feature.kind == kind) feature.key = *key++;
  }
}

void SetDefaults(std::span<FeatureSpec> features, std::span<const Tensor* const> defaults) {
  CheckSameLength("defaults", defaults.size(), "dense features",
                  std::ranges::count(features, Kind::kDense, &FeatureSpec::kind));
  auto value = defaults.begin();
  for (FeatureSpec& feature : features) {
    if (feature.kind == Kind::kDense) feature.default_value = **value++;
  }
}

std::vector<std::string_view> KeysIn(const Attrs& attrs, std::string_view name) {
  if (!attrs.Has(name)) return {};
  return {attrs.Strings(name).begin(), attrs.Strings(name).end()};
}

std::vector<std::string_view> TakeKeys(std::span<const Tensor* const>& inputs, int64_t count) {
  std::vector<std::string_view> keys;
  for (const Tensor* key : inputs.first(count)) keys.push_back(key->scalar<std::string_view>());
  inputs = inputs.subspan(count);
  return keys;
}

int NumOutputs(std::span<const FeatureSpec> features) {
  int last = -1;
  for (const FeatureSpec& feature : features) {
    last = std::max({last, feature.values_output, feature.shape_output, feature.splits_output});
  }
  return last + 1;
}

void SetFeatureShapes(ShapeContext& c, std::span<const FeatureSpec> features, const PartialShape& batch) {
  if (batch.rank() > 1) throw InvalidArgument("the records have the shape ", batch, ", but must be a scalar or vector");
  const Dim rank = batch.has_rank() ? Dim(batch.rank() + 1) : Dim();
  for (const FeatureSpec& feature : features) {
    c.SetOutput(feature.values_output, feature.kind == Kind::kDense ? batch + feature.shape : PartialShape::OfRank(1));
    if (feature.kind == Kind::kRagged) c.SetOutput(feature.splits_output, {batch.num_elements() + 1});
    if (feature.kind == Kind::kSparse)
      SetSparseOutput(c, {Dim(), rank}, feature.indices_output, -1, feature.shape_output);
  }
}

RowSplits RowsOf(std::span<const EncodedFeature> features) {
  return RowSplits::OfLengths(std::ssize(features), [&](std::span<int64_t> lengths) {
    std::ranges::transform(features, lengths.begin(), [](const EncodedFeature& feature) { return feature.size(); });
  });
}

Tensor JoinValues(DataType dtype, std::span<const EncodedFeature> features, const RowSplits& rows) {
  Tensor values(dtype, {rows.total()});
  const int64_t size = values.element_size();
  ParallelFor(rows.rows(), kCyclesPerFeature + 8 * rows.MeanLength(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) features[i].ReadInto(values.bytes() + rows[i] * size);
  });
  return values;
}

ExampleSpec::ExampleSpec(std::vector<FeatureSpec> features) : features_(std::move(features)) {
  for (const FeatureSpec& feature : features_) {
    if (feature.kind == Kind::kDense) CheckDefault(feature);
    slot_of_feature_.push_back(slots_.try_emplace(feature.key, static_cast<int>(slots_.size())).first->second);
  }
}

ExampleSpec ExampleSpec::OfNode(std::string_view op, const Attrs& attrs, std::span<const Tensor* const> inputs) {
  std::vector<FeatureSpec> features = DescribeFeatures(attrs);
  if (op == "ParseExampleV2") {
    SetKeys(features, Kind::kSparse, inputs[2]->values<std::string_view>());
    SetKeys(features, Kind::kDense, inputs[3]->values<std::string_view>());
    SetKeys(features, Kind::kRagged, inputs[4]->values<std::string_view>());
  } else if (op == "ParseExample") {
    std::span<const Tensor* const> keys = inputs.subspan(2);
    SetKeys(features, Kind::kSparse, TakeKeys(keys, attrs.Int("Nsparse")));
    SetKeys(features, Kind::kDense, TakeKeys(keys, attrs.Int("Ndense")));
  } else {
    SetKeys(features, Kind::kSparse, KeysIn(attrs, "sparse_keys"));
    SetKeys(features, Kind::kDense, KeysIn(attrs, "dense_keys"));
    SetKeys(features, Kind::kRagged, KeysIn(attrs, "ragged_keys"));
  }
  SetDefaults(features, inputs.last(attrs.Types("Tdense").size()));
  return ExampleSpec(std::move(features));
}

std::vector<Tensor> ExampleSpec::Parse(const Tensor& serialized) const {
  if (serialized.dtype() != DataType::kString || serialized.rank() > 1) {
    throw InvalidArgument("the records are ", serialized.dtype(), serialized.shape(),
                          ", but must be a scalar or vector of strings");
  }
  const std::span<const std::string_view> records = serialized.values<std::string_view>();
  const int64_t count = serialized.size();
  std::vector<Tensor> outputs(num_outputs());

  // A feature of a fixed size is read at once. The others are only measured, and read once their outputs are made.
  struct Column {
    std::byte* rows = nullptr;
    int64_t stride = 0;
    int64_t first_cell = -1;
  };
  std::vector<Column> columns(features_.size());
  int64_t num_cells = 0;
  for (size_t f = 0; f < features_.size(); ++f) {
    const FeatureSpec& feature = features_[f];
    if (IsFixed(feature)) {
      Tensor& values = outputs[feature.values_output];
      values = Tensor(feature.dtype, serialized.shape() + feature.shape.ToShape());
      columns[f] = {.rows = values.bytes(), .stride = feature.stride()};
    } else {
      columns[f].first_cell = std::exchange(num_cells, num_cells + count);
    }
  }
  const Scratch<EncodedFeature> cells(num_cells);
  const double cycles = kCyclesPerFeature * features_.size() + 2.0 * (count > 0 ? records[0].size() : 0);
  ParallelFor(count, cycles, [&](int64_t begin, int64_t end) {
    FeatureFinder finder(slots_, ExamplePart::kFeatures);
    EncodedFeature passing;
    for (int64_t i = begin; i < end; ++i) {
      try {
        const std::span<const std::string_view> messages = finder.Find(records[i]);
        for (size_t f = 0; f < features_.size(); ++f) {
          const FeatureSpec& feature = features_[f];
          const Column& column = columns[f];
          // It is made where it will stay: copying it at once would stall on the stores.
          EncodedFeature* place = column.first_cell >= 0 ? &cells[column.first_cell + i] : &passing;
          const EncodedFeature& found = *std::construct_at(place, messages[slot_of_feature_[f]]);
          feature.CheckType(found);
          if (column.first_cell < 0) {
            ReadFixed(feature, column.stride, found, column.rows + i * column.stride * SizeOf(feature.dtype));
          }
        }
      } catch (const Error& error) {
        throw error.In(StrCat("example ", i));
      }
    }
  });

  ParallelFor(std::ssize(features_), kCyclesPerFeature * count, [&](int64_t begin, int64_t end) {
    for (int64_t f = begin; f < end; ++f) {
      const FeatureSpec& feature = features_[f];
      if (columns[f].first_cell >= 0) {
        const std::span<const EncodedFeature> rows(cells.data() + columns[f].first_cell, count);
        if (feature.kind == Kind::kDense) {
          outputs[feature.values_output] = PadValues(feature, serialized.shape(), rows);
        } else {
          MakeLists(feature, serialized.rank() == 1, rows, outputs);
        }
      }
      outputs[feature.values_output].Keep(std::array{&serialized, &feature.default_value});
    }
  });
  return outputs;
}

}  // namespace headrace
