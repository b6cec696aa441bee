#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/graph/attr_value.h"
#include "headrace/graph/op_def.h"
#include "headrace/graph/shape_context.h"

// The graph that the compiler works on: what one program needs, with functions inlined and names resolved.
namespace headrace {

// The user's node that an instruction stands for, after any inlining and fusion.
struct Origin {
  std::string name;
  std::string op;
};

// As in "node 'tower/embed' (GatherV2)".
std::string ToString(const Origin& origin);

// The branches of Switch nodes that must be taken for a value to be live, sorted. Empty means always.
using Condition = std::vector<int>;

// A tensor: a node's output, a constant or a feed.
class Value {
 public:
  bool is_constant() const { return constant.valid(); }

  Node* producer = nullptr;  // Null for a constant or a feed.
  int index = 0;
  DataType dtype = DataType::kInvalid;     // kResource for a reference, and kInvalid if the producer's op is unknown.
  DataType referent = DataType::kInvalid;  // The variable's dtype, if this is a reference.
  PartialShape shape;
  Tensor constant;
  std::optional<Dims> dims;  // The elements, if a shape rule knows some.
  Condition condition;
  bool is_dead = false;          // On every run.
  int uses = 0;                  // As an input or a result.
  Value* replacement = nullptr;  // Set by a rewrite. Each user moves over when the sweep reaches it.
};

class Node {
 public:
  Value* input(int i) const { return inputs[i]; }
  Value* output(int i = 0) const { return outputs[i]; }
  int num_inputs() const { return static_cast<int>(inputs.size()); }
  bool Is(std::string_view op_name) const { return op != nullptr && op->name == op_name; }
  bool Has(Trait trait) const { return op != nullptr && op->Has(trait); }

  const OpDef* op = nullptr;  // Null if the node cannot run: `fault` says why, or else its op is unknown.
  std::optional<Error> fault;
  Origin origin;
  Attrs attrs;
  std::shared_ptr<const void> detail;  // For our own ops: what attributes cannot express.
  std::vector<Value*> inputs;
  std::vector<Value*> outputs;
  // The order of nodes already honours control edges. They are kept only while their source may be dead.
  std::vector<Node*> controls;
  Condition condition;
  bool pinned = false;  // It runs even if nothing uses its outputs.
  bool removed = false;
  bool is_dead = false;
  bool mixes_rows = false;
  bool fails = false;  // Its shape rule rejects what is known of its inputs, so it will throw if it is reached.
};

// Owns nodes and values, and keeps their use counts.
class Graph {
 public:
  Value* NewValue(DataType dtype);
  Value* NewConstant(const Tensor& tensor);
  // The node is in no order yet.
  Node* NewNode(const OpDef* op, Origin origin, Attrs attrs, std::vector<Value*> inputs);
  Value* AddOutput(Node& node, DataType dtype);

  // Makes every use of `from` a use of `to`.
  static void Redirect(Value* from, Value* to);
  static Value* Resolve(Value* value);
  // Marks a node removed, and with it the producers that nothing else needs.
  static void Remove(Node& node);
  // Drops from `nodes` all that are removed or that nothing needs.
  void Prune();

  std::vector<Node*> nodes;  // In the order in which they run.
  std::vector<Value*> feeds;
  std::vector<Value*> results;

 private:
  std::vector<std::unique_ptr<Node>> all_nodes_;
  std::vector<std::unique_ptr<Value>> all_values_;
};

// Runs the node's shape rule on what is known of its inputs, and records what follows on its outputs.
// Throws what the rule throws.
void InferShapes(Node& node);

// Throws INTERNAL if the order, the use counts or the links between nodes and values are wrong.
void Verify(const Graph& graph);

}  // namespace headrace
