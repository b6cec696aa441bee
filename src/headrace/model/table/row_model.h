#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "headrace/compile/row_analysis.h"
#include "headrace/model/score_csv.h"
#include "headrace/runtime/runtime.h"

namespace headrace {

// Something that a model wants of each row: an input, or a feature of the tf.Example that it would parse.
struct Field {
  // How it is fed. Each form but the first is a list, which has a value for each cell that is not empty.
  enum class Form {
    kDense,   // [rows] + row_shape.
    kPadded,  // [rows, longest list], padded with the fallback.
    kSparse,  // Indices, values and dense shape.
    kRagged,  // Values and row splits.
  };

  bool is_optional() const { return form != Form::kDense || fallback.valid(); }
  // How many cells it takes from a row, if that is fixed.
  Dim width() const { return form == Form::kDense ? row_shape.num_elements() : Dim(); }

  std::string name;
  DataType dtype = DataType::kInvalid;
  std::vector<std::string> tensors = {};  // Those that it feeds.
  Form form = Form::kDense;
  PartialShape row_shape = {};
  bool has_row_axis = true;
  bool is_feature = false;
  Tensor fallback = {};  // For a feature that is absent.
  DataType splits_type = DataType::kInt64;
};

// A field's values for some rows, one row after another. For a list, `ends` says where each row's stop.
struct FieldValues {
  Tensor values;
  std::vector<int64_t> ends = {};
};

// A model as a function of a table's rows, whatever the table is stored in. Safe from many threads.
class RowModel {
 public:
  // Compiles the model, and throws if it cannot run or an output has no row axis.
  RowModel(const Model& model, const TableOptions& options);

  const std::vector<Field>& fields() const { return fields_; }
  // Sorted by name, with the shapes that are known ahead.
  const std::vector<TensorSpec>& outputs() const { return outputs_; }
  int threads() const { return threads_; }

  // The number of rows that every run must have, or 0.
  int64_t fixed_batch() const { return fixed_batch_; }
  const RowUse& row_use() const { return row_use_; }

  // Takes the values of each field.
  std::vector<Tensor> Run(std::span<FieldValues> values, int64_t rows) const;
  // Throws FAILED_PRECONDITION unless each result of a run has one entry for each of its rows.
  void CheckRowAxes(std::span<const Tensor> results, int64_t rows) const;
  // The values that an output has for each row, if that is known ahead.
  Dim OutputWidth(size_t output) const;

 private:
  void AddInput(const Environment& environment, const ModelSignature& signature, const TensorSpec& input,
                const TableOptions& options);
  void Compile(const Runtime& runtime);
  [[noreturn]] void RefuseOutput(size_t output, const PartialShape& shape) const;

  std::vector<Field> examples_;  // Serialized inputs that are bypassed. They get empty strings, for their shape.
  std::vector<Field> fields_;
  NamedTensors constants_;  // By tensor name.
  std::vector<TensorSpec> outputs_;
  std::shared_ptr<const PreparedCall> call_;
  int threads_;
  int64_t fixed_batch_ = 0;
  bool has_row_axes_ = false;  // If no input has one, a run is one row and all of each output is that row's.
  RowUse row_use_;
};

}  // namespace headrace
