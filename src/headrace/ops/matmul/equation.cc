#include "headrace/ops/matmul/equation.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "headrace/base/error.h"
#include "headrace/tensor/shape.h"

namespace headrace {
namespace {

// Control characters, which no equation may use, label the axes of an ellipsis.
void ExpandEllipsis(std::string& labels, int count) {
  const size_t at = labels.find(Equation::kEllipsis);
  labels.erase(at, 1);
  for (int back = 0; back < count; ++back) labels.insert(at, 1, static_cast<char>(back));
}

}  // namespace

bool Equation::IsFromEllipsis(char label) { return static_cast<unsigned char>(label) < kMaxRank; }

Equation Equation::Parse(std::string_view text, int num_inputs) {
  const auto fault = [&](const auto&... what) { return InvalidArgument("the equation ", Quote(text), " ", what...); };
  const auto labels_of = [&](std::string_view subscripts) {
    const auto dots = std::ranges::count(subscripts, kEllipsis);
    if ((dots != 0 && (dots != 3 || subscripts.find("...") == std::string_view::npos)) ||
        std::ranges::any_of(subscripts, IsFromEllipsis) || HasLabel(subscripts, ',')) {
      throw fault("has the subscripts ", Quote(subscripts), ", which are not labels and at most one '...'");
    }
    return absl::StrReplaceAll(std::string(subscripts), {{"...", "."}});
  };
  const size_t arrow = text.find("->");
  if (arrow == std::string_view::npos || arrow != text.rfind("->")) throw fault("must have exactly one '->'");
  const std::string_view left = text.substr(0, arrow);
  const size_t comma = left.find(',');
  Equation equation = {{labels_of(left.substr(0, comma))}, labels_of(text.substr(arrow + 2))};
  if (comma != std::string_view::npos) equation.inputs.push_back(labels_of(left.substr(comma + 1)));
  if (std::ssize(equation.inputs) != num_inputs) {
    throw fault("is for ", equation.inputs.size(), " inputs, but there are ", num_inputs);
  }
  for (const char label : equation.output) {
    if (label != kEllipsis && !HasLabel(left, label)) throw fault("has '", label, "' in its output but in no input");
  }
  return equation;
}

Equation Equation::ForRanks(std::span<const int> ranks) const {
  Equation expanded = *this;
  int most = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_open = HasLabel(inputs[i], kEllipsis);
    const auto named = std::ssize(inputs[i]) - (is_open ? 1 : 0);
    if (is_open ? ranks[i] < named : ranks[i] != named) {
      throw InvalidArgument("input ", i, " has rank ", ranks[i], ", but the equation names ", named, " of its axes");
    }
    const auto spare = static_cast<int>(ranks[i] - named);
    if (is_open) ExpandEllipsis(expanded.inputs[i], spare);
    most = std::max(most, spare);
  }
  if (HasLabel(output, kEllipsis)) {
    ExpandEllipsis(expanded.output, most);
  } else if (most > 0) {
    throw InvalidArgument("'...' stands for ", most, " axes of the inputs, so the output must have it too");
  }
  CheckRank(std::ssize(expanded.output));
  return expanded;
}

bool HasRepeats(std::string_view labels) {
  return std::ranges::any_of(labels, [&](char label) { return labels.find(label) != labels.rfind(label); });
}

}  // namespace headrace
