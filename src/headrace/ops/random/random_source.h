#pragma once

#include <memory>

#include "headrace/ops/op.h"
#include "headrace/simd/philox.h"

namespace headrace {

// Where a random op gets its generator.
enum class Seeding {
  // `seed` and `seed2`, or the system's entropy if both are zero or absent. Each run of the node moves on.
  kAttributes,
  // An input of two integers.
  kSeed,
  // The inputs key, counter and alg.
  kKeyAndCounter,
  // A variable that holds the counter and the key, which each run moves on, and an input that names the algorithm.
  kVariable,
};

constexpr Trait TraitsOf(Seeding seeding) {
  if (seeding == Seeding::kAttributes) return Trait::kReadsState;
  return seeding == Seeding::kVariable ? Trait::kWritesState : Trait::kPure;
}

// TensorFlow sets so many blocks aside for each number that an op draws.
inline constexpr uint64_t kBlocksPerDraw = 256;

// The generator of a pair of seeds, or of the system's entropy if both are zero.
simd::Philox SeededGenerator(int64_t seed, int64_t seed2);

// The part of a shape rule for the inputs that seed an op, which begin at `first`.
void CheckSeedShapes(ShapeContext& c, Seeding seeding, int first);

class RandomSource {
 public:
  RandomSource(const KernelSetup& setup, Seeding seeding, int first);

  // A generator whose next `blocks` blocks no other run gets, unless the op is stateless.
  simd::Philox Reserve(const RunContext& run, uint64_t blocks) const;

 private:
  class Stream;

  Seeding seeding_;
  int first_;
  std::shared_ptr<Stream> stream_;
};

}  // namespace headrace
