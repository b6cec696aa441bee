#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>

namespace headrace {

// Most numbers in a table are an optional minus and up to eight digits and decimal marks. This reads those, exactly and
// with no branch on their form, and returns false for all else. Nine bytes from the text's start must be readable.
// T is float, double, int32_t or int64_t; an integer has no mark.
template <class T>
bool ParseShortNumber(std::string_view text, T& value, char decimal_mark = '.') {
  const size_t sign = text.data()[0] == '-' ? 1 : 0;
  const size_t size = text.size() - sign;
  if (size - 1 >= 8) return false;
  uint64_t digits = 0;
  std::memcpy(&digits, text.data() + sign, sizeof(digits));
  // The first digit is the lowest byte, so shifting up drops what follows the number and pads it with leading zeros.
  digits = (digits ^ 0x3030303030303030U) << (64 - 8 * size);
  const uint64_t others = ((digits + 0x7676767676767676U) | digits) & 0x8080808080808080U;
  int decimals = 0;
  if constexpr (std::is_integral_v<T>) {
    if (others != 0) return false;
  } else {
    const uint64_t mark = others >> 7;
    const uint64_t marked = digits ^ (mark * static_cast<uint8_t>(decimal_mark ^ '0'));
    if (((others & (others - 1)) | (marked & (mark * 0xFF)) | (size == 1 ? others : 0)) != 0) return false;
    // The digits before the mark move up into its place.
    const uint64_t before = mark - (mark != 0 ? 1 : 0);
    digits = (marked & ~before) | (marked & before) << 8;
    decimals = 7 - (std::countr_zero(others | uint64_t{1} << 63) >> 3);
  }
  // Neighbours combine into numbers of two, four and eight digits.
  digits = (digits * (1 + (10 << 8)) >> 8) & 0x00FF00FF00FF00FFU;
  digits = (digits * (1 + (100 << 16)) >> 16) & 0x0000FFFF0000FFFFU;
  const auto whole = static_cast<int32_t>(digits * (1 + (uint64_t{10000} << 32)) >> 32);
  if constexpr (std::is_integral_v<T>) {
    value = sign != 0 ? -whole : whole;
  } else {
    // With a mark there are at most seven digits, so both operands are exact and the division rounds once.
    static constexpr std::array<T, 16> kDivisors = {1,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                    -1, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7};
    value = static_cast<T>(whole) / kDivisors[8 * sign + decimals];
  }
  return true;
}

// A number as TensorFlow reads it from text: white space around it is dropped, and a sign is optional. A float may be
// decimal, hexadecimal, inf, infinity or nan, and is rounded once; too large a one becomes infinite. An integer is
// decimal digits and must fit. Returns false for anything else.
bool ParseNumber(std::string_view text, float& value);
bool ParseNumber(std::string_view text, double& value);
bool ParseNumber(std::string_view text, int32_t& value);
bool ParseNumber(std::string_view text, int64_t& value);
bool ParseNumber(std::string_view text, uint32_t& value);
bool ParseNumber(std::string_view text, uint64_t& value);

// Without ASCII white space at either end.
std::string_view TrimSpace(std::string_view text);

}  // namespace headrace
