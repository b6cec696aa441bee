#pragma once

#include "headrace/graph/rewriter.h"
#include "headrace/ops/elementwise/chain.h"
#include "headrace/ops/op.h"

// What the definitions of elementwise ops share.
namespace headrace {

inline constexpr std::string_view kUnarySignature = "(x: T) -> (y: T)";
inline constexpr std::string_view kBinarySignature = "(x: T, y: T) -> (z: T)";

inline constexpr std::string_view kAnyNumber = "T: {realnumbertype, complex64, complex128}";
inline constexpr std::string_view kAnyReal = "T: {realnumbertype}";
inline constexpr std::string_view kAnyFloat = "T: {bfloat16, half, float, double}";
inline constexpr std::string_view kAnyFloatOrComplex = "T: {bfloat16, half, float, double, complex64, complex128}";
inline constexpr std::string_view kAnySignedNumber =
    "T: {bfloat16, half, float, double, int8, int16, int32, int64, complex64, complex128}";

constexpr OpDef Elementwise(std::string_view name, std::string_view summary, std::string_view signature,
                            std::string_view attrs, simd::Tile (*tile)(const KernelSetup&),
                            void (*shape)(ShapeContext&) = BroadcastShape) {
  return {.name = name,
          .summary = summary,
          .signature = signature,
          .attrs = attrs,
          .traits = Trait::kPure,
          .shape = shape,
          .tile = tile};
}

// An op that is written in terms of others, which fusion then joins into one pass.
constexpr OpDef Composite(std::string_view name, std::string_view summary, std::string_view signature,
                          std::string_view attrs, void (*lower)(Rewriter&, const Node&),
                          void (*shape)(ShapeContext&) = BroadcastShape) {
  OpDef op = Elementwise(name, summary, signature, attrs, nullptr, shape);
  op.lower = lower;
  return op;
}

constexpr OpDef WithLowering(OpDef op, void (*lower)(Rewriter&, const Node&)) {
  op.lower = lower;
  return op;
}

// The type that a tile computes with.
constexpr DataType Widened(DataType type) { return IsNarrowFloat(type) ? DataType::kFloat : type; }

// A scalar of the type of `like`.
inline Value* ScalarLike(Rewriter& rw, const Value* like, double value) { return rw.Scalar(like->dtype, value); }

inline Value* CastTo(Rewriter& rw, Value* value, DataType type) {
  return value->dtype == type ? value : rw.Add("Cast", {value}, {{"DstT", type}});
}

}  // namespace headrace
