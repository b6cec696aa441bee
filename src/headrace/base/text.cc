#include "headrace/base/text.h"

#include <array>
#include <charconv>

#include "absl/strings/escaping.h"

namespace headrace {
namespace {

template <class T>
void AppendChars(std::string& out, T value) {
  std::array<char, 32> text;
  out.append(text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr);
}

}  // namespace

void AppendNumber(std::string& out, int64_t value) { AppendChars(out, value); }
void AppendNumber(std::string& out, uint64_t value) { AppendChars(out, value); }
void AppendNumber(std::string& out, float value) { AppendChars(out, value); }
void AppendNumber(std::string& out, double value) { AppendChars(out, value); }

std::string JoinPieces(std::initializer_list<TextPiece> pieces) {
  std::string out;
  for (const TextPiece& piece : pieces) piece.AppendTo(out);
  return out;
}

std::string Quote(std::string_view text) {
  constexpr size_t kLongest = 300;
  const std::string shown = absl::Utf8SafeCHexEscape(std::string(text.substr(0, kLongest)));
  return StrCat("'", shown, text.size() > kLongest ? "'..." : "'");
}

}  // namespace headrace
