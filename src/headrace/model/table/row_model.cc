#include "headrace/model/table/row_model.h"

#include <algorithm>

#include "headrace/formats/csv/cells.h"
#include "headrace/model/table/example_fields.h"
#include "headrace/runtime/executable.h"

namespace headrace {
namespace {

using Form = Field::Form;

// An input that says nothing of its shape is taken to be a matrix of numbers, or a vector of text.
Field FieldOfInput(const TensorSpec& input) {
  PartialShape shape = input.shape;
  if (!shape.has_rank()) shape = PartialShape::OfRank(input.dtype == DataType::kString ? 1 : 2);
  const bool has_row_axis = shape.rank() > 0;
  Field field{.name = input.name,
              .dtype = input.dtype,
              .tensors = {input.tensor},
              .row_shape = shape.From(has_row_axis ? 1 : 0),
              .has_row_axis = has_row_axis};
  if (!IsCellType(input.dtype))
    throw InvalidArgument("the input ", Quote(input.name), " is ", input.dtype, ", which cells cannot hold");
  if (std::ranges::count(field.row_shape, Dim()) > 1) {
    throw InvalidArgument("the input ", Quote(input.name), " has the shape ", shape,
                          ", which a row of cells does not settle");
  }
  return field;
}

void AppendFeedShapes(const Field& field, std::vector<FeedSpec>& specs) {
  const PartialShape rows = field.has_row_axis ? PartialShape{Dim::Batch()} : PartialShape::Scalar();
  if (field.form == Form::kDense || field.form == Form::kPadded) specs.push_back({field.dtype, rows + field.row_shape});
  if (field.form == Form::kSparse) specs.push_back({DataType::kInt64, {Dim(), rows.rank() + 1}});
  if (field.form == Form::kSparse || field.form == Form::kRagged) specs.push_back({field.dtype, {Dim()}});
  if (field.form == Form::kSparse) specs.push_back({DataType::kInt64, {rows.rank() + 1}});
  if (field.form == Form::kRagged) specs.push_back({field.splits_type, {Dim()}});
}

Tensor DenseFeed(const Field& field, const Tensor& values, int64_t rows) {
  PartialShape shape = field.row_shape;
  if (const auto* open = std::ranges::find(shape, Dim()); open != shape.end()) {
    const auto axis = static_cast<int>(open - shape.begin());
    shape.Set(axis, Dim(values.size() / rows) / shape.With(axis, 1).num_elements());
  }
  if (!shape.num_elements().Is(values.size() / rows)) {
    throw InvalidArgument(values.size() / rows, " values do not fill the shape ", field.row_shape, " of ",
                          Quote(field.name));
  }
  return values.View(field.has_row_axis ? Shape{rows} + shape.ToShape() : shape.ToShape());
}

void AppendListFeeds(const Field& field, FieldValues& list, int64_t rows, std::vector<Tensor>& feeds) {
  list.ends.insert(list.ends.begin(), 0);
  const std::vector<int64_t>& splits = list.ends;
  int64_t longest = 0;
  for (int64_t row = 0; row < rows; ++row) longest = std::max(longest, splits[row + 1] - splits[row]);
  if (field.form == Form::kPadded) {
    Tensor padded(field.dtype, {rows, longest});
    for (int64_t i = 0; i < padded.size(); ++i) {
      const int64_t at = splits[i / longest] + i % longest;
      padded.CopyFrom(at < splits[i / longest + 1] ? list.values.View({}, at) : field.fallback, i);
    }
    padded.Keep(std::array<const Tensor*, 2>{&list.values, &field.fallback});
    feeds.push_back(DenseFeed(field, padded, rows));
  } else if (field.form == Form::kRagged) {
    feeds.push_back(std::move(list.values));
    StoreIndices(splits, feeds.emplace_back(field.splits_type, Shape{rows + 1}));
  } else {
    const int rank = field.has_row_axis ? 2 : 1;
    int64_t* index = feeds.emplace_back(DataType::kInt64, Shape{splits.back(), rank}).values<int64_t>().data();
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t at = splits[row]; at < splits[row + 1]; ++at) {
        if (field.has_row_axis) *index++ = row;
        *index++ = at - splits[row];
      }
    }
    feeds.push_back(std::move(list.values));
    const std::array shape = {rows, longest};
    feeds.push_back(Tensor::Vector(std::span(shape).last(rank)));
  }
}

}  // namespace

RowModel::RowModel(const Model& model, const TableOptions& options) : threads_(model.runtime()->options().threads) {
  std::vector<std::string> given;
  for (const auto& [name, tensor] : options.constants) given.push_back(name);
  const ModelSignature signature = model.Select(options.signature, given, options.outputs);
  outputs_ = signature.outputs;
  std::ranges::sort(outputs_, {}, &TensorSpec::name);
  if (outputs_.empty()) throw InvalidArgument("the signature has no outputs");
  for (const TensorSpec& input : signature.inputs) AddInput(model.runtime()->environment(), signature, input, options);
  if (fields_.empty()) throw InvalidArgument("the model has no input that a column could fill");
  has_row_axes_ = std::ranges::any_of(fields_, &Field::has_row_axis);
  if (!std::ranges::all_of(fields_, &Field::has_row_axis)) fixed_batch_ = std::max<int64_t>(fixed_batch_, 1);
  Compile(*model.runtime());
}

