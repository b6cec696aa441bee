#include <cmath>

#include "headrace/ops/op.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

Kernel MakeCheckNumerics(const KernelSetup& setup) {
  return [message = setup.attrs().String("message")](RunContext& run) {
    Dispatch(kFloats + kNarrowFloats, run.Input(0).dtype(), [&]<class T>() {
      const std::span<const T> values = run.Input<T>(0);
      const auto bad = std::ranges::find_if(values, [](Wide<T> value) { return !std::isfinite(value); });
      if (bad == values.end()) return;
      throw InvalidArgument(message, ": element ", bad - values.begin(), " is ",
                            std::isnan(static_cast<Wide<T>>(*bad)) ? "NaN" : "Inf", ", but all must be finite");
    });
    run.SetOutput(0, run.TakeInput(0));
  };
}

// It is not pure, because graphs run it for its error alone.
constexpr OpDef CheckNumerics(std::string_view name) {
  return {.name = name,
          .summary = "Passes a tensor on, or fails if it holds a NaN or an infinity.",
          .signature = "(tensor: T) -> (output: T)",
          .attrs = "T: {bfloat16, half, float, double}; message: string",
          .traits = Trait::kPassesTensors | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = MakeCheckNumerics};
}

constexpr std::array kOps = {CheckNumerics("CheckNumerics"), CheckNumerics("CheckNumericsV2")};

}  // namespace

OpTable CheckNumericsOps() { return kOps; }

}  // namespace headrace
