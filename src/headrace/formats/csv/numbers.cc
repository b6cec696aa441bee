#include "headrace/formats/csv/numbers.h"

#include <fast_float/fast_float.h>

#include <charconv>
#include <limits>

#include "absl/strings/ascii.h"

namespace headrace {
namespace {

// The parsers take a minus and no plus.
bool DropPlus(std::string_view& text) {
  text = TrimSpace(text);
  if (!text.starts_with('+')) return true;
  text.remove_prefix(1);
  return !text.starts_with('-');
}

template <class T>
bool ParseHexFloat(std::string_view text, T& value) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  if (text.size() < 3 || (!text.starts_with("0x") && !text.starts_with("0X"))) return false;
  if (text[2] != '.' && !absl::ascii_isxdigit(text[2])) return false;
  const auto [end, error] = std::from_chars(text.data() + 2, text.data() + text.size(), value, std::chars_format::hex);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return false;
  if (error != std::errc()) value = text.find('-') != std::string_view::npos ? 0 : std::numeric_limits<T>::infinity();
  if (is_negative) value = -value;
  return true;
}

template <class T>
bool ParseFloat(std::string_view text, T& value) {
  if (!DropPlus(text) || text.empty()) return false;
  const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  return (error != std::errc::invalid_argument && end == text.data() + text.size()) || ParseHexFloat(text, value);
}

template <class T>
bool ParseInteger(std::string_view text, T& value) {
  if (!DropPlus(text)) return false;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

bool ParseNumber(std::string_view text, float& value) { return ParseFloat(text, value); }
bool ParseNumber(std::string_view text, double& value) { return ParseFloat(text, value); }
bool ParseNumber(std::string_view text, int32_t& value) { return ParseInteger(text, value); }
bool ParseNumber(std::string_view text, int64_t& value) { return ParseInteger(text, value); }
bool ParseNumber(std::string_view text, uint32_t& value) { return ParseInteger(text, value); }
bool ParseNumber(std::string_view text, uint64_t& value) { return ParseInteger(text, value); }

std::string_view TrimSpace(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace headrace
