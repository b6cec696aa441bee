#include <algorithm>
#include <unordered_map>

#include "headrace/compile/rule.h"

namespace headrace {
namespace {

// Whether a StridedSlice picks rows of the last axis, and would do the same to a tensor whose rows are of another
// length.
bool PicksWholeRows(const Node& slice) {
  const PartialShape& input = slice.input(0)->shape;
  const std::optional<Ints> strides = Rewriter::KnownInts(slice.input(3));
  if (!strides || input.rank() < 2 || slice.output()->shape.rank() < 2) return false;
  if (slice.attrs.Int("ellipsis_mask") != 0 || slice.attrs.Int("new_axis_mask") != 0) return false;
  const auto last_is = [&](std::string_view mask) { return (slice.attrs.Int(mask) >> (input.rank() - 1) & 1) != 0; };
  return std::ssize(*strides) < input.rank() ||
         (last_is("begin_mask") && last_is("end_mask") && !last_is("shrink_axis_mask") && strides->back() == 1);
}

// The nodes above a slice that work row by row, and whose results only the slice needs.
class RowRegion {
 public:
  explicit RowRegion(const Node& slice) : slice_(slice), rows_(RowsOf(slice.input(0))) {
    std::unordered_map<const Value*, int> uses;
    std::vector<const Value*> pending = {slice.input(0)};
    while (!pending.empty()) {
      const Value* value = pending.back();
      pending.pop_back();
      if (++uses[value] < value->uses || !WorksByRow(value)) continue;
      const Node* node = nodes_.emplace_back(value->producer);
      for (int i = 0; i < node->num_inputs(); ++i) {
        if (HasRows(*node, i)) pending.push_back(node->input(i));
      }
    }
  }

  // Slicing more inputs than one costs copies, which only a product is sure to make up for.
  bool Pays() const {
    return std::ranges::any_of(nodes_, [](const Node* node) { return node->Is("_Dense"); });
  }

  void SliceInputsInstead(Rewriter& rw) const {
    std::unordered_map<const Value*, Value*> sliced;
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      std::vector<Value*> inputs = (*node)->inputs;
      for (int i = 0; i < std::ssize(inputs); ++i) {
        if (!HasRows(**node, i)) continue;
        Value*& rows = sliced[inputs[i]];
        rw.NameAfter(slice_);
        if (rows == nullptr) {
          rows = rw.Add("StridedSlice", {inputs[i], slice_.input(1), slice_.input(2), slice_.input(3)}, slice_.attrs);
        }
        inputs[i] = rows;
      }
      rw.NameAfter(**node);
      sliced[(*node)->output()] = rw.AddNode((*node)->op->name, std::move(inputs), (*node)->attrs, (*node)->detail)[0];
    }
    rw.Forward({sliced.at(slice_.input(0))});
  }

 private:
  static PartialShape RowsOf(const Value* value) { return value->shape.Sub(0, value->shape.rank() - 1); }
  // The other inputs are the same for every row.
  static bool HasRows(const Node& node, int i) {
    return node.input(i)->shape.rank() > 1 && !(node.Is("_Dense") && i == 1);
  }

  bool WorksByRow(const Value* value) const {
    const Node* node = value->producer;
    if (node == nullptr || node->op == nullptr || node->pinned || node->outputs.size() != 1) return false;
    if (Rewriter::Producer(value, node->op->name) == nullptr) return false;
    if (!node->op->is_elementwise() && !node->Is("_Dense") && !node->Is("_LayerNorm")) return false;
    for (int i = 0; i < node->num_inputs(); ++i) {
      const Value* input = node->input(i);
      if (!input->shape.has_rank()) return false;
      if (HasRows(*node, i) && (input->dtype != slice_.input(0)->dtype || !RowsOf(input).Is(rows_))) return false;
    }
    return true;
  }

  const Node& slice_;
  PartialShape rows_;
  std::vector<const Node*> nodes_;  // Each before those that it uses.
};

// Rows that a slice drops are never computed, as when a classifier reads only the first token of a sequence.
void SliceRowsEarlier(Rewriter& rw, const Node& slice, const Environment& /*environment*/) {
  if (!PicksWholeRows(slice)) return;
  const RowRegion region(slice);
  if (region.Pays()) region.SliceInputsInstead(rw);
}

constexpr std::array kRules = {
    Rule{"slice-rows-earlier", Rule::Phase::kFuseElementwise, "StridedSlice", SliceRowsEarlier},
};

}  // namespace

RuleTable SliceRules() { return kRules; }

}  // namespace headrace
