#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "headrace/simd/tile.h"

namespace headrace {

class KernelSetup;
class Node;
class Rewriter;
class RunContext;
class ShapeContext;

// What passes may assume of an op. With none of the first three, it has effects: it runs whenever a run reaches it,
// in the graph's order.
enum class Trait : uint32_t {
  kNone = 0,
  // The outputs follow from the inputs and attributes, so it may be folded, shared or dropped.
  kPure = 1 << 0,
  // It reads a resource and changes nothing, so it may be dropped but not moved.
  kReadsState = 1 << 1,
  // It changes a variable, a table or an iterator, which a later run would notice.
  kWritesState = 1 << 2,
  // Its output is input 0's elements under the rule's shape. It needs no kernel.
  kView = 1 << 3,
  // Output 0 may be the memory of an input that has its element size and count. Elementwise ops always allow that.
  kInPlace = 1 << 4,
  // The kernel sets every output itself and may keep its inputs, so neither is placed in the arena.
  kPassesTensors = 1 << 5,
  // The kernel reads its inputs' shapes and not their elements.
  kShapeOnly = 1 << 6,
  // Where the shape rule keeps the batch as axis 0 and reports no MixesAlong it, each output row comes from the same
  // row of the inputs alone. Elementwise ops and views have this without saying so.
  kRowWise = 1 << 7,
  // The kernel honours RunContext::output_row_stride, so it can write straight into a concatenation.
  kStridedOutput = 1 << 8,
  // An output that the kernel does not set is dead, and so is all that depends on it. Input 1 decides which.
  kSwitch = 1 << 9,
  // It runs unless all its inputs are dead. The dead ones are not valid().
  kMerge = 1 << 10,
  // Output i is input i.
  kIdentity = 1 << 11,
  // Each output element comes from the same place in the broadcast inputs. An op with a `tile` need not say so.
  kElementwise = 1 << 12,
  // It can do the elementwise work that follows it; see FusedTail.
  kTakesTail = 1 << 13,
};

constexpr Trait operator|(Trait a, Trait b) {
  return static_cast<Trait>(static_cast<uint32_t>(a) | static_cast<uint32_t>(b));
}

// A kernel is made once per program and may run on many threads at once, so it changes nothing in itself.
using Kernel = std::function<void(RunContext&)>;

// All there is to know about one op. It computes through one of `kernel`, `tile` and `lower`, or is a view.
struct OpDef {
  // TensorFlow's name. Ours, which only rewrites create, start with `_`.
  std::string_view name;
  // One sentence for the op list.
  std::string_view summary;
  // As in "(values: N*T, axis: int32, ref: Ref(T)) -> (output: T)". A type is a dtype, or a type or list(type)
  // attribute.
  std::string_view signature;
  // As in "N: int >= 2; T: {realnumbertype, bool} = float; mode: {'a', 'b'} = 'a'; axes: list(int) = []; s: shape = ?".
  // numbertype, realnumbertype and quantizedtype are TensorFlow's sets of those names.
  std::string_view attrs = {};
  Trait traits = Trait::kNone;
  // The only place where shapes are checked. Without one, the outputs' shapes are unknown.
  void (*shape)(ShapeContext&) = nullptr;
  Kernel (*kernel)(const KernelSetup&) = nullptr;
  // Makes the op elementwise: it gives the loop over equally long arrays. Broadcasting, threads, 16-bit floats (the
  // setup then says float) and fusion come from shared code.
  simd::Tile (*tile)(const KernelSetup&) = nullptr;
  // Replaces the node by other ops before anything runs. If the op can compute by itself too, this may leave it alone.
  void (*lower)(Rewriter&, const Node&) = nullptr;

  constexpr bool Has(Trait trait) const { return (static_cast<uint32_t>(traits) & static_cast<uint32_t>(trait)) != 0; }
  constexpr bool has_effects() const { return !Has(Trait::kPure | Trait::kReadsState); }
  constexpr bool is_elementwise() const { return tile != nullptr || Has(Trait::kElementwise); }
};

// What each *_ops.cc file gives the registry.
using OpTable = std::span<const OpDef>;

}  // namespace headrace
