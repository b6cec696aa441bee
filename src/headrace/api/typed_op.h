#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/api/scope.h"

// What the generated classes of headrace/ops.h are made of.
namespace headrace::ops {

// Each class adds its node as it is constructed, and is then a handle on that node, like an Operation.
struct TypedOp {
  explicit TypedOp(Operation added) : operation(std::move(added)) {}
  operator Operation() const { return operation; }

  Operation operation;
};

// An op that stands for its first output.
struct TensorOp : TypedOp {
  using TypedOp::TypedOp;
  operator Output() const { return operation.output(0); }
};

// An op whose only output is a list, for which it stands.
struct ListOp : TypedOp {
  using TypedOp::TypedOp;
  operator InputList() const { return operation.outputs(); }
  operator OutputList() const { return operation.outputs(); }
  Output operator[](int index) const { return operation.output(index); }
};

// A constant from a literal or a Tensor.
struct Const : TensorOp {
  Const(const Scope& scope, const Input& value) : Const(scope, value, value.dtype()) {}
  Const(const Scope& scope, const Input& value, DataType dtype)
      : TensorOp(scope.Add("Const", {}, {{"dtype", dtype}, {"value", value.ToTensor(dtype)}})) {}

  Output output = operation.output(0);
};

}  // namespace headrace::ops
