#include <atomic>
#include <cstdio>
#include <fstream>

#include "headrace/base/file.h"
#include "headrace/graph/rewriter.h"
#include "headrace/ops/op.h"
#include "headrace/tensor/tensor_text.h"

namespace headrace {
namespace {

// The first `most` elements of each tensor, or all if that is negative, as in "[x is][1 2 3...]".
std::string Summarize(std::span<const Tensor* const> tensors, int64_t most, std::string_view separator) {
  std::string text;
  for (const Tensor* tensor : tensors) {
    if (!text.empty()) text += separator;
    const int64_t shown = most < 0 ? tensor->size() : std::min(most, tensor->size());
    text += '[';
    for (int64_t i = 0; i < shown; ++i) {
      if (i > 0) text += ' ';
      AppendElement(text, *tensor, i);
    }
    text += shown < tensor->size() ? "...]" : "]";
  }
  return text;
}

void FirstInputIsScalar(ShapeContext& c) { c.InputOfRank(0, 0); }

Kernel MakeAssert(const KernelSetup& setup) {
  return [most = setup.attrs().Int("summarize")](RunContext& run) {
    if (run.Input(0).scalar<bool>()) return;
    throw InvalidArgument("assertion failed: ", Summarize(run.inputs().subspan(1), most, " "));
  };
}

// Most assertions are about shapes, and are settled before anything runs.
void LowerAssert(Rewriter& rw, const Node& node) {
  if (node.input(0)->is_constant() && node.input(0)->constant.scalar<bool>()) rw.Forward({});
}

// One write, so that the lines of concurrent runs do not mix. As in TensorFlow, a closed stream does not fail the run.
void Show(std::string_view text, std::FILE* stream) {
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stream));
  static_cast<void>(std::fflush(stream));
}

Kernel MakePrint(const KernelSetup& setup) {
  return [message = setup.attrs().String("message"), times = setup.attrs().Int("first_n"),
          most = setup.attrs().Int("summarize"), runs = std::make_shared<std::atomic<int64_t>>(0)](RunContext& run) {
    if (times < 0 || runs->fetch_add(1) < times) {
      Show(StrCat(message, Summarize(run.inputs().subspan(1), most, ""), '\n'), stderr);
    }
    run.SetOutput(0, run.TakeInput(0));
  };
}

void AppendToFile(const std::string& path, std::string_view text) {
  std::ofstream file(path, std::ios::app | std::ios::binary);
  if (!(file << text << std::flush)) throw SystemError("append to", path);
}

Kernel MakePrintV2(const KernelSetup& setup) {
  constexpr std::string_view kFile = "file://";
  const std::string& stream = setup.attrs().String("output_stream");
  const std::string& end = setup.attrs().String("end");
  if (stream.starts_with(kFile)) {
    return [path = stream.substr(kFile.size()), end](RunContext& run) {
      run.state().CheckAccess(Access::kWrite, path);
      AppendToFile(path, StrCat(run.Input(0).scalar<std::string_view>(), end));
    };
  }
  constexpr std::array<std::string_view, 5> kStreams = {"stdout", "stderr", "log(info)", "log(warning)", "log(error)"};
  if (std::ranges::count(kStreams, stream) == 0) {
    throw InvalidArgument("output_stream is ", Quote(stream), ", but must be ", StrJoin(kStreams), " or file://PATH");
  }
  return [to = stream == "stdout" ? stdout : stderr, end](RunContext& run) {
    Show(StrCat(run.Input(0).scalar<std::string_view>(), end), to);
  };
}

void EnsureShapeShape(ShapeContext& c) {
  const PartialShape input = c.Input(0);
  const PartialShape& wanted = c.attrs().ShapeOf("shape");
  if (!input.Admits(wanted)) throw InvalidArgument("the tensor has the shape ", input, ", but must have ", wanted);
  c.SetOutput(0, c.SameShape(input, wanted, "the tensor and the attribute"));
  if (c.TracksDims(0)) c.SetOutputDims(c.InputDims(0).value());
}

// A check that the known shapes already pass is dropped.
void LowerEnsureShape(Rewriter& rw, const Node& node) {
  if (node.input(0)->shape == node.output()->shape) rw.Forward({node.input(0)});
}

constexpr std::array kOps = {
    OpDef{.name = "Assert",
          .summary = "Fails the run, and shows the data, unless the condition holds.",
          .signature = "(condition: bool, data: T) -> ()",
          .attrs = "T: list(type) >= 1; summarize: int = 3",
          .shape = FirstInputIsScalar,
          .kernel = MakeAssert,
          .lower = LowerAssert},
    OpDef{.name = "EnsureShape",
          .summary = "Its input, which must have a shape.",
          .signature = "(input: T) -> (output: T)",
          .attrs = "shape: shape; T: type",
          .traits = Trait::kPure | Trait::kView,
          .shape = EnsureShapeShape,
          .lower = LowerEnsureShape},
    OpDef{.name = "Print",
          .summary = "Its input, after showing the data on standard error.",
          .signature = "(input: T, data: U) -> (output: T)",
          .attrs = "T: type; U: list(type) >= 0; message: string = ''; first_n: int = -1; summarize: int = 3",
          .traits = Trait::kPassesTensors,
          .shape = UnchangedShape,
          .kernel = MakePrint},
    OpDef{.name = "PrintV2",
          .summary = "Writes a string to standard error, standard output or a file.",
          .signature = "(input: string) -> ()",
          .attrs = "output_stream: string = 'stderr'; end: string = '\\n'",
          .shape = FirstInputIsScalar,
          .kernel = MakePrintV2},
};

}  // namespace

OpTable CheckOps() { return kOps; }

}  // namespace headrace
