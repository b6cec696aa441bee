#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "headrace/base/export.h"

namespace headrace {

HEADRACE_API void AppendNumber(std::string& out, int64_t value);
HEADRACE_API void AppendNumber(std::string& out, uint64_t value);
// Floats take the shortest form that reads back exactly.
HEADRACE_API void AppendNumber(std::string& out, float value);
HEADRACE_API void AppendNumber(std::string& out, double value);

// Appends text, a number, or anything that has a `ToString(value)`.
template <class T>
void Append(std::string& out, const T& value) {
  if constexpr (std::is_convertible_v<T, std::string_view> || std::is_same_v<T, char>) {
    out += value;
  } else if constexpr (std::is_same_v<T, bool>) {
    out += value ? "true" : "false";
  } else if constexpr (std::is_floating_point_v<T>) {
    AppendNumber(out, value);
  } else if constexpr (std::is_integral_v<T>) {
    AppendNumber(out, static_cast<std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>(value));
  } else {
    out += ToString(value);
  }
}

// One argument of StrCat. Its type is erased so that the thousands of error sites stay small.
class TextPiece {
 public:
  template <class T>
  explicit TextPiece(const T& value)
      : value_(&value), append_([](std::string& out, const void* p) { Append(out, *static_cast<const T*>(p)); }) {}
  explicit TextPiece(const char* text) : value_(text), append_(AppendLiteral) {}

  void AppendTo(std::string& out) const { append_(out, value_); }

 private:
  static void AppendLiteral(std::string& out, const void* text) { out += static_cast<const char*>(text); }

  const void* value_;
  void (*append_)(std::string&, const void*);
};

HEADRACE_API std::string JoinPieces(std::initializer_list<TextPiece> pieces);

template <class... Args>
std::string StrCat(const Args&... args) {
  return JoinPieces({TextPiece(args)...});
}

template <class Range>
std::string StrJoin(const Range& items, std::string_view separator = ", ") {
  std::string out;
  bool first = true;
  for (const auto& item : items) {
    if (!first) out += separator;
    Append(out, item);
    first = false;
  }
  return out;
}

// Users' text for a message: in single quotes, with control bytes escaped, and cut short if it is long.
HEADRACE_API std::string Quote(std::string_view text);

}  // namespace headrace
