#pragma once

#include "headrace/ops/op.h"
#include "headrace/tensor/type_dispatch.h"

// Tiles from a function of one element, for types and functions that have no vector code.
namespace headrace {

template <class In, class Function>
simd::Tile UnaryScalarTile(Function /*function*/, float cycles) {
  using Out = decltype(Function()(In()));
  const auto loop = [](const void* const* inputs, void* out, int64_t count, float /*parameter*/) {
    for (int64_t i = 0; i < count; ++i) static_cast<Out*>(out)[i] = Function()(static_cast<const In*>(inputs[0])[i]);
  };
  return {loop, 0, cycles};
}

template <class In, class Function>
simd::Tile BinaryScalarTile(Function /*function*/, float cycles) {
  using Out = decltype(Function()(In(), In()));
  const auto loop = [](const void* const* inputs, void* out, int64_t count, float /*parameter*/) {
    for (int64_t i = 0; i < count; ++i) {
      static_cast<Out*>(out)[i] =
          Function()(static_cast<const In*>(inputs[0])[i], static_cast<const In*>(inputs[1])[i]);
    }
  };
  return {loop, 0, cycles};
}

// The same for whichever of `types` input 0 has. The function captures nothing.
template <class TypeList, class Function>
simd::Tile UnaryScalarTile(const KernelSetup& setup, TypeList types, Function function, float cycles) {
  return Dispatch(types, setup.input_type(0), [&]<class T>() { return UnaryScalarTile<T>(function, cycles); });
}

template <class TypeList, class Function>
simd::Tile BinaryScalarTile(const KernelSetup& setup, TypeList types, Function function, float cycles) {
  return Dispatch(types, setup.input_type(0), [&]<class T>() { return BinaryScalarTile<T>(function, cycles); });
}

}  // namespace headrace
