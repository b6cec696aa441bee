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
  void Visit(const Node& node) {
    bool rows = false;
    bool batch_size = false;
    bool other = false;
    const Node* mixed_by = nullptr;
    for (const Value* input : node.inputs) {
      const Mark mark = marks_[input];
      rows |= mark.role == Role::kRows;
      batch_size |= mark.role == Role::kBatchSize;
      other |= mark.role == Role::kOther;
      if (mixed_by == nullptr && !node.Has(Trait::kShapeOnly)) mixed_by = mark.mixed_by;
    }
    // Effects would happen once for each block of rows.
    proven_ &= !node.op->has_effects() && node.condition.empty();
    if (!rows && !batch_size && !other) return;

    const bool elementwise = node.op->is_elementwise();
    // Arithmetic between the rows and their number, as in x / batch_size, makes each row depend on the others.
    const bool uses_count = batch_size && elementwise && !node.outputs.empty() && IsFloating(node.output()->dtype);
    if (mixed_by == nullptr && (node.mixes_rows || uses_count)) mixed_by = &node;
    // Broadcasting lines the rows up with another axis if an input has fewer axes than the result.
    const auto is_aligned = [&](const Value* input) {
      return marks_[input].role != Role::kRows || input->shape.rank() == node.output()->shape.rank();
    };
    const bool row_wise = elementwise ? !batch_size && std::ranges::all_of(node.inputs, is_aligned)
                                      : node.Has(Trait::kRowWise | Trait::kView);
    for (const Value* output : node.outputs) {
      Role role = Role::kOther;
      if (HoldsBatchSize(*output)) {
        role = Role::kBatchSize;
      } else if (!other && row_wise && !node.mixes_rows && HasRowAxis(output->shape)) {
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
