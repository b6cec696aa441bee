#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "headrace/graph/ir.h"

namespace headrace {

// Edits a graph at one node, the root, for a lowering or a rule. New nodes run just before the root would have, carry
// its user-visible name, and are lowered and folded at once. Whatever the edit leaves unused is dropped.
class Rewriter {
 public:
  virtual ~Rewriter() = default;

  // Adds a node and returns its outputs. Attributes that follow from the inputs or have defaults may be left out.
  virtual std::vector<Value*> AddNode(std::string_view op, std::vector<Value*> inputs, Attrs attrs,
                                      std::shared_ptr<const void> detail) = 0;
  // The same for an op with one output.
  Value* Add(std::string_view op, std::vector<Value*> inputs, Attrs attrs = {});

  virtual Value* Constant(const Tensor& tensor) = 0;
  // A scalar of any numeric type.
  Value* Scalar(DataType dtype, double value);
  // An int32 vector.
  Value* IntVector(std::span<const int64_t> values);

  // Ends the edit: the root's outputs become these values.
  virtual void Forward(std::vector<Value*> values) = 0;
  // Ends the edit: the root becomes this node.
  void Replace(std::string_view op, std::vector<Value*> inputs, Attrs attrs = {},
               std::shared_ptr<const void> detail = {});

  // Has the nodes that are added from now on carry this node's name instead of the root's.
  virtual void NameAfter(const Node& node) = 0;

  // The node that computes a value, if it is of this op and may be looked through.
  static const Node* Producer(const Value* value, std::string_view op);
  // The node that computes a value, if the one use of that value is all that needs the node.
  static const Node* SoleProducer(const Value* value);
  static const Node* SoleProducer(const Value* value, std::string_view op);
  static std::optional<Ints> KnownInts(const Value* value);
  // A constant that has one element, of a real type.
  static std::optional<double> KnownScalar(const Value* value);
};

// For OpDef::lower: has a node of half or bfloat16 computed in float, with casts around it, so that its kernel needs
// neither type. It leaves other nodes alone.
void ComputeNarrowFloatsAsFloat(Rewriter& rw, const Node& node);

}  // namespace headrace
