#include "headrace/simd/arithmetic.h"

#include "headrace/simd/targets.h"
#include "headrace/tensor/type_dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/arithmetic.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

// Integers are added and multiplied as unsigned, where wrapping is defined, and at least as wide as int.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T> && sizeof(T) < 4, uint32_t, T>;

template <class T>
T Add(T a, T b) {
  return static_cast<T>(a + b);
}
template <class T>
T Subtract(T a, T b) {
  return static_cast<T>(a - b);
}
template <class T>
T Multiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * b);
}
template <class T>
T Divide(T a, T b) {
  return a / b;
}
template <class T>
T SquaredDifference(T a, T b) {
  return Multiply(Subtract(a, b), Subtract(a, b));
}
template <class T>
T Maximum(T a, T b) {
  const T larger = a > b ? a : b;
  return std::isnan(a) ? a : larger;
}
template <class T>
T Minimum(T a, T b) {
  const T smaller = a < b ? a : b;
  return std::isnan(a) ? a : smaller;
}

template <class T>
uint8_t Equal(T a, T b) {
  return a == b;
}
template <class T>
uint8_t NotEqual(T a, T b) {
  return a != b;
}
template <class T>
uint8_t Less(T a, T b) {
  return a < b;
}
template <class T>
uint8_t LessEqual(T a, T b) {
  return a <= b;
}

template <auto kLoop>
void Swapped(const void* const* inputs, void* out, int64_t count, float parameter) {
  const std::array<const void*, 2> swapped = {inputs[1], inputs[0]};
  kLoop(swapped.data(), out, count, parameter);
}

// The type whose loop serves T where the sign makes no difference.
template <class T>
using Signless = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

template <class T>
Tile ArithmeticOf(Arithmetic op) {
  using U = Signless<T>;
  switch (op) {
    case Arithmetic::kAdd:
      return {BinaryLoop<U, U, Add<U>>};
    case Arithmetic::kSubtract:
      return {BinaryLoop<U, U, Subtract<U>>};
    case Arithmetic::kMultiply:
      return {BinaryLoop<U, U, Multiply<U>>};
    case Arithmetic::kSquaredDifference:
      return {BinaryLoop<U, U, SquaredDifference<U>>};
    case Arithmetic::kMaximum:
      return {BinaryLoop<T, T, Maximum<T>>};
    case Arithmetic::kMinimum:
      return {BinaryLoop<T, T, Minimum<T>>};
    case Arithmetic::kDivide:
      if constexpr (std::is_floating_point_v<T>) return {BinaryLoop<T, T, Divide<T>>, 0, 0.5F};
  }
  return {};
}

template <class T>
Tile ComparisonOf(Comparison op) {
  using U = Signless<T>;
  switch (op) {
    case Comparison::kEqual:
      return {BinaryLoop<U, uint8_t, Equal<U>>};
    case Comparison::kNotEqual:
      return {BinaryLoop<U, uint8_t, NotEqual<U>>};
    case Comparison::kLess:
      return {BinaryLoop<T, uint8_t, Less<T>>};
    case Comparison::kLessEqual:
      return {BinaryLoop<T, uint8_t, LessEqual<T>>};
    case Comparison::kGreater:
      return {Swapped<BinaryLoop<T, uint8_t, Less<T>>>};
    case Comparison::kGreaterEqual:
      return {Swapped<BinaryLoop<T, uint8_t, LessEqual<T>>>};
  }
  return {};
}

template <class T>
void SelectLoop(const void* const* inputs, void* out, int64_t count, float /*parameter*/) {
  const auto* condition = static_cast<const uint8_t*>(inputs[0]);
  const auto* then = static_cast<const T*>(inputs[1]);
  const auto* otherwise = static_cast<const T*>(inputs[2]);
  HEADRACE_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    const T a = then[i];
    const T b = otherwise[i];
    static_cast<T*>(out)[i] = condition[i] != 0 ? a : b;
  }
}

}  // namespace

Tile FindArithmetic(Arithmetic op, DataType type) {
  return kReals.Contains(type) ? Dispatch(kReals, type, [&]<class T>() { return ArithmeticOf<T>(op); }) : Tile();
}

Tile FindComparison(Comparison op, DataType type) {
  if (type == DataType::kBool) type = DataType::kUInt8;
  return kReals.Contains(type) ? Dispatch(kReals, type, [&]<class T>() { return ComparisonOf<T>(op); }) : Tile();
}

Tile FindSelect(int64_t element_size) {
  if (element_size == 1) return {SelectLoop<uint8_t>};
  if (element_size == 2) return {SelectLoop<uint16_t>};
  if (element_size == 4) return {SelectLoop<uint32_t>};
  // A complex64 is aligned to 4 bytes only.
  using Unaligned64 [[gnu::aligned(4)]] = uint64_t;
  return element_size == 8 ? Tile{SelectLoop<Unaligned64>} : Tile{SelectLoop<Bytes<16>>};
}

}  // namespace headrace::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::simd {

Tile ArithmeticTile(Arithmetic op, DataType type) { return HEADRACE_FOR_CURRENT_ISA(FindArithmetic)(op, type); }
Tile ComparisonTile(Comparison op, DataType type) { return HEADRACE_FOR_CURRENT_ISA(FindComparison)(op, type); }
Tile SelectTile(int64_t element_size) { return HEADRACE_FOR_CURRENT_ISA(FindSelect)(element_size); }

}  // namespace headrace::simd
#endif
