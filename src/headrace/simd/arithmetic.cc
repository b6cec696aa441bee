#include "headrace/simd/arithmetic.h"

#include <functional>

#include "headrace/simd/scalar_arithmetic.h"
#include "headrace/simd/targets.h"
#include "headrace/tensor/type_dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "headrace/simd/arithmetic.cc"
#include <hwy/foreach_target.h>

#include "headrace/simd/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::simd::HWY_NAMESPACE {
namespace {

using scalar::Add;
using scalar::Maximum;
using scalar::Minimum;
using scalar::Multiply;
using scalar::Subtract;

template <class T>
T Divide(T a, T b) {
  return a / b;
}
template <class T>
T SquaredDifference(T a, T b) {
  return Multiply(Subtract(a, b), Subtract(a, b));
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

template <auto kLoop>
void WithItself(const void* const* inputs, void* out, int64_t count, float parameter) {
  const std::array<const void*, 2> twice = {inputs[0], inputs[0]};
  kLoop(twice.data(), out, count, parameter);
}

// A loop over elements that are each `kParts` of the loop's own.
template <auto kLoop, int kParts>
void InParts(const void* const* inputs, void* out, int64_t count, float parameter) {
  kLoop(inputs, out, count * kParts, parameter);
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
    case Arithmetic::kSquare:
      return {WithItself<BinaryLoop<U, U, Multiply<U>>>};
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

// The standard's product would make a call for each element, to turn some NaNs back into infinities.
template <class T>
T ComplexProduct(T a, T b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}
template <class T>
T SquaredDistance(T a, T b) {
  return ComplexProduct(a - b, std::conj(a - b));
}

template <class T>
Tile ComplexArithmeticOf(Arithmetic op) {
  using Part = typename T::value_type;
  switch (op) {
    case Arithmetic::kAdd:
      return {InParts<BinaryLoop<Part, Part, Add<Part>>, 2>, 0, 0.5F};
    case Arithmetic::kSubtract:
      return {InParts<BinaryLoop<Part, Part, Subtract<Part>>, 2>, 0, 0.5F};
    case Arithmetic::kMultiply:
      return {BinaryLoop<T, T, ComplexProduct<T>>, 0, 1};
    case Arithmetic::kSquare:
      return {WithItself<BinaryLoop<T, T, ComplexProduct<T>>>, 0, 1};
    case Arithmetic::kSquaredDifference:
      return {BinaryLoop<T, T, SquaredDistance<T>>, 0, 1};
    case Arithmetic::kDivide:
      return {BinaryLoop<T, T, Divide<T>>, 0, 20};
    default:
      return {};
  }
}

template <class Function>
uint8_t OnBytes(uint8_t a, uint8_t b) {
  return Function()(a, b);
}

template <int kSize>
Tile BitwiseOf(Bitwise op) {
  if (op == Bitwise::kAnd) return {InParts<BinaryLoop<uint8_t, uint8_t, OnBytes<std::bit_and<>>>, kSize>};
  if (op == Bitwise::kOr) return {InParts<BinaryLoop<uint8_t, uint8_t, OnBytes<std::bit_or<>>>, kSize>};
  return {InParts<BinaryLoop<uint8_t, uint8_t, OnBytes<std::bit_xor<>>>, kSize>};
}

DataType StoredAs(DataType type) { return type == DataType::kBool ? DataType::kUInt8 : StorageType(type); }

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
  if (IsComplex(type)) return Dispatch(kComplexes, type, [&]<class T>() { return ComplexArithmeticOf<T>(op); });
  type = StoredAs(type);
  return kReals.Contains(type) ? Dispatch(kReals, type, [&]<class T>() { return ArithmeticOf<T>(op); }) : Tile();
}

Tile FindComparison(Comparison op, DataType type) {
  type = StoredAs(type);
  return kReals.Contains(type) ? Dispatch(kReals, type, [&]<class T>() { return ComparisonOf<T>(op); }) : Tile();
}

Tile FindBitwise(Bitwise op, int64_t element_size) {
  return DispatchSize(element_size, [&]<class T>() { return BitwiseOf<sizeof(T)>(op); });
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
Tile BitwiseTile(Bitwise op, int64_t element_size) { return HEADRACE_FOR_CURRENT_ISA(FindBitwise)(op, element_size); }
Tile SelectTile(int64_t element_size) { return HEADRACE_FOR_CURRENT_ISA(FindSelect)(element_size); }

}  // namespace headrace::simd
#endif