void RowModel::AddInput(const Environment& environment, const ModelSignature& signature, const TensorSpec& input,
                        const TableOptions& options) {
  if (const auto given = options.constants.find(input.name); given != options.constants.end()) {
    constants_.emplace(input.tensor, given->second);
    return;
  }
  if (input.default_value.valid() && !options.columns.contains(input.name)) {
    constants_.emplace(input.tensor, input.default_value);
    return;
  }
  if (input.shape.rank() > 0 && input.shape[0].known()) {
    if (input.shape[0].Is(0) || (fixed_batch_ != 0 && !input.shape[0].Is(fixed_batch_))) {
      throw InvalidArgument("the input ", Quote(input.name), " has the shape ", input.shape,
                            ", whose first axis cannot be the rows");
    }
    fixed_batch_ = input.shape[0].value();
  }
  std::vector<Field> features = ExampleFields(environment, signature, input);
  if (features.empty()) {
    fields_.push_back(FieldOfInput(input));
  } else {
    examples_.push_back(FieldOfInput(input));
    if (!examples_.back().width().known())
      examples_.back().row_shape = Shape(std::vector<int64_t>(input.shape.rank() - 1, 1));
    if (input.shape.rank() == 0) fixed_batch_ = 1;
    std::ranges::move(features, std::back_inserter(fields_));
  }
}

void RowModel::Compile(const Runtime& runtime) {
  Request request;
  std::vector<FeedSpec> specs;
  for (const std::vector<Field>* fields : {&examples_, &fields_}) {
    for (const Field& field : *fields) {
      std::ranges::copy(field.tensors, std::back_inserter(request.feeds));
      AppendFeedShapes(field, specs);
    }
  }
  for (const auto& [tensor, value] : constants_) {
    request.feeds.push_back(tensor);
    specs.push_back({value.dtype(), value.shape()});
  }
  for (const TensorSpec& output : outputs_) request.fetches.push_back(output.tensor);
  call_ = runtime.Prepare(request);
  const std::shared_ptr<const Program> program = call_->Compile(specs);
  row_use_ = program->rows;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const PartialShape& shape = outputs_[i].shape = program->values[program->results[i]].shape;
    if (HoldsObjects(program->values[program->results[i]].dtype))
      throw InvalidArgument("the output ", Quote(outputs_[i].name), " is not numbers or text");
    const bool is_elsewhere = std::ranges::any_of(shape, &Dim::is_batch) && !shape[0].is_batch();
    if (has_row_axes_ &&
        (shape.rank() == 0 || is_elsewhere || (shape[0].known() && (fixed_batch_ == 0 || !shape[0].Is(fixed_batch_)))))
      RefuseOutput(i, shape);
  }
}

void RowModel::RefuseOutput(size_t output, const PartialShape& shape) const {
  throw FailedPrecondition(
      "the output ", Quote(outputs_[output].name), " has the shape ", shape,
      ", whose first axis is not the rows, so it is no prediction for a row; choose others with --output");
}

std::vector<Tensor> RowModel::Run(std::span<FieldValues> values, int64_t rows) const {
  std::vector<Tensor> feeds;
  feeds.reserve(call_->request().feeds.size());
  for (const Field& example : examples_)
    feeds.push_back(DenseFeed(example, Tensor(DataType::kString, {rows * example.width().value()}), rows));
  for (size_t i = 0; i < fields_.size(); ++i) {
    // The model may keep strings, in a variable say, for longer than the table's text lasts.
    if (row_use_.kind == RowUse::Kind::kStateful) values[i].values = values[i].values.Clone();
    if (fields_[i].form == Form::kDense) {
      feeds.push_back(DenseFeed(fields_[i], values[i].values, rows));
    } else {
      AppendListFeeds(fields_[i], values[i], rows, feeds);
    }
  }
  for (const auto& [tensor, value] : constants_) feeds.push_back(value);
  std::vector<Tensor> results = call_->Run(feeds, FeedTrust::kData);
  for (Tensor& result : results) {
    if (!has_row_axes_) result = result.View({1, result.size()});
  }
  return results;
}

void RowModel::CheckRowAxes(std::span<const Tensor> results, int64_t rows) const {
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].rank() == 0 || results[i].dim(0) != rows) RefuseOutput(i, results[i].shape());
  }
}

Dim RowModel::OutputWidth(size_t output) const {
  return outputs_[output].shape.From(has_row_axes_ ? 1 : 0).num_elements();
}

}  // namespace headrace
