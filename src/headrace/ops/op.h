#pragma once

// What a file of ops needs.
// IWYU pragma: begin_exports
#include "headrace/base/arithmetic.h"
#include "headrace/base/error.h"
#include "headrace/base/parallel.h"
#include "headrace/graph/kernel_setup.h"
#include "headrace/graph/op_def.h"
#include "headrace/graph/run_context.h"
#include "headrace/graph/shape_context.h"
// IWYU pragma: end_exports

namespace headrace {

// For OpDef::kernel, when a plain function is all the kernel there is.
template <void (*kRun)(RunContext&)>
Kernel Plain(const KernelSetup& /*setup*/) {
  return kRun;
}

}  // namespace headrace
