#include "headrace/cli/arguments.h"

#include "absl/strings/str_split.h"
#include "headrace/cli/tensor_argument.h"

namespace headrace::cli {

std::pair<std::string, std::string> SplitAssignment(const std::string& text, std::string_view usage) {
  if (text.find('=') == std::string::npos) throw InvalidArgument(Quote(text), " is not of the form ", usage);
  return absl::StrSplit(text, absl::MaxSplits('=', 1));
}

Model Load(const SessionArguments& arguments) {
  ModelOptions options{.tags = arguments.model.TagsIfGiven(), .session = {.threads = arguments.threads}};
  for (const std::string& folder : arguments.readable) options.session.files.Allow(Access::kRead, folder);
  for (const std::string& folder : arguments.writable) options.session.files.Allow(Access::kWrite, folder);
  return Model::Load(arguments.model.path, options);
}

NamedTensors GivenInputs(const Model& model, const SessionArguments& arguments) {
  NamedTensors tensors;
  for (const std::string& input : arguments.inputs) {
    const auto [name, text] = SplitAssignment(input, "--input NAME=FILE.npy or NAME=LITERAL");
    const Tensor value = TensorFromArgument(model.FindInput(arguments.signature, name), text);
    if (!tensors.emplace(name, value).second) throw InvalidArgument("--input gives ", Quote(name), " twice");
  }
  return tensors;
}

}  // namespace headrace::cli
