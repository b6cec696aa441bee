#include "headrace/ops/array/fill.h"
#include "headrace/ops/array/pad.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

using Border = Padder::Border;

Border BorderOf(const Attrs& attrs) {
  if (!attrs.Has("mode")) return Border::kConstant;
  return attrs.String("mode") == "REFLECT" ? Border::kReflect : Border::kSymmetric;
}

void CheckImageFits(Dim amount, Dim size, Border border) {
  if (border == Border::kConstant || !amount.known() || !size.known()) return;
  const int64_t most = size.value() - (border == Border::kReflect ? 1 : 0);
  if (amount.value() > most) {
    throw InvalidArgument("an axis of size ", size, " cannot be mirrored by ", amount, "; the most is ", most);
  }
}

void PadShape(ShapeContext& c) {
  if (c.num_inputs() > 2) c.InputOfRank(2, 0);
  const int rank = c.Input(0).rank();
  const std::optional<Dims> amounts = InputPaddings(c, 1, rank >= 0 ? Dim(rank) : Dim());
  if (!amounts) {
    if (rank >= 0) c.SetOutput(0, PartialShape::OfRank(rank));
    return;
  }
  const Border border = BorderOf(c.attrs());
  const PartialShape input = c.InputOfRank(0, static_cast<int>(amounts->size() / 2));
  PartialShape output = input;
  for (int i = 0; i < std::ssize(*amounts); ++i) {
    const Dim amount = (*amounts)[i];
    const int axis = i / 2;
    CheckImageFits(amount, input[axis], border);
    if (!amount.Is(0)) c.MixesAlong(input[axis]);
    output.Set(axis, output[axis] + amount);
  }
  c.SetOutput(0, output);
}

Kernel MakePad(const KernelSetup& setup) {
  return [border = BorderOf(setup.attrs())](RunContext& run) {
    const Tensor& input = run.Input(0);
    const Padder& padder =
        run.Memo([&] { return Padder(input.shape(), run.InputIndices(1).span(), input.element_size(), border); });
    padder.Run(input.bytes(), run.num_inputs() > 2 ? run.Input(2).bytes() : kZeroElement.data(), run.Output(0).bytes());
  };
}

constexpr OpDef Padding(std::string_view name, std::string_view summary, std::string_view signature,
                        std::string_view attrs = "T: type; Tpaddings: {int32, int64} = int32") {
  return {.name = name,
          .summary = summary,
          .signature = signature,
          .attrs = attrs,
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = PadShape,
          .kernel = MakePad};
}

constexpr std::array kOps = {
    Padding("Pad", "Surrounds a tensor with zeros.", "(input: T, paddings: Tpaddings) -> (output: T)"),
    Padding("PadV2", "Surrounds a tensor with a value.",
            "(input: T, paddings: Tpaddings, constant_values: T) -> (output: T)"),
    Padding("MirrorPad", "Surrounds a tensor with its mirror image.", "(input: T, paddings: Tpaddings) -> (output: T)",
            "T: type; Tpaddings: {int32, int64} = int32; mode: {'REFLECT', 'SYMMETRIC'}"),
};

}  // namespace

OpTable PadOps() { return kOps; }

}  // namespace headrace
