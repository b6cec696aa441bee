#include "headrace/compile/row_analysis.h"

#include <algorithm>
#include <unordered_map>

namespace headrace {
namespace {

// What a value has to do with the batch.
enum class Role {
  kNone,
  kRows,       // Axis 0 is the batch, and each row follows from the same row of the feeds.
  kBatchSize,  // A shape, or a part of one, that holds the number of rows.
  kOther,
};

struct Mark {
  Role role = Role::kNone;
  const Node* mixed_by = nullptr;
};

bool HasRowAxis(const PartialShape& shape) {
  return shape.rank() > 0 && shape[0].is_batch() && std::ranges::count_if(shape, &Dim::is_batch) == 1;
}

bool HoldsBatchSize(const Value& value) {
  return value.dims && std::ranges::any_of(*value.dims, &Dim::is_batch) &&
         std::ranges::all_of(*value.dims, [](Dim dim) { return dim.known() || dim.is_batch(); });
}

class Analysis {
 public:
  RowUse Run(const Graph& graph) {
    for (const Value* feed : graph.feeds) marks_[feed].role = HasRowAxis(feed->shape) ? Role::kRows : Role::kNone;
    for (const Node* node : graph.nodes) Visit(*node);
    for (const Value* result : graph.results) {
      const Mark mark = marks_[result];
      if (mark.mixed_by != nullptr) return {RowUse::Kind::kMixed, ToString(mark.mixed_by->origin)};
      proven_ &= mark.role == Role::kRows;
    }
    return {proven_ && !graph.results.empty() ? RowUse::Kind::kIndependent : RowUse::Kind::kUnknown, {}};
  }

 private:
  bool AnyInputIs(const Node& node, Role role) {
    return std::ranges::any_of(node.inputs, [&](const Value* input) { return marks_[input].role == role; });
  }

  // Whether each row of the outputs, if they have rows, follows from the same row of the inputs.
  bool KeepsRowsApart(const Node& node) {
    const bool elementwise = node.op->is_elementwise();
    if (node.mixes_rows || node.outputs.empty() || (!elementwise && !node.Has(Trait::kRowWise | Trait::kView)))
      return false;
    return std::ranges::all_of(node.inputs, [&](const Value* input) {
      const Role role = marks_[input].role;
      // Broadcasting lines the rows up with another axis if an input has fewer axes than the result.
      if (role == Role::kRows) return !elementwise || input->shape.rank() == node.output()->shape.rank();
      // The batch size may say what shape the result has, but not what is in it.
      const bool may_be_data =
          input->shape.rank() != 1 || (input == node.input(0) && input->dtype == node.output()->dtype);
      return role == Role::kNone || (role == Role::kBatchSize && !elementwise && !may_be_data);
    });
  }

  // The node that makes this one's outputs depend on other rows, if that is known. Sparse and ragged tensors are kept
  // with integers that run across the batch, such as offsets and the longest length, so integers and bools are followed
  // only as far as they are plainly data.
  const Node* MixedBy(const Node& node) {
    if (node.Has(Trait::kShapeOnly)) return nullptr;
    const bool is_data_flow = node.op->is_elementwise() || node.Has(Trait::kView);
    bool is_steered = false;
    for (const Value* input : node.inputs) {
      const Mark mark = marks_[input];
      const bool is_bookkeeping = IsInteger(input->dtype) || input->dtype == DataType::kBool;
      if (mark.mixed_by != nullptr && (is_data_flow || !is_bookkeeping)) return mark.mixed_by;
      // Indices that come from the data, as Where's do, may well pick from each row only what is that row's.
      is_steered |= is_bookkeeping && mark.role == Role::kOther && std::ranges::none_of(input->shape, &Dim::is_batch);
    }
    // As in x / batch_size.
    const bool uses_count =
        node.op->is_elementwise() && AnyInputIs(node, Role::kBatchSize) && IsFloating(node.output()->dtype);
    return (node.mixes_rows && !is_steered) || uses_count ? &node : nullptr;
  }

  void Visit(const Node& node) {
    // Effects would happen once for each block of rows.
    proven_ &= !node.op->has_effects() && node.condition.empty();
    if (std::ranges::all_of(node.inputs, [&](const Value* input) { return marks_[input].role == Role::kNone; })) return;
    const bool keeps_rows_apart = KeepsRowsApart(node);
    const Node* mixed_by = MixedBy(node);
    for (const Value* output : node.outputs) {
      Role role = Role::kOther;
      if (HoldsBatchSize(*output)) {
        role = Role::kBatchSize;
      } else if (keeps_rows_apart && HasRowAxis(output->shape)) {
        role = Role::kRows;
      }
      proven_ &= role != Role::kOther;
      marks_[output] = {role, mixed_by};
    }
  }

  std::unordered_map<const Value*, Mark> marks_;
  bool proven_ = true;
};

}  // namespace

RowUse AnalyseRows(const Graph& graph) { return Analysis().Run(graph); }

}  // namespace headrace
