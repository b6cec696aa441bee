#pragma once

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "headrace/ops/registry.h"
#include "headrace/runtime/runtime.h"

namespace headrace {

inline Tensor RandomFloats(const Shape& shape, std::mt19937& random) {
  Tensor tensor(DataType::kFloat, shape);
  for (float& value : tensor.values<float>()) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return tensor;
}

inline bool Close(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && std::ranges::equal(a.values<float>(), b.values<float>(), [](float x, float y) {
           return std::abs(x - y) <= 1e-4F * (1 + std::abs(y));
         });
}

// Writes a GraphDef node by node. Each function returns the name of the node that it adds.
class GraphMaker {
 public:
  std::string Op(const std::string& op, const std::vector<std::string>& inputs, Attrs attrs = {}) {
    std::vector<DataType> types;
    for (const std::string& input : inputs) types.push_back(types_.at(input));
    const Signature& signature = SignatureOf(*FindOp(op));
    attrs = CompleteAttrs(signature, InferAttrs(signature, attrs, types));
    const std::string name = StrCat(op, graph.nodes.size());
    const std::vector<ArgType> outputs = ExpandArgs(signature.outputs, attrs);
    if (!outputs.empty()) types_[name] = outputs[0].dtype;
    graph.nodes.push_back({name, op, inputs, attrs});
    return name;
  }

  std::string Const(const Tensor& value) { return Op("Const", {}, {{"value", value}, {"dtype", value.dtype()}}); }
  std::string Ints(const std::vector<int32_t>& values) { return Const(Tensor::Vector<int32_t>(values)); }
  std::string Feed(DataType dtype, const PartialShape& shape) {
    return Op("Placeholder", {}, {{"dtype", dtype}, {"shape", shape}});
  }

  GraphDef graph = {.nodes = {}, .functions = {}, .producer = 2000};

 private:
  std::map<std::string, DataType> types_;
};

}  // namespace headrace
