#pragma once

#include "headrace/graph/resources.h"
#include "headrace/graph/run_context.h"

namespace headrace {

// The variable of input 0, which must have a value. To TensorFlow, a resource variable without one does not exist.
inline Variable& ExistingResourceVariable(const RunContext& run) {
  auto& variable = run.Input(0).object<Variable>();
  if (!variable.initialized())
    throw NotFound("the variable ", Quote(variable.name()), " is used before it has a value");
  return variable;
}

}  // namespace headrace
