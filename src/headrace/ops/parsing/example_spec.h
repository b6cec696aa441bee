#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/formats/example.h"
#include "headrace/graph/shape_context.h"
#include "headrace/ops/ragged/row_splits.h"

namespace headrace {

// One feature that a node reads from each tf.Example.
struct FeatureSpec {
  enum class Kind { kSparse, kDense, kRagged };

  // A dense feature whose first axis is as long as the longest record needs.
  bool is_padded() const { return kind == Kind::kDense && shape.rank() > 0 && !shape[0].known(); }
  // How many values a dense feature has: in all, or in each step along a padded axis.
  int64_t stride() const { return shape.From(is_padded() ? 1 : 0).num_elements().value(); }
  // Throws unless a record's feature has this dtype or no list at all.
  void CheckType(const EncodedFeature& found) const {
    if (found.dtype() != dtype && found.dtype() != DataType::kInvalid) RejectType(found);
  }
  [[noreturn]] void RejectType(const EncodedFeature& found) const;

  Kind kind = Kind::kDense;
  DataType dtype = DataType::kInvalid;
  std::string key = {};
  // Of a dense feature, without the batch axis.
  PartialShape shape = {};
  // Of a dense feature: empty if it is required, and one element to pad with if it is_padded().
  Tensor default_value = {};
  DataType splits_dtype = DataType::kInt64;

  // The node's outputs, or -1. Every kind has values, a sparse feature has indices and a shape, and a ragged one
  // splits.
  int values_output = -1;
  int indices_output = -1;
  int shape_output = -1;
  int splits_output = -1;
};

// The attributes that describe a set of features. Those of ragged features may be absent.
struct FeatureAttrNames {
  std::string_view sparse_types = "sparse_types";
  std::string_view dense_types = "Tdense";
  std::string_view dense_shapes = "dense_shapes";
  std::string_view ragged_types = "ragged_value_types";
  std::string_view splits_types = "ragged_split_types";
};

// What attributes alone say, which is all but keys and defaults: the sparse features, then the dense, then the ragged.
// Outputs are numbered as ParseExampleV2 has them.
std::vector<FeatureSpec> DescribeFeatures(const Attrs& attrs, const FeatureAttrNames& names = {});
// Gives the features of one kind their keys, or the dense ones their defaults. Throws if the numbers differ.
void SetKeys(std::span<FeatureSpec> features, FeatureSpec::Kind kind, std::span<const std::string_view> keys);
void SetDefaults(std::span<FeatureSpec> features, std::span<const Tensor* const> defaults);
// Keys from an attribute, which may be absent, or from the first `count` of the inputs, which are then removed.
std::vector<std::string_view> KeysIn(const Attrs& attrs, std::string_view name);
std::vector<std::string_view> TakeKeys(std::span<const Tensor* const>& inputs, int64_t count);
int NumOutputs(std::span<const FeatureSpec> features);
// For shape rules. `batch` is the shape of the serialized records.
void SetFeatureShapes(ShapeContext& c, std::span<const FeatureSpec> features, const PartialShape& batch);

// What a node wants of each tf.Example. It never changes, so many threads may parse by it.
class ExampleSpec {
 public:
  // Throws if a default does not fit its feature.
  explicit ExampleSpec(std::vector<FeatureSpec> features);
  // For ParseExample, ParseExampleV2, ParseSingleExample and ParseExampleDataset(V2), which is numbered as if it had
  // ParseExampleV2's outputs. `inputs` are all of the node's. Only keys and defaults are read, and may not be null.
  static ExampleSpec OfNode(std::string_view op, const Attrs& attrs, std::span<const Tensor* const> inputs);

  const std::vector<FeatureSpec>& features() const { return features_; }
  int num_outputs() const { return NumOutputs(features_); }

  // The node's outputs, as owned tensors, for a vector of records. A scalar gives them without the batch axis.
  std::vector<Tensor> Parse(const Tensor& serialized) const;

 private:
  std::vector<FeatureSpec> features_;
  FeatureSlots slots_;
  std::vector<int> slot_of_feature_;
};

// The features of several records or steps as rows, and the values of those rows one after the other.
RowSplits RowsOf(std::span<const EncodedFeature> features);
Tensor JoinValues(DataType dtype, std::span<const EncodedFeature> features, const RowSplits& rows);

}  // namespace headrace
