#pragma once

#include <algorithm>
#include <vector>

#include "headrace/ops/op.h"

namespace headrace {

// The kernel of an op that parses input 0 by a spec, which `describe(attrs, inputs)` makes of the inputs other than the
// records and `names_input`. That happens once if they are constant, as they nearly always are.
template <class Describe>
Kernel MakeParseKernel(const KernelSetup& setup, int names_input, Describe describe) {
  const auto parse = [](const auto& spec, RunContext& run) {
    std::vector<Tensor> outputs = spec.Parse(run.Input(0));
    for (int i = 0; i < run.num_outputs(); ++i) run.SetOutput(i, std::move(outputs[i]));
  };
  std::vector<const Tensor*> constants(setup.num_inputs());
  bool is_constant = true;
  for (int i = 1; i < setup.num_inputs(); ++i) {
    constants[i] = setup.Constant(i);
    is_constant &= constants[i] != nullptr || i == names_input;
  }
  if (!is_constant) {
    return [=, attrs = setup.attrs()](RunContext& run) { parse(describe(attrs, run.inputs()), run); };
  }
  return [parse, spec = describe(setup.attrs(), constants)](RunContext& run) { parse(spec, run); };
}

// For shape rules: an attribute that counts outputs agrees with the list of their types.
inline void CheckCount(const Attrs& attrs, std::string_view count, std::string_view types) {
  if (attrs.Int(count) != std::ssize(attrs.Types(types))) {
    throw InvalidArgument(count, " is ", attrs.Int(count), ", but there are ", attrs.Types(types).size(), " ", types);
  }
}

// For shape rules: the names, which only serve TensorFlow's messages, are absent or one for each record.
inline void CheckNames(ShapeContext& c, int names_input) {
  const PartialShape names = c.Input(names_input);
  if (names.num_elements().Differs(0) && !names.Admits(c.Input(0))) {
    throw InvalidArgument("the names have the shape ", names, ", but the records ", c.Input(0));
  }
}

}  // namespace headrace
