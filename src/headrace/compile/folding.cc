#include "headrace/compile/folding.h"

#include <algorithm>
#include <unordered_set>

#include "headrace/compile/step.h"

namespace headrace {
namespace {

// A Fill or a Tile that is much larger than its inputs is cheaper to compute than to keep.
constexpr int64_t kMostGrowthBytes = int64_t{1} << 20;

// Constants up to this size are compared by value: axes, shapes and scalars.
constexpr int64_t kLargestCompared = 16;

bool GrowsTooMuch(const Node& node) {
  if (node.inputs.empty()) return false;
  double growth = 0;
  for (const Value* output : node.outputs) {
    if (!output->shape.known()) continue;
    growth += static_cast<double>(output->shape.ToShape().num_elements()) * static_cast<double>(SizeOf(output->dtype));
  }
  // The factor allows for a cast to a wider type.
  for (const Value* input : node.inputs) growth -= 4 * static_cast<double>(input->constant.byte_size());
  return growth > kMostGrowthBytes;
}

std::optional<Tensor> FromTrackedDims(const Node& node) {
  const Value* output = node.outputs.size() == 1 ? node.output() : nullptr;
  if (output == nullptr || !output->dims || !output->shape.known()) return std::nullopt;
  const std::optional<Ints> ints = AllKnown(*output->dims);
  if (!ints) return std::nullopt;
  Tensor tensor(output->dtype, output->shape.ToShape());
  StoreIndices(*ints, tensor);
  return tensor;
}

bool IsSmallConstant(const Value* value) { return value->is_constant() && value->constant.size() <= kLargestCompared; }

bool SameValue(const Value* a, const Value* b) {
  return a == b || (IsSmallConstant(a) && IsSmallConstant(b) && Identical(a->constant, b->constant));
}

// Whether the node's one output is settled by the batch size, as the shapes that each layer computes for itself are.
bool FollowsFromBatch(const Node& node) {
  const Value* output = node.outputs.size() == 1 ? node.output() : nullptr;
  return output != nullptr && output->dims && output->shape.known() &&
         std::ranges::all_of(*output->dims, [](Dim dim) { return dim.known() || dim.is_batch(); });
}

size_t HashOf(const Node& node) {
  size_t hash = std::hash<const void*>()(node.op);
  for (const Value* input : node.inputs) {
    size_t part = std::hash<const void*>()(input);
    if (IsSmallConstant(input)) {
      const Tensor& tensor = input->constant;
      const auto size = static_cast<size_t>(HoldsPointers(tensor.dtype()) ? 0 : tensor.byte_size());
      part = std::hash<std::string_view>()({reinterpret_cast<const char*>(tensor.bytes()), size});
    }
    hash = hash * 0x9E3779B97F4A7C15U + part;
  }
  return hash;
}

Variable* VariableIn(const Value* value) {
  if (!value->is_constant() || value->dtype != DataType::kResource || value->constant.size() != 1) return nullptr;
  return dynamic_cast<Variable*>(value->constant.scalar<Object*>());
}

}  // namespace

std::optional<std::vector<Value*>> Fold(const Environment& environment, Graph& graph, const Node& node) {
  if (!IsFoldable(node)) return std::nullopt;
  try {
    if (const std::optional<Tensor> tensor = FromTrackedDims(node)) return std::vector{graph.NewConstant(*tensor)};
    if (!std::ranges::all_of(node.inputs, &Value::is_constant) || GrowsTooMuch(node)) return std::nullopt;
    std::vector<const Tensor*> inputs;
    for (const Value* input : node.inputs) inputs.push_back(&input->constant);
    std::vector<Value*> values;
    for (const Tensor& output : Evaluate(Instruction(environment, node), inputs))
      values.push_back(graph.NewConstant(output));
    return values;
  } catch (const Error&) {
    return std::nullopt;  // The run reports it, if it gets that far.
  }
}

bool FreezeVariables(Graph& graph) {
  const bool writes = std::ranges::any_of(graph.nodes, [](const Node* node) { return node->Has(Trait::kWritesState); });
  // With a writer about, a handle that goes anywhere but to a read may reach it.
  std::unordered_set<const Variable*> exposed;
  for (const Node* node : graph.nodes) {
    if (!writes || node->Has(Trait::kReadsState)) continue;
    for (const Value* input : node->inputs) {
      // A handle that is not a constant could be any variable's.
      if (input->dtype == DataType::kResource && !input->is_constant() && node->Has(Trait::kWritesState)) return false;
      exposed.insert(VariableIn(input));
    }
  }
  bool froze = false;
  for (Node* node : graph.nodes) {
    Variable* variable = node->Is("ReadVariableOp") && node->condition.empty() ? VariableIn(node->input(0)) : nullptr;
    if (variable == nullptr || node->removed || exposed.contains(variable)) continue;
    const std::optional<Tensor> value = variable->Freeze();
    if (!value || value->dtype() != node->output()->dtype) continue;
    Graph::Redirect(node->output(), graph.NewConstant(*value));
    Graph::Remove(*node);
    froze = true;
  }
  graph.Prune();
  return froze;
}

std::optional<std::vector<Value*>> DuplicateFinder::FindSizes(Value& sizes) {
  Value*& earlier = sizes_[StrCat(sizes.dtype, sizes.shape, StrJoin(sizes.dims.value_or(Dims())))];
  if (earlier != nullptr && !earlier->producer->removed && earlier->replacement == nullptr) return std::vector{earlier};
  earlier = &sizes;
  return std::nullopt;
}

std::optional<std::vector<Value*>> DuplicateFinder::Find(const Node& node) {
  if (!IsFoldable(node) || node.inputs.empty() || node.detail) return std::nullopt;
  if (FollowsFromBatch(node)) return FindSizes(*node.output());
  const size_t hash = HashOf(node);
  const auto [first, last] = seen_.equal_range(hash);
  for (auto entry = first; entry != last; ++entry) {
    const Node& earlier = *entry->second;
    if (!earlier.removed && earlier.op == node.op && std::ranges::equal(earlier.inputs, node.inputs, SameValue) &&
        earlier.attrs == node.attrs) {
      return earlier.outputs;
    }
  }
  seen_.emplace(hash, &node);
  return std::nullopt;
}

}  // namespace headrace
