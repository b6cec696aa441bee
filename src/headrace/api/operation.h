#pragma once

#include <compare>
#include <functional>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/graph/graph_def.h"

// Handles on the nodes of a graph that is being built. They are cheap to copy, keep their graph alive, and may be read
// from many threads. One that was default-constructed refers to nothing, and throws FAILED_PRECONDITION when read.
namespace headrace {

class GraphBuilder;
class Output;
struct BuiltNode;

using OutputList = std::vector<Output>;

// A shape as TensorFlow's users write it: {-1, 3} has an unknown size, and {} is a scalar.
// PartialShape() leaves the rank unknown too.
struct HEADRACE_API ShapeLiteral : PartialShape {
  ShapeLiteral(std::initializer_list<int64_t> sizes) : PartialShape(FromSizes({sizes.begin(), sizes.size()})) {}
  ShapeLiteral(const PartialShape& shape) : PartialShape(shape) {}
  ShapeLiteral(const Shape& shape) : PartialShape(shape) {}
};

struct HEADRACE_API ShapeList : std::vector<PartialShape> {
  ShapeList(std::initializer_list<ShapeLiteral> shapes) : vector(shapes.begin(), shapes.end()) {}
  ShapeList(std::vector<PartialShape> shapes) : vector(std::move(shapes)) {}
};

// What is known of a tensor before a run.
struct ValueSpec {
  DataType dtype = DataType::kInvalid;
  ShapeLiteral shape = PartialShape();
  // If it is a handle, what that holds: the components of a dataset, an iterator or an optional, or a variable's value.
  std::vector<ValueSpec> contents = {};
};

// A node.
class HEADRACE_API Operation {
 public:
  Operation() = default;

  // With every attribute, defaults and inferred ones included.
  const NodeDef& def() const;
  const std::string& name() const { return def().name; }
  // The name of its op, such as ListDiff.
  const std::string& type() const { return def().op; }
  const Attrs& attrs() const { return def().attrs; }

  OutputList inputs() const;
  OutputList outputs() const;
  int num_outputs() const;
  // These throw INVALID_ARGUMENT if there is no such output. The names are those of the op's signature.
  Output output(int index) const;
  Output output(std::string_view name) const;
  OutputList output_list(std::string_view name) const;

  // By identity. The nodes of one graph are ordered as they were added.
  bool operator==(const Operation&) const = default;
  std::strong_ordering operator<=>(const Operation& other) const;

 private:
  friend class GraphBuilder;
  friend class Output;
  friend struct std::hash<Operation>;

  Operation(std::shared_ptr<const GraphBuilder> graph, const BuiltNode& node)
      : graph_(std::move(graph)), node_(&node) {}
  const BuiltNode& node() const;

  std::shared_ptr<const GraphBuilder> graph_;
  const BuiltNode* node_ = nullptr;
};

// A tensor that a node gives.
class HEADRACE_API Output {
 public:
  Output() = default;

  const Operation& operation() const { return operation_; }
  int index() const { return index_; }
  // Such as `dense/MatMul:0`.
  std::string name() const;
  const ValueSpec& spec() const;
  DataType dtype() const { return spec().dtype; }
  const PartialShape& shape() const { return spec().shape; }

  auto operator<=>(const Output&) const = default;

 private:
  friend class GraphBuilder;
  friend class Operation;

  Output(Operation operation, int index) : operation_(std::move(operation)), index_(index) {}

  Operation operation_;
  int index_ = 0;
};

// As the parameters of a function that takes these tensors.
HEADRACE_API std::vector<ValueSpec> SpecsOf(const OutputList& outputs);

// Such as "<ListDiff 'diff'>" and "<ListDiff 'diff:1' int64[?]>".
HEADRACE_API std::string ToString(const Operation& operation);
HEADRACE_API std::string ToString(const Output& output);
HEADRACE_API std::ostream& operator<<(std::ostream& out, const Operation& operation);
HEADRACE_API std::ostream& operator<<(std::ostream& out, const Output& output);

}  // namespace headrace

template <>
struct std::hash<headrace::Operation> {
  size_t operator()(const headrace::Operation& operation) const { return std::hash<const void*>()(operation.node_); }
};

template <>
struct std::hash<headrace::Output> {
  size_t operator()(const headrace::Output& output) const {
    return std::hash<headrace::Operation>()(output.operation()) * 31 + output.index();
  }
};
