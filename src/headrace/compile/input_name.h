#pragma once

#include <string_view>

// Reads the entries of NodeDef::inputs.
namespace headrace {

inline bool IsControl(std::string_view input) { return input.starts_with('^'); }

inline std::string_view NodeNameOf(std::string_view input) {
  return IsControl(input) ? input.substr(1) : input.substr(0, input.find(':'));
}

}  // namespace headrace
