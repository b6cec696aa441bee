#include "headrace/graph/run_context.h"

#include <utility>

namespace headrace {

void RunState::CheckAccess(Access access, std::string_view path) const {
  if (files != nullptr && files->Allows(access, path)) return;
  for (const Tensor* feed : granting_feeds) {
    if (feed->dtype() != DataType::kString) continue;
    for (const std::string_view fed : feed->values<std::string_view>()) {
      if (FedPathCovers(fed, path)) return;
    }
  }
  const bool read = access == Access::kRead;
  throw PermissionDenied(
      "the model may not ", read ? "read " : "write ", Quote(path), "; to allow it, name its folder in ",
      read ? "--allow-read, HEADRACE_ALLOW_READ" : "--allow-write, HEADRACE_ALLOW_WRITE", " or the session's options");
}

Tensor RunContext::TakeInput(int i) {
  Tensor& input = *inputs_[i];
  if (input_plans_[i].may_take && !input.borrowed()) {
    Tensor taken = std::move(input);
    inputs_[i]->PointAt(nullptr);
    return taken;
  }
  return input;
}

Tensor& RunContext::AllocateOutput(int i, const Shape& shape) {
  Tensor& output = outputs_[i];
  if (IsPlanned(i)) {
    HEADRACE_CHECK(output.shape() == shape);
  } else if (!output.valid() || output.shape() != shape) {
    output = Tensor(output_types_[i], shape);
  }
  return output;
}

void RunContext::SetOutput(int i, Tensor value) {
  if (value.dtype() != output_types_[i]) {
    throw InvalidArgument("output ", i, " must be ", output_types_[i], ", but is ", value.dtype());
  }
  if (IsPlanned(i)) {
    AllocateOutput(i, value.shape()).CopyFrom(value);
  } else if (value.borrowed()) {
    outputs_[i] = value.Clone();
  } else {
    outputs_[i] = std::move(value);
  }
}

}  // namespace headrace
