#include "headrace/ops/random/random_source.h"

#include <atomic>
#include <random>

#include "headrace/graph/resources.h"

namespace headrace {
namespace {

using simd::Philox;

uint64_t Joined(uint32_t low, uint32_t high) { return uint64_t{high} << 32 | low; }

// The seed is scrambled, so that neighbouring seeds give unrelated streams.
Philox FromSeed(const Tensor& seed) {
  const Philox mixer{0x02461E293EC8F720, static_cast<uint64_t>(seed.IntAt(0)), static_cast<uint64_t>(seed.IntAt(1))};
  const Philox::Block mix = mixer.Current();
  return {Joined(mix[0], mix[1]), 0, Joined(mix[2], mix[3])};
}

Philox FromAttributes(const Attrs& attrs) {
  return attrs.Has("seed") ? SeededGenerator(attrs.Int("seed"), attrs.Int("seed2")) : SeededGenerator(0, 0);
}

void CheckAlgorithm(const Tensor& algorithm) {
  const int64_t id = algorithm.IntAt(0);
  if (id == 2) throw Unimplemented("the algorithm is ThreeFry, which needs XLA; use Philox");
  if (id != 1 && id != 3) throw InvalidArgument("the algorithm is ", id, ", but must be 1 (Philox) or 3 (any)");
}

Philox Advance(Variable& variable, uint64_t blocks) {
  Philox before{};
  variable.Update([&](Tensor& state) {
    if (state.dtype() != DataType::kInt64 || state.rank() != 1 || state.size() < 3) {
      throw InvalidArgument("the generator's state is ", state.dtype(), state.shape(),
                            ", but must be a vector of 3 int64");
    }
    const std::span<uint64_t> words = state.values<uint64_t>();
    before = {words[2], words[0], words[1]};
    const Philox after = before.Skipped(blocks);
    words[0] = after.low;
    words[1] = after.high;
  });
  return before;
}

}  // namespace

// It belongs to the session, so that a node goes on where it was in whichever program runs it.
class RandomSource::Stream final : public Object {
 public:
  static constexpr std::string_view kKind = "a random stream";

  explicit Stream(Philox start) : start_(start) {}
  std::string_view kind() const override { return kKind; }
  Philox Reserve(uint64_t blocks) { return start_.Skipped(used_.fetch_add(blocks, std::memory_order_relaxed)); }

 private:
  Philox start_;
  std::atomic<uint64_t> used_ = 0;
};

Philox SeededGenerator(int64_t seed, int64_t seed2) {
  if (seed != 0 || seed2 != 0) return {static_cast<uint64_t>(seed), 0, static_cast<uint64_t>(seed2)};
  std::random_device entropy;
  return {Joined(entropy(), entropy()), 0, Joined(entropy(), entropy())};
}

void CheckSeedShapes(ShapeContext& c, Seeding seeding, int first) {
  if (seeding == Seeding::kSeed) c.SameShape(c.Input(first), {2}, "the seed and a pair");
  if (seeding == Seeding::kVariable) c.InputOfRank(first + 1, 0);
  if (seeding != Seeding::kKeyAndCounter) return;
  c.SameShape(c.Input(first), {1}, "the key and a vector of one");
  const Dim words = c.InputOfRank(first + 1, 1)[0];
  if (words.known() && words.value() < 2) throw InvalidArgument("the counter has ", words, " elements, but needs 2");
  c.InputOfRank(first + 2, 0);
}

RandomSource::RandomSource(const KernelSetup& setup, Seeding seeding, int first) : seeding_(seeding), first_(first) {
  if (seeding != Seeding::kAttributes) return;
  const auto make = [&]() -> std::shared_ptr<Object> {
    return std::make_shared<Stream>(FromAttributes(setup.attrs()));
  };
  stream_ = std::static_pointer_cast<Stream>(setup.resources().FindOrMake(Stream::kKind, "", setup.name(), make));
}

Philox RandomSource::Reserve(const RunContext& run, uint64_t blocks) const {
  if (seeding_ == Seeding::kAttributes) return stream_->Reserve(blocks);
  if (seeding_ == Seeding::kSeed) return FromSeed(run.Input(first_));
  if (seeding_ == Seeding::kVariable) {
    CheckAlgorithm(run.Input(first_ + 1));
    return Advance(run.Input(first_).object<Variable>(), blocks);
  }
  CheckAlgorithm(run.Input(first_ + 2));
  const std::span<const uint64_t> counter = run.Input<uint64_t>(first_ + 1);
  return {run.Input<uint64_t>(first_)[0], counter[0], counter[1]};
}

}  // namespace headrace
