#include "headrace/ops/containers/optional.h"
#include "headrace/ops/op.h"

namespace headrace {
namespace {

void RunNone(RunContext& run) { run.SetOutput(0, Optional::Wrap(std::nullopt)); }

void RunFromValue(RunContext& run) {
  std::vector<Tensor> components(run.num_inputs());
  for (int i = 0; i < run.num_inputs(); ++i) components[i] = run.TakeInput(i);
  run.SetOutput(0, Optional::Wrap(std::move(components)));
}

void RunHasValue(RunContext& run) { run.Output<bool>(0)[0] = run.Input(0).object<Optional>().components().has_value(); }

void GetValueShape(ShapeContext& c) {
  const std::vector<PartialShape>& shapes = c.attrs().Shapes("output_shapes");
  if (std::ssize(shapes) != c.num_outputs()) {
    throw InvalidArgument("there are ", c.num_outputs(), " output_types, but ", shapes.size(), " output_shapes");
  }
  for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, shapes[i]);
}

Kernel MakeGetValue(const KernelSetup& setup) {
  return [shapes = setup.attrs().Shapes("output_shapes")](RunContext& run) {
    const Optional::Components& components = run.Input(0).object<Optional>().components();
    if (!components) throw InvalidArgument("the optional has no value");
    if (components->size() != shapes.size()) {
      throw InvalidArgument("the optional has ", components->size(), " components, but ", shapes.size(), " are wanted");
    }
    for (int i = 0; i < run.num_outputs(); ++i) {
      const Tensor& component = (*components)[i];
      if (!shapes[i].Admits(component.shape())) {
        throw InvalidArgument("component ", i, " has the shape ", component.shape(), ", but must fit ", shapes[i]);
      }
      run.SetOutput(i, component);
    }
  };
}

constexpr Trait kPasses = Trait::kPure | Trait::kPassesTensors;

constexpr std::array kOps = {
    OpDef{.name = "OptionalNone",
          .summary = "An optional without a value.",
          .signature = "() -> (optional: variant)",
          .traits = kPasses,
          .shape = ScalarShape,
          .kernel = Plain<RunNone>},
    OpDef{.name = "OptionalFromValue",
          .summary = "An optional that holds some tensors.",
          .signature = "(components: Toutput_types) -> (optional: variant)",
          .attrs = "Toutput_types: list(type) >= 1",
          .traits = kPasses,
          .shape = ScalarShape,
          .kernel = Plain<RunFromValue>},
    OpDef{.name = "OptionalHasValue",
          .summary = "Whether an optional has a value.",
          .signature = "(optional: variant) -> (has_value: bool)",
          .traits = Trait::kPure,
          .shape = ScalarShape,
          .kernel = Plain<RunHasValue>},
    OpDef{.name = "OptionalGetValue",
          .summary = "The tensors that an optional holds.",
          .signature = "(optional: variant) -> (components: output_types)",
          .attrs = "output_types: list(type) >= 1; output_shapes: list(shape) >= 1",
          .traits = kPasses,
          .shape = GetValueShape,
          .kernel = MakeGetValue},
};

}  // namespace

OpTable OptionalOps() { return kOps; }

}  // namespace headrace
