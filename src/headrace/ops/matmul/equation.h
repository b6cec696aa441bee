#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headrace {

// The subscripts of an Einsum: for each operand, one label per axis.
struct Equation {
  // Stands for any number of axes, until ForRanks.
  static constexpr char kEllipsis = '.';

  // Throws unless the text is as in "...ij,jk->...ik", with this many inputs.
  static Equation Parse(std::string_view text, int num_inputs);
  // The same with labels for the axes of each ellipsis, which line up from the end. Throws if a rank does not fit.
  Equation ForRanks(std::span<const int> ranks) const;
  // Whether a label is one of those. Only they broadcast.
  static bool IsFromEllipsis(char label);

  std::vector<std::string> inputs;
  std::string output;
};

inline bool HasLabel(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }
bool HasRepeats(std::string_view labels);

}  // namespace headrace
